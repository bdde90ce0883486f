"""The teams that ship with Retinue."""

from pathlib import Path
from typing import Any

from django.db import transaction

from agents_app.adapters.scripted.script import EXAMPLES
from agents_app.models import LoadedExample, Team
from agents_app.runtime.teams import publish
from agents_app.runtime.teams.imports import read_path

FIRST = ["travel-planner", "weather-desk"]  # the ones to try first


def catalogue() -> list[dict[str, Any]]:
    return [read_path(path).document for path in _files()]


@transaction.atomic
def load_once() -> None:
    """Add the examples that this database has not had yet. A person's own team of that name is left alone."""
    for path in reversed(_files()):  # The list shows the newest team first.
        if LoadedExample.objects.get_or_create(name=path.parent.name)[1]:
            document = read_path(path).document
            if not Team.objects.filter(name=document["name"]).exists():
                publish(document)


def _files() -> list[Path]:
    return sorted(EXAMPLES.glob("*/team.yaml"), key=lambda path: (path.parent.name not in FIRST, path))
