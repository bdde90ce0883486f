"""A new log that shares its past with another."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from agents_app.engine.commands import Refused
from agents_app.engine.forks import edits, fit, owners
from agents_app.engine.forks.edits import Edit
from agents_app.engine.forks.owners import PersonalData
from agents_app.engine.forks.reuse import Graft, Recorded, Siblings
from agents_app.engine.log import events, fold
from agents_app.engine.log.events import Entry, SideEffect
from agents_app.engine.log.state import State
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import RUN_SCRIPT

# With nothing running, a fork takes these over as they are: without them it would have nothing to do.
OPENERS = (
    events.SessionStarted,
    events.StateSet,
    events.HolderChosen,
    events.MessageReceived,
    events.RetryRequested,
)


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
    at = edits.source(log, at) if edit else at
    entries = list(log[: at - 1])
    state = fold.fold(entries)
    target = log[at - 1] if at <= len(log) else None
    whole = fold.fold(log)
    earlier = fold.spec_at(whole, ran_on.spec, at - 1)
    if is_new_team := earlier.document() != team.spec.document():
        fit.check(state, earlier, team)

    siblings = Siblings.beside(team, state, target.event if target else None)
    if edit:
        replacement = edits.replacement(team, state, target, edit, by)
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
        if handover := owners.hand_over(state, own, has_new_owner):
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
        entries += [fold.record(state, event, now) for event in fit.adjustments(state, earlier, team.spec)]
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


__all__ = ["Edit", "Plan", "plan"]
