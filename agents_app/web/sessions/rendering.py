"""Rendering a session as named panes of HTML. A page load and a live update both go through `render_panes`.

Panes are rendered without a request, so that one rendering serves everyone who has the same `ViewParams`.
"""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeVar
from uuid import UUID

from django.db.models import prefetch_related_objects
from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.module_loading import import_string
from django.utils.safestring import SafeString, mark_safe

from agents_app.engine.caching import cached_up_to
from agents_app.engine.files.references import File
from agents_app.engine.log.events import FrameEvent, FrameStarted, ModelCalled
from agents_app.engine.log.partial import position_after
from agents_app.engine.log.problems import Problem
from agents_app.engine.log.state import Frame, State
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.trace.requests import Inspection
from agents_app.engine.trace.spans import Span, Trace
from agents_app.models import LOCAL, Caller, Role, Session
from agents_app.runtime.sessions import cache, feedback
from agents_app.web import labels
from agents_app.web.parameters import parse_int
from agents_app.web.sessions.event_rows.base import Level
from agents_app.web.sessions.panes import header
from agents_app.web.widgets.files import Chip, chips

if TYPE_CHECKING:
    from agents_app.web.sessions.panes.tree import FrameSummary

T = TypeVar("T")

# Each pane has a template, sessions/panes/NAME.html, and a function that turns a PageContext into the
# template's context. The functions are named by path, like Django's context processors, because their
# modules import this one. The header and the notices are rendered from a `Heading` instead.
PANES = {
    "tree": "agents_app.web.sessions.panes.tree.tree_context",
    "state": "agents_app.web.sessions.panes.tree.state_context",
    "activity": "agents_app.web.sessions.panes.tree.activity_context",
    "filters": "agents_app.web.sessions.panes.timeline.filters_context",
    "timeline": "agents_app.web.sessions.panes.timeline.timeline_context",
    "pending": "agents_app.web.sessions.panes.composer.pending_context",
    "composer": "agents_app.web.sessions.panes.composer.composer_context",
    "inspector": "agents_app.web.sessions.panes.inspector.inspector_context",
    "playback": "agents_app.web.sessions.panes.lanes.playback_context",
    "lanes": "agents_app.web.sessions.panes.lanes.lanes_context",
}
EMBEDDED_PANES = ("header", "notices", "timeline", "pending", "composer", "activity")
ALL_PANES = (*header.PANES, *PANES)
PAGE_PANES = tuple(name for name in ALL_PANES if name != "activity")
# The panes that change with the log, and those that show other data: the title, forks, workers and versions.
LOG_PANES = {*ALL_PANES} - {"notices"}
METADATA_PANES = {*header.PANES}

# A page shows a window of at most this many events. The window moves in strides, so that most new events
# only add to it.
WINDOW = 300
STRIDE = 100

SIDES = ("run", "map", "state", "files")  # what the left column can show
MAX_OPEN_CALLS = 20
MAX_CACHED_BYTES = 20_000_000  # of rendered parts, for all sessions together


@dataclass(frozen=True)
class ViewParams:
    """Everything that decides what a page shows of a session. The browser keeps it in the URL's query."""

    at: int | None = None  # the event being replayed; None follows the session live
    select: int | None = None  # the event in the inspector
    start: int | None = None  # the timeline's first event; None shows the latest events
    level: Level = Level.DELEGATIONS
    agent: str = ""  # the only agent whose events the timeline shows
    tab: str = ""  # of the inspector
    side: str = SIDES[0]
    open_calls: frozenset[int] = frozenset()  # the seqs of the tool calls that are open in the timeline
    # Whose ratings to mark as the reader's own. It is set only for a reader who has rated an answer, so that
    # everyone else shares one rendering. It decides no permission.
    rater: str | None = None
    is_embedded: bool = False
    # These two come from the user's role, and never from the URL.
    may_act: bool = True
    may_decide: bool = True

    @classmethod
    def parse(cls, query: QueryDict, caller: Caller = LOCAL) -> Self:
        """An invalid value counts as absent, so that a mangled link still opens the session."""
        side = query.get("side", "map" if query.get("map") else "")
        return cls(
            at=parse_int(query.get("at")) or None,
            select=parse_int(query.get("select")) or None,
            start=parse_int(query.get("from")) or None,
            level=Level.__members__.get(query.get("level", "").upper(), Level.DELEGATIONS),
            agent=query.get("agent", ""),
            tab=query.get("tab", ""),
            side=side if side in SIDES else SIDES[0],
            open_calls=frozenset(map(parse_int, query.get("open", "").split("-")[-MAX_OPEN_CALLS:])) - {0},
            rater=query.get("rater"),
            is_embedded=bool(query.get("embed")),
            may_act=caller.has_role(Role.BUILDER),
            may_decide=caller.has_role(Role.APPROVER),
        )

    def revealing_selection(self, head: int) -> Self:
        """These parameters, with a window that holds the selected event unless they name a window already."""
        last = min(self.at or head, head)
        if self.start or not self.select or self.select >= window_ending(last).start:
            return self
        return replace(self, start=max(1, self.select - STRIDE))


@dataclass(frozen=True)
class PageContext:
    """The data that every pane is rendered from. Templates have it as `page`."""

    session: Session
    spec: TeamSpec
    params: ViewParams
    trace: Trace  # at the event that is shown
    latest: Trace  # at the session's last event
    inspected: tuple[int, Inspection] | None = None  # the model call in the inspector, with its seq
    # By frame id. The tree and the timeline show the same ones.
    frame_summaries: "dict[int, FrameSummary]" = field(default_factory=dict, init=False)

    @property
    def state(self) -> State:
        return self.trace.state

    @property
    def is_live(self) -> bool:
        return self.params.at is None

    @property
    def is_recording(self) -> bool:
        return self.session.source == Session.Source.IMPORTED

    @property
    def is_running(self) -> bool:
        """Whether the session is running now, as opposed to at an event that is being replayed."""
        return self.is_live and not self.is_recording and self.state.status == "running"

    @property
    def is_ongoing(self) -> bool:
        """Whether the session has a turn that is not over, whichever event is shown."""
        return not self.is_recording and self.latest.state.status in ("running", "waiting")

    @property
    def takes_commands(self) -> bool:
        return self.is_live and self.session.policy.is_writable and self.params.may_act

    @property
    def takes_decisions(self) -> bool:
        return self.is_live and self.session.policy.is_writable and self.params.may_decide

    @cached_property
    def latest_problems(self) -> list[Problem]:
        """The problems since the traces' start and every answer that was rated down, in the log's order."""
        logged = self.latest.problems
        return _in_order(logged[position_after(logged, self.latest.start) :], self._rated_down)

    @cached_property
    def problems(self) -> list[Problem]:
        """Those of `latest_problems` up to the event that is shown."""
        return self.latest_problems[: position_after(self.latest_problems, self.trace.seq)]

    def first_problems(self, limit: int) -> tuple[list[Problem], int]:
        """The session's first problems up to the event that is shown, and how many it has by then."""
        logged, rated = self.trace.problems, [each for each in self._rated_down if each.seq <= self.trace.seq]
        return _in_order(logged[:limit], rated)[:limit], len(logged) + len(rated)

    @cached_property
    def _rated_down(self) -> list[Problem]:
        return list(feedback.rated_down(self.session.ratings.all()))

    @cached_property
    def window(self) -> range:
        """The seqs of the events in the timeline and the tree."""
        start, last = self.params.start, self.trace.seq
        if start and start <= last:
            return range(start, min(last + 1, start + WINDOW + STRIDE))
        return window_ending(last)

    @property
    def selected(self) -> int | None:
        """The selected event's seq, or None while the replay has not reached that event."""
        seq = self.params.select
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
        """The first event that a fork from the selection would not keep. For a call, that is its outcome.

        With nothing selected it is the event at the playhead, and only a live page forks from the end.
        """
        span = self.selected_span
        if span and span.end and self.trace.ended_by.get(span.end) is span:
            return span.end
        return self.selected or self.trace.seq + self.is_live

    def is_selected(self, seq: int) -> bool:
        """Whether to highlight an event. A call and its outcome are highlighted together."""
        span = self.selected_span
        return seq == self.selected or bool(span and span.kind != "wait" and seq in (span.start, span.end))

    def chips(self, files: Iterable[File]) -> tuple[Chip, ...]:
        return chips(self.session.pk, self.state, files)

    def hue(self, agent: str | None) -> str:
        """The CSS class that gives an agent its colour."""
        return labels.hue(self.spec, agent) if agent else ""


@dataclass(frozen=True)
class RenderedPanes:
    """The HTML of a page's panes, by name."""

    at: int = 0  # the seq of the event that is shown
    head: int = 0  # the seq of the session's last event
    panes: dict[str, str] = field(default_factory=dict)
    in_flight: frozenset[int] = frozenset()  # the seqs of the calls whose streamed text belongs on the page
    heading: header.Heading | None = field(default=None, compare=False)


def load_session(session_id: UUID) -> Session:
    """The session with the related rows that panes show, and without its large columns."""
    sessions = Session.objects.select_related("version__team", "owner")
    unused = ("state", "summary", "version__team__source", "version__team__settings")
    return sessions.defer(*unused).get(pk=session_id)


def load_feedback(session: Session) -> None:
    """Fetch the session's ratings and tags, once for each `Session` object."""
    prefetch_related_objects([session], "ratings", "tags")


def render_panes(session: Session, params: ViewParams, only: Collection[str] = ALL_PANES) -> RenderedPanes:
    names = [name for name in (EMBEDDED_PANES if params.is_embedded else PAGE_PANES) if name in only]
    load_feedback(session)

    def render(page: PageContext) -> RenderedPanes:
        heading = header.Heading.of(page)
        panes = {name: _render_pane(name, page) if name in PANES else heading.render(name) for name in names}
        in_flight = frozenset(page.state.in_flight if page.is_live else ())
        return RenderedPanes(page.trace.seq, page.latest.seq, panes, in_flight, heading)

    return with_page(session, params, render)


def refresh_heading(rendered: RenderedPanes, session: Session) -> RenderedPanes:
    """Render the metadata panes again for a session whose log has not changed. This reads no log."""
    assert rendered.heading
    heading = replace(rendered.heading, session=session)
    return replace(rendered, panes=rendered.panes | {name: heading.render(name) for name in header.PANES})


def with_page(session: Session, params: ViewParams, job: Callable[[PageContext], T]) -> T:
    """The context is valid only inside the job, since other pages advance the same cached traces."""

    def run(loaded: cache.LoadedSession) -> T:
        at = min(params.at or loaded.latest.seq, loaded.latest.seq)
        loaded.latest.require(min(params.select or at, at))
        call = None if params.is_embedded else _inspected_call(loaded.latest, at, params.select)
        inspected = (call, loaded.inspection(call)) if call else None
        page = PageContext(session, loaded.spec_at(at), params, loaded.trace_at(at), loaded.latest, inspected)
        page.trace.require(page.window.start)
        for seq in filter(None, [page.selected, *filter(page.window.__contains__, params.open_calls)]):
            span = page.trace.spans.get(seq)
            loaded.load_result((span and span.end) or seq)
        return job(page)

    return cache.attempt(session, run)


@cached_up_to(MAX_CACHED_BYTES)
def render_part(name: str, **context: Hashable) -> SafeString:
    """Render a repeated part of a pane, such as a row. It is cached, since an event changes few of them."""
    return render_to_string(f"sessions/parts/{name}.html", context)


def join_html(parts: Iterable[SafeString]) -> SafeString:
    return mark_safe("".join(parts))


def window_ending(last: int) -> range:
    """The window of events that ends at `last` and starts at a stride's boundary."""
    first = max(0, -(-(last - WINDOW) // STRIDE) * STRIDE) + 1
    return range(first, last + 1)


def _in_order(logged: Iterable[Problem], rated_down: Iterable[Problem]) -> list[Problem]:
    return sorted([*logged, *rated_down], key=lambda problem: problem.seq)


def _render_pane(name: str, page: PageContext) -> str:
    get_context = import_string(PANES[name])
    return render_to_string(f"sessions/panes/{name}.html", {"page": page, **get_context(page)})


def _inspected_call(latest: Trace, at: int, select: int | None) -> int | None:
    """The seq of the model call that the inspector shows, or None if something else is selected.

    With no selection that is the latest call, and with an agent selected it is that agent's latest call.
    """
    if not latest.state.texts:  # No model was ever called, which would take the whole log to find out.
        return None
    if select is None or select > at:
        backwards = (latest.entry(seq) for seq in range(at, 0, -1))
        return next((entry.seq for entry in backwards if isinstance(entry.event, ModelCalled)), None)
    if isinstance(event := latest.entry(select).event, FrameStarted):
        calls = latest.model_calls.get(event.frame, [])
        return next((call.start for call in reversed(calls) if call.start <= at), None)
    span = latest.spans.get(select) or latest.ended_by.get(select)
    return span.start if span and span.kind == "model" else None
