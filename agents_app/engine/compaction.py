"""Compaction: replacing the older part of a history with a summary, where it would otherwise be trimmed.

An agent has one running summary in each thread. It is extended piece by piece, by the calls in `summaries`,
and a `HistoryCompacted` event then gives a model a window that starts where the summary ends. Whenever this
module has nothing to offer, `trimming` takes over. Sizes are in bytes, as they are there.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

from agents_app.engine import history, model_calls, summaries, trimming
from agents_app.engine.history import IndexedItem
from agents_app.engine.log.content import Round, Summary, Window
from agents_app.engine.log.events import Event, HistoryCompacted, ModelCalled
from agents_app.engine.log.partial import present
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import limits
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import Compaction

# Shares of the room that a model has for its history.
SHARE_KEPT = 0.6  # for all that stays word for word
SHARE_OF_SUMMARY = 0.2
SHARE_OF_SKILL_FILES = 0.3
MIN_SUMMARY_SIZE, MAX_SUMMARY_SIZE = 1_000, 12_000

# How much of the summariser's context a request fills. The rest is for the summary that it writes.
SHARE_OF_SUMMARISER = 0.7
SAFE_REQUEST_SIZE = 4_000  # A request of this size is tried on any model that is not known to be smaller.
MIN_REQUEST_ROOM = 400  # for the summary so far and the transcript together

# After a failure, the next try waits until the thread has this many more items. Each failure doubles that.
FIRST_PAUSE, MAX_PAUSE = 8, 64


def to_fit(team: Team, state: State, frame: Frame, model: str, prompt: str) -> Event | None:
    """The next step of compaction before a call to `model`, whose other texts are `prompt`."""
    if not (settings := team.compaction_of(frame.agent)):
        return None
    window, room = frame.window_for(model), trimming.room_for(team, model, prompt)
    size = trimming.size_through(team, frame, window)
    # What an earlier trim left out is still in the thread, so a summary can bring it back.
    can_recover = model not in frame.trial_windows and history.leaves_out(
        team.agent(frame.agent), frame, window
    )
    if (room is None or size <= room) and not can_recover:
        return None
    return _next_step(team, state, frame, model, settings, size if room is None else room)


def after_refusal(team: Team, state: State, frame: Frame, model: str) -> Event | None:
    """The next step for a history that `model` has refused. Its size is the best guess at the room."""
    if not (settings := team.compaction_of(frame.agent)):
        return None
    size = trimming.size_through(team, frame, frame.window_for(model))
    return _next_step(team, state, frame, model, settings, size)


def _next_step(
    team: Team, state: State, frame: Frame, model: str, settings: Compaction, room: int
) -> Event | None:
    agent = team.agent(frame.agent)
    summary = history.own_summary(agent, frame, frame.thread.summaries.get(frame.agent))
    covered = summary.end if summary else 0
    # What the summary already covers matters no more, except for the texts of skills.
    start = history.start_of_turn(agent, frame, covered)
    rounds = ((n, item) for n, item in present(frame.thread.items) if n < start and isinstance(item, Round))
    window = Window(start, pinned=tuple(position for position, item in rounds if item.has_skill_text))
    items = history.visible(agent, frame, len(frame.thread.items), window=window)
    pinned = _skill_rounds(frame, items, room)
    staying = {*pinned, *trimming.requests_in(reversed(items))}
    end = _first_kept(frame, items, staying, settings.keep_turns, room)
    is_due = any(covered <= position < end and position not in staying for position, _ in items)
    if is_due and (call := _summary_call(team, state, frame, model, settings, summary, end, room)):
        return call
    if not summary or summary.end <= 0 or summary is frame.window_for(model).summary:
        return None
    if (model, summary.seq) in frame.tried_summaries:  # A trim has had to leave even the summary out.
        return None
    replaced = history.count_visible(agent, frame, 0, summary.end)
    return HistoryCompacted(
        frame=frame.id,
        model=model,
        summary=summary.seq,
        summarised=replaced - sum(0 <= position < summary.end for position in staying),
        pinned=tuple(sorted(position for position in pinned if position < summary.end)),
        context_size=team.traits(model).context_size,
    )


# What stays


def _first_kept(frame: Frame, items: list[IndexedItem], staying: set[int], keep_turns: int, room: int) -> int:
    """The position from which the history stays word for word.

    That is the start of the oldest turn to keep. If that is too much, earlier turns go whole, and then the
    current one loses its oldest replies with their results. The latest item always stays.
    """
    if not items:
        return 0
    turn_starts = [position for position, item in items if history.begins_a_turn(item)]
    oldest = turn_starts[-keep_turns - 1] if len(turn_starts) > keep_turns else -1
    current = turn_starts[-1] if turn_starts else -1
    size = sum(trimming.item_size(item, frame) for position, item in items if position in staying)
    first = items[-1][0]
    for position, item in reversed(items):
        size += 0 if position in staying else trimming.item_size(item, frame)
        if position < oldest or size > room * SHARE_KEPT:
            break
        if position >= current or history.begins_a_turn(item):
            first = position
    return first


def _skill_rounds(frame: Frame, items: list[IndexedItem], room: int) -> set[int]:
    """The positions of the rounds that loaded the agent's skills, as many as there is room for."""
    pinned, size = set[int](), 0
    for _, share, position, item in sorted(_skill_steps(frame, items), key=lambda step: step[0]):
        if position not in pinned and size + (more := trimming.item_size(item, frame)) <= room * share:
            pinned.add(position)
            size += more
    return pinned


def _skill_steps(frame: Frame, items: list[IndexedItem]) -> Iterator[tuple[int, float, int, Round]]:
    """The latest round that gave each text of a skill, with its rank and the share of room that it may fill.

    The instructions and latest phase of an open job come first, then other skills, then an open job's files.
    """
    seen = set[tuple[str, str, str]]()
    for position, item in reversed(items):
        if not (isinstance(item, Round) and item.agent == frame.agent):
            continue
        for step in (call.skill for call in item.calls if call.skill):
            if (key := (step.skill, step.kind, step.path)) in seen or not step.has_text:
                continue
            seen.add(key)
            job = frame.thread.jobs.get((frame.agent, step.skill))
            if step.kind == "load":
                yield 0 if job else 1, SHARE_KEPT, position, item
            elif job and step.kind == "file":
                yield 2, SHARE_OF_SKILL_FILES, position, item
            elif job and item.seq >= job.since:
                yield 0, SHARE_KEPT, position, item


# Who summarises, and how much at a time


def _summary_call(
    team: Team,
    state: State,
    frame: Frame,
    model: str,
    settings: Compaction,
    previous: Summary | None,
    end: int,
    room: int,
) -> ModelCalled | None:
    """The next attempt at the next piece, with retries and fallbacks, or None if none can be made now."""
    if _is_paused(frame) or not limits.may_summarise(team, frame.scope):
        return None
    for summariser in team.with_fallbacks(settings.model or model):
        failures = [each for name, each in frame.summary_failures if name == summariser]
        attempts = sum(each.kind != "too_long" for each in failures)  # A refusal halves the next request.
        if attempts >= model_calls.MAX_ATTEMPTS or any(each.is_final for each in failures):
            continue
        available = _request_size(team, state, summariser, room if summariser == model else None)
        if (available := available - summaries.OVERHEAD) < MIN_REQUEST_ROOM:
            continue
        if previous and previous.size > available * 3 // 4:
            previous = None  # It was written by a larger model. The thread has all that it was made from.
        max_size = min(max(int(room * SHARE_OF_SUMMARY), MIN_SUMMARY_SIZE), MAX_SUMMARY_SIZE, available // 4)
        piece_room = available - (previous.size if previous else 0)
        call = summaries.call(team.spec, state, frame, summariser, previous, end, piece_room, max_size)
        delay = model_calls.backoff(failures[-1], attempts + 1) if attempts else 0
        return replace(call, attempt=attempts + 1, delay=delay)
    return None


def _request_size(team: Team, state: State, summariser: str, room: int | None) -> int:
    """The largest request that a summariser should take. `room` is given if it is the agent's own model."""
    sizes = [sys.maxsize]
    if tokens := team.traits(summariser).context_size:
        sizes.append(int(tokens * trimming.BYTES_PER_TOKEN * SHARE_OF_SUMMARISER))
    if room is not None:
        sizes.append(max(int(room * SHARE_OF_SUMMARISER), SAFE_REQUEST_SIZE))
    if refused := state.refused_summaries.get(summariser):
        sizes.append(int(refused * trimming.SHARE_OF_REFUSED))
    return min(sizes)


def _is_paused(frame: Frame) -> bool:
    if not (failed_at := frame.thread.failed_compactions.get(frame.agent)):
        return False
    pause: int = min(FIRST_PAUSE * 2 ** (len(failed_at) - 1), MAX_PAUSE)
    return len(frame.thread.items) < failed_at[-1] + pause
