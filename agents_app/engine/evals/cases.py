"""The fields of an eval file, and the errors that a document which is not one gets."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, ValidationError, model_validator
from pydantic_core import ErrorDetails

from agents_app.engine import commands
from agents_app.engine.evals import checks
from agents_app.engine.evals.checks import AnyCheck, JudgedCheck
from agents_app.engine.files import references
from agents_app.engine.issues import Issue, Path, suggestion
from agents_app.engine.team.checks.shape import describe
from agents_app.engine.team.spec import Line, Name, Spec
from agents_app.engine.text import as_text, clean, shorten, to_json

MAX_CASES = 5_000  # in one set
MAX_TURNS = 100
MAX_CHECKS = 100  # in one turn

SHORT_FIELDS = ("message", "files", "approve", "decisions", "expect")  # those of a case's only turn

M = TypeVar("M", bound=BaseModel)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty.")
    return text


def _base64(text: str) -> str:
    try:
        references.from_base64(text)
    except ValueError as error:
        raise ValueError(f"it is not Base64: {error}.") from None
    return text


def _within_state_limit(state: dict[str, Any]) -> dict[str, Any]:
    if (length := len(to_json(state))) > commands.MAX_STATE_LENGTH:
        raise ValueError(
            f"it is {length:,} characters of JSON, and the limit is {commands.MAX_STATE_LENGTH:,}."
        )
    return state


def _end_user(user: str) -> str:
    try:
        return user and commands.checked_end_user(user)
    except commands.Refused as error:
        raise ValueError(str(error)) from None


Checks = Annotated[list[AnyCheck], Field(max_length=MAX_CHECKS)]


class CaseFile(Spec):
    """A file with its content in one of three forms. In an eval file, a path can stand for all of this."""

    name: Annotated[str, AfterValidator(_not_blank), AfterValidator(references.clean_name)]
    text: str | None = None
    data: Annotated[str, AfterValidator(_base64)] | None = None
    """Its bytes, in Base64."""
    hash: Annotated[str, Field(pattern="^([0-9a-f]{64})?$")] = ""
    """The SHA-256 of bytes that the server already has."""

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if [self.text is not None, self.data is not None, bool(self.hash)].count(True) != 1:
            raise ValueError("give its text, its data in Base64 or its hash, and only one of them.")
        return self

    @property
    def content(self) -> bytes | None:
        """None if it has only a hash."""
        if self.data is not None:
            return references.from_base64(self.data)
        return None if self.text is None else self.text.encode()

    def with_content(self, content: bytes) -> Self:
        return self.model_copy(update={"text": None, "data": b64encode(content).decode(), "hash": ""})


class ResultFile(CaseFile):
    fetched: bool = False
    """It was part of a server's response, so the user gets it only with a message that names it."""


class StandIn(Spec):
    """What a tool or a remote member gives in place of running."""

    result: Any = None
    error: str | None = None
    """Makes the call fail."""
    state: dict[str, Any] = {}
    """What the tool writes to the session's state."""
    files: Annotated[list[ResultFile], Field(max_length=references.MAX_RESULT_FILES)] = []

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if self.error is not None and self.result is not None:
            raise ValueError("give a result or an error, and not both.")
        return self


class RecordedCall(StandIn):
    """A call in the session that a case came from. Only the same call gets its result."""

    tool: Name
    """A tool or a remote member."""
    arguments: dict[str, Any] = {}
    asks: bool = False
    """For a remote member: the result is a question."""


class Decision(Spec):
    """How one approval is decided, where the turn's `approve` does not say enough."""

    on: Annotated[Line, StringConstraints(min_length=1)]
    """The tool or the agent that waits. Several decisions on one are used in order."""
    approve: bool = True
    reason: Annotated[str, Field(max_length=commands.MAX_MESSAGE_LENGTH)] = ""
    arguments: dict[str, Any] | None = None
    """The arguments as the user changed them."""


class _Said(Spec):
    message: Annotated[str, AfterValidator(_not_blank)]


class Turn(Spec):
    message: Annotated[str, Field(max_length=commands.MAX_MESSAGE_LENGTH)]
    files: Annotated[list[CaseFile], Field(max_length=references.MAX_MESSAGE_FILES)] = []
    approve: bool = True
    """How approvals in this turn are decided."""
    decisions: list[Decision] = []
    expect: Checks = []

    @model_validator(mode="wrap")
    @classmethod
    def _needs_message_or_files(cls, fields: Any, validate: Callable[[Any], Self]) -> Self:
        if isinstance(fields, dict) and fields.get("files"):
            return validate({"message": "", **fields})
        turn = validate(fields)
        if not turn.files:
            _Said(message=turn.message)
        return turn


class Case(Spec):
    name: Annotated[Line, StringConstraints(min_length=1)]
    """By default, the start of the first message."""
    state: Annotated[dict[str, Any], AfterValidator(_within_state_limit)] = {}
    """The state that the session starts with, over the team's own."""
    user: Annotated[str, AfterValidator(_end_user)] = ""
    """The id of an end user, who then sends the messages. It is the value of {session.user}."""
    tools: dict[Name, StandIn] = {}
    """Stand-ins, by the name of a tool or a remote member."""
    simulated_user: Annotated[str, Field(max_length=commands.MAX_MESSAGE_LENGTH)] = ""
    """A brief from which a model answers the team's questions."""
    turns: Annotated[list[Turn], Field(min_length=1, max_length=MAX_TURNS)]
    recorded: list[RecordedCall] = []

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, fields: Any) -> Any:
        """`message`, with `expect` beside it, is short for a single turn."""
        if not isinstance(fields, dict):
            return fields
        short = {name: fields[name] for name in SHORT_FIELDS if name in fields}
        if "turns" not in fields:
            fields = {name: value for name, value in fields.items() if name not in short} | {"turns": [short]}
        elif short:
            raise ValueError(f"it has “turns”, so “{next(iter(short))}” belongs inside one of them.")
        match fields["turns"]:
            case [{"message": message}, *_] | [Turn(message=message), *_] if "name" not in fields:
                return {**fields, "name": shorten(as_text(message), 60) or "Unnamed"}
        return fields if "name" in fields else {**fields, "name": "Unnamed"}

    @property
    def checks(self) -> list[checks.Check]:
        return [check for turn in self.turns for check in turn.expect]

    @property
    def files(self) -> list[CaseFile]:
        """The files of its messages and of its results."""
        holders: list[Turn | StandIn] = [*self.turns, *self.tools.values(), *self.recorded]
        return [file for each in holders for file in each.files]

    def with_files(self, change: Callable[[CaseFile], CaseFile]) -> Self:
        """The case with each of `files` changed."""

        def changed(holder: Turn | StandIn) -> Turn | StandIn:
            return holder.model_copy(update={"files": list(map(change, holder.files))})

        tools = {name: changed(stand_in) for name, stand_in in self.tools.items()}
        turns, recorded = list(map(changed, self.turns)), list(map(changed, self.recorded))
        return self.model_copy(update={"turns": turns, "tools": tools, "recorded": recorded})

    @property
    def needs_judge(self) -> bool:
        """Whether running the case may call a model that is not the team's."""
        return bool(self.simulated_user) or any(isinstance(check, JudgedCheck) for check in self.checks)

    @property
    def rejects(self) -> bool:
        """Whether its user rejects any approval."""
        return any(
            not turn.approve or not all(each.approve for each in turn.decisions) for turn in self.turns
        )

    def document(self) -> dict[str, Any]:
        """The case as a file holds it: without defaults, and in the short form if it has one turn."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        for stand_in in fields.get("tools", {}).values():
            stand_in.update({} if stand_in else {"result": None})
        recorded = [{"tool": call["tool"], **call} for call in fields.pop("recorded", [])]
        if len(self.turns) == 1:
            fields.update(fields.pop("turns")[0])
        return fields | ({"recorded": recorded} if recorded else {})


class EvalFile(Spec):
    format: Literal[1] = 1
    name: Annotated[Line, StringConstraints(min_length=1)]
    cases: Annotated[list[Case], Field(max_length=MAX_CASES)]

    def document(self) -> dict[str, Any]:
        return {"format": self.format, "name": self.name, "cases": [case.document() for case in self.cases]}


class InvalidEvals(Exception):
    """A document is not a valid eval file or case. `issues` have paths into the document."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self.issues = list(issues)
        super().__init__(" ".join(issue.message for issue in self.issues))


class _Expectations(Spec):
    expect: Checks


class _StandIns(Spec):
    tools: dict[Name, StandIn]


def parse_file(document: Any) -> EvalFile:
    """Raises InvalidEvals."""
    return _parse(EvalFile, document)


def parse_case(document: Any) -> Case:
    """Raises InvalidEvals."""
    return _parse(Case, document)


def parse_checks(expect: Any) -> list[AnyCheck]:
    """Raises InvalidEvals, with paths that start at `expect`."""
    return _parse(_Expectations, {"expect": expect}).expect


def parse_stand_ins(tools: Any) -> dict[str, StandIn]:
    """Raises InvalidEvals, with paths that start at `tools`."""
    return _parse(_StandIns, {"tools": tools}).tools


def _parse(model: type[M], document: Any) -> M:
    document = clean(document)
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise InvalidEvals(_issue(details, document, model) for details in error.errors()) from None


# Errors

# The fields that hold other models, each with what one of its items is called.
_PARTS: dict[str | int, tuple[str, type[BaseModel]]] = {
    "cases": ("case", Case),
    "turns": ("turn", Turn),
    "files": ("file", ResultFile),
    "expect": ("check", checks.Check),
    "decisions": ("decision", Decision),
    "recorded": ("recorded call", RecordedCall),
    "tools": ("stand-in", StandIn),
}


def _issue(details: ErrorDetails, document: Any, model: type[BaseModel]) -> Issue:
    path: Path = ()
    owners: list[str] = []
    rest: Iterator[str | int] = iter(details["loc"])
    field: list[str | int] = []
    for name in rest:
        if name not in _PARTS or name not in model.model_fields or (key := next(rest, None)) is None:
            field = [name, *rest]
            break
        noun, model = _PARTS[name]
        if name not in document:  # The short form has no `turns`.
            continue
        path, document = (*path, name, key), document[name][key]
        owners.append(f"{noun} {_label(key, document)}")
        if model is checks.Check:
            model = checks.KINDS.get(str(next(rest, "")), model)

    owner = ", ".join(owners) or ("the case" if model in (Case, Turn) else "the eval set")
    field = [part for part in field if part != "[key]"]
    subject = owner[0].upper() + owner[1:] + (f": “{'.'.join(map(str, field))}”" if field else "")
    detail = _detail(details, model)
    return Issue(
        details["type"],
        (*path, *field),
        detail if field else f"{subject} {detail}",
        subject=subject if field else "",
    )


def _label(key: str | int, item: Any) -> str:
    name = key if isinstance(key, str) else item.get("name") if isinstance(item, dict) else None
    return checks.quoted(name, 70) if name or isinstance(key, str) else str(key + 1)


def _detail(details: ErrorDetails, model: type[BaseModel]) -> str:
    given, last = details["input"], str(details["loc"][-1]) if details["loc"] else ""
    match details["type"]:
        case "union_tag_not_found" if isinstance(given, dict) and given:
            key = str(next(iter(given)))
            known = suggestion(key, checks.KINDS) or f" The checks are {', '.join(checks.KINDS)}."
            return f"is of no known kind: there is no “{shorten(key, 60)}”.{known}"
        case "union_tag_not_found":
            return "must be a mapping such as {contains: 30 days}."
        case "extra_forbidden" if issubclass(model, checks.Check) and last in checks.KINDS:
            return "is another check. Make it an item of its own."
        case "extra_forbidden":
            fields = [field.alias or name for name, field in model.model_fields.items()]
            return "is not a field." + suggestion(last, [*fields, *(SHORT_FIELDS if model is Case else ())])
        case "value_error":
            return f"is not valid: {details['ctx']['error']}"
    return describe(details, model) or f"is not valid: {details['msg'][0].lower()}{details['msg'][1:]}."
