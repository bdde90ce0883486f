"""Events as JSON, for the database, the API and recordings."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from agents_app.engine.log.events import TYPES, Entry, Event


def encode(event: Event) -> dict[str, Any]:
    fields: dict[str, Any] = _adapter(event.type).dump_python(event, mode="json", by_alias=True)
    return fields


def decode(type_name: str, fields: dict[str, Any]) -> Event:
    return _adapter(type_name).validate_python(fields)


def serialise(event: Event) -> str:
    """As `encode`, but JSON text. `json.dumps` would keep other threads waiting four times as long."""
    return to_json(encode(event)).decode()


def parse(type_name: str, stored: str) -> Event:
    """As `decode`, straight from JSON text, which is much quicker."""
    event: Event = _adapter(type_name).validator.validate_json(stored)
    return event


def flatten(entry: Entry) -> dict[str, Any]:
    """An entry as the API and recordings spell it."""
    place = {"seq": entry.seq, "time": entry.time.isoformat(), "type": entry.event.type, "agent": entry.agent}
    return {**place, **encode(entry.event)}


@cache
def _adapter(type_name: str) -> TypeAdapter[Event]:
    return TypeAdapter(TYPES[type_name])
