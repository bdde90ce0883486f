from typing import Any

from django.http import HttpRequest

from agents_app.models import Role
from agents_app.runtime.accounts import identity


def permissions(request: HttpRequest) -> dict[str, Any]:
    """For templates, so that a page offers only what will be allowed."""
    person = identity.person_of(request)
    can = {
        "build": identity.has_role(person, Role.BUILDER),
        "administer": identity.has_role(person, Role.ADMINISTRATOR),
    }
    return {"me": person, "can": can}
