"""`retinue doctor` checks the installation, and says how to fix it."""

from typing import Any

from django.core.management import BaseCommand, CommandError

from agents_app.engine.text import counted
from dashboard import doctor
from dashboard.management.output import printable


class Command(BaseCommand):
    help = "Checks the database, Redis, workers, keys, tools and sandbox, and says how to fix what is wrong."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        styles = {"ok": self.style.SUCCESS, "warning": self.style.WARNING, "error": self.style.ERROR}
        errors = 0
        for subject, result in doctor.run_checks():
            errors += result.level == "error"
            level = styles[result.level](result.level.ljust(8))
            self.stdout.write(f"{level}{subject:10}{printable(' '.join(result.text.split()))}")
            if result.remedy:
                self.stdout.write(f"{'':18}{printable(result.remedy)}")
            self.stdout.flush()
        if errors:
            raise CommandError(f"Found {counted(errors, 'error')}.")
