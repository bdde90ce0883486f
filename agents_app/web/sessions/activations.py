"""A frame in a few words, for its row in the tree and its card on the timeline."""

from dataclasses import dataclass

from agents_app.engine.agents import kinds
from agents_app.engine.effects import Usage
from agents_app.engine.log.state import Frame, UsageTotals
from agents_app.web import words
from agents_app.web.figures import duration, gist, spent
from agents_app.web.sessions.lines import Tone
from agents_app.web.sessions.scene import Scene

DOING = {"remote": "working", "model": "thinking", "tool": "using a tool", "hook": "in a hook"}


@dataclass(frozen=True)
class Activation:
    frame: int
    seq: int
    agent: str
    hue: str
    role: str
    caller: str
    request: str
    status: str
    tone: Tone
    waits_on: str
    time: str
    spent: str  # by it and all below it
    is_active: bool
    is_selected: bool
    is_remote: bool
    progress: str  # what a remote member last said of its work


def activation(scene: Scene, frame: Frame) -> Activation:
    life = scene.trace.agent_spans[frame.id]
    status, tone = _status(scene, frame)
    waits_on = ", ".join(dict.fromkeys(child.agent for child in frame.open_children))
    return Activation(
        frame=frame.id,
        seq=life.start,
        agent=frame.agent,
        hue=scene.hue(frame.agent),
        role=_role(scene, frame),
        caller=frame.parent.agent if frame.parent else "",
        request=_request(frame),
        status=status,
        tone=tone,
        waits_on=f"{'handed over to' if frame.successor else 'waiting on'} {waits_on}" if waits_on else "",
        time=duration(scene.trace.seconds(life)) if life.end else "",
        spent=spent(subtree_totals(frame)),
        is_active=frame.ending is None and frame in scene.state.active_frames,
        is_selected=frame is scene.selected_frame,
        is_remote=kinds.get(frame.kind).is_remote,
        progress=errand.progress if (errand := scene.state.remote_jobs.get(frame.id)) else "",
    )


def subtree_totals(root: Frame) -> UsageTotals:
    totals, frames = UsageTotals(), [root]
    for frame in frames:
        frames += frame.children
        own = frame.usage
        totals.model_calls += own.model_calls
        if own.has_known_price or own.has_unknown_price:
            totals.add(Usage(own.input_tokens, own.output_tokens, own.cached_tokens, own.cost))
    return totals


def _status(scene: Scene, frame: Frame) -> tuple[str, Tone]:
    if frame.ending:
        return frame.ending, "ok" if frame.ending == "done" else "bad" if frame.ending == "failed" else ""
    if any(pending.frame is frame for pending in scene.state.pending.values()):
        return "needs you", "wait"
    for seq, work in scene.state.in_flight.items():
        if work.frame is frame:
            return ("retrying", "wait") if frame.failures else (DOING[scene.trace.spans[seq].kind], "busy")
    return "", ""


def _role(scene: Scene, frame: Frame) -> str:
    if kinds.get(frame.kind).is_remote:
        return "remote"
    if frame.kind != "llm":
        return kinds.get(frame.kind).label
    if frame.via != "step" or frame.mode != "chat":
        return words.MODES[frame.mode].words
    if (loop := frame.parent) and loop.kind == "loop" and (spec := scene.spec.agents_by_name.get(loop.agent)):
        return f"round {loop.children.index(frame) // (len(spec.sub_agents) or 1) + 1}"
    return "step"


def _request(frame: Frame) -> str:
    if frame.via == "transfer":
        return "took over"
    return "" if frame.input is None or (frame.via == "step" and frame.mode == "chat") else gist(frame.input)
