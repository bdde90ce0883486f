"""The bottom of the page: playback controls, and a lane per agent with its model, tool and waiting time."""

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from agents_app.engine.log import events
from agents_app.engine.trace.spans import Span, Trace
from agents_app.web.figures import duration
from agents_app.web.sessions.rendering import STRIDE, PageContext, join_html, render_part, window_ending

# Limits on the milliseconds from one event to the next, on the axis and during playback.
MIN_STEP = 5
MAX_STEP = 2_000
MAX_PAUSE = 1_000

HEADROOM = 1.25  # A running session's axis grows by this factor at a time, so its bars mostly stay put.
LANE_HEIGHT = 21
SPAN_LABELS = {
    "model": "model call",
    "tool": "tool",
    "hook": "hook",
    "remote": "remote work",
    "wait": "waiting for you",
}


@dataclass(frozen=True)
class Bar:
    """One span in a lane. `left` and `width` are percentages, and `top` is in pixels."""

    kind: str
    seq: int
    hue: str
    left: str
    width: str
    top: int
    title: str
    is_error: bool
    is_selected: bool


class Axis:
    """The horizontal position of each event in a window, with long waits shortened."""

    def __init__(self, trace: Trace, window: range) -> None:
        self.window = window
        self.offsets = [0, *accumulate(_step(trace, seq) for seq in window[:-1])]
        self.length = max(self.offsets[-1], 1)
        if window[-1] == trace.seq and trace.state.status == "running":
            self.length = math.ceil(HEADROOM ** math.ceil(math.log(max(self.length, MAX_STEP), HEADROOM)))

    def percent(self, seq: int | None) -> float:
        """An event's position. None, the end of work that is still going on, is at 100%."""
        if seq is None or seq > self.window[-1]:
            return 100
        return 100 * self.offsets[max(seq - self.window.start, 0)] / self.length


def lanes_context(page: PageContext) -> dict[str, Any]:
    latest, at = page.latest, page.trace.seq
    # The lanes reach past the playhead, so that there is somewhere to drag it.
    axis = Axis(latest, window_ending(min(latest.seq, (at // STRIDE + 2) * STRIDE)))
    lanes = _lanes(latest, axis.window)
    lane_numbers = {span.frame.id: index for index, lane in enumerate(lanes) for span in lane}
    spans = [*(span for lane in lanes for span in lane), *_within(latest.spans, axis.window)]
    bars = (
        _bar(page, axis, span, lane_numbers[span.frame.id]) for span in spans if span.frame.id in lane_numbers
    )
    return {
        "axis": axis,
        "offsets": " ".join(map(str, axis.offsets)),
        "names": [lane[0].frame.agent for lane in lanes],
        "bars": join_html(render_part("bar", bar=bar) for bar in bars),
        "height": LANE_HEIGHT * max(len(lanes), 1) + 8,
        "playhead": f"{axis.percent(at):.2f}",
        "is_replay": at < latest.seq,
    }


def playback_context(page: PageContext) -> dict[str, Any]:
    # On a live page, the next delegation or error is the session's first.
    after = 0 if page.is_live else page.trace.seq
    delegation, error = (_next(seqs, after) for seqs in (page.latest.delegations, page.latest.errors))
    return {"next_delegation": delegation, "next_error": error}


def _next(seqs: list[int], after: int) -> int | None:
    index = bisect_right(seqs, after)
    return seqs[index] if index < len(seqs) else None


def _step(trace: Trace, seq: int) -> int:
    """The milliseconds on the axis from this event to the next."""
    if isinstance(trace.entry(seq + 1).event, events.TurnStarted):
        return MIN_STEP  # Until a turn starts, no lane has anything to show.
    is_pause = isinstance(trace.entry(seq).event, events.TurnPaused)
    elapsed = trace.between(seq, seq + 1) if is_pause else trace.running_between(seq, seq + 1)
    return min(max(round(elapsed * 1000), MIN_STEP), MAX_PAUSE if is_pause else MAX_STEP)


def _within(spans: dict[int, Span], window: range) -> list[Span]:
    return [span for span in spans.values() if span.overlaps(window.start, window[-1])]


def _lanes(trace: Trace, window: range) -> list[list[Span]]:
    """Agent spans by lane. An agent gets more than one lane only if its runs overlap."""
    by_agent: defaultdict[str, list[list[Span]]] = defaultdict(list)
    for span in _within(trace.agent_spans, window):
        lanes = by_agent[span.frame.agent]
        free = next((lane for lane in lanes if lane[-1].end and lane[-1].end < span.start), None)
        if free is None:
            lanes.append(free := [])
        free.append(span)
    return [lane for lanes in by_agent.values() for lane in lanes]


def _bar(page: PageContext, axis: Axis, span: Span, lane: int) -> Bar:
    left, right = axis.percent(span.start), axis.percent(span.end)
    label = span.call.name if span.kind == "tool" and span.call else SPAN_LABELS.get(span.kind, "active")
    took = f", {duration(page.latest.seconds(span))}" if span.end else ""
    outcome = page.latest.outcome(span)
    return Bar(
        kind=span.kind,
        seq=span.start,
        hue=page.hue(span.frame.agent),
        left=f"{left:.2f}",
        width=f"{max(right - left - 0.1, 0.25):.2f}",
        top=lane * LANE_HEIGHT + 12,
        title=f"{span.frame.agent}: {label}{took}",
        is_error=bool(outcome and outcome.is_error),
        is_selected=span.kind != "agent" and page.is_selected(span.start),
    )
