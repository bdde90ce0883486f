"""The thread that a delegate starts with, and what it adds to its memory when it ends."""

from collections.abc import Iterator
from dataclasses import replace

from agents_app.engine.files.references import File
from agents_app.engine.log.content import ContextItem, Prompt, Thread, as_context, cut
from agents_app.engine.log.events import DelegationOptions, Exchange, FrameStarted
from agents_app.engine.log.state import DelegationContext, Frame, State
from agents_app.engine.text import as_text

MAX_EXCHANGES = 20
MAX_MEMORY_LENGTH = 4_000  # characters of a request or an answer


def request_text(value: object) -> str:
    text = "" if value is None else as_text(value)
    return text if text.strip() else "(no input)"


def bare_output(frame: Frame) -> object:
    """A frame's output for reading. A task's plain result is taken out of its {"result": …} wrapper."""
    output = frame.output
    is_wrapped = frame.mode == "task" and isinstance(output, dict) and output.keys() == {"result"}
    return output["result"] if is_wrapped else output


def output_text(frame: Frame) -> str:
    return as_text(bare_output(frame))


def build_context(state: State, event: FrameStarted) -> DelegationContext | None:
    if event.inherits_context and event.parent and (given := state.frames[event.parent].context):
        items = tuple(replace(item, seq=state.seq) for item in given.items)
        # If the workflow's input is text, it already ends with what was appended.
        return DelegationContext(items, "" if isinstance(event.input, str) else given.append)
    options = event.options or DelegationOptions()
    items = (*memory_items(state, event.agent, options), *_caller_items(state, event, options))
    return DelegationContext(items, options.append) if items or options.append else None


def own_thread(
    state: State, event: FrameStarted, context: DelegationContext | None, files: tuple[File, ...]
) -> Thread:
    items, append = context or DelegationContext()
    request = "\n\n".join(filter(None, [cut(request_text(event.input)), append]))
    thread = Thread([*items])
    thread.add_prompt(Prompt(state.seq, request, files=files))
    return thread


def exchange(frame: Frame) -> Exchange | None:
    """The request and answer that a frame which has ended adds to its agent's memory."""
    if frame.options.memory == "none" or frame.ending != "done":
        return None
    request, answer = request_text(frame.request), output_text(frame)
    return Exchange(request=cut(request, MAX_MEMORY_LENGTH), answer=cut(answer, MAX_MEMORY_LENGTH))


def remember(state: State, frame: Frame) -> None:
    if latest := exchange(frame):
        key = frame.options.memory, frame.agent
        state.memories[key] = (*state.memories.get(key, ()), latest)[-MAX_EXCHANGES:]


def memory_items(state: State, agent: str, options: DelegationOptions) -> Iterator[ContextItem]:
    for each in state.memories.get((options.memory, agent), ()):
        text = f"[From your memory] You were asked: {each.request}\nYou answered: {each.answer}"
        yield ContextItem(state.seq, text, "memory")


def _caller_items(state: State, event: FrameStarted, options: DelegationOptions) -> Iterator[ContextItem]:
    """The caller's messages that the delegate is shown, or what a message_filter hook made of them."""
    if not (event.parent and event.call):
        return
    caller = state.frames[event.parent]
    if (texts := caller.find_call(event.call).hook_results.value("message_filter")) is None:
        own_input = Prompt(0, cut(request_text(caller.input)))
        texts = [as_context(caller.thread.items[n] if n >= 0 else own_input) for n in options.context]
    for text in texts:
        yield ContextItem(state.seq, f"[Context from {caller.agent}]\n{text}", "context")
