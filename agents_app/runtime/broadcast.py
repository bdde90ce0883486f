"""Notices on the channel layer. They only say where to look: any may be lost, and the log has the facts."""

import asyncio
import logging
from dataclasses import asdict, dataclass
from typing import Any
from uuid import UUID

from channels.layers import get_channel_layer

logger = logging.getLogger(__name__)

ALL_SESSIONS = "sessions"
TIMEOUT = 1.0

_loop: asyncio.AbstractEventLoop | None = None
_is_failing = False


@dataclass(frozen=True, slots=True)
class Stream:
    """All that a model has written so far in one call, so that any one notice is enough to show it."""

    seq: int  # of its `model_called` event
    frame: int
    agent: str
    text: str
    reasoning: str
    waiting: str = ""  # what the call waits for, while it has not gone out


def use_loop(loop: asyncio.AbstractEventLoop | None) -> None:
    """Name the loop that owns the layer. Used from any other, the in-memory layer stalls silently."""
    global _loop
    _loop = loop


def group(session_id: UUID) -> str:
    return f"session.{session_id.hex}"


def advanced(session_id: UUID, head: int, status: str) -> None:
    _publish(group(session_id), {"type": "advanced", "head": head, "status": status})


def streamed(session_id: UUID, stream: Stream) -> None:
    _publish(group(session_id), {"type": "streamed", "stream": asdict(stream)})


def renamed(session_id: UUID) -> None:
    _publish(group(session_id), {"type": "renamed"})
    sessions_changed()


def sessions_changed() -> None:
    _publish(ALL_SESSIONS, {"type": "changed"})


def _publish(group_name: str, notice: dict[str, Any]) -> None:
    if _loop and not _loop.is_closed():
        asyncio.run_coroutine_threadsafe(_send(group_name, notice), _loop)


async def _send(group_name: str, notice: dict[str, Any]) -> None:
    global _is_failing
    layer = get_channel_layer()
    assert layer
    try:
        async with asyncio.timeout(TIMEOUT):
            await layer.group_send(group_name, notice)
    except Exception as error:
        if not _is_failing:
            logger.warning("Redis cannot be reached, so pages poll the database until it is back: %r", error)
        _is_failing = True
    else:
        _is_failing = False
