"""Reading the eval files of Google ADK as an eval set, with the criteria of the test_config.json beside them.

ADK has had three layouts: an EvalSet, a list of named cases, and a bare list of one case's turns. The two
older ones are read into the models of the current one, as ADK does itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from agents_app.adapters.files import reader
from agents_app.adapters.files.folders import Folder
from agents_app.adapters.files.issues import FoundEvals, Refused, refusing_unreadable
from agents_app.adapters.files.text import MissingFile
from agents_app.engine.issues import Issue, Path, Place
from agents_app.engine.team.checks.shape import describe
from agents_app.engine.team.spec import FINISH_TASK, TRANSFER
from agents_app.engine.text import counted, join_names, shorten

CONFIG_FILE = "test_config.json"

_TRAJECTORY, _ROUGE, _JUDGED = "tool_trajectory_avg_score", "response_match_score", "final_response_match_v2"
_DEFAULT_CRITERIA = {_TRAJECTORY: 1.0, _ROUGE: 0.8}
_ADK_OWN_CALLS = ("adk_request_confirmation", "adk_request_credential")  # ADK does not score them either
_MATCH_TYPES = ("exact", "in_order", "any_order")  # in the order of their numbers in ADK
_MAX_NAME_LENGTH = 200

T = TypeVar("T")


class _Model(BaseModel):
    """ADK reads each field in snake case or camel case, and writes `null` for every field that is unset."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, coerce_numbers_to_str=True)


class _Call(_Model):
    id: str | None = None
    name: Annotated[str, Field(validation_alias=AliasChoices("name", "tool_name"))]
    args: Annotated[dict[str, Any] | None, Field(validation_alias=AliasChoices("args", "tool_input"))] = None


class _Response(_Model):
    id: str | None = None
    name: str
    response: dict[str, Any] | None = None


class _Part(_Model):
    text: str | None = None
    thought: bool | None = None
    function_call: _Call | None = None
    function_response: _Response | None = None
    inline_data: Any = None
    file_data: Any = None


class _Content(_Model):
    parts: list[_Part] | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts or () if part.text and not part.thought)


class _Event(_Model):
    content: _Content | None = None


class _Steps(_Model):
    """What came between a message and its answer: as two lists, or in newer files as events."""

    tool_uses: list[_Call] = []
    tool_responses: list[_Response] = []
    invocation_events: list[_Event] = []

    @property
    def calls(self) -> list[_Call]:
        calls = [*self.tool_uses, *(part.function_call for part in self._parts() if part.function_call)]
        return [call for call in calls if call.name not in _ADK_OWN_CALLS]

    @property
    def responses(self) -> list[_Response]:
        return [*self.tool_responses, *(p.function_response for p in self._parts() if p.function_response)]

    def _parts(self) -> Iterator[_Part]:
        for event in self.invocation_events:
            yield from (event.content and event.content.parts) or ()


class _Invocation(_Model):
    user_content: _Content
    final_response: _Content | None = None
    intermediate_data: _Steps | None = None


class _SessionInput(_Model):
    state: dict[str, Any] = {}
    events: list[Any] | None = None


class _Case(_Model):
    eval_id: str
    conversation: list[_Invocation] | None = None
    session_input: _SessionInput | None = None


class _EvalSet(_Model):
    eval_cases: list[_Case]


class _OldTurn(_Model):
    query: str
    reference: str | None = None
    expected_tool_use: list[_Call] = []

    def updated(self) -> _Invocation:
        return _Invocation(
            user_content=_Content(parts=[_Part(text=self.query)]),
            final_response=_Content(parts=[_Part(text=self.reference)]),
            intermediate_data=_Steps(tool_uses=self.expected_tool_use),
        )


class _OldCase(_Model):
    name: str
    data: list[_OldTurn]
    initial_session: _SessionInput | None = None

    def updated(self) -> _Case:
        turns = [turn.updated() for turn in self.data]
        return _Case(eval_id=self.name, conversation=turns, session_input=self.initial_session)


def _match_type(given: Any) -> Any:
    if isinstance(given, str):
        return given.strip().lower().replace("-", "_").replace(" ", "_")
    return _MATCH_TYPES[given] if type(given) is int and 0 <= given < len(_MATCH_TYPES) else given


class _Criterion(_Model):
    threshold: float
    match_type: Annotated[Literal["exact", "in_order", "any_order"], BeforeValidator(_match_type)] = "exact"
    ignore_args: bool = False


def _with_threshold(given: Any) -> Any:
    return given if isinstance(given, dict) else {"threshold": given}


class _Config(_Model):
    criteria: dict[str, Annotated[_Criterion, BeforeValidator(_with_threshold)]]
    multi_run_config: Any = None


@dataclass(frozen=True)
class _File:
    label: str
    source: reader.Source

    def place(self, *path: str | int) -> Place:
        """`path` is in snake case, and the file may be in either."""
        in_camel_case = tuple(to_camel(part) if isinstance(part, str) else part for part in path)
        return Place(self.label, max(map(self.source.line_of, (path, in_camel_case))))

    def parse(self, shape: type[T]) -> T:
        """Raises Refused."""
        try:
            return TypeAdapter(shape).validate_python(self.source.document)
        except ValidationError as error:
            found = []
            for details in error.errors():
                subject = f"“{'.'.join(map(str, details['loc']))}”" if details["loc"] else "The file"
                detail = describe(details, _Model) or f"is not valid: {details['msg']}."
                found.append(Issue.in_file(self.place(*details["loc"]), f"{subject} {detail}"))
            raise Refused(found) from None


def is_eval_file(document: Any) -> bool:
    match document:
        case {"eval_cases": _} | {"evalCases": _} | {"eval_set_id": _} | {"evalSetId": _}:
            return True
        case [{"query": _}, *_] | [{"data": _}, *_]:
            return True
    return False


def convert(label: str, source: reader.Source, name: str, folder: Folder) -> FoundEvals:
    """`name` is for the eval set, and `folder` holds the files beside this one. Raises Refused."""
    return _Conversion(_File(label, source)).run(name, folder)


@dataclass
class _Conversion:
    file: _File
    criteria: dict[str, _Criterion] = field(default_factory=dict)
    notes: list[Issue] = field(default_factory=list)
    places: dict[Path, Place] = field(default_factory=dict)  # by the path of a case or turn in our document

    def run(self, name: str, folder: Folder) -> FoundEvals:
        self._read_criteria(folder)
        cases: list[dict[str, Any]] = []
        for path, turns_path, case in self._read_cases(name):
            if converted := self._case(case, self.file.place(*path)):
                self.places["cases", len(cases)] = self.file.place(*path)
                for number in range(len(converted["turns"])):
                    self.places["cases", len(cases), "turns", number] = self.file.place(*turns_path, number)
                cases.append(converted)
        if not cases:
            raise Refused([*self.notes, Issue.in_file(self.file.place(), "It has no case that can be run.")])
        return FoundEvals({"name": name, "cases": cases}, self._place_of, self.notes)

    def _place_of(self, path: Path) -> Place:
        return self.places.get(path[:4]) or self.places.get(path[:2]) or self.file.place()

    def _warn(self, place: Place, message: str) -> None:
        self.notes.append(Issue.in_file(place, message, "warning"))

    def _note(self, place: Place, message: str) -> None:
        self.notes.append(Issue.in_file(place, message, "note"))

    def _read_cases(self, name: str) -> Iterator[tuple[Path, Path, _Case]]:
        """Each case, after its own path in the file and that of its list of turns."""
        match self.file.source.document:
            case [{"query": _}, *_]:
                yield (), (), _OldCase(name=name, data=self.file.parse(list[_OldTurn])).updated()
            case list():
                for index, old in enumerate(self.file.parse(list[_OldCase])):
                    yield (index,), (index, "data"), old.updated()
            case _:
                for index, case in enumerate(self.file.parse(_EvalSet).eval_cases):
                    yield ("eval_cases", index), ("eval_cases", index, "conversation"), case

    def _read_criteria(self, folder: Folder) -> None:
        label = folder.label + CONFIG_FILE
        with refusing_unreadable(label):
            try:
                file = _File(label, reader.read(folder.read(CONFIG_FILE)))
            except MissingFile:
                defaults = " and ".join(f"{name} {least}" for name, least in _DEFAULT_CRITERIA.items())
                message = f"No {CONFIG_FILE} came with it, so ADK's default criteria apply: {defaults}."
                self._note(self.file.place(), message)
                self.criteria = {name: _Criterion(threshold=n) for name, n in _DEFAULT_CRITERIA.items()}
                return
        config, known = file.parse(_Config), (_TRAJECTORY, _ROUGE, _JUDGED)
        for name, criterion in config.criteria.items():
            place = file.place("criteria", name)
            if name not in known:
                self._warn(place, f"The criterion “{shorten(name, 60)}” is left out: Retinue lacks it.")
                continue
            if not 0 <= criterion.threshold <= 1:
                raise Refused.at(place, f"The threshold of “{name}” must be from 0 to 1.")
            if name == _JUDGED:
                self._note(place, f"For “{name}”, the run's judge is asked once, and every turn must pass.")
            self.criteria[name] = criterion
        if config.multi_run_config:
            message = "“multi_run_config” is left out. Choose the number of repeats when you start a run."
            self._warn(file.place("multi_run_config"), message)
        if not self.criteria:
            message = f"Nothing could be checked. Retinue scores {join_names(known)}."
            raise Refused([*self.notes, Issue.in_file(file.place("criteria"), message)])

    def _case(self, case: _Case, place: Place) -> dict[str, Any] | None:
        # The id of a case that ADK migrated is a long path, of which the end says the most.
        name = case.eval_id[-_MAX_NAME_LENGTH:]
        subject, turns = f"Case “{shorten(name, 70)}”", case.conversation or []
        given = case.session_input or _SessionInput()
        parts = [part for turn in turns for part in turn.user_content.parts or ()]
        converted = [self._turn(turn, is_averaged=len(turns) > 1) for turn in turns]

        reason = ""
        if not turns:
            reason = "it has no written conversation to compare with"
        elif given.events:
            reason = "its session starts with earlier events"
        elif any(part.inline_data or part.file_data or part.function_response for part in parts):
            reason = "one of its messages is not text"
        elif not any(turn["expect"] for turn in converted):
            reason = "it has no expected answer, so there is nothing to check"
        if reason:
            self._warn(place, f"{subject} is left out: {reason}.")
            return None

        unanswered = sum(not _answer(turn) for turn in turns)
        if unanswered and self.criteria.keys() - {_TRAJECTORY}:
            missing = f"{subject} has {counted(unanswered, 'turn')} with no expected answer."
            self._warn(place, f"{missing} The answer is not scored there, where ADK would give it 0.")
        recorded = [call for turn in turns for call in _recorded_calls(turn.intermediate_data or _Steps())]
        return {"name": name, "state": given.state, "turns": converted, "recorded": recorded}

    def _turn(self, turn: _Invocation, is_averaged: bool) -> dict[str, Any]:
        expect: list[dict[str, Any]] = []
        if criterion := self.criteria.get(_TRAJECTORY):
            calls = (turn.intermediate_data or _Steps()).calls
            expect.append(
                {
                    "trajectory": [{"calls": call.name, "with": call.args or {}} for call in calls],
                    "match": criterion.match_type,
                    "ignore_arguments": criterion.ignore_args,
                    "at_least": criterion.threshold,
                    # Where every turn must match, the mean would only hide which one did not.
                    "averaged": is_averaged and criterion.threshold < 1,
                }
            )
        if (answer := _answer(turn)) and (criterion := self.criteria.get(_ROUGE)):
            expect.append({"similar_to": answer, "at_least": criterion.threshold, "averaged": is_averaged})
        if answer and _JUDGED in self.criteria:
            expect.append({"agrees_with": answer})
        return {"message": turn.user_content.text, "expect": expect}


def _answer(turn: _Invocation) -> str:
    return turn.final_response.text.strip() if turn.final_response else ""


def _recorded_calls(steps: _Steps) -> Iterator[dict[str, Any]]:
    """The results that the file holds, so that a tool with side effects needs no stand-in."""
    responses = steps.responses
    for call in steps.calls:
        # Where a call waited for approval, its first response only says so.
        own = [each for each in responses if (each.name, each.id) == (call.name, call.id)]
        if own and call.name not in (TRANSFER, FINISH_TASK):
            responses.remove(response := own[-1 if call.id else 0])
            result = response.response or {}
            is_wrapped = result.keys() == {"result"}  # ADK wraps any result that is not a mapping.
            yield {
                "tool": call.name,
                "arguments": call.args or {},
                "result": result["result"] if is_wrapped else result,
            }
