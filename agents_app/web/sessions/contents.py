"""What an event holds, as text for reading and searching. It needs no word of a new kind of event."""

import json
from collections.abc import Iterator
from dataclasses import asdict, is_dataclass
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

from agents_app.engine.log import events
from agents_app.engine.trace.requests import Part

# Ids and bookkeeping, which only the Raw tab shows.
PLUMBING = {
    *("frame", "parent", "call", "pending", "loop", "message", "answers", "rejects", "start", "origin"),
    *("agent", "kind", "via", "mode", "tool", "parameters", "earlier_team", "becomes_holder", "spoken"),
    *("system", "tools", "texts", "provider", "private", "usage", "gate", "prompt", "streams", "reviewed"),
    *("is_open", "asks", "history_version", "cuts", "uses_state", "cause"),
}
TITLES = {"input": "Request", "changes": "State set", "miss": "Why it was sent back"}
TEXT_TITLES: dict[type, str] = {events.RemoteCalled: "Sent", events.RemoteReplied: "Reply"}
NAMES: dict[type, str] = {events.FrameStarted: "agent started", events.FrameEnded: "agent ended"}
LONGEST_INDENTED = 200_000  # Indenting is done in Python, and slowly.


def name_of(event: events.Event) -> str:
    return NAMES.get(type(event)) or event.type.replace("_", " ")


def parts(event: events.Event) -> Iterator[Part]:
    for name, value in vars(event).items():
        if name == "calls":
            yield from (Part("Call", call.arguments, f"to {call.name}", is_code=True) for call in value)
        elif name == "terms":
            yield from [Part("Added to the request", value.append)] if value and value.append else []
        elif name == "handle":
            yield from [Part("Remote job", value.job, is_code=True)] if value and value.job else []
        elif name == "text" and value and type(event) in TEXT_TITLES:
            yield Part(TEXT_TITLES[type(event)], value)
        elif name == "exchanges":
            for each in value:
                yield from (Part("It was asked", each.request), Part("It answered", each.answer))
        elif name not in PLUMBING and value is not False and value not in (None, "", (), {}):
            title = TITLES.get(name) or name.replace("_", " ").capitalize()
            is_text = isinstance(value, str)
            yield Part(title, value if is_text else readable(value), is_code=not is_text)


def shown_parts(event: events.Event) -> list[Part]:
    """As `parts`, for the few events on screen: they are drawn again and again, and may hold megabytes."""
    return _kept(event)[1]


@cached(LRUCache(4), key=id, lock=Lock())
def _kept(event: events.Event) -> tuple[events.Event, list[Part]]:
    return event, list(parts(event))  # Holding the event keeps its id from being used again.


def readable(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=_plain)
    return (
        text
        if len(text) > LONGEST_INDENTED
        else json.dumps(value, ensure_ascii=False, default=_plain, indent=2)
    )


def _plain(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)
