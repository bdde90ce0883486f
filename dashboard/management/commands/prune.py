"""`retinue prune` deletes old sessions."""

from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.core.management import CommandError, call_command
from django.utils import timezone

from agents_app.engine.text import counted
from agents_app.models import Team
from agents_app.runtime.sessions import pruning
from dashboard.management.base import DatabaseCommand

MAX_DAYS = 36_500


class Command(DatabaseCommand):
    help = (
        "Deletes sessions in which nothing has happened for some days, unless they run or wait for a person."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--older-than", type=int, required=True, metavar="DAYS", dest="days")
        parser.add_argument("--team", metavar="NAME", help="only this team's")
        parser.add_argument("--dry-run", action="store_true", help="count them, and delete nothing")

    def handle(self, *args: Any, days: int, team: str | None, dry_run: bool, **options: Any) -> None:
        if not 1 <= days <= MAX_DAYS:
            raise CommandError(f"--older-than takes 1 to {MAX_DAYS:,} days.")
        only = None if team is None else Team.objects.filter(name=team.strip()).first()
        if team is not None and only is None:
            raise CommandError(f"There is no team named “{team}”.")
        cutoff = timezone.now() - timedelta(days=days)
        old = pruning.untouched_since(cutoff, only)
        count = old.exclude(pruning.IN_PROGRESS).count() if dry_run else pruning.prune(old)
        verb = "Would delete" if dry_run else "Deleted"
        self.stdout.write(f"{verb} {counted(count, 'session')} untouched since {cutoff:%Y-%m-%d %H:%M} UTC.")
        if kept := old.filter(pruning.IN_PROGRESS).count():
            advice = "Stop or answer those first."
            self.stdout.write(f"Kept {counted(kept, 'session')} running or waiting for a person. {advice}")
        if not dry_run:
            call_command("clearsessions")  # Django's own: sign-ins that have expired
