"""Events as JSON, for the database, the API and recordings."""

import re
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from agents_app.engine.log import events
from agents_app.engine.log.events import TYPES, ApprovalReason, Entry, Event


def encode(event: Event) -> dict[str, Any]:
    fields: dict[str, Any] = _adapter(event.type).dump_python(event, mode="json", by_alias=True)
    return fields


def decode(type_name: str, fields: dict[str, Any]) -> Event:
    return _upcast(_adapter(type_name).validate_python(fields))


def serialise(event: Event) -> str:
    """Like `encode`, but to JSON text. `json.dumps` would keep other threads waiting four times as long."""
    return to_json(encode(event)).decode()


def parse(type_name: str, stored: str) -> Event:
    """Like `decode`, but straight from JSON text, which is much quicker."""
    return _upcast(_adapter(type_name).validator.validate_json(stored))


def flatten(entry: Entry) -> dict[str, Any]:
    """An entry as one JSON object, which is how the API and recordings give it."""
    place = {"seq": entry.seq, "time": entry.time.isoformat(), "type": entry.event.type, "agent": entry.agent}
    return {**place, **encode(entry.event)}


@cache
def _adapter(type_name: str) -> TypeAdapter[Event]:
    return TypeAdapter(TYPES[type_name])


def _upcast(event: Event) -> Event:
    """Give an event from release 0.1.0 the codes that it lacks, by reading that release's sentences.

    Nothing else in Retinue parses a sentence that Retinue wrote. The sentences are copied here, so that
    today's can be reworded.
    """
    match event:
        case events.CallFinished(error=str(error), error_code=None):
            return replace(event, error_code="interrupted" if error.startswith("Interrupted. ") else "failed")
        case events.ModelReplied(rejected_by="policy", validation_error=str(error), missing_delegates=()):
            names = re.match(r"Held back: you must first delegate to (.+?), who", error)
            return replace(event, missing_delegates=tuple(names[1].split(" and ")) if names else ())
        case events.ApprovalRequested(text=str(text), reasons=()):
            return replace(event, reasons=_approval_reasons(event, text))
    return event


def _approval_reasons(event: events.ApprovalRequested, text: str) -> tuple[ApprovalReason, ...]:
    first, _, rest = text.partition("\n\n")
    if event.gate:  # The rest is the text that the guard holds.
        return (ApprovalReason(code="guard", message=first),)
    if first.startswith("Checkpoint: phase "):
        reason = ApprovalReason(code="checkpoint", message=first)
    elif first.startswith("This script would run without a sandbox"):
        reason = ApprovalReason(code="no_sandbox", message=first)
    else:
        return (ApprovalReason(code="guard", message=text),)
    return (reason, ApprovalReason(code="guard", message=rest)) if rest else (reason,)
