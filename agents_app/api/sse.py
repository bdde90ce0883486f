"""Server-sent events, for the event stream and for protocols that stream."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from django.http import StreamingHttpResponse

# Proxies commonly close a response that has been silent for 30 or 60 seconds.
HEARTBEAT_INTERVAL = 10.0
HEARTBEAT = ": keep-alive\n\n"
HEADERS = {
    "Cache-Control": "no-store, no-transform",  # A proxy that compressed the stream would have to buffer it.
    "X-Accel-Buffering": "no",  # nginx buffers a response unless it has this header.
}


def event(data: str, name: str = "", event_id: int | None = None) -> str:
    """One event. `data` must be a single line, as compact JSON is."""
    fields = {"id": event_id, "event": name, "data": data}
    return "".join(f"{field}: {value}\n" for field, value in fields.items() if value) + "\n"


def response(events: AsyncGenerator[str]) -> StreamingHttpResponse:
    content_type = "text/event-stream; charset=utf-8"
    return StreamingHttpResponse(_with_heartbeats(events), content_type=content_type, headers=HEADERS)


async def _with_heartbeats(events: AsyncGenerator[str]) -> AsyncGenerator[str]:
    """The next event is asked for only once the last was sent, so a slow client slows its own source."""
    coming = asyncio.ensure_future(anext(events, None))
    try:
        while True:
            await asyncio.wait([coming], timeout=HEARTBEAT_INTERVAL)
            if not coming.done():
                yield HEARTBEAT
            elif (ready := coming.result()) is None:
                return
            else:
                yield ready
                coming = asyncio.ensure_future(anext(events, None))
    finally:
        if coming.cancel():
            with suppress(asyncio.CancelledError):
                await coming
        await events.aclose()
