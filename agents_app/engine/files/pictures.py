"""Going on without the pictures that a model does not take, and telling it and the user so."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from agents_app.engine.effects import AssistantMessage, Message, ModelRequest
from agents_app.engine.files.references import File
from agents_app.engine.log.events import ModelFailed, PicturesWithheld
from agents_app.engine.log.state import Frame, State


class Notice(NamedTuple):
    """Why a model did not get what is in a file. The text calls the file “it”."""

    code: str
    text: str


def in_messages(messages: Iterable[Message]) -> Iterator[File]:
    for message in messages:
        for part in message.calls if isinstance(message, AssistantMessage) else [message]:
            yield from part.pictures


def to_withhold(
    state: State, frame: Frame, model: str, messages: Sequence[Message], refusal: ModelFailed | None = None
) -> PicturesWithheld | None:
    """The event that takes pictures out of these messages, after a refusal now or earlier in the session."""
    withheld = state.withheld_pictures.get(model, {})
    pictures = [file for file in in_messages(messages) if file.hash not in withheld]
    if refusal and refusal.kind == "bad_picture":
        # The provider does not say which it was. Those that the model has already answered are tried last.
        unanswered = len(list(takewhile(lambda m: not isinstance(m, AssistantMessage), reversed(messages))))
        new = set(in_messages(messages[-unanswered - 1 :]))
        pictures = [file for file in pictures if file in new] or pictures
    cause = refusal or next((each for each in withheld.values() if each.kind == "no_pictures"), None)
    if not (cause and pictures):
        return None
    names = {file.hash: file.name for file in pictures}
    return PicturesWithheld(
        frame=frame.id,
        model=model,
        kind="bad_picture" if cause.kind == "bad_picture" else "no_pictures",
        reason=cause.reason,
        names=tuple(names.values()),
        hashes=tuple(names),
    )


def without(request: ModelRequest, withheld: Container[str]) -> ModelRequest:
    """The request with a note in place of each picture whose hash is `withheld`."""

    def split(text: str, pictures: tuple[File, ...]) -> tuple[str, tuple[File, ...]]:
        notes = (
            f"\n[You cannot see the picture “{file.name}”, because your model does not take it. "
            "Say so, and do not guess what it shows.]"
            for file in pictures
            if file.hash in withheld
        )
        return text + "".join(notes), tuple(file for file in pictures if file.hash not in withheld)

    def filtered(message: Message) -> Message:
        if not isinstance(message, AssistantMessage):
            text, kept = split(message.text, message.pictures)
            return replace(message, text=text, pictures=kept)
        parts = ((call, *split(call.result, call.pictures)) for call in message.calls)
        return replace(
            message, calls=tuple(replace(c, result=text, pictures=kept) for c, text, kept in parts)
        )

    return replace(request, messages=tuple(map(filtered, request.messages))) if withheld else request


def with_data(request: ModelRequest, contents: Mapping[str, bytes]) -> ModelRequest:
    """The request with the bytes of those of its pictures that are among `contents`, by hash."""
    shown = (file.hash for file in in_messages(request.messages) if file.hash in contents)
    return replace(request, picture_data={digest: contents[digest] for digest in shown})


def notice(state: State, file: File) -> Notice | None:
    """What the user is told about a file that cannot be read, or that a model was not shown."""
    if file.error_code:
        return Notice(file.error_code, file.error)
    for withheld in state.withheld_pictures.values():
        if event := withheld.get(file.hash):
            why = "does not take pictures" if event.kind == "no_pictures" else "refused this picture"
            return Notice(event.kind, f"The model {why}, so it answered without seeing it.")
    return None
