"""The history that a model is sent: the part of a thread that its frame may see, as messages."""

import re
from collections.abc import Container, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, takewhile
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
    notes = [LEFT_OUT] if leaves_out(agent, frame, window) else []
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
    if window.start <= (covered := _covered(agent, frame, window)):
        return 0
    shown = visible(agent, frame, len(frame.thread.items), window=window)
    pinned = sum(covered <= position < window.start for position, _ in shown)
    return count_visible(agent, frame, covered, window.start) - pinned


def leaves_out(agent: AgentSpec, frame: Frame, window: Window) -> bool:
    """Whether any item is `left_out`. Unlike counting them, this does not go through the whole thread."""
    if window.start <= (covered := _covered(agent, frame, window)):
        return False
    length = len(frame.thread.items)
    shown = {position for position, _ in visible(agent, frame, length, window=window)}
    unshown = (position for position, _ in _seen(agent, frame, length) if position not in shown)
    return next(unshown, -1) >= covered


def _covered(agent: AgentSpec, frame: Frame, window: Window) -> int:
    return summary.end if (summary := own_summary(agent, frame, window.summary)) else 0


def count_visible(agent: AgentSpec, frame: Frame, start: int, end: int) -> int:
    """How many of the items from position `start` up to `end` the frame may see."""
    thread, items = frame.thread, frame.thread.items
    if _sees_only_input(agent, frame):
        return sum(start <= position < end for position, _ in _seen(agent, frame, len(items)))
    tallied = 0
    if start == 0 and thread.tallied <= end:
        tallied = sum(count for example, count in thread.tally.items() if may_see(frame, items[example]))
        start = thread.tallied
    return tallied + sum(may_see(frame, item) for item in items[start:end])


def start_of_turn(agent: AgentSpec, frame: Frame, position: int) -> int:
    """The position of the latest visible item that begins a turn and is not after `position`, or else 0."""
    seen = _seen(agent, frame, len(frame.thread.items))
    return next((n for n, item in seen if 0 <= n <= position and begins_a_turn(item)), 0)


def latest_window(frame: Frame) -> Window:
    return frame.thread.latest_windows.get(frame.agent, Window())


def visible(
    agent: AgentSpec, frame: Frame, length: int, unblocked: Container[Item] = (), window: Window | None = None
) -> list[IndexedItem]:
    """The items that this frame may see through `window`, by default that of its latest model call."""
    return list(latest_first(agent, frame, length, unblocked, window))[::-1]


def latest_first(
    agent: AgentSpec, frame: Frame, length: int, unblocked: Container[Item] = (), window: Window | None = None
) -> Iterator[IndexedItem]:
    """The `visible` items in reverse. The thread is read only as far back as the caller goes."""
    window = window or latest_window(frame)
    seen, oldest = _seen(agent, frame, length, unblocked), None
    for each in seen:
        if window.start and each[0] < window.start:
            pinned = dict(_pinned_prompts(frame, oldest, chain([each], seen)))
            named = ((n, frame.thread.items[n]) for n in window.pinned if n < length)
            pinned.update((n, item) for n, item in named if _may_read(agent, frame, item, unblocked))
            yield from sorted(pinned.items(), reverse=True)
            return
        yield each
        oldest = each[1]


def _pinned_prompts(
    frame: Frame, oldest: Item | None, dropped: Iterator[IndexedItem]
) -> Iterator[IndexedItem]:
    """However much is trimmed, a delegate keeps its request and a turn keeps the message that began it.

    `oldest` is the first item that is kept, and `dropped` are those before it, the latest first.
    """
    if frame.mode == "chat" and oldest and begins_a_turn(oldest):
        return
    prompts = (each for each in dropped if isinstance(each[1], Prompt))
    if (latest := next(prompts, None)) is None:
        return
    if not isinstance(oldest, Prompt):
        yield latest
    if frame.mode == "chat":
        yield from islice((each for each in chain([latest], prompts) if begins_a_turn(each[1])), 1)
    else:
        yield [latest, *prompts][-1]


def _seen(
    agent: AgentSpec, frame: Frame, length: int, unblocked: Container[Item] = ()
) -> Iterator[IndexedItem]:
    """All that the frame may see of the thread's first `length` items, the latest first."""
    items = frame.thread.items
    backwards = ((position, items[position]) for position in reversed(range(min(length, len(items)))))
    if not _sees_only_input(agent, frame):
        return (each for each in backwards if may_see(frame, each[1]) or each[1] in unblocked)
    this_turn = takewhile(lambda each: not begins_a_turn(each[1]), backwards)
    request = Prompt(0, cut(request_text(frame.input)), files=frame.handed)
    return chain((each for each in this_turn if _may_read(agent, frame, each[1])), [(-1, request)])


def _may_read(agent: AgentSpec, frame: Frame, item: Item, unblocked: Container[Item] = ()) -> bool:
    if _sees_only_input(agent, frame):
        return isinstance(item, Round | Prompt) and item.frame == frame.id
    return may_see(frame, item) or item in unblocked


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


def visibility(item: Item) -> Hashable:
    """All that `may_see` asks of an item from an earlier turn, and whose it is."""
    if isinstance(item, ContextItem):
        return None
    branches = frozenset(item.branches.items())
    if isinstance(item, Round):
        was_sent_back = bool(item.reply.validation_error)
        return branches, item.agent, item.is_empty, item.is_final, was_sent_back, item.history_version
    return branches, item.blocked if isinstance(item, Prompt) else item.agent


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
