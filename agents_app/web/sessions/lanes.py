"""The foot of the page: the replay's controls, and a lane per agent for model, tool and waiting time."""

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate

from django.utils.safestring import SafeString

from agents_app.engine.log import events
from agents_app.engine.trace.spans import Span, Trace, is_error
from agents_app.web.figures import duration
from agents_app.web.sessions.drawing import draw, draw_part, joined
from agents_app.web.sessions.scene import STRIDE, Scene, window_ending

# The milliseconds that the step from one event to the next takes, on the axis and when played.
SHORTEST_STEP = 5
LONGEST_STEP = 2_000
LONGEST_PAUSE = 1_000

HEADROOM = 1.25  # A running session's axis grows by this factor at a time, so its bars mostly stay put.
LANE_HEIGHT = 21
ACTIVITIES = {
    "model": "model call",
    "tool": "tool",
    "hook": "hook",
    "remote": "remote work",
    "wait": "waiting for you",
}


@dataclass(frozen=True)
class Bar:
    kind: str
    seq: int
    hue: str
    left: str
    width: str
    top: int
    title: str
    is_fault: bool
    is_selected: bool


class Axis:
    """Where each event of a window lies, with long waits shortened."""

    def __init__(self, trace: Trace, window: range) -> None:
        self.window = window
        self.offsets = [0, *accumulate(_step(trace, seq) for seq in window[:-1])]
        self.length = max(self.offsets[-1], 1)
        if window[-1] == trace.seq and trace.state.status == "running":
            self.length = math.ceil(HEADROOM ** math.ceil(math.log(max(self.length, LONGEST_STEP), HEADROOM)))

    def percent(self, seq: int | None) -> float:
        """Work that is still going on reaches the end."""
        if seq is None or seq > self.window[-1]:
            return 100
        return 100 * self.offsets[max(seq - self.window.start, 0)] / self.length


def pane(scene: Scene) -> SafeString:
    latest, at = scene.latest, scene.trace.seq
    # The lanes reach past the playhead, so that there is somewhere to drag it.
    axis = Axis(latest, window_ending(min(latest.seq, (at // STRIDE + 2) * STRIDE)))
    lanes = _lanes(latest, axis.window)
    places = {life.frame.id: place for place, lane in enumerate(lanes) for life in lane}
    spans = [*(life for lane in lanes for life in lane), *_within(latest.spans, axis.window)]
    bars = (_bar(scene, axis, span, places[span.frame.id]) for span in spans if span.frame.id in places)
    return draw(
        "panes/lanes",
        axis=axis,
        offsets=" ".join(map(str, axis.offsets)),
        names=[lane[0].frame.agent for lane in lanes],
        bars=joined(draw_part("bar", bar) for bar in bars),
        height=LANE_HEIGHT * max(len(lanes), 1) + 8,
        playhead=f"{axis.percent(at):.2f}",
        is_replay=at < latest.seq,
    )


def transport(scene: Scene) -> SafeString:
    # From the end, the next one is the first.
    after = 0 if scene.is_live else scene.trace.seq
    delegation, fault = (_next(seqs, after) for seqs in (scene.latest.delegations, scene.latest.errors))
    return draw("panes/transport", scene=scene, delegation=delegation, fault=fault)


def _next(seqs: list[int], after: int) -> int | None:
    place = bisect_right(seqs, after)
    return seqs[place] if place < len(seqs) else None


def _step(trace: Trace, seq: int) -> int:
    """From this event to the next."""
    if isinstance(trace.entry(seq + 1).event, events.TurnStarted):
        return SHORTEST_STEP  # Until a turn starts, no lane has anything to show.
    is_pause = isinstance(trace.entry(seq).event, events.TurnPaused)
    elapsed = trace.between(seq, seq + 1) if is_pause else trace.running_between(seq, seq + 1)
    return min(max(round(elapsed * 1000), SHORTEST_STEP), LONGEST_PAUSE if is_pause else LONGEST_STEP)


def _within(spans: dict[int, Span], window: range) -> list[Span]:
    return [span for span in spans.values() if span.overlaps(window.start, window[-1])]


def _lanes(trace: Trace, window: range) -> list[list[Span]]:
    """An agent gets a further lane only for activations that overlap."""
    by_agent: defaultdict[str, list[list[Span]]] = defaultdict(list)
    for life in _within(trace.agent_spans, window):
        lanes = by_agent[life.frame.agent]
        free = next((lane for lane in lanes if lane[-1].end and lane[-1].end < life.start), None)
        if free is None:
            lanes.append(free := [])
        free.append(life)
    return [lane for lanes in by_agent.values() for lane in lanes]


def _bar(scene: Scene, axis: Axis, span: Span, lane: int) -> Bar:
    left, right = axis.percent(span.start), axis.percent(span.end)
    what = span.call.name if span.kind == "tool" and span.call else ACTIVITIES.get(span.kind, "active")
    took = f", {duration(scene.latest.seconds(span))}" if span.end else ""
    return Bar(
        kind=span.kind,
        seq=span.start,
        hue=scene.hue(span.frame.agent),
        left=f"{left:.2f}",
        width=f"{max(right - left - 0.1, 0.25):.2f}",
        top=lane * LANE_HEIGHT + 12,
        title=f"{span.frame.agent}: {what}{took}",
        is_fault=is_error(scene.latest.outcome(span)),
        is_selected=span.kind != "agent" and scene.is_selected(span.start),
    )
