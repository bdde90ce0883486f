from typing import Any

from django.core.management import BaseCommand, CommandError

from dashboard import doctor
from dashboard.management.output import printable


class Command(BaseCommand):
    help = "Checks the database, Redis, workers, keys, tools and sandbox, and says how to mend what is wrong."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        styles = {"ok": self.style.SUCCESS, "warning": self.style.WARNING, "error": self.style.ERROR}
        errors = 0
        for subject, finding in doctor.run_checks():
            errors += finding.level == "error"
            level = styles[finding.level](finding.level.ljust(8))
            self.stdout.write(f"{level}{subject:10}{printable(' '.join(finding.text.split()))}")
            if finding.remedy:
                self.stdout.write(f"{'':18}{printable(finding.remedy)}")
            self.stdout.flush()
        if errors:
            raise CommandError(f"Found {errors} error{'' if errors == 1 else 's'}.")
