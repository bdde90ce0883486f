"""The teams that ship with Retinue."""

from typing import Any

from django.db import transaction

from agents_app.adapters.scripted.script import EXAMPLES
from agents_app.models import LoadedExample, Team
from agents_app.runtime.imports import read_path
from agents_app.runtime.teams import publish


def catalogue() -> list[dict[str, Any]]:
    return [read_path(path).document for path in sorted(EXAMPLES.glob("*/team.yaml"))]


@transaction.atomic
def load_once() -> None:
    """Add the examples that this database has not had yet. A person's own team of that name is left alone."""
    for document in catalogue():
        _, is_new = LoadedExample.objects.get_or_create(name=document["name"])
        if is_new and not Team.objects.filter(name=document["name"]).exists():
            publish(document)
