"""A page is a set of named panes. A fresh load and a live update draw them in the same way."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from uuid import UUID

from django.utils.safestring import SafeString

from agents_app.models import Session
from agents_app.web.sessions import composer, heading, inspector, lanes, reels, timeline, tree
from agents_app.web.sessions.drawing import draw
from agents_app.web.sessions.scene import Scene
from agents_app.web.sessions.viewpoint import Level, Viewpoint


def _filters(scene: Scene) -> SafeString:
    return draw("panes/filters", scene=scene, levels=list(Level))


PANES: dict[str, Callable[[Scene], SafeString]] = {
    "heading": heading.pane,
    "notices": heading.notices,
    "tree": tree.pane,
    "state": tree.state_pane,
    "filters": _filters,
    "timeline": timeline.pane,
    "asks": composer.asks,
    "composer": composer.pane,
    "inspector": inspector.pane,
    "transport": lanes.transport,
    "lanes": lanes.pane,
}
EMBEDDED = ("heading", "notices", "timeline", "asks", "composer")
LOGGED = PANES.keys() - {"notices"}
# These show what is not in the log: the title, forks, workers and the team's versions.
UNLOGGED = {"heading", "notices"}


@dataclass(frozen=True)
class Picture:
    at: int = 0
    head: int = 0
    panes: dict[str, str] = field(default_factory=dict)
    in_flight: frozenset[int] = frozenset()  # the model calls whose tokens belong on it


def load(session_id: UUID) -> Session:
    sessions = Session.objects.select_related("version__team", "owner")
    return sessions.defer("state", "summary", "version__team__source", "version__team__settings").get(
        pk=session_id
    )


@contextmanager
def staged(session: Session, viewpoint: Viewpoint) -> Iterator[Scene]:
    with reels.hold(session) as reel:
        at = min(viewpoint.at or reel.latest.seq, reel.latest.seq)
        call = None if viewpoint.is_embedded else inspector.model_call(reel.latest, at, viewpoint.select)
        inspected = (call, reel.inspection(call)) if call else None
        yield Scene(session, reel.spec_at(at), viewpoint, reel.trace_at(at), reel.latest, inspected)


def picture(session: Session, viewpoint: Viewpoint, only: Collection[str] = PANES) -> Picture:
    names = [name for name in (EMBEDDED if viewpoint.is_embedded else PANES) if name in only]
    with staged(session, viewpoint) as scene:
        panes: dict[str, str] = {name: PANES[name](scene) for name in names}
        in_flight = frozenset(scene.state.in_flight if scene.is_live else ())
        return Picture(scene.trace.seq, scene.latest.seq, panes, in_flight)
