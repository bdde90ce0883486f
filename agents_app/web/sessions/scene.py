"""What the panes of one page are drawn from."""

from dataclasses import dataclass
from functools import cached_property

from agents_app.engine.log.events import FrameEvent
from agents_app.engine.log.state import Frame, State
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.trace.requests import Inspection
from agents_app.engine.trace.spans import Span, Trace
from agents_app.models import Session
from agents_app.web import words
from agents_app.web.sessions.viewpoint import Viewpoint

# A page holds this many events at most. The window moves in strides, so that most changes only add to it.
WINDOW = 300
STRIDE = 100


def window_ending(last: int) -> range:
    first = max(0, -(-(last - WINDOW) // STRIDE) * STRIDE) + 1
    return range(first, last + 1)


@dataclass(frozen=True)
class Scene:
    session: Session
    spec: TeamSpec
    viewpoint: Viewpoint
    trace: Trace
    latest: Trace
    inspected: tuple[int, Inspection] | None = None  # a model call, by its seq

    @property
    def state(self) -> State:
        return self.trace.state

    @property
    def is_live(self) -> bool:
        return self.viewpoint.at is None

    @property
    def is_recording(self) -> bool:
        return self.session.source == Session.Source.IMPORTED

    @property
    def is_running(self) -> bool:
        """At this very time, and not only at the event that is shown."""
        return self.is_live and not self.is_recording and self.state.status == "running"

    @property
    def takes_commands(self) -> bool:
        return self.is_live and not self.is_recording and self.viewpoint.may_act

    @cached_property
    def window(self) -> range:
        start, last = self.viewpoint.start, self.trace.seq
        if start and start <= last:
            return range(start, min(last + 1, start + WINDOW + STRIDE))
        return window_ending(last)

    @property
    def selected(self) -> int | None:
        """A selection that has not happened yet comes back when the replay reaches it."""
        seq = self.viewpoint.select
        return seq if seq and seq <= self.trace.seq else None

    @cached_property
    def selected_span(self) -> Span | None:
        seq = self.selected
        return self.trace.spans.get(seq) or self.trace.ended_by.get(seq) if seq else None

    @cached_property
    def selected_frame(self) -> Frame | None:
        event = self.trace.entry(self.selected).event if self.selected else None
        return self.state.frames[event.frame] if isinstance(event, FrameEvent) else None

    @property
    def fork_point(self) -> int:
        """The first event that a fork from here would not keep. For work, that is its outcome."""
        span = self.selected_span
        if span and span.end and self.trace.ended_by.get(span.end) is span:
            return span.end
        return self.selected or self.trace.seq + 1

    def is_selected(self, seq: int) -> bool:
        """A piece of work and its outcome are selected together."""
        span = self.selected_span
        return seq == self.selected or bool(span and span.kind != "wait" and seq in (span.start, span.end))

    def hue(self, agent: str | None) -> str:
        return words.hue(self.spec, agent) if agent else ""
