"""Handlers for the events of guards, hooks and memory."""

from dataclasses import replace
from datetime import datetime
from itertools import chain, filterfalse
from typing import Any

from agents_app.engine.log import delegation, events
from agents_app.engine.log.content import ContextItem, Item, Prompt, Thread, Window
from agents_app.engine.log.fold.base import (
    add_message,
    add_passages,
    handle,
    open_pending,
    subtree,
    tell_user,
)
from agents_app.engine.log.state import (
    Closing,
    DelegationContext,
    Frame,
    InFlight,
    Pending,
    State,
    TranscriptMessage,
)
from agents_app.engine.team.spec import SEARCH_SKILL


@handle.register
def step_blocked(event: events.StepBlocked, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    if event.spoken:
        add_message(state, TranscriptMessage(state.seq, frame.agent, event.text))
    if event.prompt:
        prompts = (item for item in reversed(frame.thread.items) if isinstance(item, Prompt))
        prompt = next(prompt for prompt in chain(prompts, [state.turn.prompt]) if prompt.seq == event.prompt)
        for work in state.in_flight.values() if not prompt.blocked else ():
            work.blocked_since += (prompt,)
        prompt.blocked = True
        for thread in {frame.thread, state.conversation}:
            _forget_summaries_of(state, thread, prompt)
    if event.prompt and frame.mode == "task" and frame.steps:
        # The blocked message answered the task's question, so the user may answer again.
        open_pending(state, Pending(f"q{state.seq}", "question", frame, text=event.text))
    else:
        frame.closing = Closing("declined", event.text)


@handle.register
def reply_released(event: events.ReplyReleased, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    assert frame.round
    frame.round.is_held = False
    frame.hook_results.clear()
    if event.text is not None:
        frame.round.reply = replace(frame.round.reply, text=event.text, provider="", private={})
    if event.spoken:
        tell_user(state, frame, frame.round.reply.text, frame.round.reply.truncated)


@handle.register
def hook_called(event: events.HookCalled, state: State, time: datetime) -> None:
    work = state.in_flight[state.seq] = InFlight(state.frames[event.frame], event)
    (work.call or work.frame).busy = True


@handle.register
def hook_returned(event: events.HookReturned, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    call = frame.find_call(event.call) if event.call else None
    for seq, work in list(state.in_flight.items()):
        if work.frame is frame and work.call is call:
            del state.in_flight[seq]
    subject = call or frame
    subject.busy, subject.hook_results[event.point] = False, event
    if call and call.review and call.finished:
        if event.error is not None:
            call.settle(None, event.error)
        elif event.value is not None:
            call.settle(event.value, None)
        if call.review == ("after_tool", SEARCH_SKILL) and call.reported_at:
            add_passages(state, call)
        call.pass_review()


@handle.register
def memory_recalled(event: events.MemoryRecalled, state: State, time: datetime) -> None:
    state.memories["user", event.delegate] = event.exchanges
    if event.replaces_shown:
        for frame in state.open_frames.values():
            if frame.agent == event.delegate and frame.options.memory == "user":
                _replace_memory(state, frame)


@handle.register
def memory_cleared(event: events.MemoryCleared, state: State, time: datetime) -> None:
    state.memories = {key: kept for key, kept in state.memories.items() if key[1] != event.delegate}
    state.remote_memories.pop(event.delegate, None)


def _forget_summaries_of(state: State, thread: Thread, blocked: Prompt) -> None:
    """One agent may have summarised a message before another's guard blocked it."""
    if not thread.summaries or (position := thread.position_of(blocked)) is None:
        return
    for agent in list(thread.summaries):
        summary = thread.summaries.pop(agent, None)
        while summary and summary.draws_on(position):
            summary = state.summaries.get(summary.previous)
        if summary:
            thread.summaries[agent] = summary
    trials = (frame.trial_windows for frame in state.open_frames.values() if frame.thread is thread)
    all_windows: list[dict[Any, Window]] = [thread.windows, *trials]
    for windows in all_windows:
        for key, window in list(windows.items()):
            if window.summary and window.summary.draws_on(position):
                del windows[key]


def _replace_memory(state: State, delegate: Frame) -> None:
    """Give a running delegate its new memory, and also take the old one out of the frames below it.

    A delegate's steps were given its memory too, and its own delegates may have been shown it as context.
    """
    old = {item.text for item in (delegate.context or DelegationContext()).items if item.source == "memory"}
    new = tuple(delegation.memory_items(state, delegate.agent, delegate.options))

    def is_old(item: Item) -> bool:
        return isinstance(item, ContextItem) and any(item.text.endswith(text) for text in old)

    for frame in subtree(state, delegate):
        items, append = frame.context or DelegationContext()
        if frame is delegate or any(map(is_old, items)):
            shown = new if frame is delegate or frame.via == "step" else ()
            frame.context = DelegationContext((*shown, *filterfalse(is_old, items)), append)
            if frame.mode != "chat":  # A chat step has no thread of its own.
                frame.thread.items[:] = (*shown, *filterfalse(is_old, frame.thread.items))
                # Windows refer to items by their positions, which have changed.
                frame.thread.windows.clear()
                frame.thread.latest_windows.clear()
                frame.thread.summaries.clear()  # They may also hold the old memory.
                for each in subtree(state, frame):
                    if each.thread is frame.thread:
                        each.trial_windows = {}
