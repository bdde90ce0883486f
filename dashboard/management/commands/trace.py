"""`retinue trace` sends stored sessions to an OpenTelemetry collector."""

from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.management import CommandError

from agents_app.engine.text import counted
from agents_app.models import Session
from agents_app.runtime import traces
from dashboard import doctor
from dashboard.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Sends the ended turns of stored sessions to the OpenTelemetry collector."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ids", nargs="+", type=UUID, metavar="SESSION")

    def handle(self, *args: Any, ids: list[UUID], **options: Any) -> None:
        if not settings.TRACES_URL:
            raise CommandError(
                "Traces are off. Set OTEL_EXPORTER_OTLP_ENDPOINT to the collector's address, "
                "and neither OTEL_SDK_DISABLED nor OTEL_TRACES_EXPORTER=none."
            )
        if reason := traces.check_exporter():
            raise CommandError(reason)
        sessions = Session.objects.only("pk").in_bulk(ids)
        if missing := [str(each) for each in ids if each not in sessions]:
            raise CommandError(f"There is no session {', '.join(missing)}.")
        for session in sessions.values():
            endings = traces.turn_ends(session)
            if not all(traces.send(session.pk, end) for end in endings):
                raise CommandError(
                    f"{doctor.collector_address()} did not take the traces of {session.pk}. "
                    "It must speak OTLP over HTTP, usually on port 4318, and not gRPC."
                )
            self.stdout.write(f"{session.pk}: sent {counted(len(endings), 'turn')}.")
