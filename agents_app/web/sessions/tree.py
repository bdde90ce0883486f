"""The left pane: who delegated to whom, or the team's map, and the state below it."""

from django.utils.safestring import SafeString

from agents_app.engine.log.state import Frame
from agents_app.web.figures import gist
from agents_app.web.sessions.activations import activation
from agents_app.web.sessions.drawing import draw, draw_part, joined
from agents_app.web.sessions.scene import Scene
from agents_app.web.teams import map as team_map

MOST_VALUES = 200


def pane(scene: Scene) -> SafeString:
    if scene.viewpoint.shows_map:
        active = {frame.agent for frame in scene.state.active_frames}
        return draw("panes/tree", scene=scene, map=team_map.draw(scene.spec, active))
    roots = [turn.root for turn in scene.state.turns if turn.root]
    return draw("panes/tree", scene=scene, branches=_branches(scene, roots))


def state_pane(scene: Scene) -> SafeString:
    values = sorted(scene.state.values.items())
    rows = [(key, gist(value, 80), scene.trace.written.get(key, 1)) for key, value in values[:MOST_VALUES]]
    return draw(
        "panes/state",
        scene=scene,
        remembering=list(dict(scene.spec.memories)),
        rows=rows,
        more=len(values) - len(rows),
    )


def _branches(scene: Scene, frames: list[Frame]) -> SafeString:
    lives, first, last = scene.trace.agent_spans, scene.window.start, scene.window[-1]
    return joined(
        draw_part("branch", (activation(scene, frame), _branches(scene, frame.children)))
        for frame in frames
        if lives[frame.id].overlaps(first, last)
    )
