"""Choosing the window of a thread that fits a model, when the whole history is too long for it.

Each trim starts again from the whole thread, or from the end of its summary, so what one long message pushed
out comes back later.
Sizes are in bytes of UTF-8, which follow tokens across scripts better than characters do.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from agents_app.engine import history
from agents_app.engine.effects import AssistantMessage
from agents_app.engine.files import pictures
from agents_app.engine.history import IndexedItem
from agents_app.engine.log.content import ContextItem, Item, Prompt, Window
from agents_app.engine.log.events import HistoryTrimmed
from agents_app.engine.log.state import Frame
from agents_app.engine.team.resolved import Team

# An estimate that leaves room for the reply. If it is too generous, the provider's refusal trims further.
BYTES_PER_TOKEN = 3.5
MIN_CUT_LENGTH = 200  # characters
# A trim that would keep more of a history than this does not help, and is not made.
MAX_SHARE_KEPT = 0.98
# How much of a known context size a trim fills. A trim voids the provider's cache, so it should last a while.
SHARE_OF_KNOWN_ROOM = 0.8
# How much of a refused history a trim keeps. The provider does not say how far over its limit that was.
SHARE_OF_REFUSED = 0.5


def room_for(team: Team, model: str, prompt: str) -> int | None:
    """The size of history that fits a model beside `prompt`, if its context size is known."""
    tokens = team.traits(model).context_size
    return int(tokens * BYTES_PER_TOKEN) - len(prompt.encode()) if tokens else None


def reset(team: Team, frame: Frame, model: str) -> HistoryTrimmed | None:
    """The event that undoes a window if the connection was changed, because more may fit now."""
    window = frame.window_for(model)
    is_outdated = (window.start or window.cuts) and window.context_size != team.traits(model).context_size
    return _event(team, frame, model, Window()) if is_outdated else None


def to_fit(team: Team, frame: Frame, model: str, prompt: str) -> HistoryTrimmed | None:
    """The new window that a model needs before its next call, whose other texts are `prompt`."""
    if (room := room_for(team, model, prompt)) is None:
        return None
    size = size_through(team, frame, frame.window_for(model))
    return _trim(team, frame, model, size, room, SHARE_OF_KNOWN_ROOM) if size > room else None


def after_refusal(team: Team, frame: Frame, model: str) -> HistoryTrimmed | None:
    size = size_through(team, frame, frame.window_for(model))
    return _trim(team, frame, model, size, int(size * MAX_SHARE_KEPT), SHARE_OF_REFUSED)


def _trim(team: Team, frame: Frame, model: str, size: int, limit: int, share: float) -> HistoryTrimmed | None:
    """The event for a smaller window, or None if no trim would help."""
    window = _within(team, frame, Window(), limit, share)
    current = frame.window_for(model)
    if summary := history.own_summary(team.agent(frame.agent), frame, current.summary):
        # The summary and the loaded skills stay, unless they leave no room for the request itself.
        compacted = Window(summary.end, summary=summary, pinned=current.pinned)
        compacted = _within(team, frame, compacted, limit - summary.size, share)
        window = (
            compacted
            if size_through(team, frame, compacted) < min(limit + 1, size * MAX_SHARE_KEPT)
            else window
        )
    helps = size_through(team, frame, window) < size * MAX_SHARE_KEPT
    return _event(team, frame, model, window) if helps else None


def _event(team: Team, frame: Frame, model: str, window: Window) -> HistoryTrimmed:
    return HistoryTrimmed(
        frame=frame.id,
        model=model,
        start=window.start,
        dropped=history.left_out(team.agent(frame.agent), frame, window),
        cuts=tuple(sorted(window.cuts.items())),
        context_size=team.traits(model).context_size,
        summary=window.summary.seq if window.summary else 0,
        pinned=window.pinned,
    )


def requests_in(latest_first: Iterable[IndexedItem]) -> dict[int, Item]:
    """By position, the message that began the turn, and the latest answer to a question."""
    requests: dict[int, Item] = {}
    for position, item in latest_first:
        if history.begins_a_turn(item):
            return {position: item, **requests}
        if isinstance(item, Prompt) and not requests:
            requests[position] = item
    return requests


def _within(team: Team, frame: Frame, base: Window, limit: int, share: float) -> Window:
    """A window that shows a part of what `base` shows."""

    def latest_first() -> Iterator[IndexedItem]:
        items = history.latest_first(team.agent(frame.agent), frame, len(frame.thread.items), window=base)
        return (each for each in items if each[0] not in base.pinned)

    if base.pinned:
        limit -= sum(item_size(item, frame) for n, item in _visible(team, frame, base) if n in base.pinned)
    if next(latest_first(), None) is None:
        return base
    chosen = _choose_window(frame, latest_first, limit, share)
    return replace(base, start=max(chosen.start, base.start), cuts=chosen.cuts)


def _choose_window(
    frame: Frame, latest_first: Callable[[], Iterator[IndexedItem]], limit: int, share: float
) -> Window:
    """Keep the request whole and the latest item if possible, then go back for as long as there is room.

    Earlier turns go whole, and the current one loses its oldest replies with their results. An item that is
    very large is cut instead, so that the items before it need not be dropped too.
    """
    requests = requests_in(latest_first())
    cuts = _file_cuts(frame, list(requests.items()), int(limit * share / 2))
    available = limit - sum(item_size(item, frame, cuts.get(n)) for n, item in requests.items())
    room = budget = int(available * share)

    items = latest_first()
    start, latest = next(items)
    if start not in requests:
        if item_size(latest, frame) > available:
            others = (item for n, item in latest_first() if n != start and n not in requests)
            cuts[start] = _max_length_that_fits(latest, frame, _room_beside(others, frame, room))
        room -= item_size(latest, frame, cuts.get(start))

    for position, item in items:
        if position not in requests:
            if (size := item_size(item, frame)) > max(room, budget // 2):
                cuts[position] = _max_length_that_fits(item, frame, min(room // 2, budget // 4))
            room -= item_size(item, frame, cuts[position]) if position in cuts else size
            if room < 0:
                break
        is_in_this_turn = position > max(requests, default=-1)
        is_dialogue = isinstance(item, Prompt) and position > min(requests, default=-1)
        if is_in_this_turn or is_dialogue or history.begins_a_turn(item) or isinstance(item, ContextItem):
            start = position
    kept = {
        position: length for position, length in cuts.items() if position >= start or position in requests
    }
    return Window(max(start, 0), kept)


def _room_beside(others: Iterable[Item], frame: Frame, room: int) -> int:
    """What `others` leave of `room`, but at least half of it."""
    left = room
    for item in others:
        if (left := left - item_size(item, frame)) <= room // 2:
            break
    return max(left, room // 2)


def _file_cuts(frame: Frame, requests: list[IndexedItem], room: int) -> dict[int, int]:
    """A request's own text stays whole, but its files give way, since `read_file` still has them."""
    return {
        position: max(_max_length_that_fits(item, frame, room // len(requests)), len(item.text))
        for position, item in requests
        if isinstance(item, Prompt) and item.files and item_size(item, frame) > room // len(requests)
    }


def _max_length_that_fits(item: Item, frame: Frame, room: int) -> int:
    """The greatest length for the texts of an item at which it fits `room`."""
    lengths = range(MIN_CUT_LENGTH, max(room, MIN_CUT_LENGTH) + 1)
    return lengths[max(0, bisect_right(lengths, room, key=lambda length: item_size(item, frame, length)) - 1)]


def _visible(team: Team, frame: Frame, window: Window) -> list[IndexedItem]:
    return history.visible(team.agent(frame.agent), frame, len(frame.thread.items), window=window)


def size_through(team: Team, frame: Frame, window: Window) -> int:
    summary = history.own_summary(team.agent(frame.agent), frame, window.summary)
    return (summary.size if summary else 0) + sum(
        item_size(item, frame, window.cuts.get(position)) for position, item in _visible(team, frame, window)
    )


def item_size(item: Item, frame: Frame, length: int | None = None) -> int:
    texts, shown = [], 0
    for message in history.as_messages(item, frame, length):
        calls = message.calls if isinstance(message, AssistantMessage) else ()
        texts += [message.text, *(text for call in calls for text in (call.arguments, call.result))]
        shown += len(list(pictures.in_messages([message])))
    return sum(len(text.encode()) for text in texts) + shown * history.PICTURE_SIZE
