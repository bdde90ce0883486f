"""Accounts, their API tokens and sign-in attempts."""

from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils.crypto import salted_hmac

NAME_TAKEN = "There is already an account with this name."


class Role(models.IntegerChoices):
    """Each role may do everything that the lower ones may."""

    VIEWER = 1
    BUILDER = 2
    ADMINISTRATOR = 3


class PersonManager(BaseUserManager["Person"]):
    def get_by_natural_key(self, username: str | None) -> "Person":
        return self.get(username__iexact=username)


class Person(AbstractBaseUser):
    """A user's account. Logs record its name permanently, so it is disabled but never renamed or deleted."""

    username = models.CharField(
        "name",
        max_length=100,
        unique=True,
        validators=[UnicodeUsernameValidator(message="Use letters, digits and @ . + - _, with no spaces.")],
        error_messages={"unique": NAME_TAKEN},
    )
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.BUILDER)
    is_active = models.BooleanField(default=True)
    times_disabled = models.PositiveIntegerField(default=0)
    created = models.DateTimeField(auto_now_add=True)

    USERNAME_FIELD = "username"

    objects: ClassVar[PersonManager] = PersonManager()

    class Meta:
        ordering = [Lower("username")]
        constraints = [
            models.UniqueConstraint(
                Lower("username"), name="one_person_per_name", violation_error_message=NAME_TAKEN
            )
        ]

    def get_session_auth_hash(self) -> str:
        """Include `times_disabled`, so that enabling an account does not revive its old sign-ins."""
        signed = f"{super().get_session_auth_hash()}:{self.times_disabled}"
        return salted_hmac("retinue.sign-in", signed, algorithm="sha256").hexdigest()


class Token(models.Model):
    """An API token, which lets a program act as its user. Only its hash is stored."""

    person = models.ForeignKey(Person, on_delete=models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    ending = models.CharField(max_length=4, editable=False)  # lets a user tell their tokens apart
    created = models.DateTimeField(auto_now_add=True)
    last_used = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["-created"]

    def __str__(self) -> str:
        return self.name


class SignInAttempt(models.Model):
    """A recent password attempt that has not succeeded."""

    name = models.CharField(max_length=64, db_index=True)  # hashed: users type passwords there by mistake
    address = models.CharField(max_length=64, db_index=True)
    time = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"An attempt from {self.address}"
