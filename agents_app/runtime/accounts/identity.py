"""People, and what they may do. Until the first account exists, Retinue is in local mode."""

from django.conf import settings
from django.http import HttpRequest

from agents_app.adapters.tools.addresses import AddressRules
from agents_app.models import Person, Role, Session


def requires_sign_in() -> bool:
    """Asked afresh each time: another process may just have made the first account."""
    return bool(settings.IS_SHARED) or Person.objects.exists()


def person_of(request: HttpRequest) -> Person | None:
    """None in local mode."""
    user = getattr(request, "user", None)  # An error page may be drawn before it is set.
    return user if isinstance(user, Person) else None


def has_role(person: Person | None, role: Role) -> bool:
    """For a request that has been let in. In local mode there is no person, and all is allowed."""
    return person is None or person.role >= role


def name_of(person: Person | None) -> str:
    """As a log spells it."""
    return person.username if person else ""


def owner_of(session: Session) -> str:
    """The owner's name. A cached session may be older than the first account, which took it over."""
    if session.owner_id or session._state.adding:
        return name_of(session.owner)
    return Person.objects.filter(sessions=session).values_list("username", flat=True).first() or ""


def user_address_rules() -> AddressRules | None:
    """None in local mode, where the person could reach this machine's network anyway."""
    return AddressRules.public_or(settings.PRIVATE_HOSTS) if requires_sign_in() else None
