from datetime import datetime
from typing import Any

from agents_app.engine import events
from agents_app.engine.fold import briefs, remote
from agents_app.engine.fold.briefs import output_text
from agents_app.engine.fold.handlers import close, finish_call, handle, open_pending, subtree
from agents_app.engine.state import ANSWER, Closing, Frame, Pending, State, Told
from agents_app.engine.threads import Branches, StepResult, cut


@handle.register
def frame_started(event: events.FrameStarted, state: State, time: datetime) -> None:
    parent = None if event.parent is None else state.frames[event.parent]
    brief = briefs.brief(state, event)
    branches: Branches
    if event.mode != "chat":
        thread, branches = briefs.own_thread(state, event, brief), {}
    elif parent is None:
        thread, branches = state.conversation, {}
    else:
        thread, branches = parent.thread, _branches_under(parent, event.agent)
    frame = Frame(
        id=event.frame,
        agent=event.agent,
        kind=event.kind,
        via=event.via,
        mode=event.mode,
        parent=parent,
        call=parent.find_call(event.call) if parent and event.call else None,
        input=_input(state, event, parent),
        request=event.input,
        terms=event.terms or events.Terms(),
        brief=brief,
        thread=thread,
        branches=branches,
        started=time,
    )
    state.frames[frame.id] = state.open_frames[frame.id] = frame
    if parent is None:
        state.turn.root = frame
        return
    parent.children.append(frame)
    if frame.call:
        frame.call.busy, frame.call.started_with, frame.call.ran_at = True, event.input, state.seq
        frame.call.review = ("delegation_complete", frame.agent) if frame.terms.reviewed else None
        state.turn.delegations[parent.agent] += 1
        parent.misses.pop(frame.call.name, None)
    if frame.via == "transfer":
        state.turn.transfers += 1
    if event.becomes_holder:
        state.holder = frame.agent


@handle.register
def frame_ended(event: events.FrameEnded, state: State, time: datetime) -> None:
    frame = state.open_frames.pop(event.frame)
    frame.ending, frame.ended, frame.output, frame.error = event.ending, time, event.output, event.error
    briefs.remember(state, frame)
    remote.end_errand(state, frame)
    if frame.ending == "done":
        state.turn.completed.add(frame.agent)
    if (parent := frame.parent) is None:
        return
    if frame.call:
        finish_call(parent, frame.call, event.output, event.error)
    elif frame.via == "step" and (text := _left_by_step(frame)):
        parent.thread.items.append(
            StepResult(state.seq, frame.agent, _branches_under(parent, frame.agent), text)
        )


@handle.register
def loop_exited(event: events.LoopExited, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    inside = subtree(state, state.frames[event.loop])
    close(state, inside, Closing("interrupted", f"{frame.agent} ended the loop."))
    for caller in set(frame.lineage()).intersection(inside):
        caller.closing = Closing("done")


@handle.register
def result_shown(event: events.ResultShown, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.shown = True
    truncated = bool(frame.round and frame.round.reply.truncated)
    state.told.append(Told(state.seq, frame.agent, output_text(frame), truncated))


@handle.register
def question_asked(event: events.QuestionAsked, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    assert frame.round
    if event.text:
        state.told.append(Told(state.seq, frame.agent, event.text))
        frame.misses.pop(ANSWER, None)  # Its held-back answers were this question, put the wrong way.
    open_pending(
        state, Pending(f"q{state.seq}", "question", frame, text=event.text or frame.round.reply.text)
    )


@handle.register
def approval_requested(event: events.ApprovalRequested, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    call = frame.find_call(event.call) if event.call else None
    pending = Pending(
        f"a{state.seq}", event.kind, frame, call, event.text, event.arguments, event.parameters, event.gate
    )
    open_pending(state, pending)
    if call and event.kind == "repeat":
        call.is_repeat, call.decision = True, None


@handle.register
def budget_reached(event: events.BudgetReached, state: State, time: datetime) -> None:
    text = f"This session has cost ${event.spent:.4g}. Go on, for up to ${event.limit:g} more?"
    open_pending(state, Pending(f"a{state.seq}", "budget", state.frames[event.frame], text=text))


def _input(state: State, event: events.FrameStarted, parent: Frame | None) -> Any:
    if event.via not in ("call", "step"):
        return parent.input if parent else state.turn.prompt.text
    if event.terms and event.terms.append and isinstance(event.input, str):
        return f"{event.input}\n\n{event.terms.append}"  # A workflow hands this on to its first step.
    return event.input


def _branches_under(parent: Frame, agent: str) -> dict[str, str]:
    return {**parent.branches, parent.agent: agent} if parent.kind == "parallel" else parent.branches


def _left_by_step(frame: Frame) -> str | None:
    if frame.ending == "declined" and not any(child.ending == "declined" for child in frame.children):
        return f"(did not finish) {frame.error}"
    if frame.ending == "done" and frame.mode != "chat" and frame.output is not None:
        return cut(output_text(frame))
    return None
