"""Accounts, their API tokens and sign-in attempts, and the caller that an account and a token make."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils.crypto import salted_hmac

if TYPE_CHECKING:
    from agents_app.models.teams import Team

NAME_TAKEN = "There is already an account with this name."


class Role(models.IntegerChoices):
    """Each role may do all that those listed before it may. The numbers are stored, and give no order."""

    CHAT = 5, "Chat user"
    VIEWER = 1
    APPROVER = 4
    BUILDER = 2
    ADMINISTRATOR = 3

    def and_above(self) -> list["Role"]:
        """The roles that may do all that this one may."""
        roles = list(Role)
        return roles[roles.index(self) :]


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
    # A flag of its own, so that a token whose teams have all been deleted can run nothing.
    is_run_only = models.BooleanField(default=False, db_default=False)
    # The teams that it may run.
    teams: "models.ManyToManyField[Team, Any]" = models.ManyToManyField(
        "Team", blank=True, related_name="tokens"
    )

    class Meta:
        ordering = ["-created"]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Caller:
    """Who makes a request or gives a command. Without an account, it is the user of local mode."""

    person: Person | None = None
    token: Token | None = None
    is_chatting: bool = False  # On the chat page, every role has only the rights of a chat user.
    depth: int = 0  # how many turns wait for its request, if a team is the caller

    @property
    def name(self) -> str:
        """The name under which logs record the caller, which is empty in local mode."""
        return self.person.username if self.person else ""

    @property
    def rater(self) -> str:
        """The name on the caller's ratings. A run-only token's are its users', and not its owner's."""
        return f"{self.token.name[:90]} (token)" if self.token and self.is_run_only else self.name

    @property
    def role(self) -> Role:
        """The account's role. In local mode, all is allowed."""
        return Role(self.person.role) if self.person else Role.ADMINISTRATOR

    @property
    def is_run_only(self) -> bool:
        return self.token is not None and self.token.is_run_only

    @property
    def is_restricted(self) -> bool:
        """Whether the caller reaches only its own sessions, and in them only what the user is told."""
        return self.is_run_only or self.is_chatting or not self.has_role(Role.VIEWER)

    def has_role(self, role: Role) -> bool:
        """Whether the caller's role includes this one."""
        return self.role in role.and_above()


LOCAL = Caller()  # the user of local mode, and of the command line


class SignInAttempt(models.Model):
    """A recent password attempt that has not succeeded."""

    name = models.CharField(max_length=64, db_index=True)  # hashed: users type passwords there by mistake
    address = models.CharField(max_length=64, db_index=True)
    time = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"An attempt from {self.address}"
