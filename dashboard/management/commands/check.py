from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.core.management.commands import check
from django.template.defaultfilters import pluralize

from agents_app.adapters.files.findings import Refused
from agents_app.adapters.files.sources import from_path
from dashboard.management.output import print_findings, printable


class Command(check.Command):
    help = (
        "Checks the team files or ADK agent folders that are given as arguments, and prints each problem "
        "with its line. Without any, runs Django's checks of the installation."
    )

    def handle(self, *paths: str, **options: Any) -> None:
        if not paths:
            super().handle(**options)
        elif failed := [path for path in paths if not self.is_sound(Path(path))]:
            raise CommandError(printable(f"There are errors in {', '.join(failed)}."))

    def is_sound(self, path: Path) -> bool:
        try:
            spec, findings = from_path(path).check()
        except Refused as refusal:
            print_findings(self, refusal.findings)
            return False
        print_findings(self, findings)
        size = (
            f"{len(spec.agents)} agent{pluralize(spec.agents)}, {len(spec.tools)} tool{pluralize(spec.tools)}"
        )
        self.stdout.write(printable(f"{path}: “{spec.name}” is valid ({size})."))
        return True
