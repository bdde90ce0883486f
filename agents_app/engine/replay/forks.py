"""A new log that shares its past with another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from agents_app.engine import commands, loop
from agents_app.engine.commands import Refused
from agents_app.engine.effects import ModelReply, RemoteReply
from agents_app.engine.log import events, fold, scopes
from agents_app.engine.log.events import Entry, Event, SideEffect
from agents_app.engine.log.state import Frame, State
from agents_app.engine.replay import personal_data
from agents_app.engine.replay.personal_data import PersonalData
from agents_app.engine.replay.reuse import Graft, Recorded, Siblings
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import (
    RUN_SCRIPT,
    TRANSFER,
    AgentSpec,
    TeamSpec,
    possible_holders,
    transfer_targets,
)
from agents_app.engine.text import clean
from agents_app.engine.toolset import for_frame

# With nothing running, a fork takes these over as they are: without them it would have nothing to do.
OPENERS = (
    events.SessionStarted,
    events.StateSet,
    events.HolderChosen,
    events.MessageReceived,
    events.RetryRequested,
)


Field = Literal["text", "result"]


@dataclass(frozen=True)
class Edit:
    field: Field
    value: Any


@dataclass(frozen=True)
class Plan:
    """A fork's first events, and what becomes of the origin's work. Work is the entry that started it."""

    at: int
    entries: list[Entry]
    kept: list[Entry]  # finished before the fork's point
    reused: list[Entry]  # finished after it, in parallel siblings that the fork cannot affect
    rerun: list[Entry]  # the rest of that turn, which the fork may or may not do again
    repeats: tuple[SideEffect, ...]  # asked before it is done again
    has_new_owner: bool  # whoever forks gets their own `user:` state and memory, in place of another's


def plan(
    origin: str,
    log: Sequence[Entry],
    ran_on: Team,
    team: Team,
    at: int,
    edit: Edit | None,
    now: datetime,
    by: str = "",
    origin_owner: str = "",
    stored: PersonalData | None = None,
) -> Plan:
    """Keep what came before event `at`, and go on from there with `team`. Raises Refused.

    Where accounts exist, `stored` is what the team keeps for the person who forks.
    """
    if not 1 <= at <= len(log) + 1:
        raise Refused(f"The session has {len(log):,} events, so it cannot be forked at {at}.", "at")
    at = edit_position(log, at) if edit else at
    entries = list(log[: at - 1])
    state = fold.fold(entries)
    target = log[at - 1] if at <= len(log) else None
    whole = fold.fold(log)
    earlier = fold.spec_at(whole, ran_on.spec, at - 1)
    if is_new_team := earlier.document() != team.spec.document():
        check_fit(state, earlier, team)

    siblings = Siblings.beside(team, state, target.event if target else None)
    if edit:
        replacement = edited_event(team, state, target, edit, by)
        entries.append(fold.record(state, replacement, log[at - 1].time))
    else:
        entries += _openers(state, log)
    taken = len(entries)

    # What is kept is another person's if the origin is, or if the origin took it over in a later fork.
    has_new_owner = stored is not None and (
        by != origin_owner or any(fork.new_owner for seq, fork in whole.forks.items() if seq > taken)
    )
    if stored is not None:
        own = stored if has_new_owner else PersonalData.in_log(entries, by)
        if handover := personal_data.hand_over(state, own, has_new_owner):
            entries += [fold.record(state, event, entries[-1].time) for event in handover]
            siblings = Siblings()  # Their later work rests on what has just been replaced.

    recorded = Recorded.read(log, taken, ran_on, siblings)
    graft = Graft(team, state, siblings, recorded, entries[-1].time)
    entries += graft.grow()
    left = [start for start in recorded.unfinished if start.seq not in graft.reused]
    repeats = _side_effects(whole, ran_on, left)

    closing = events.Forked(
        by=by,
        origin=origin,
        at=at,
        edited=edit is not None,
        caused=repeats,
        earlier_team=earlier.document() if is_new_team else None,
        new_owner=has_new_owner,
    )
    entries.append(fold.record(state, closing, now))
    if is_new_team:
        entries += [fold.record(state, event, now) for event in adjustments(state, earlier, team.spec)]
    return Plan(
        at,
        entries,
        kept=recorded.finished,
        reused=[start for start in recorded.unfinished if start.seq in graft.reused],
        rerun=[start for start in left if start.seq <= _end_of_turn(log, taken)],
        repeats=repeats,
        has_new_owner=has_new_owner,
    )


def _openers(state: State, log: Sequence[Entry]) -> list[Entry]:
    taken: list[Entry] = []
    for entry in log[state.seq :]:
        is_due = isinstance(entry.event, events.MessageReceived) and not taken
        if not is_due and (state.status == "running" or not isinstance(entry.event, OPENERS)):
            break
        fold.apply(state, entry)
        taken.append(entry)
    return taken


def _side_effects(whole: State, ran_on: Team, starts: list[Entry]) -> tuple[SideEffect, ...]:
    effects = list(whole.caused_elsewhere)
    for start in starts:
        if isinstance(started := start.event, events.ToolStarted):
            tool = ran_on.tools.get(started.tool)
            effect = SideEffect(tool=started.tool, arguments=started.arguments)
            is_sandboxed = started.tool == RUN_SCRIPT and not ran_on.scripts.unsandboxed
            if not (is_sandboxed or (tool and tool.is_idempotent)) and effect not in effects:
                effects.append(effect)
    return tuple(effects)


def _end_of_turn(log: Sequence[Entry], after: int) -> int:
    return next((e.seq for e in log[after:] if isinstance(e.event, events.TurnEnded)), len(log))


def editable_field(state: State, event: Event) -> Field | None:
    """What an edit of `event` replaces, given the state just before it."""
    if isinstance(event, events.MessageReceived):
        return "text"
    if loop.finished_by(state, event) and not isinstance(event, events.HookReturned):
        return "result" if isinstance(event, events.CallFinished) else "text"
    return None


def edit_position(log: Sequence[Entry], at: int) -> int:
    """Where a message or a reply was passed on only later, an edit of it is made where it first came."""
    event = log[at - 1].event if at <= len(log) else None
    if isinstance(event, events.MessageDelivered):
        return event.message
    if not isinstance(event, events.ReplyReleased | events.ResultShown):
        return at
    frame = fold.fold(log[: at - 1]).frames[event.frame]
    is_from_a_call = isinstance(event, events.ResultShown) and frame.calls
    return frame.round.seq if frame.round and not is_from_a_call else at


def edited_event(team: Team, state: State, entry: Entry | None, edit: Edit, by: str) -> Event:
    field = entry and editable_field(state, entry.event)
    if not (entry and field):
        raise Refused("Only a message, a model's reply or a tool's result can be edited.", "edit")
    if edit.field != field:
        raise Refused(f"Event {entry.seq} is a {entry.event.type}, so its edit is a “{field}”.", "edit")
    event = entry.event
    if isinstance(event, events.CallFinished):
        return replace(event, result=clean(edit.value), error=None, error_code=None)
    text = commands.checked_text(edit.value, "edit.text")
    if isinstance(event, events.MessageReceived):
        return replace(event, text=text, by=by)
    item = loop.finished_by(state, event)
    assert item
    if isinstance(event, events.RemoteReplied):
        return loop.outcome_event(team, state, item, RemoteReply(text, event.asks))
    # The text is the whole reply: calls and signed reasoning belonged to words that are gone.
    return loop.outcome_event(team, state, item, ModelReply(text))


def check_fit(state: State, earlier: TeamSpec, team: Team) -> None:
    """Raises Refused unless all that is under way has its place in `team`."""
    # Parents come first, so a frame is only looked at once its ancestors fit.
    for frame in _resumable(state):
        if misfit := _misfit(frame, earlier, team):
            _refuse(misfit)
    for thread in {state.conversation, *(frame.thread for frame in _resumable(state))}:
        for (agent, name), step in thread.jobs.items():
            skill = team.skills.get(name)
            if skill and step.phases != tuple(phase.name for phase in skill.rules.phases):
                _refuse(f"{agent} is at work with the skill {name}, whose phases that version changes")
    if state.holder not in ("", earlier.root, *possible_holders(team.spec)):
        _refuse(f"{state.holder} holds the conversation, and cannot in that version")


def adjustments(state: State, earlier: TeamSpec, spec: TeamSpec) -> Iterator[Event]:
    """The new version's root and starting values, where the session still has the old one's."""
    if state.holder == earlier.root != spec.root:
        yield events.HolderChosen(holder=spec.root)
    changes = {
        key: value
        for key, value in scopes.lasting(spec.state).items()
        if state.values.get(key) == earlier.state.get(key) != value
    }
    if changes:
        yield events.StateSet(changes=changes, source="given")


def _resumable(state: State) -> Iterator[Frame]:
    """The open frames, or after a failure those that Retry would open again."""
    if state.status != "failed":
        yield from state.open_frames.values()
        return
    frames = [state.turn.root] if state.turn.root else []
    for frame in frames:
        frames += [c for c in frame.children if c.via != "call" and c.ending in ("failed", "interrupted")]
    yield from frames


def _misfit(frame: Frame, earlier: TeamSpec, team: Team) -> str | None:
    agent, was = team.spec.agents_by_name.get(frame.agent), earlier.agents_by_name[frame.agent]
    if agent is None:
        return f"{frame.agent} is at work, and that version has no such agent"
    if (agent.kind, agent.mode or "chat", agent.tool) != (was.kind, was.mode or "chat", was.tool):
        return f"{frame.agent} is at work, and that version changes its kind, mode or tool"
    if agent.is_workflow:
        return (
            None if _has_steps(agent, frame) else f"{frame.agent} has begun steps that that version changes"
        )
    offered = for_frame(team, frame)
    targets = [target.name for target in transfer_targets(team.spec, agent)]
    for call in frame.calls:
        if call.error is None and call.name not in offered:
            return f"{frame.agent} has called {call.name}, which it cannot in that version"
        if call.error is None and call.name == TRANSFER:
            target = (call.edited_arguments or call.arguments).get("agent_name")
            if call.finished and target not in targets:
                return f"{frame.agent} has transferred to {target}, which it cannot in that version"
    return None


def _has_steps(workflow: AgentSpec, frame: Frame) -> bool:
    taken = [step.agent for step in frame.children]
    if workflow.kind == "switch":
        return set(taken) <= set(workflow.members)
    return (workflow.members * (workflow.max_iterations or 1))[: len(taken)] == taken


def _refuse(misfit: str) -> None:
    advice = "Fork from an earlier point, such as the message that began the turn."
    raise Refused(f"That version does not fit here: {misfit}. {advice}", "team_version")
