"""Reading server-sent events."""

import json
from contextlib import contextmanager
from typing import Any, NamedTuple


class Sent(NamedTuple):
    id: int | None
    name: str
    data: Any


def parse(lines):
    fields = {}
    for line in lines:
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "data" in fields:
            yield Sent(
                fields.get("id") and int(fields["id"]), fields.get("event"), json.loads(fields["data"])
            )
            fields = {}


@contextmanager
def open_stream(http, session_id, query="", **options):
    with http.stream("GET", f"/api/v1/sessions/{session_id}/stream?{query}", **options) as response:
        assert response.status_code == 200, response.read()
        yield parse(response.iter_lines())


def whole_stream(http, session_id, query="", **options):
    with open_stream(http, session_id, query, **options) as events:
        return list(events)


def until_delta(events):
    """The events up to and including the next delta."""
    seen = []
    for event in events:
        seen.append(event)
        if event.name == "delta":
            return seen
    raise AssertionError(f"The stream ended without a delta: {seen}")


def drafts(events):
    """The text that a client shows after each delta."""
    texts, shown = {}, []
    for delta in (event.data for event in events if event.name == "delta"):
        texts[delta["frame"]] = texts.get(delta["frame"], "")[: delta["offset"]] + delta["text"]
        shown.append(texts[delta["frame"]])
    return shown
