"""`retinue run` talks to a team in the terminal."""

from concurrent.futures import wait
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from agents_app.adapters.files import issues
from agents_app.adapters.files.text import UnreadableFile, read_bytes
from agents_app.adapters.scripted import is_scripted
from agents_app.engine.commands import Refused
from agents_app.engine.files.references import MAX_FILE_SIZE, NewFile
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.text import clean_text
from agents_app.models import Session, TeamVersion
from agents_app.runtime import connections
from agents_app.runtime.sessions import commands, projections
from agents_app.runtime.teams import edits, imports, repository
from agents_app.runtime.worker.scope import Scope
from agents_app.runtime.worker.worker import Worker
from dashboard.management.base import DatabaseCommand
from dashboard.management.conversation import Conversation
from dashboard.management.output import print_issues, printable
from dashboard.worker import HANDOVER_TIMEOUT

STILL_WAITING = 3  # the exit code; 2 is argparse's


class Command(DatabaseCommand):
    help = "Imports a team and talks to it in the terminal. The session appears in the dashboard."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "path", metavar="TEAM", help="a team file or folder, an ADK agent folder or a zip"
        )
        parser.add_argument("message", metavar="MESSAGE", nargs="?", help="run this one turn, then exit")
        parser.add_argument("--model", help="put every agent on this model, for this session only")
        parser.add_argument(
            "--file",
            action="append",
            default=[],
            type=Path,
            dest="files",
            metavar="FILE",
            help="attach this to the first message; repeat it for more",
        )

    def handle(self, *args: Any, path: str, message: str | None, model: str | None, **options: Any) -> None:
        projections.logger.disabled = True  # The conversation says how each turn ends.
        attached = list(map(_read, options["files"]))
        session = commands.start(self._version(Path(path), model))
        worker = Worker(Scope.of_session(session.pk))
        worker.start()
        conversation = Conversation(self, session, worker.advance, attached)
        conversation.note(f"Session {session.pk} of “{session.version.spec.name}”, {session.version.label}")
        try:
            with suppress(EOFError, KeyboardInterrupt):
                conversation.converse() if message is None else conversation.say(message)
        except Refused as refusal:
            raise CommandError(str(refusal)) from None
        except Session.DoesNotExist:
            raise CommandError("The session was deleted.") from None
        finally:
            wait([worker.stop()], HANDOVER_TIMEOUT)
            if Session.objects.filter(pk=session.pk, head=session.head).exists():  # Nothing was ever said.
                commands.delete(session.pk)
        if conversation.state.in_turn:
            conversation.note("The session waits for you. Answer it in the dashboard’s inbox.")
            raise SystemExit(STILL_WAITING)
        if conversation.state.status != "idle":
            raise SystemExit(1)

    def _version(self, path: Path, model: str | None) -> TeamVersion:
        try:
            imported = imports.import_path(path)
        except issues.Refused as refusal:
            print_issues(self, refusal.issues, to_stderr=True)
            raise CommandError(printable(f"There are errors in {path}.")) from None
        print_issues(self, imported.notes, to_stderr=True)
        version = _on_model(imported.version, model) if model else imported.version
        for name in sorted(connections.model_names(version.spec)):
            reason = connections.check_model(name) if name else "It names no model. Give one with --model."
            if reason:
                raise CommandError(printable(f"“{version.spec.name}” cannot run. {reason}"))
            if not is_scripted(name):
                connections.warm_up()
        return version


def _read(path: Path) -> NewFile:
    try:
        return NewFile(path.name, read_bytes(path, MAX_FILE_SIZE))
    except UnreadableFile as error:
        raise CommandError(printable(f"{path}: {error.message}")) from None


def _on_model(version: TeamVersion, model: str) -> TeamVersion:
    document = deepcopy(version.document)
    edits.use_model(document, clean_text(model))
    try:
        return repository.snapshot(version.team, document)
    except InvalidTeam as error:
        raise CommandError(printable(str(error))) from None
