from typing import Any

from django.http import HttpRequest

from agents_app.models import Role
from agents_app.runtime import accounts


def abilities(request: HttpRequest) -> dict[str, Any]:
    """For templates, so that a page offers only what will be allowed."""
    person = accounts.person_of(request)
    can = {
        "build": accounts.has_role(person, Role.BUILDER),
        "administer": accounts.has_role(person, Role.ADMINISTRATOR),
    }
    return {"me": person, "can": can}
