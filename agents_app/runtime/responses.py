"""Sending a download of any size without holding all of it in memory, for the API and the pages alike."""

from collections.abc import AsyncIterator, Iterable, Iterator

from asgiref.sync import sync_to_async
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from agents_app.runtime import database

BATCH_BYTES = 1_000_000


def download(pieces: Iterable[bytes], content_type: str, filename: str = "") -> HttpResponseBase:
    """The first batch is made at once, so an early error gets its status, and a small download its length."""
    headers = {"Content-Disposition": content_disposition_header(True, filename)} if filename else {}
    rest = iter(pieces)
    if len(first := _batch(rest)) < BATCH_BYTES:
        return HttpResponse(first, content_type=content_type, headers=headers)
    return StreamingHttpResponse(_batches(first, rest), content_type=content_type, headers=headers)


async def _batches(batch: bytes, rest: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a synchronous iterator to its end before it sent anything."""
    while batch:
        yield batch
        batch = await sync_to_async(database.connected()(_batch))(rest)


def _batch(pieces: Iterator[bytes]) -> bytes:
    taken, size = [], 0
    for piece in pieces:
        taken.append(piece)
        if (size := size + len(piece)) >= BATCH_BYTES:
            break
    return b"".join(taken)
