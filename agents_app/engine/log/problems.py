"""Problems: what went wrong in a session, derived from its events without a model.

The fold calls `found_by` for each event and keeps the results in `State.problems`, so pages, the API and the
index of problems agree. Problems are never stored in the log, and an old log gets them as it is read.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_type_hints

from agents_app.engine.log import events
from agents_app.engine.team.spec import TRANSFER
from agents_app.engine.text import shorten

if TYPE_CHECKING:
    from agents_app.engine.log.state import Frame, Pending, State

Kind = Literal[
    "turn_failed",
    "tool_error",
    "delegate_failed",
    "model_fallback",
    "invalid_output",
    "guard",
    "limit",
    "rejected",
    "loop_exhausted",
    "history_trimmed",
    "rated_down",  # This one comes from a user's rating, which is kept beside the log.
]
LABELS: dict[Kind, str] = {
    "turn_failed": "Turn failed",
    "tool_error": "Tool error",
    "delegate_failed": "Delegate failed",
    "model_fallback": "Model fallback",
    "invalid_output": "Invalid output",
    "guard": "Blocked",
    "limit": "Limit reached",
    "rejected": "Rejected",
    "loop_exhausted": "Loop ran out",
    "history_trimmed": "History trimmed",
    "rated_down": "Rated down",
}

MAX_DETAIL_LENGTH = 400
CAUSE_LENGTH = 200  # An error names its cause early, and often ends by quoting its request.
# The detail of these kinds quotes a model or a user, so it differs each time and says nothing of the cause.
GROUPED_BY_SUMMARY: set[Kind] = {"invalid_output", "history_trimmed", "rated_down"}
_FRAME_ERRORS: dict[events.FrameErrorCode, tuple[Kind, str]] = {
    "model_calls": ("limit", "An item used up its model calls."),
    "identical_calls": ("limit", "An item kept repeating a call."),
    "max_steps": ("limit", "A delegate used up its steps."),
    "max_items": ("limit", "A list had too many items."),
    "schema": ("invalid_output", "A step’s input or output did not fit its schema."),
}
_VARIABLE = re.compile(
    r"""
      \bhttps?://[^\s"'<>]+           # an address
    | [\w.+-]+@[\w.-]+\w              # an email address
    | “[^”]*” | (?<!\w)'[^']*'(?!\w)  # a quoted value
    | (?<![A-Za-z0-9]) (?!(?<=HTTP\ )[1-5][0-9]{2}\b)  # Unless it is an HTTP status, which names the fault,
      (?:[A-Za-z0-9]+[-_.,:/])*[A-Za-z]*[0-9][A-Za-z0-9]*(?:[-_.,:/][A-Za-z0-9]+)*  # a number, date or id.
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Problem:
    kind: Kind
    agent: str
    seq: int
    time: datetime
    summary: str  # Retinue's own sentence, which holds nothing that varies but the team's names
    detail: str = ""  # the error as it was reported
    caused_by: "Problem | None" = None  # for a failed turn or delegate, the problem that made it fail

    @property
    def label(self) -> str:
        return LABELS[self.kind]

    @property
    def text(self) -> str:
        """What is shown beside the label. That of a failed turn already says all that its summary does."""
        if self.kind == "turn_failed" and self.detail:
            return self.detail
        return f"{self.summary} {self.detail}".strip()

    @property
    def cause(self) -> str:
        """The text with ids, numbers and quoted values set aside, so that repeats of one fault are equal."""
        if self.kind in GROUPED_BY_SUMMARY:
            return self.summary
        return f"{self.summary} {_VARIABLE.sub('…', self.detail)[:CAUSE_LENGTH]}".strip()


def common_text(texts: Collection[str]) -> str:
    """What the texts of one cause all say. Only the ids and numbers in which they differ are set aside."""
    ended = [f"{text}\n" for text in texts]
    first = min(ended)

    def is_common(start: int, end: int) -> bool:
        piece = first[start:end]
        return all(piece in text for text in ended)

    common, position = "", 0
    for value in _VARIABLE.finditer(first):
        if not is_common(position, value.start()):
            break
        # The words around a value tell it from the same value in another place.
        is_shared = is_common(position, value.end() + 1)
        common += first[position : value.start()] + (value[0] if is_shared else "…")
        position = value.end()
    if is_common(position, len(first)):
        return (common + first[position:]).rstrip()
    # Texts can also differ in their words, after the part that their cause is taken from.
    rest = first[position:]
    length = bisect_left(range(len(rest)), True, key=lambda at: not is_common(position, position + at + 1))
    return f"{common}{rest[: rest.rfind(' ', 0, length) + 1]}…"


class _Found(NamedTuple):
    kind: Kind
    frame: "Frame | None"
    summary: str
    detail: str | None = None
    caused_by: Problem | None = None
    is_caused_by_previous: bool = False  # by the problem that the same event showed before it


_Rule = Callable[[Any, "State"], Iterator[_Found]]
_RULES: dict[type[events.Event], _Rule] = {}


def found_by(entry: events.Entry, state: "State") -> list[Problem]:
    """The problems that an event shows. `state` is the one before the event."""
    if (rule := _RULES.get(type(entry.event))) is None:
        return []
    problems: list[Problem] = []
    for found in rule(entry.event, state):
        agent = found.frame.agent if found.frame else state.holder
        detail = shorten(found.detail or "", MAX_DETAIL_LENGTH)
        caused_by = problems[-1] if found.is_caused_by_previous else found.caused_by
        problems.append(Problem(found.kind, agent, entry.seq, entry.time, found.summary, detail, caused_by))
    return problems


def _rule(function: _Rule) -> _Rule:
    """Register a rule for the type of its `event` argument."""
    _RULES[get_type_hints(function, localns={"State": object})["event"]] = function
    return function


# Turns and frames


@_rule
def _turn_ended(event: events.TurnEnded, state: "State") -> Iterator[_Found]:
    if event.status == "failed":
        origin = _origin_of_failure(state.turn.root)
        cause = _cause_of_failure(state, origin, event.error)
        if cause and state.turn.closing:  # A limit ends every frame at once, so the tree shows no origin.
            origin = next((f for f in state.latest_frames() if f.agent == cause.agent), origin)
        yield _Found("turn_failed", origin, "The turn failed.", event.error, cause)


@_rule
def _limit_reached(event: events.LimitReached, state: "State") -> Iterator[_Found]:
    # Frames are asked in order, so the limit stopped the first one that was not waiting for anything.
    waiting = {work.frame for work in state.in_flight.values()}
    waiting |= {pending.frame for pending in state.pending.values()}
    ready = (frame for frame in state.open_frames.values() if not (frame in waiting or frame.open_children))
    yield _Found("limit", next(ready, None), "A limit was reached.", event.reason)


@_rule
def _budget_reached(event: events.BudgetReached, state: "State") -> Iterator[_Found]:
    yield _Found("limit", state.frames[event.frame], "The session reached its cost limit.")


@_rule
def _frame_ended(event: events.FrameEnded, state: "State") -> Iterator[_Found]:
    frame = state.frames[event.frame]
    if event.is_exhausted:
        yield _Found("loop_exhausted", frame, "The loop ran out of rounds.")
    if event.error_code:
        kind, summary = _FRAME_ERRORS[event.error_code]
        # The error of a limit may quote the model, and would then give each session a cause of its own.
        yield _Found(kind, frame, summary, None if kind == "limit" else event.error)
    # A failed step or successor also fails the frame above it. A delegate or an item is where that stops.
    if event.ending == "failed" and (frame.via == "call" or frame.item is not None):
        what = f"The delegate {frame.agent}" if frame.via == "call" else f"An item of {frame.agent}"
        cause = _cause_of_failure(state, _origin_of_failure(frame), event.error)
        yield _Found("delegate_failed", frame, f"{what} failed.", event.error, cause, bool(event.error_code))


def _origin_of_failure(frame: "Frame | None") -> "Frame | None":
    """Follow a failure down through steps and transfers, to the frame in which it began."""
    while frame and not frame.error_code:
        passed_on = (each for each in reversed(frame.children) if each.via != "call" and each.error)
        ending = frame.ending or "failed"  # A frame is still open when the event that fails it is examined.
        if (child := next((each for each in passed_on if each.ending == ending), None)) is None:
            break
        frame = child
    return frame


def _cause_of_failure(state: "State", origin: "Frame | None", error: str | None) -> Problem | None:
    """The problem whose error a failure passes on: a limit, or one in its origin's latest round."""
    if origin and origin.error_code:
        wanted = origin.agent, _FRAME_ERRORS[origin.error_code][1]
        return next(each for each in reversed(state.problems) if (each.agent, each.summary) == wanted)
    since = origin.round.seq if origin and origin.round else state.seq + 1
    since = state.turn.counted_from if state.turn.closing else since
    passed_on = shorten(error or "", 2 * MAX_DETAIL_LENGTH)
    for problem in takewhile(lambda problem: problem.seq >= since, reversed(state.problems)):
        is_related = (
            problem.kind == "limit" if state.turn.closing else origin and problem.agent == origin.agent
        )
        if is_related and problem.detail and problem.detail.removesuffix("…") in passed_on:
            return problem.caused_by or problem
    return None


# Models and remote agents


@_rule
def _model_called(event: events.ModelCalled, state: "State") -> Iterator[_Found]:
    frame = state.frames[event.frame]
    failures = frame.summary_failures if event.purpose == "summary" else frame.failures
    if failures and all(model != event.model for model, _ in failures):
        model, failure = failures[-1]
        summary = f"{model or 'The model'} failed, so {event.model} was asked."
        yield _Found("model_fallback", frame, summary, failure.reason)


@_rule
def _model_replied(event: events.ModelReplied, state: "State") -> Iterator[_Found]:
    frame = state.frames[event.frame]
    if event.truncated:
        yield _Found("limit", frame, "A reply was cut at the model’s length limit.")
    yield from _check_answer(event, frame, event.rejected_by)


@_rule
def _remote_replied(event: events.RemoteReplied, state: "State") -> Iterator[_Found]:
    return _check_answer(event, state.frames[event.frame], None)


def _check_answer(
    event: events.ModelReplied | events.RemoteReplied, frame: "Frame", rejected_by: events.Refuser | None
) -> Iterator[_Found]:
    if event.guarded == "block":
        yield _Found("guard", frame, "A guard blocked an answer.", event.text)
    elif event.validation_error:
        rule = {"policy": "a delegation rule", "skill": "a skill’s rule"}.get(rejected_by or "")
        summary = f"The answer broke {rule}." if rule else "The answer did not fit its schema."
        yield _Found("invalid_output", frame, summary, event.validation_error)


@_rule
def _history_trimmed(event: events.HistoryTrimmed, state: "State") -> Iterator[_Found]:
    if event.dropped or event.cuts:
        frame = state.frames[event.frame]
        why = (
            f"Summarising it failed. {frame.summary_failures[-1][1].reason}" if frame.summary_failures else ""
        )
        yield _Found("history_trimmed", frame, "History was left out to fit the model’s context.", why)


# Calls, guards and hooks


@_rule
def _call_finished(event: events.CallFinished, state: "State") -> Iterator[_Found]:
    if event.error_code != "failed":
        return
    frame = state.frames[event.frame]
    call = frame.find_call(event.call)
    if call.decision and not call.decision.approved:
        return  # The rejection is the problem, and it has been counted.
    if frame.round and frame.round.reply.truncated:
        return  # So is the cut reply, none of whose calls is run.
    name = shorten(call.target, 64)
    if event.is_invalid and not event.refused_by and name == TRANSFER:
        yield _Found("limit", frame, "An item used up its transfers.")
    elif event.is_invalid and event.refused_by in (None, "skill"):
        yield _Found("invalid_output", frame, f"A call to {name} was not accepted.", event.error)
    elif event.refused_by:
        yield _Found("guard", frame, f"A call to {name} was blocked.", event.error)
    else:
        yield _Found("tool_error", frame, f"{name} failed.", event.error)


@_rule
def _step_blocked(event: events.StepBlocked, state: "State") -> Iterator[_Found]:
    what = "a message" if event.prompt else "an agent"
    yield _Found("guard", state.frames[event.frame], f"A {event.by} blocked {what}.", event.text)


@_rule
def _hook_returned(event: events.HookReturned, state: "State") -> Iterator[_Found]:
    # At the other points, a hook's error is followed by an event that blocks the call or the step.
    if event.error is not None and event.point in ("after_tool", "delegation_complete"):
        summary = f"The hook {event.hook} withheld a result."
        yield _Found("guard", state.frames[event.frame], summary, event.error)


# Rejections


@_rule
def _approval_decided(event: events.ApprovalDecided, state: "State") -> Iterator[_Found]:
    if not event.approved:
        yield from _rejection(state.pending[event.pending])


@_rule
def _message_received(event: events.MessageReceived, state: "State") -> Iterator[_Found]:
    for pending in event.rejects:
        yield from _rejection(state.pending[pending])


def _rejection(pending: "Pending") -> Iterator[_Found]:
    if pending.kind == "budget":
        return  # Reaching the limit is the problem, and it has been counted.
    what = "A text that a guard held" if pending.gate else f"The step {pending.frame.agent}"
    what = f"A call to {pending.call.target}" if pending.call else what
    yield _Found("rejected", pending.frame, f"{what} was rejected.")
