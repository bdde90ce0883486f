"""The bottom of the page: playback controls, and a waterfall of model, tool and waiting time by agent."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

from django.utils import timezone
from django.utils.safestring import SafeString

from agents_app.engine.trace.spans import Span, Trace
from agents_app.web.figures import clock, duration, rough_duration
from agents_app.web.sessions.panes.tree import request_of
from agents_app.web.sessions.rendering import STRIDE, PageContext, join_html, window_ending

RESOLUTION = 0.001  # seconds
HEADROOM = 1.25  # A running session's axis grows by this factor at a time, so its bars mostly stay put.
# The shares of the axis that one wait for a person takes, and that all of them take at most.
GAP_SHARE = 0.09
ALL_GAPS_SHARE = 0.27
MAX_TICKS = 9
TICK_LABEL_WIDTH = 4  # percent of the axis
TICK_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30)
TICK_STEPS_IN_MINUTES = (1, 2, 5, 10, 15, 30, 60)
LANE_HEIGHT = 21
# A bar is no template, because all of them move whenever the axis grows, and a template is ten times as slow.
AGENT_BAR = (
    '<svg class="{hue}" {place} height="12"><line class="agent-span" x2="100%" y1="6" y2="6"/></svg>\n'
)
BAR = (
    '<rect class="bar {classes}" data-seq="{seq}" {place} height="12" rx="3"><title>{title}</title></rect>\n'
)
SPAN_LABELS = {
    "model": "model call",
    "tool": "tool",
    "hook": "hook",
    "remote": "remote work",
    "wait": "waiting for you",
}


class Mark(NamedTuple):
    """A tick, a shortened wait or a problem on the axis. `left` and `width` are percentages."""

    left: str
    label: str
    width: str = ""
    seq: int = 0


@dataclass
class Gap:
    """A time in which nothing ran, because the session waited for a person."""

    seq: int  # the last event before it
    running_time: float  # the session's, when it began
    seconds: float | None  # None while it lasts


class Axis:
    """Places a window's events by the session's running time. Each wait for a person gets one fixed width."""

    def __init__(self, trace: Trace, window: range, since_last_event: float = 0) -> None:
        self.window = window
        times = [trace.running_between(1, seq) for seq in window]
        self._start = times[0]
        self._gaps = _gaps(trace, window, times)
        seconds = max(times[-1] - self._start, RESOLUTION)
        if window[-1] == trace.seq and trace.state.status == "running":
            seconds = HEADROOM ** math.ceil(math.log(max(seconds + since_last_event, 1), HEADROOM))
        self._seconds = seconds
        self.gap_share = min(GAP_SHARE, ALL_GAPS_SHARE / max(len(self._gaps), 1))
        self.length = seconds / (1 - self.gap_share * len(self._gaps))
        gap_seqs = [gap.seq for gap in self._gaps]
        self.offsets = [
            self._offset(time, bisect_left(gap_seqs, seq)) for seq, time in zip(window, times, strict=True)
        ]

    def percent(self, seq: int | None) -> float:
        """An event's position. None, the end of work that is still going on, is at 100%."""
        if seq is None or seq > self.window[-1]:
            return 100
        return 100 * self.offsets[max(seq - self.window.start, 0)] / self.length

    def ticks(self) -> Iterator[Mark]:
        step, end = _tick_step(self._seconds / MAX_TICKS), self._start + self._seconds
        gap_times = [gap.running_time for gap in self._gaps]
        # A tick's label follows it, and must not run past the end or into the label of a wait.
        limits = [*(self.percent(gap.seq) for gap in self._gaps if self.has_gap_labels), 100]
        for number in range(math.ceil(self._start / step), math.floor(end / step) + 1):
            time = number * step
            left = 100 * self._offset(time, bisect_right(gap_times, time)) / self.length
            has_room = not any(0 <= limit - left < TICK_LABEL_WIDTH for limit in limits)
            yield Mark(f"{left:.2f}", _tick_label(time, step, end) if has_room else "")

    def gaps(self) -> Iterator[Mark]:
        for gap in self._gaps:
            label = "waiting" if gap.seconds is None else f"{rough_duration(gap.seconds)} wait"
            yield Mark(f"{self.percent(gap.seq):.2f}", label, f"{100 * self.gap_share:.2f}")

    @property
    def has_gap_labels(self) -> bool:
        return self.gap_share >= GAP_SHARE

    def _offset(self, running_time: float, gaps_before: int) -> float:
        return running_time - self._start + gaps_before * self.gap_share * self.length


def lanes_context(page: PageContext) -> dict[str, Any]:
    latest, at = page.latest, page.trace.seq
    # The lanes reach past the playhead, so that there is somewhere to drag it.
    window = window_ending(min(latest.seq, (at // STRIDE + 2) * STRIDE))
    if page.window.start < window.start and page.window[-1] < at:
        window = page.window  # The timeline shows earlier events.
    since_last_event = (timezone.now() - latest.entry(latest.seq).time).total_seconds()
    axis = Axis(latest, window, since_last_event if page.is_running else 0)
    spans = sorted(latest.spans_in(window), key=lambda span: span.start)
    lanes = _lanes([span for span in spans if span.kind == "agent"])
    lane_numbers = {span.frame.id: index for index, lane in enumerate(lanes) for span in lane}
    problems = [problem for problem in page.latest_problems if problem.seq in window]
    # Failures are drawn last, since one that came at once is narrower than the edge of the next bar.
    spans.sort(key=lambda span: _has_failed(latest, span))
    return {
        "axis": axis,
        "offsets": " ".join(f"{offset * 1000:.1f}" for offset in axis.offsets),
        "length": f"{axis.length * 1000:.1f}",
        "ticks": list(axis.ticks()),
        "gaps": list(axis.gaps()),
        "problems": [Mark(f"{axis.percent(each.seq):.2f}", each.summary, seq=each.seq) for each in problems],
        "names": _lane_names(latest, lanes),
        "selected_lane": lane_numbers.get(page.selected_frame.id) if page.selected_frame else None,
        "bars": join_html(_bar(page, axis, span, lane_numbers[span.frame.id]) for span in spans),
        "height": LANE_HEIGHT * max(len(lanes), 1),
        "playhead": f"{axis.percent(at):.2f}" if at < latest.seq and at in window else "",
    }


def playback_context(page: PageContext) -> dict[str, Any]:
    # On a live page, the next delegation or problem is the first after the selection, or the session's first.
    after = (page.selected or 0) if page.is_live else page.trace.seq
    problems = sorted(problem.seq for problem in [*page.latest.problems[:1], *page.latest_problems])
    delegation, problem = (_next(seqs, after, page.is_live) for seqs in (page.latest.delegations, problems))
    return {"next_delegation": delegation, "next_problem": problem}


def _next(seqs: list[int], after: int, wraps: bool) -> int | None:
    index = bisect_right(seqs, after)
    return seqs[index] if index < len(seqs) else seqs[0] if seqs and wraps else None


def _gaps(trace: Trace, window: range, running_times: list[float]) -> list[Gap]:
    """The waits in a window. The one before the first message is left out, since nothing precedes it."""
    gaps: list[Gap] = []
    for seq, running_time in zip(window, running_times, strict=True):
        if seq < window[-1]:
            seconds: float | None = trace.between(seq, seq + 1) - trace.running_between(seq, seq + 1)
        else:
            seconds = None if seq == trace.seq and trace.state.status == "waiting" else 0
        if not running_time or (seconds is not None and seconds < RESOLUTION):
            continue
        if gaps and gaps[-1].running_time == running_time:  # An event in the middle of a wait did not end it.
            gaps[-1].seconds = seconds and seconds + (gaps[-1].seconds or 0)
        else:
            gaps.append(Gap(seq, running_time, seconds))
    return gaps


def _tick_step(least: float) -> float:
    steps = (*TICK_STEPS, *(60 * minutes for minutes in TICK_STEPS_IN_MINUTES))
    return next((step for step in steps if step >= least), 3600 * math.ceil(least / 3600))


def _tick_label(time: float, step: float, end: float) -> str:
    if end < 1:
        return f"{time * 1000:.0f} ms"
    return f"{round(time, 3):.10g} s" if end < 60 or step < 1 else clock(time)


def _lanes(agent_spans: list[Span]) -> list[list[Span]]:
    """Agent spans by lane. An agent gets more than one lane only if its runs overlap."""
    by_agent: defaultdict[str, list[list[Span]]] = defaultdict(list)
    for span in agent_spans:
        lanes = by_agent[span.frame.agent]
        free = next((lane for lane in lanes if lane[-1].end and lane[-1].end < span.start), None)
        if free is None:
            lanes.append(free := [])
        free.append(span)
    return [lane for lanes in by_agent.values() for lane in lanes]


def _lane_names(trace: Trace, lanes: list[list[Span]]) -> list[tuple[str, str]]:
    """Each lane's agent, and its request if that is what tells it from the agent's other lanes."""
    counts = Counter(lane[0].frame.agent for lane in lanes)
    frames = ((lane[0].frame, len(lane) == 1) for lane in lanes)
    return [
        (frame.agent, request_of(trace, frame) if is_alone and counts[frame.agent] > 1 else "")
        for frame, is_alone in frames
    ]


def _has_failed(trace: Trace, span: Span) -> bool:
    return trace.has_result(span) and bool((outcome := trace.outcome(span)) and outcome.is_error)


def _bar(page: PageContext, axis: Axis, span: Span, lane: int) -> SafeString:
    """One span in its lane. Only the title holds any text from the session."""
    left, right, hue = axis.percent(span.start), axis.percent(span.end), page.hue(span.frame.agent)
    place = f'x="{left:.2f}%" width="{max(right - left, 0.25):.2f}%" y="{lane * LANE_HEIGHT + 4}"'
    if span.kind == "agent":
        return SafeString(AGENT_BAR.format(hue=hue, place=place))
    label = span.call.name if span.kind == "tool" and span.call else SPAN_LABELS[span.kind]
    item = "" if span.frame.item is None else f", item {span.frame.item + 1}"
    took = duration(page.latest.seconds(span)) if span.end else "under way"
    title = escape(f"{span.frame.agent}{item}: {label}, {took}")
    flags = {
        "open": not span.end,
        "error": _has_failed(page.latest, span),
        "on": page.is_selected(span.start),
    }
    classes = " ".join([span.kind, hue, *(name for name, is_set in flags.items() if is_set)])
    return SafeString(BAR.format(classes=classes, seq=span.start, place=place, title=title))
