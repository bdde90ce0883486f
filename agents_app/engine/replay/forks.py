"""Planning a fork: a new log that shares its past with another, up to an event that it may edit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from agents_app.engine import commands, loop
from agents_app.engine.agents import kinds
from agents_app.engine.commands import Refused
from agents_app.engine.effects import ModelReply, RemoteReply
from agents_app.engine.log import events, fold, scopes
from agents_app.engine.log.events import Entry, Event, SideEffect
from agents_app.engine.log.state import Frame, State
from agents_app.engine.replay import personal_data
from agents_app.engine.replay.personal_data import PersonalData
from agents_app.engine.replay.reuse import Siblings, reuse_results, sibling_results
from agents_app.engine.skills.tools import reads_documents
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import RUN_SCRIPT, TRANSFER, TeamSpec, possible_holders, transfer_targets
from agents_app.engine.text import clean
from agents_app.engine.toolset import for_frame

EditableField = Literal["text", "result"]


@dataclass(frozen=True)
class Edit:
    """A new value for the one event that a fork may change."""

    field: EditableField
    value: Any


@dataclass(frozen=True)
class Plan:
    """A fork's first events, and what becomes of the origin's work, given as the entries that started it."""

    at: int
    entries: list[Entry]
    kept: list[Entry]  # finished before the fork's point
    reused: list[Entry]  # finished after it, in parallel siblings that the fork cannot affect
    rerun: list[Entry]  # the rest of that turn, which the fork may or may not do again
    repeats: tuple[SideEffect, ...]  # side effects that need approval before they are caused again
    remote_agents: tuple[str, ...]  # those that need approval before they are called again
    has_new_owner: bool  # the user who forks gets their own `user:` state and memory, in place of another's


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
    session_id: str = "",
    reuses_siblings: bool = True,
    stood_in: tuple[str, ...] | None = None,
) -> Plan:
    """Keep what came before event `at`, and go on from there with `team`. Raises Refused.

    Where accounts exist, `stored` is what the team keeps for the user who forks. Without `reuses_siblings`,
    parallel work that finished after `at` runs again too. `stood_in` is given if the origin is isolated.
    """
    if not 1 <= at <= len(log) + 1:
        raise Refused(f"The session has {len(log):,} events, so it cannot be forked at {at}.", "at")
    at = edit_position(log, at) if edit else at
    entries = list(log[: at - 1])
    state, origin_state = fold.fold(entries), fold.fold(log)
    target = log[at - 1] if at <= len(log) else None
    earlier = fold.spec_at(origin_state, ran_on.spec, at - 1)
    if is_new_team := earlier.document() != team.spec.document():
        _check_team_fits(state, earlier, team)

    siblings = Siblings.of(team, state, target.event if target else None) if reuses_siblings else Siblings()
    if edit:
        entries.append(fold.record(state, _edited_event(team, state, target, edit, by), log[at - 1].time))
    else:
        entries += _copy_turn_openers(state, log)
    copied = len(entries)

    # The copy holds another user's data if the origin is theirs, or if a later fork took it over from them.
    # An end user's data stays, because the fork keeps their {session.user}.
    has_new_owner = (
        stored is not None
        and not state.end_user
        and (
            by != origin_owner
            or any(fork.new_owner for seq, fork in origin_state.forks.items() if seq > copied)
        )
    )
    if stored is not None:
        own = stored if has_new_owner else PersonalData.in_log(entries, by)
        if handover := personal_data.hand_over(state, own, has_new_owner):
            entries += [fold.record(state, event, entries[-1].time) for event in handover]
            siblings = Siblings()  # Their later work rests on the data that has just been replaced.

    origin_at_fork = fold.fold(log[:copied])
    kept, unfinished = _split_work(log, origin_at_fork)
    results = sibling_results(ran_on, log, origin_at_fork, siblings)
    reused_entries, reused = reuse_results(team, state, siblings, results, entries[-1].time)
    entries += reused_entries
    dropped = [start for start in unfinished if start.seq not in reused]

    forked = events.Forked(
        by=by,
        origin=origin,
        session=session_id,
        at=at,
        edited=edit is not None,
        caused=_side_effects(origin_state, ran_on, dropped) if stood_in is None else (),
        stood_in=origin_state.stood_in if stood_in is None else stood_in,
        remote_agents=_remote_agents(origin_state, state, dropped) if stood_in is None else (),
        earlier_team=earlier.document() if is_new_team else None,
        new_owner=has_new_owner,
    )
    entries.append(fold.record(state, forked, now))
    if is_new_team:
        entries += [fold.record(state, event, now) for event in _adopt_defaults(state, earlier, team.spec)]
    turn_end = next((e.seq for e in log[copied:] if isinstance(e.event, events.TurnEnded)), len(log))
    return Plan(
        at,
        entries,
        kept=kept,
        reused=[start for start in unfinished if start.seq in reused],
        rerun=[start for start in dropped if start.seq <= turn_end],
        repeats=forked.caused,
        remote_agents=forked.remote_agents,
        has_new_owner=has_new_owner,
    )


def editable_field(state: State, event: Event) -> EditableField | None:
    """The field that an edit of `event` replaces, given the state just before the event."""
    if isinstance(event, events.MessageReceived):
        return "text"
    if loop.finished_by(state, event) and not isinstance(event, events.HookReturned):
        return "result" if isinstance(event, events.CallFinished) else "text"
    return None


def edit_position(log: Sequence[Entry], at: int) -> int:
    """The seq to edit for event `at`. A message or reply that was passed on late is edited at its source."""
    event = log[at - 1].event if at <= len(log) else None
    if isinstance(event, events.MessageDelivered):
        return event.message
    if not isinstance(event, events.ReplyReleased | events.ResultShown):
        return at
    frame = fold.fold(log[: at - 1]).frames[event.frame]
    is_from_a_call = isinstance(event, events.ResultShown) and frame.calls
    return frame.round.seq if frame.round and not is_from_a_call else at


def _edited_event(team: Team, state: State, entry: Entry | None, edit: Edit, by: str) -> Event:
    field = entry and editable_field(state, entry.event)
    if not (entry and field):
        raise Refused("Only a message, a model's reply or a tool's result can be edited.", "edit")
    if edit.field != field:
        raise Refused(f"Event {entry.seq} is a {entry.event.type}, so its edit is a “{field}”.", "edit")
    event = entry.event
    if isinstance(event, events.CallFinished):
        return replace(event, result=clean(edit.value), error=None, error_code=None)
    if isinstance(event, events.MessageReceived) and event.files and not edit.value.strip():
        return replace(event, text="", by=by)
    text = commands.checked_text(edit.value, "edit.text")
    if isinstance(event, events.MessageReceived):
        return replace(event, text=text, by=by)
    work = loop.finished_by(state, event)
    assert work
    if isinstance(event, events.RemoteReplied):
        return loop.outcome_event(team, state, work, RemoteReply(text, event.asks))
    # The text becomes the whole reply, because its calls and signed reasoning belonged to the old text.
    return loop.outcome_event(team, state, work, ModelReply(text))


def _copy_turn_openers(state: State, log: Sequence[Entry]) -> list[Entry]:
    """Copy and apply the next events until something runs, since the fork would have nothing to do."""
    copied: list[Entry] = []
    for entry in log[state.seq :]:
        is_forked_message = isinstance(entry.event, events.MessageReceived) and not copied
        if not is_forked_message and (state.status == "running" or not entry.event.opens_turn):
            break
        fold.apply(state, entry)
        copied.append(entry)
    return copied


def _split_work(log: Sequence[Entry], state: State) -> tuple[list[Entry], list[Entry]]:
    """The starts of the billable work that has finished in `state`, and of all the rest."""
    finished, unfinished = list[Entry](), list[Entry]()
    for entry in log:
        if isinstance(entry.event, events.WorkStarted) and entry.event.is_billable:
            is_finished = entry.seq <= state.seq and entry.seq not in state.in_flight
            (finished if is_finished else unfinished).append(entry)
    return finished, unfinished


def _side_effects(origin: State, ran_on: Team, starts: list[Entry]) -> tuple[SideEffect, ...]:
    """The side effects of this work, added to those that the origin inherited from its own origin."""
    effects = list(origin.origin_side_effects)
    for start in starts:
        if isinstance(started := start.event, events.ToolStarted):
            tool = ran_on.tools.get(started.tool)
            effect = SideEffect(tool=started.tool, arguments=started.arguments)
            is_of_skill = started.tool == RUN_SCRIPT or reads_documents(started.tool, ran_on.tools)
            is_idempotent = is_of_skill or (tool and tool.is_idempotent)
            if (not is_idempotent or ran_on.lacks_sandbox(started.tool)) and effect not in effects:
                effects.append(effect)
    return tuple(effects)


def _remote_agents(origin: State, fork: State, starts: list[Entry]) -> tuple[str, ...]:
    """The remote agents that did this work, or have a job under way, which a fork can only start anew."""
    called = (start.agent for start in starts if start.agent and isinstance(start.event, events.RemoteCalled))
    under_way = (
        fork.frames[frame].agent
        for frame, job in fork.remote_jobs.items()
        if job.awaited or (job.reply and job.reply.asks)
    )
    return tuple(dict.fromkeys([*origin.origin_remote_agents, *called, *under_way]))


def _check_team_fits(state: State, earlier: TeamSpec, team: Team) -> None:
    """Raise Refused unless everything that is under way can go on in `team`, another version of `earlier`."""
    if conflict := next(_conflicts(state, earlier, team), None):
        advice = "Fork from an earlier point, such as the message that began the turn."
        raise Refused(f"That version does not fit here: {conflict}. {advice}", "team_version")


def _conflicts(state: State, earlier: TeamSpec, team: Team) -> Iterator[str]:
    """Take only the first conflict: each check assumes that those before it have passed."""
    frames = _resumable_frames(state)
    for frame in frames:
        yield from _frame_conflicts(frame, earlier, team)
    for thread in {state.conversation, *(frame.thread for frame in frames)}:
        for (agent, name), step in thread.jobs.items():
            skill = team.skills.get(name)
            if skill and step.phases != tuple(phase.name for phase in skill.rules.phases):
                yield f"{agent} is at work with the skill {name}, whose phases that version changes"
    if state.holder not in ("", earlier.root, *possible_holders(team.spec)):
        yield f"{state.holder} holds the conversation, which that version does not allow"


def _resumable_frames(state: State) -> list[Frame]:
    """The open frames, or after a failure those that Retry would reopen. Parents come first."""
    if state.status != "failed":
        return list(state.open_frames.values())
    frames = [state.turn.root] if state.turn.root else []
    for frame in frames:
        frames += [c for c in frame.children if c.via != "call" and c.ending in ("failed", "interrupted")]
    return frames


def _frame_conflicts(frame: Frame, earlier: TeamSpec, team: Team) -> Iterator[str]:
    name = frame.agent
    agent, was = team.spec.agents_by_name.get(name), earlier.agents_by_name[name]
    if agent is None:
        yield f"{name} is at work, and that version has no such agent"
    elif (agent.kind, agent.mode or "chat", agent.tool) != (was.kind, was.mode or "chat", was.tool):
        yield f"{name} is at work, and that version changes its kind, mode or tool"
    elif not kinds.get(agent.kind).can_resume(agent, [c.agent for c in frame.children if c.via == "step"]):
        yield f"{name} has begun steps that that version changes"
    elif calls := [call for call in frame.calls if call.error is None]:
        toolset = for_frame(team, frame)
        targets = [target.name for target in transfer_targets(team.spec, agent)]
        for call in calls:
            if call.name not in toolset:
                yield f"{name} has called {call.name}, which that version does not allow"
            target = (call.edited_arguments or call.arguments).get("agent_name")
            if call.name == TRANSFER and call.finished and target not in targets:
                yield f"{name} has transferred to {target}, which that version does not allow"


def _adopt_defaults(state: State, earlier: TeamSpec, spec: TeamSpec) -> Iterator[Event]:
    """Switch to the new version's root and starting values, where the session still has the old version's."""
    if state.holder == earlier.root != spec.root:
        yield events.HolderChosen(holder=spec.root)
    changes = {
        key: value
        for key, value in scopes.lasting(spec.state).items()
        if state.values.get(key) == earlier.state.get(key) != value
    }
    if changes:
        yield events.StateSet(changes=changes, source="given")
