"""Talking to a session in the terminal, for `retinue run`.

The conversation follows the log and not its own worker. So it shows the same whichever process runs the turn,
and whether a question is answered here or in the dashboard.
"""

import io
import queue
import sys
import termios
import threading
import time
from collections.abc import Callable, Sequence
from uuid import UUID

from django.core.management import BaseCommand

from agents_app.adapters import scripted
from agents_app.engine.commands import Refused
from agents_app.engine.files.references import File, NewFile, size_text
from agents_app.engine.log import events, fold
from agents_app.engine.log.state import Pending, State
from agents_app.engine.text import as_text, shorten
from agents_app.models import Session
from agents_app.runtime.sessions import commands, store
from dashboard.management.output import printable

POLL_INTERVAL = 0.05
TRACE_WIDTH = 160


class Conversation:
    """Prints agents' messages to standard output, and everything else to standard error."""

    def __init__(
        self,
        command: BaseCommand,
        session: Session,
        wake: Callable[[UUID], object],
        files: Sequence[NewFile] = (),
    ) -> None:
        """`files` go with the first message."""
        self._files = files
        self.state = State()
        self._command, self._session, self._wake = command, session, wake
        self._keyboard = Keyboard()

    def say(self, text: str) -> None:
        """Send a message and wait for its turn to end. Raises Refused, or EOFError if input runs out."""
        commands.send(self._session.pk, text, expects=(), files=self._files)
        self._files = ()
        self._finish_turn()

    def converse(self) -> None:
        """Run one turn after another. Raises EOFError at the end of the input."""
        self._catch_up()
        self._suggest()
        while True:
            text = self._ask("> ", while_=lambda: not self.state.in_turn)
            try:
                self.say(text) if text else self._finish_turn()
            except Refused as refusal:
                self.note(str(refusal))

    def note(self, text: str, ending: str = "\n") -> None:
        self._command.stderr.write(printable(text), str, ending)
        self._command.stderr.flush()

    def _finish_turn(self) -> None:
        while self._wait_while_running() == "waiting":
            try:
                self._answer_pending(next(iter(self.state.pending.values())))
            except Refused as refusal:
                self.note(str(refusal))

    def _wait_while_running(self) -> events.Status:
        try:
            self._wake(self._session.pk)
            while self._catch_up() == "running":
                time.sleep(POLL_INTERVAL)
        except KeyboardInterrupt:
            commands.stop(self._session.pk)
            self.note("")
        return self._catch_up()

    def _answer_pending(self, pending: Pending) -> None:
        def is_open() -> bool:
            return pending.id in self.state.pending

        if pending.kind == "question":
            self._suggest()
            if answer := self._ask(f"To {pending.frame.agent} > ", is_open):
                commands.send(self._session.pk, answer, pending.id)
            return
        self.note(_describe_request(pending))
        if answer := self._ask("Approve? y, n, or a reason to reject > ", is_open):
            approve, refuse = answer.lower() in ("y", "yes"), answer.lower() in ("n", "no")
            commands.decide(self._session.pk, pending.id, approve, "" if approve or refuse else answer)

    def _ask(self, prompt: str, while_: Callable[[], bool]) -> str | None:
        """A line that is not blank, or None if the session has moved on without one."""
        self._prompt(prompt)
        while while_():
            if line := self._keyboard.line(POLL_INTERVAL * 4):
                return line
            if line is not None:
                self._prompt(prompt)
            self._catch_up(after_prompt=True)
        self._keyboard.discard_unfinished_line()
        return None

    def _prompt(self, prompt: str) -> None:
        if self._keyboard.is_terminal:
            self.note(prompt, ending="")

    def _suggest(self) -> None:
        spec, agent = self._session.version.spec, self.state.next_recipient
        suggestions = scripted.suggestions_for(spec, agent)
        if suggestions and self._keyboard.is_terminal:
            self.note("The model is scripted. Try:" + "".join(f"\n  {idea}" for idea in suggestions))

    def _note_file(self, file: File) -> None:
        if file.origin != "attached":
            self.note(f"With it comes “{file.name}” ({size_text(file.size)}), which the session’s page has.")
        elif file.error_code:
            self.note(f"“{file.name}” cannot be read. {file.error}")

    def _catch_up(self, after_prompt: bool = False) -> events.Status:
        """Print what is new in the log. Raises Session.DoesNotExist."""
        head = Session.objects.values_list("head", flat=True).get(pk=self._session.pk)
        if after_prompt and head > self.state.seq:
            self.note("(in the dashboard)" if self._keyboard.is_terminal else "Taken up in the dashboard.")
        for entry in store.read(self._session.pk, self.state.seq, head):
            known = len(self.state.transcript)
            fold.apply(self.state, entry)
            for message in self.state.transcript[known:]:
                if message.author != "user":
                    self._command.stdout.write(printable(f"{message.author}: {message.text}"))
                    self._command.stdout.flush()
                    if message.truncated:
                        self.note("That reply was cut at the model’s length limit.")
                for file in message.files:
                    self._note_file(file)
            if isinstance(entry.event, events.PicturesWithheld):
                self.note(f"The model of {entry.agent} does not take {', '.join(entry.event.names)}.")
            if line := _trace_line(entry):
                self.note(line)
        return self.state.status


class Keyboard:
    """Reads lines from standard input without blocking, so that the log can be watched meanwhile.

    It reads no further than it is asked to, which leaves the rest of a shell script's input alone.
    """

    def __init__(self) -> None:
        self.is_terminal = sys.stdin is not None and sys.stdin.isatty()
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._is_reading = False

    def line(self, seconds: float) -> str | None:
        """The next line, or None if none comes in that time. Raises EOFError."""
        if not self._is_reading:
            self._is_reading = True
            threading.Thread(target=self._read, name="keyboard", daemon=True).start()
        try:
            line = self._lines.get(timeout=seconds)
        except queue.Empty:
            return None
        self._is_reading = False
        if not line:
            raise EOFError
        return line.decode(sys.stdin.encoding, "replace").lstrip("\ufeff").strip()

    def discard_unfinished_line(self) -> None:
        """Drop what was typed at a prompt that has lapsed, or it would answer the next prompt."""
        if self.is_terminal:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def _read(self) -> None:
        # Not sys.stdin: Python aborts at exit if a thread still holds the lock of its buffer.
        try:
            self._lines.put(io.FileIO(0, closefd=False).readline())
        except OSError:
            self._lines.put(b"")


def _describe_request(pending: Pending) -> str:
    """Describe a request for approval in full, since the user agrees to exactly this."""
    agent, action = pending.frame.agent, pending.call and pending.call.name
    if pending.kind == "unknown_outcome" and not action:
        head = f"The remote agent {agent} may or may not have its request. Send it again"
    elif pending.kind == "unknown_outcome":
        head = (
            f"{agent} was cut off while it ran {action}, which may have taken effect. It asks to run it again"
        )
    else:
        head = pending.text or (f"{agent} wants to run {action}" if action else f"{agent} waits to start")
    arguments = (pending.arguments or {}).items()
    return head + "".join(f"\n  {name}: {as_text(value)}" for name, value in arguments)


def _trace_line(entry: events.Entry) -> str | None:
    match entry.event:
        case events.FrameStarted(via="call", input=request):
            line = f"{entry.agent} is asked: {as_text(request)}"
        case events.FrameStarted(via="transfer"):
            line = f"{entry.agent} takes over"
        case events.FrameStarted(via="step"):
            line = f"{entry.agent} starts"
        case events.ToolStarted(tool=tool, arguments=arguments):
            given = ", ".join(f"{name}: {as_text(value)}" for name, value in arguments.items())
            line = f"{entry.agent} runs {tool}({given})"
        case events.CallFinished(error=str(error)) | events.ModelFailed(reason=error):
            line = f"{entry.agent} got an error: {error}"
        case events.RemoteProgressed(text=text) if text:
            line = f"{entry.agent} reports: {text}"
        case events.FrameEnded(ending="declined", error=reason):
            line = f"{entry.agent} did not finish: {reason}"
        case events.TurnEnded(status="failed", error=error):
            return f"The turn failed. {error}"
        case events.TurnEnded(status="stopped"):
            return "The turn was stopped."
        case _:
            return None
    return f"  · {shorten(line, TRACE_WIDTH)}"
