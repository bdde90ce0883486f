"""Running a recorded session again, as a regression test of a team."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from agents_app.engine.log import events
from agents_app.engine.log.events import Entry
from agents_app.engine.log.state import State
from agents_app.engine.replay.compare import Fact, Pair, align
from agents_app.engine.replay.facts import BEHAVIOUR, STOPPED, behaviour_outline
from agents_app.engine.replay.matching import agent_path
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.replayer import AskModel, LiveReplayer, OfflineReplayer, PromptChange
from agents_app.engine.team.resolved import Team
from agents_app.engine.text import canonical
from agents_app.engine.trace.spans import Trace


@dataclass(frozen=True)
class Action:
    """Something that one run did and the other did not."""

    turn: int  # 0 before the first turn
    path: str  # the agents from the turn's first down to the one that acted
    text: str
    seq: int
    detail: str  # the event's error. It is shown but not compared, since a release may reword it.


@dataclass(frozen=True)
class Divergence:
    """The first thing that only the recording did, and the first that only the new run did."""

    recorded: Action | None
    instead: Action | None


@dataclass(frozen=True)
class Verdict:
    divergence: Divergence | None
    changed_prompts: list[PromptChange]
    changed_answer: tuple[str, str] | None = None  # the first that real models worded otherwise: then and now
    # The cost limit, if a live run reached it too early. Whether the run diverges is then unknown.
    reached_cost_limit: float | None = None


def verify(recording: Recording, team: Team, ask_model: AskModel | None = None) -> Verdict:
    """Replay a recording on `team`. No tool runs, and models answer as recorded or through `ask_model`."""
    replayer = LiveReplayer(recording, team, ask_model) if ask_model else OfflineReplayer(recording, team)
    replayer.run()
    divergence = _find_divergence(recording.entries, replayer.log, same_words=ask_model is None)
    changes = [*replayer.changed_prompts, *_changed_skill_files(recording.entries, replayer.log)]
    if divergence and isinstance(replayer, LiveReplayer) and replayer.is_over_budget:
        return Verdict(None, changes, reached_cost_limit=replayer.cost_limit)
    answer = _changed_answer(replayer.recorded, replayer.state) if ask_model else None
    return Verdict(divergence, changes, answer)


def _find_divergence(
    recorded: Sequence[Entry], rerun: Sequence[Entry], same_words: bool
) -> Divergence | None:
    traces = Trace.of(recorded), Trace.of(rerun)
    pairs = align(*(behaviour_outline(trace, same_words) for trace in traces))
    # How far a real model gets before the user presses Stop is chance.
    ignored_turns = set() if same_words else {pair.turn for pair in pairs if _was_stopped(pair)}
    missing, extra = list[Action](), list[Action]()
    for pair in pairs:
        if pair.turn not in ignored_turns:
            only_recorded, only_rerun = pair.unmatched()
            missing += (_action(pair, fact, recorded) for fact in only_recorded)
            extra += (_action(pair, fact, rerun) for fact in only_rerun)
    if not (missing or extra):
        return None
    return Divergence(_earliest(missing), _earliest(extra or list(_unapproved_calls(*traces))))


def _unapproved_calls(recorded: Trace, rerun: Trace) -> Iterator[Action]:
    """The calls that the new run is left waiting on, because the recording approved only other arguments."""
    asked = [entry.event for entry in recorded.entries if isinstance(entry.event, events.ApprovalRequested)]
    for pending in rerun.state.pending.values():
        if pending.call and all(event.arguments != pending.arguments for event in asked):
            text = f"waits for approval to call {pending.call.name}({canonical(pending.arguments)})"
            yield Action(len(rerun.turns), agent_path(pending.frame), text, rerun.waits[pending.id].start, "")


def _changed_answer(recorded: State, rerun: State) -> tuple[str, str] | None:
    answers = (
        [said.text for said in state.transcript if said.author != "user"] for state in (recorded, rerun)
    )
    return next(((then, now) for then, now in zip(*answers, strict=False) if then != now), None)


def _was_stopped(pair: Pair) -> bool:
    return pair.a is not None and any(fact.text == STOPPED for fact in pair.a.facts.get(BEHAVIOUR, []))


def _action(pair: Pair, fact: Fact, log: Sequence[Entry]) -> Action:
    event = log[fact.seq - 1].event
    if isinstance(event, events.ApprovalRequested) and event.arguments:
        return Action(pair.turn, pair.node.path, f"{fact.text}({canonical(event.arguments)})", fact.seq, "")
    return Action(pair.turn, pair.node.path, fact.text, fact.seq, getattr(event, "error", None) or "")


def _earliest(actions: list[Action]) -> Action | None:
    return min(actions, key=lambda action: action.seq, default=None)


def _changed_skill_files(recorded: Sequence[Entry], rerun: Sequence[Entry]) -> Iterator[PromptChange]:
    now = _skill_files(rerun)
    for (agent, path), text in _skill_files(recorded).items():
        if now.get((agent, path), text) != text:
            yield PromptChange(agent, f"file {path}", text, now[agent, path])


def _skill_files(log: Iterable[Entry]) -> dict[tuple[str, str], str]:
    """The text of each skill file as an agent was first sent it, by agent and path."""
    texts: dict[tuple[str, str], str] = {}
    for _, _, agent, event in log:
        if agent and isinstance(event, events.CallFinished) and (step := event.skill) and step.tokens:
            texts.setdefault((agent, f"{step.skill}/{step.path}"), event.result)
    return texts
