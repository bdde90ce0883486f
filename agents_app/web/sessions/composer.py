"""Below the timeline: what waits for the person, and where they write."""

from django.utils.safestring import SafeString

from agents_app.adapters import scripted
from agents_app.engine.team.spec import possible_holders
from agents_app.web.sessions import phases
from agents_app.web.sessions.asks import Ask
from agents_app.web.sessions.drawing import draw
from agents_app.web.sessions.scene import Scene


def asks(scene: Scene) -> SafeString:
    # One question needs no card: the composer answers it.
    shown = [
        p for p in scene.state.pending.values() if p.kind != "question" or len(scene.state.questions) > 1
    ]
    return draw(
        "panes/asks",
        scene=scene,
        jobs=phases.jobs(scene),
        asks=[(Ask.of(pending), scene.hue(pending.frame.agent)) for pending in shown],
    )


def pane(scene: Scene) -> SafeString:
    state, spec = scene.state, scene.spec
    waiting = state.questions or ([] if state.awaits_budget else list(state.pending.values()))
    addressee = waiting[0].frame.agent if waiting else state.holder
    can_suggest = state.status != "running" and (state.questions or not state.pending)
    agent = spec.agents_by_name.get(addressee)  # A fork onto another version may be about to replace it.
    return draw(
        "panes/composer",
        scene=scene,
        addressee=addressee,
        hue=scene.hue(addressee),
        placeholder=_placeholder(scene, addressee),
        suggestions=scripted.suggestions(spec.model_of(agent), addressee) if agent and can_suggest else [],
        tasks=[frame for frame in state.open_frames.values() if frame.mode == "task" and not frame.closing],
        holders=[name for name in possible_holders(spec) if name != addressee],
    )


def _placeholder(scene: Scene, addressee: str) -> str:
    state = scene.state
    if state.questions:
        return f"Answer {addressee}"
    if state.awaits_budget:
        return f"Message {state.holder} instead; this stops the turn and starts another"
    if state.pending:
        return f"Message {addressee} instead; this rejects what waits above"
    return f"Message {addressee}; it is queued for the next turn" if state.in_turn else f"Message {addressee}"
