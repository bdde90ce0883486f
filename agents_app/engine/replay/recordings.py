"""A session as one JSON document: its team, its log and the bytes of its files."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ValidationError

from agents_app.engine.files import references
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.log import codec, events, fold
from agents_app.engine.log.events import Entry
from agents_app.engine.log.state import State
from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import TeamSpec

FORMAT = 1


class InvalidRecording(Exception):
    pass


@dataclass(frozen=True)
class Recording:
    title: str
    spec: TeamSpec
    entries: list[Entry]
    contents: Mapping[str, bytes] = field(default_factory=dict)  # of the files in the log, by hash

    def document(self) -> dict[str, Any]:
        files = {digest: b64encode(data).decode() for digest, data in self.contents.items()}
        return {
            "recording": FORMAT,
            "title": self.title,
            "team": self.spec.document(),
            "events": [codec.flatten(entry) for entry in self.entries],
            **({"files": files} if files else {}),
        }


class _Document(BaseModel):
    recording: Literal[1]
    title: str = ""
    team: dict[str, Any]
    events: list[dict[str, Any]]
    files: dict[str, str] = {}


class _EntryHeader(BaseModel):
    seq: int
    time: AwareDatetime
    type: str


def is_recording(document: Any) -> bool:
    return isinstance(document, dict) and "recording" in document


def parse(document: Any) -> Recording:
    """Raises InvalidRecording. The log is checked by folding it, so every page can show the result."""
    if not is_recording(document):
        raise InvalidRecording("This is not a recording of a session: it has no “recording” field.")
    if isinstance(number := document["recording"], int) and number > FORMAT:
        raise InvalidRecording(f"This recording has format {number}. Upgrade Retinue to read it.")
    try:
        parts = _Document.model_validate(document)
        spec = check(parts.team).valid_spec()
    except ValidationError as error:
        raise InvalidRecording(f"The recording is damaged: {_first_error(error)}.") from None
    except InvalidTeam as error:
        raise InvalidRecording(f"The recording's team is not valid. {error}") from None
    state = State()
    entries = [_entry(state, fields) for fields in parts.events]
    if not (entries and isinstance(entries[0].event, events.SessionStarted)):
        raise InvalidRecording("The recording is damaged: it does not begin with session_started.")
    _check_agents(spec, state, entries)
    return Recording(parts.title, spec, entries, _contents(entries, parts.files))


def _contents(entries: list[Entry], encoded: Mapping[str, str]) -> dict[str, bytes]:
    """The bytes of each file in the log. They are checked, because other sessions may come to share them."""
    contents: dict[str, bytes] = {}
    for file in events.files_in(entries):
        damaged = f"The recording is damaged: its file “{references.clean_name(file.name)}”"
        if file.hash not in encoded:
            raise InvalidRecording(f"{damaged} is missing.")
        if file.hash not in contents:
            try:
                data = references.from_base64(encoded[file.hash])
            except ValueError:
                raise InvalidRecording(f"{damaged} is not Base64.") from None
            if sha256(data).hexdigest() != file.hash:
                raise InvalidRecording(f"{damaged} does not match its hash.")
            contents[file.hash] = data
        if len(contents[file.hash]) != file.size or not references.is_clean(file.name):
            raise InvalidRecording(f"{damaged} has a wrong size or name.")
    return contents


def _entry(state: State, fields: dict[str, Any]) -> Entry:
    """Decode the next event, and apply it to `state`."""
    damaged = f"Event {state.seq + 1} of the recording is damaged"
    try:
        header = _EntryHeader.model_validate(fields)
        if header.type not in events.TYPES:
            raise InvalidRecording(f"{damaged}, or from a later Retinue: “{header.type[:80]}” is unknown.")
        event = codec.decode(header.type, fields)
    except ValidationError as error:
        raise InvalidRecording(f"{damaged}: {_first_error(error)}.") from None
    if header.seq != state.seq + 1:
        raise InvalidRecording(f"{damaged}: its seq is {header.seq}, so events are missing or out of order.")
    try:
        can_follow = _has_valid_references(state, event)
        entry = fold.record(state, event, header.time)
    except (LookupError, AssertionError, StopIteration):
        can_follow = False
    if not can_follow:
        raise InvalidRecording(f"{damaged}: a {header.type} cannot follow the events before it.")
    return entry


def _has_valid_references(state: State, event: events.Event) -> bool:
    """Check the references that the fold itself takes on trust."""
    if isinstance(event, events.FrameStarted):
        return event.frame == state.next_frame_id and state.in_turn
    if isinstance(event, events.ModelCalled):
        has_texts = all(key in state.texts or key in event.texts for key in (event.system, event.tools))
        return has_texts and event.is_summary == (event.piece is not None)
    return True


def _check_agents(spec: TeamSpec, state: State, entries: list[Entry]) -> None:
    """Check that each agent in the log is in the version of the team that its event ran on."""
    try:
        teams = {seq: fold.spec_at(state, spec, seq - 1) for seq in [*state.forks, state.seq + 1]}
    except ValidationError as error:
        raise InvalidRecording(f"The team before a fork is damaged: {_first_error(error)}.") from None
    for entry in entries:
        team = next(team for seq, team in teams.items() if entry.seq < seq or seq > state.seq)
        event = entry.event
        name = event.holder if isinstance(event, events.SessionStarted | events.HolderChosen) else entry.agent
        if name is not None and name not in team.agents_by_name:
            raise InvalidRecording(
                f"Event {entry.seq} names “{name[:80]}”, who is not in the recording's team."
            )


def _first_error(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
