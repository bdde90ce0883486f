"""Running the engine on a recording: the recorded inputs and results are fed in, and it decides afresh."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from agents_app.engine import commands, loop
from agents_app.engine.effects import ModelFailure, ModelReply, ModelRequest, Outcome
from agents_app.engine.files import pictures
from agents_app.engine.log import events, fold, scopes
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import InFlight, Pending, State
from agents_app.engine.policy import permissions
from agents_app.engine.replay.matching import (
    LooseMatcher,
    Matcher,
    PositionMatcher,
    RecordedResults,
    agent_path,
    frame_position,
)
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.skills.package import ScriptRights
from agents_app.engine.team.builtin_tools import RUN_CODE
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import RUN_SCRIPT, TeamSpec, possible_holders
from agents_app.engine.trace.spans import Trace

T = TypeVar("T")
AskModel = Callable[[ModelRequest], Outcome]


class Diverged(Exception):
    """The new run has gone another way, so the recording's next input answers nothing in it."""


@dataclass(frozen=True)
class PromptChange:
    """A text that a model or a remote member was sent in the recording, and is sent differently now."""

    agent: str
    part: str
    recorded: str
    now: str


class Replayer(ABC):
    """Follows a recording event by event, and gives the new run the user's inputs.

    `state` and `log` are the new run's. `recorded` is the recording's state, as far as it has been followed.
    """

    def __init__(self, recording: Recording, team: Team, matcher: type[Matcher]) -> None:
        self.recording = recording
        self.team = _as_recorded(team, recording.entries)
        self.matcher = matcher(self.team)
        # A fork, or an earlier release, may have started tools or items in an order that limits would forbid.
        agents = [agent.model_copy(update={"concurrency": sys.maxsize}) for agent in team.spec.agents]
        self._unlimited = replace(
            self.team,
            spec=TeamSpec.model_construct(**{**dict(self.team.spec), "agents": agents}),
            state_tools=frozenset(),
            max_tools_at_once=sys.maxsize,
        )
        self.log: list[Entry] = []
        self.state, self.recorded = State(), State()
        self.changed_prompts: dict[PromptChange, None] = {}  # an ordered set
        self._time = recording.entries[0].time

    def run(self) -> None:
        with suppress(Diverged):
            for entry in self.recording.entries:
                self._time = entry.time
                if isinstance(entry.event, events.SessionStarted):
                    self._start(entry.event)
                elif entry.event.is_input:
                    self.give_input(entry.event)
                else:
                    self.follow_work(entry.event)
                fold.apply(self.recorded, entry)
        # A recording that was exported in mid-turn is compared only as far as it goes.
        if self.recorded.status != "running" or self.recorded.seq < len(self.recording.entries):
            self.settle()

    @abstractmethod
    def follow_work(self, event: Event) -> None:
        """React to a recorded decision of the engine, or to the result of recorded work."""

    def give_input(self, event: Event) -> None:
        """Log a recorded input in the new run, with its ids changed to those of the new run."""
        match event:
            case events.MessageReceived(answers=question) if question:
                event = replace(event, answers=self._find_pending(question).id)
            case events.MessageReceived(rejects=rejects) if rejects:
                if self.recorded.awaits_budget:
                    self.record([events.StopRequested(), replace(event, rejects=())])
                    return
                found = (self._find_pending(each, rejects[:n]) for n, each in enumerate(rejects))
                event = replace(event, rejects=tuple(pending.id for pending in found))
            case events.ApprovalDecided() if self.recorded.pending[event.pending].kind == "budget":
                self.record([] if event.approved else [events.StopRequested()])
                return
            case events.ApprovalDecided():
                pending = self._find_pending(event.pending)
                event = replace(event, frame=pending.frame.id, pending=pending.id)
            case events.TaskCancelled():
                position = frame_position(self.recorded.frames[event.frame])
                frame = self.find(
                    lambda: self.state.open_frames.values(), lambda f: frame_position(f) == position
                )
                event = replace(event, frame=frame.id)
            case events.StopRequested() | events.TurnAborted() if not self.state.in_turn:
                return
            case events.RetryRequested():
                self.find(lambda: [self.state], lambda state: state.status == "failed")
            case events.HolderChosen() if event.holder not in possible_holders(self.team.spec):
                raise Diverged
        self.record([event])

    def find(self, candidates: Callable[[], Iterable[T]], matches: Callable[[T], bool]) -> T:
        """Let the engine decide until one of the candidates matches, and no further. Raises Diverged."""
        while (found := next(filter(matches, candidates()), None)) is None:
            if not self.decide_past_limits():
                raise Diverged
        return found

    def decide(self, team: Team | None = None) -> bool:
        """Log the engine's next decision, and say whether it had one."""
        event = loop.decide(team or self.team, self.state)
        self.record([event] if event else [])
        return event is not None

    def decide_past_limits(self) -> bool:
        """Like `decide`, but failing that, start a tool or an item that a concurrency limit holds back."""
        return self.decide() or self.decide(self._unlimited)

    def settle(self) -> None:
        """Run until the new run needs an input."""
        while self.decide():
            pass

    def report(self, work: InFlight, outcome: Outcome) -> None:
        self.record([loop.outcome_event(self.team, self.state, work, outcome)])

    def record(self, new_events: Iterable[Event]) -> None:
        self.log += [fold.record(self.state, event, self._time) for event in new_events]

    def compare_prompts(self, work: InFlight, recorded: Mapping[str, str]) -> None:
        now = _prompts(self.state, work.event)
        for part, text in recorded.items():
            if now[part] != text:
                self.changed_prompts[PromptChange(work.frame.agent, part, text, now[part])] = None

    def _start(self, event: events.SessionStarted) -> None:
        """Start from the new team's defaults, and the shared values that the recording had in their place."""
        defaults = self.recording.spec.state
        shared = {
            key: value
            for key, value in event.state.items()
            if scopes.is_shared(key) and (key not in defaults or defaults[key] != value)
        }
        self.record(commands.start(self.team.spec, shared, {}, event.session, event.user, event.restricted))

    def _find_pending(self, recorded_id: str, already_found: Iterable[str] = ()) -> Pending:
        """The new run's counterpart of a recorded question or approval."""
        key = self.matcher.pending_key
        wanted = key(self.recorded.pending[recorded_id])
        skip = sum(key(self.recorded.pending[each]) == wanted for each in already_found)
        return self.find(lambda: [p for p in self.state.pending.values() if key(p) == wanted][skip:], bool)


class OfflineReplayer(Replayer):
    """Models answer as recorded, and all work ends in the recorded order.

    Summaries are passed over, as trims are. When one is due depends on the server's connections, and it
    cannot change a reply that is already recorded.
    """

    def __init__(self, recording: Recording, team: Team) -> None:
        super().__init__(recording, replace(team, can_summarise=False), PositionMatcher)

    def follow_work(self, event: Event) -> None:
        if event.is_summary:
            return
        recorded = loop.finished_by(self.recorded, event)
        if recorded and isinstance(event, loop.Reply):
            key = self.matcher.key(self.recorded, recorded)
            work = self._find_work(lambda each: self.matcher.key(self.state, each) == key)
            self.compare_prompts(work, _prompts(self.recorded, recorded.event))
            self.report(work, loop.outcome_of(event))
        elif isinstance(event, events.RemoteProgressed):
            self._report_progress(event)
        elif isinstance(event, events.FrameEnded) and self._gave_up_on_model(event):
            # Only the last failure is replayed. Those that a retry or a fallback overcame changed nothing.
            work = self._find_work_of(event.frame, "model")
            self.report(work, ModelFailure("permanent", event.error or ""))
            self.record([replace(event, frame=work.frame.id)])  # The error may become an item's result.
        elif isinstance(event, events.ToolStarted) or (isinstance(event, events.FrameStarted) and event.item):
            self.decide_past_limits()
        elif not recorded:
            self._follow_decision(event)

    def _follow_decision(self, event: Event) -> None:
        """Make one decision for each recorded one, so that the user's inputs come at the same points."""
        if isinstance(event, events.TurnStarted) and self.state.in_turn:
            self.settle()
        is_retry = isinstance(event, events.ModelCalled) and self.recorded.frames[event.frame].failures
        if not (is_retry or event.is_optional):
            self._decide_once()

    def _decide_once(self) -> None:
        while self.decide() and self.log[-1].event.is_optional:
            pass

    def _report_progress(self, event: events.RemoteProgressed) -> None:
        if event.uncancelled:  # It came after the work had ended, and changed nothing.
            return
        frame = self._find_work_of(event.frame).frame
        if frame.id in self.state.remote_jobs:
            self.record([replace(event, frame=frame.id)])

    def _gave_up_on_model(self, event: events.FrameEnded) -> bool:
        return event.ending == "failed" and bool(self.recorded.frames[event.frame].failures)

    def _find_work(self, matches: Callable[[InFlight], bool]) -> InFlight:
        return self.find(lambda: self.state.in_flight.values(), matches)

    def _find_work_of(self, recorded_frame: int, kind: events.WorkKind | None = None) -> InFlight:
        position = frame_position(self.recorded.frames[recorded_frame])
        return self._find_work(
            lambda work: frame_position(work.frame) == position and kind in (None, work.event.work_kind)
        )


class LiveReplayer(Replayer):
    """Real models answer. Tools, hooks and remote members still answer from the recording.

    Once they have cost `cost_limit`, no model is asked again, and `is_over_budget` is set if one is needed.
    """

    def __init__(self, recording: Recording, team: Team, ask_model: AskModel) -> None:
        super().__init__(recording, team, LooseMatcher)
        self._ask_model = ask_model
        self.cost_limit = _cost_limit(team, recording.entries)
        self.spent = 0.0
        self.is_over_budget = False
        self._results = RecordedResults(
            self.matcher, State(), recording.entries, lambda request: isinstance(request, InFlight)
        )
        self._first_prompts: dict[str, dict[str, str]] = {}  # by agent path
        trace = Trace.of(recording.entries)
        for seq, span in trace.spans.items():
            if span.kind == "model" and not trace.entry(seq).event.is_summary:
                prompts = _prompts(trace.state, trace.entry(seq).event)
                self._first_prompts.setdefault(agent_path(span.frame), prompts)

    def follow_work(self, event: Event) -> None:
        """Do nothing: a real model takes its own steps, so the run is settled before each input instead."""

    def give_input(self, event: Event) -> None:
        self.settle()
        super().give_input(event)

    def settle(self) -> None:
        while self.decide() or self._finish_work():
            pass

    def _finish_work(self) -> bool:
        """Finish one piece of work, if any can be. A tool call that the recording lacks stays in flight."""
        for work in self.state.in_flight.values():
            effect = loop.build_effect(self.team.spec, self.state, work)
            if isinstance(effect, ModelRequest):
                if self.cost_limit is not None and self.spent >= self.cost_limit:
                    self.is_over_budget = True
                    continue
                if not work.event.is_summary:
                    self.compare_prompts(work, self._first_prompts.pop(agent_path(work.frame), {}))
                outcome = self._ask_model(pictures.with_data(effect, self.recording.contents))
                if isinstance(outcome, ModelReply | ModelFailure) and outcome.usage:
                    self.spent += outcome.usage.cost or 0
                self.report(work, outcome)
                return True
            if result := self._results.take(self.matcher.key(self.state, work), repeat_last=True):
                self.report(work, result.outcome)
                return True
        return False


def _prompts(state: State, started: Event) -> dict[str, str]:
    """The texts that a piece of work is sent, besides its history. Tools and hooks have none."""
    if isinstance(started, events.ModelCalled):
        return {"system prompt": state.texts[started.system], "tools": state.texts[started.tools]}
    if isinstance(started, events.RemoteCalled):
        return {"request": started.text, "instruction": started.instruction}
    return {}


def _cost_limit(team: Team, log: Sequence[Entry]) -> float | None:
    """What the team may spend: its limit, and as much again for each fork and each time a user allowed it."""
    if (limit := team.spec.limits.cost) is None:
        return None
    trace = Trace.of(log)
    budgets = (
        span for seq, span in trace.spans.items() if isinstance(log[seq - 1].event, events.BudgetReached)
    )
    decisions = map(trace.outcome, budgets)
    allowed = sum(isinstance(each, events.ApprovalDecided) and each.approved for each in decisions)
    return limit * (1 + allowed + len(trace.state.forks))


def _as_recorded(team: Team, log: Sequence[Entry]) -> Team:
    """The team with the settings of the server that made the recording, as far as the log shows them."""
    limits = team.spec.limits.model_copy(update={"cost": None})  # A replay does not spend the recorded cost.
    tool_runs = (entry.event for entry in log if isinstance(entry.event, events.ToolStarted))
    return replace(
        team,
        spec=team.spec.model_copy(update={"limits": limits}),
        scripts=_script_rights(log),
        allowed_users=permissions.from_log(log),
        state_tools=frozenset(event.tool for event in tool_runs if event.uses_state),
    )


def _script_rights(log: Iterable[Entry]) -> ScriptRights:
    allowed, unsandboxed, code = set[str](), None, False
    for _, _, _, event in log:
        if isinstance(event, events.ModelCalled) and event.tools in event.texts:
            for tool in json.loads(event.texts[event.tools]):
                code |= tool["name"] == RUN_CODE.name
                if tool["name"] == RUN_SCRIPT:
                    allowed.update(tool["parameters"]["properties"]["skill_name"]["enum"])
        elif isinstance(event, events.ApprovalRequested) and "no_sandbox" in (r.code for r in event.reasons):
            unsandboxed = "it had none when this was recorded"
            code |= event.arguments is not None and "code" in event.arguments  # No model offers a step's.
    return ScriptRights(frozenset(allowed), unsandboxed, code)
