"""`retinue schema` prints the team file's JSON Schema."""

import json
from typing import Any

from django.core.management import BaseCommand

from agents_app.adapters.files.teams import json_schema


class Command(BaseCommand):
    help = "Prints the JSON Schema of a team file, for editors."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(json.dumps(json_schema(), indent=2))
