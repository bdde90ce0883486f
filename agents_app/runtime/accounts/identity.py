"""Who a request or a session belongs to. Until the first account exists, Retinue is in local mode."""

from django.conf import settings
from django.http import HttpRequest

from agents_app.adapters.tools.addresses import AddressRules
from agents_app.models import Person, Role, Session


def requires_sign_in() -> bool:
    """Whether local mode is over. Not cached, because another process may create the first account."""
    return bool(settings.IS_SHARED) or Person.objects.exists()


def person_of(request: HttpRequest) -> Person | None:
    """Return the signed-in user, or None in local mode."""
    user = getattr(request, "user", None)  # An error page may be rendered before this is set.
    return user if isinstance(user, Person) else None


def has_role(person: Person | None, role: Role) -> bool:
    """Check the role of a user who was let in. In local mode there is no user, and all is allowed."""
    return person is None or person.role >= role


def name_of(person: Person | None) -> str:
    """Return the name under which logs record a user, which is empty in local mode."""
    return person.username if person else ""


def owner_of(session: Session) -> str:
    """Return the owner's name. A cached session may predate the first account, which then took it over."""
    if session.owner_id or session._state.adding:
        return name_of(session.owner)
    return Person.objects.filter(sessions=session).values_list("username", flat=True).first() or ""


def user_address_rules() -> AddressRules | None:
    """Return the rules for addresses that users type. Local mode has none: the machine is the user's."""
    return AddressRules.public_or(settings.PRIVATE_HOSTS) if requires_sign_in() else None
