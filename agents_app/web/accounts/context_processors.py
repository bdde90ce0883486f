"""Template context about the signed-in user."""

from typing import Any

from django.http import HttpRequest

from agents_app.models import Role
from agents_app.runtime.accounts import identity


def permissions(request: HttpRequest) -> dict[str, Any]:
    """Adds `me` and `can`, so that a page offers only what the user is allowed to do."""
    person = identity.person_of(request)
    can = {
        "watch": identity.has_role(person, Role.VIEWER),
        "decide": identity.has_role(person, Role.APPROVER),
        "build": identity.has_role(person, Role.BUILDER),
        "administer": identity.has_role(person, Role.ADMINISTRATOR),
    }
    return {"me": person, "can": can}
