"""Saving teams."""

from typing import Any

from django.db import transaction

from agents_app.engine.checks import check
from agents_app.models import Team, TeamVersion


@transaction.atomic
def publish(document: Any) -> TeamVersion:
    """Store a team as the next version of its name, unless nothing differs. Raises InvalidTeam."""
    spec = check(document).valid_spec()
    team, _ = Team.objects.get_or_create(name=spec.name)
    latest = team.latest_version()
    if latest and latest.document == spec.document():
        return latest
    return team.versions.create(number=latest.number + 1 if latest else 1, document=spec.document())
