"""Adding and changing accounts."""

from django.db import transaction

from agents_app.models import Memory, Person, Role, Session, SharedValue


class LastAdministrator(Exception):
    """The change would leave no active administrator. The message is shown to the user."""


@transaction.atomic
def add(person: Person) -> None:
    """Save a new account. The first is an administrator, and takes over what was made in local mode."""
    is_first = not Person.objects.exists()
    if is_first:
        person.role = Role.ADMINISTRATOR
    person.save()
    if is_first:
        Session.objects.runnable().update(owner=person)
        SharedValue.objects.filter(key__startswith="user:").update(person=person.username)
        Memory.objects.update(person=person.username)


@transaction.atomic
def change(person: Person, *, role: Role | None = None, is_active: bool | None = None) -> None:
    """Change an account. Disabling it ends its sign-ins and revokes its tokens. Raises LastAdministrator."""
    administrators = Person.objects.filter(role=Role.ADMINISTRATOR, is_active=True)
    # Lock the rows, or two administrators could each remove the other.
    before = list(administrators.select_for_update().order_by("pk"))
    person.refresh_from_db()
    person.role = role or person.role
    if is_active is False:
        person.times_disabled += 1
        person.tokens.all().delete()
    person.is_active = person.is_active if is_active is None else is_active
    person.save(update_fields=["role", "is_active", "times_disabled"])
    if before and not administrators.exists():
        raise LastAdministrator(f"{person} is the only administrator. Make someone else one first.")
