from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils.crypto import salted_hmac

NAME_TAKEN = "There is already an account with this name."


class Role(models.IntegerChoices):
    """Each may do all that those before it may."""

    VIEWER = 1
    BUILDER = 2
    ADMINISTRATOR = 3


class PersonManager(BaseUserManager["Person"]):
    def get_by_natural_key(self, username: str | None) -> "Person":
        return self.get(username__iexact=username)


class Person(AbstractBaseUser):
    """Logs name a person for good, so an account is disabled, and never renamed or deleted."""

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
        """Enabling an account again must not bring back the sign-ins that it had."""
        signed = f"{super().get_session_auth_hash()}:{self.times_disabled}"
        return salted_hmac("retinue.sign-in", signed, algorithm="sha256").hexdigest()


class Token(models.Model):
    """Lets a program use the API as its person. The token itself is not kept."""

    person = models.ForeignKey(Person, on_delete=models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    ending = models.CharField(max_length=4, editable=False)  # to tell which one a program holds
    created = models.DateTimeField(auto_now_add=True)
    last_used = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["-created"]

    def __str__(self) -> str:
        return self.name


class SignInAttempt(models.Model):
    """A recent try at a password that has not proved right."""

    name = models.CharField(max_length=64, db_index=True)  # a keyed digest: people type passwords there too
    address = models.CharField(max_length=64, db_index=True)
    time = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"An attempt from {self.address}"
