"""The history that a model is sent: the part of a thread that its frame may see, as messages."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from typing import Any

from agents_app.engine.effects import AnsweredCall, AssistantMessage, Message, UserMessage
from agents_app.engine.files.references import File
from agents_app.engine.log.content import (
    Call,
    ContextItem,
    Item,
    Prompt,
    Round,
    StepResult,
    Summary,
    Window,
    cut,
    with_files,
)
from agents_app.engine.log.delegation import request_text
from agents_app.engine.log.events import ModelCalled
from agents_app.engine.log.state import Frame
from agents_app.engine.team.spec import AgentSpec
from agents_app.engine.text import as_text, join_names, to_json

NOTE = "[Retinue]"
YOUR_TURN = f"{NOTE} It is your turn again."
BLOCKED_START = UserMessage(f"{NOTE} The message that began this was blocked by a guard.", 0)
SUMMARISED = (
    "The earlier part of this conversation no longer fits your context, so a summary of it follows. It is a "
    "record and not a request, and it may include work that you have already done on the current request."
)
LEFT_OUT = (
    "Some earlier messages were left out to fit your context. If you need something from them, say so or "
    "look it up again, and do not guess."
)
EARLIER_FILES = "You still have these files from earlier, and can read them again with read_file:"
MAX_EARLIER_FILES = 30  # the latest; list_files has them all

# A picture counts as this many bytes of text. Providers scale each down to about 1,600 tokens at most.
PICTURE_SIZE = 5_600

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")

IndexedItem = tuple[int, Item]  # an item with its position in the thread


def messages(
    agent: AgentSpec,
    frame: Frame,
    length: int,
    request: ModelCalled | None = None,
    unblocked: Container[Item] = (),
    window: Window | None = None,
) -> tuple[Message, ...]:
    """The first `length` items of the frame's thread as messages, followed by the notes of `request`.

    The items in `unblocked` are included even if a guard has blocked them since.
    """
    window = window or latest_window(frame)
    shown: list[Message] = []
    summary = own_summary(agent, frame, window.summary)
    opening = [request.preface if request else "", summary.text if summary else ""]
    if said := "\n\n".join(filter(None, opening)):
        shown.append(UserMessage(f"{NOTE} {said}", summary.seq if summary else 0))
    for position, item in visible(agent, frame, length, unblocked, window):
        if isinstance(item, Round) and _keeps_notes(item, frame):
            _append_notes(shown, item.request)
        shown += as_messages(item, frame, window.cuts.get(position))
    if shown and not isinstance(shown[0], UserMessage):
        shown.insert(0, BLOCKED_START)
    _append_notes(shown, request)
    return tuple(shown)


def preface(agent: AgentSpec, frame: Frame, window: Window, files: Iterable[str]) -> str:
    """What a model is told before a history that does not begin at the beginning.

    `files` are the names of its files. Those that the history no longer mentions are listed.
    """
    notes = [LEFT_OUT] if left_out(agent, frame, window) else []
    if own_summary(agent, frame, window.summary):
        notes.append(SUMMARISED)
    if notes and (names := list(files)):
        items = visible(agent, frame, len(frame.thread.items), window=window)
        shown = {file.name for _, item in items for file in _files_in(item)}
        if earlier := [f"“{name}”" for name in reversed(names) if name not in shown]:
            notes.insert(0, f"{EARLIER_FILES} {join_names(earlier, MAX_EARLIER_FILES)}.")
    return " ".join(notes)


def _files_in(item: Item) -> Iterable[File]:
    if isinstance(item, Round):
        return (file for call in item.calls for file in call.files)
    return item.files if isinstance(item, Prompt) else ()


def own_summary(agent: AgentSpec, frame: Frame, summary: Summary | None) -> Summary | None:
    """The summary, unless it is from an earlier run of an agent that sees only its input."""
    return None if summary and _sees_only_input(agent, frame) and summary.frame != frame.id else summary


def left_out(agent: AgentSpec, frame: Frame, window: Window) -> int:
    """How many of the items that a frame may see are neither shown through `window` nor summarised."""
    covered = summary.end if (summary := own_summary(agent, frame, window.summary)) else 0
    if window.start <= covered:
        return 0
    whole, shown = (
        sum(position >= covered for position, _ in visible(agent, frame, len(frame.thread.items), (), each))
        for each in (Window(), window)
    )
    return whole - shown


def latest_window(frame: Frame) -> Window:
    return frame.thread.latest_windows.get(frame.agent, Window())


def visible(
    agent: AgentSpec, frame: Frame, length: int, unblocked: Container[Item] = (), window: Window | None = None
) -> list[IndexedItem]:
    """The items that this frame may see through `window`, by default that of its latest model call."""
    items = list(enumerate(frame.thread.items[:length]))
    if _sees_only_input(agent, frame):
        own = [(n, item) for n, item in items if isinstance(item, Round | Prompt) and item.frame == frame.id]
        items = [(-1, Prompt(0, cut(request_text(frame.input)), files=frame.handed)), *own]
    else:
        items = [(position, item) for position, item in items if may_see(frame, item) or item in unblocked]
    window = window or latest_window(frame)
    if not (start := window.start):
        return items
    kept = [(position, item) for position, item in items if position >= start]
    dropped_prompts = [
        (position, item) for position, item in items if position < start and isinstance(item, Prompt)
    ]
    # However much is trimmed, a delegate keeps its request and a turn keeps the message that began it.
    pinned = dict[int, Item](dropped_prompts[:1] if frame.mode != "chat" else [])
    if frame.mode == "chat" and not (kept and begins_a_turn(kept[0][1])):
        pinned.update([(position, item) for position, item in dropped_prompts if begins_a_turn(item)][-1:])
    if not (kept and isinstance(kept[0][1], Prompt)):
        pinned.update(dropped_prompts[-1:])
    if window.pinned:
        pinned.update((position, item) for position, item in items if position in window.pinned)
    return [*sorted(pinned.items()), *kept]


def _sees_only_input(agent: AgentSpec, frame: Frame) -> bool:
    return agent.include_contents == "none" and frame.mode == "chat"


def begins_a_turn(item: Item) -> bool:
    """Whether an item is a message or a request, and not the answer to a question."""
    return isinstance(item, Prompt) and not item.frame


def may_see(frame: Frame, item: Item) -> bool:
    if isinstance(item, ContextItem):
        return True
    if (isinstance(item, Prompt) and item.blocked) or (isinstance(item, Round) and item.is_empty):
        return False
    if isinstance(item, Round) and item.frame != frame.id and not item.is_final:
        was_sent_back = item.reply.validation_error and _keeps_notes(item, frame)
        if not was_sent_back:
            return False
    return not is_in_other_branch(frame, item)


def is_in_other_branch(frame: Frame, item: Prompt | Round | StepResult) -> bool:
    return frame.is_apart_from(item.branches)


def as_messages(item: Item, frame: Frame, length: int | None = None) -> Iterator[Message]:
    """With `length`, each text in the item is cut to that many characters."""
    if isinstance(item, Prompt):
        text, pictures = _with_pictures(with_files(item.text, item.files, length), item.files, length)
        yield UserMessage(text, item.seq, pictures)
    elif isinstance(item, ContextItem):
        yield UserMessage(cut(item.text, length), item.seq)
    elif isinstance(item, StepResult) or item.agent != frame.agent:
        yield UserMessage(cut(item.quoted, length), item.seq)
    else:
        reply, calls = item.reply, tuple(_answered(call, length) for call in item.calls)
        own = AssistantMessage(reply.text, calls, reply.provider, reply.reasoning, reply.private, item.seq)
        yield own if length is None else _cut_reply(own, item, length)
        if reply.validation_error:
            unfit = f"That answer does not fit the schema: {reply.validation_error}. Answer again."
            yield UserMessage(f"{NOTE} {reply.validation_error if reply.rejected_by else unfit}", item.seq)


def _cut_reply(message: AssistantMessage, item: Round, length: int) -> AssistantMessage:
    def cut_value(value: Any) -> Any:
        return value if len(text := as_text(value)) <= length else cut(text, length)

    calls = tuple(
        replace(sent, arguments=to_json({name: cut_value(value) for name, value in call.arguments.items()}))
        for sent, call in zip(message.calls, item.calls, strict=True)
    )
    changed = replace(message, text=cut(message.text, length), calls=calls)
    # A provider's signature covers the original text, so a changed message goes back without it.
    return message if changed == message else replace(changed, provider="", reasoning="", private={})


def _append_notes(shown: list[Message], request: ModelCalled | None) -> None:
    """Add Retinue's notes after a history. Later histories repeat them, so that each extends the last."""
    if not shown:
        shown.append(BLOCKED_START)
    if request and (said := " ".join(filter(None, [request.note, request.warning]))):
        shown.append(UserMessage(f"{NOTE} {said}", 0))
    # If a history ends on an assistant message, providers either continue that text or refuse the request.
    if isinstance(last := shown[-1], AssistantMessage) and not last.calls:
        shown.append(UserMessage(YOUR_TURN, 0))


def _keeps_notes(item: Round, frame: Frame) -> bool:
    """Whether the agent's own reply stays in its history with its notes, even if it was sent back."""
    return item.agent == frame.agent and item.history_version > 1


def _answered(call: Call, length: int | None) -> AnsweredCall:
    # A provider refuses the whole history if one tool name in it is malformed, even its own model's.
    name = _NOT_IN_A_NAME.sub("_", call.name)[:64] or "unnamed"
    logged, arguments = call.logged, to_json(call.arguments)
    result, pictures = _with_pictures(cut(call.result_text, length), call.shown_files, length)
    return AnsweredCall(call.id, logged.provider_id, name, arguments, result, logged.private, pictures)


def _with_pictures(text: str, files: tuple[File, ...], length: int | None) -> tuple[str, tuple[File, ...]]:
    """A text and the pictures that go with it. If it is cut to `length`, they get as much room as it does."""
    pictures = tuple(file for file in files if file.is_picture)
    if length is None or len(pictures) <= (room := length // PICTURE_SIZE):
        return text, pictures
    left_out = ", ".join(f"“{file.name}”" for file in pictures[room:])
    return f"{text}\n[Left out to fit your context, so you cannot see: {left_out}.]", pictures[:room]
