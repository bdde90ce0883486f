"""Who a request or a session belongs to. Until the first account exists, Retinue is in local mode."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.db.models import QuerySet
from django.http import HttpRequest

from agents_app.adapters.tools.addresses import AddressRules
from agents_app.models import LOCAL, Caller, Person, Role, Session
from agents_app.runtime import statements
from agents_app.runtime.accounts import tokens

_CALLER = "retinue.caller"


def requires_sign_in() -> bool:
    """Whether local mode is over. Not cached, because another process may create the first account."""
    return bool(settings.IS_SHARED) or bool(_any_account())


def authenticate(authorization: str) -> Caller | None:
    """Return the caller that an Authorization header names, or None if it must be answered with 401.

    Local mode needs no header. This reads the database, so async code calls it through `database.aread`.
    """
    if not requires_sign_in():
        return LOCAL
    scheme, _, secret = authorization.partition(" ")
    token = tokens.authenticate(secret.strip()) if scheme.lower() == "bearer" else None
    return Caller(token.person, token) if token else None


def admit(request: HttpRequest, caller: Caller) -> None:
    """Record who the access rules found the request to come from."""
    request.META[_CALLER] = caller
    request.user = caller.person or AnonymousUser()


def caller_of(request: HttpRequest) -> Caller:
    caller: Caller | None = request.META.get(_CALLER)
    return caller or Caller(person_of(request))


def person_of(request: HttpRequest) -> Person | None:
    """Return the signed-in user, or None in local mode."""
    user = getattr(request, "user", None)  # An error page may be rendered before this is set.
    return user if isinstance(user, Person) else None


def has_role(person: Person | None, role: Role) -> bool:
    """Check the role of a user who was let in. In local mode there is no user, and all is allowed."""
    return Caller(person).has_role(role)


def name_of(person: Person | None) -> str:
    """Return the name under which logs record a user, which is empty in local mode."""
    return person.username if person else ""


def owner_of(session: Session) -> str:
    """Return the owner's name. A cached session may predate the first account, which then took it over."""
    if session.owner_id or session._state.adding:
        return name_of(session.owner)
    return next((name for (name,) in _owners_name(session.pk)), "")


def user_address_rules() -> AddressRules | None:
    """Return the rules for addresses that users type. Local mode has none: the machine is the user's."""
    return AddressRules.public_or(settings.PRIVATE_HOSTS) if requires_sign_in() else None


@statements.compiled
def _any_account() -> QuerySet[Person, Any]:
    return Person.objects.values_list("pk")[:1]


@statements.compiled
def _owners_name(session_id: UUID) -> QuerySet[Person, Any]:
    return Person.objects.filter(sessions=session_id).values_list("username")
