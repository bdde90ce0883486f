"""ASGI middleware that limits the size of requests and their rate.

It runs in front of Django, which stores a whole body before any of its own middleware sees the request.
"""

import logging
import math
import time
from dataclasses import dataclass

from cachetools import LRUCache
from django.conf import settings
from django.urls import Resolver404, resolve

from agents_app.runtime.accounts.sign_in_limits import client_network
from dashboard import error_pages
from dashboard.asgi_utils import Application, Message, Receive, Send, headers_of, send_error

logger = logging.getLogger(__name__)

MAX_BODY = 5_000_000
MAX_UPLOAD = 30_000_000
MAX_MESSAGE_BODY = 75_000_000  # a message's files, in Base64
MAX_RECORDING_UPLOAD = 101_000_000
MAX_SKILL_UPLOAD = settings.DATA_UPLOAD_MAX_MEMORY_SIZE  # the largest skill, in Base64
MAX_SOCKET_MESSAGE = 64_000
MAX_ADDRESSES = 50_000
TRY_LATER = 1013  # a close code
# These cost next to nothing, and the page that explains the limit needs its styles.
UNCOUNTED = ("/healthz", "/static/")

# By URL name. An API path with several methods goes by the name of its first.
LARGE_BODIES = {
    "history:import": MAX_RECORDING_UPLOAD,
    **dict.fromkeys(["mcp:endpoint", "mcp:endpoint_with_slash"], MAX_MESSAGE_BODY),
    **dict.fromkeys(
        ["a2a:endpoint", "a2a:endpoint_with_slash", "openai:create_completion"], MAX_MESSAGE_BODY
    ),
    "teams:import_choice": MAX_UPLOAD,  # It carries the upload that it asks about.
    **dict.fromkeys(["api:send_message", "api:list_eval_cases", "api:update_eval_case"], MAX_MESSAGE_BODY),
    **dict.fromkeys(["api:list_eval_sets", "api:get_eval_set"], MAX_MESSAGE_BODY),
    **dict.fromkeys(["sessions:send", "chat:new", "chat:send", "teams:try"], MAX_MESSAGE_BODY),
    **dict.fromkeys(["evals:case", "evals:new_case", "evals:diagnose"], MAX_MESSAGE_BODY),
    **dict.fromkeys(["teams:import", "tools:openapi"], MAX_UPLOAD),
    **dict.fromkeys(
        ["skills:import", "skills:upload", "skills:new_documents", "skills:documents"], MAX_SKILL_UPLOAD
    ),
    **dict.fromkeys(["api:list_skills", "api:save_skill", "api:import_skills"], MAX_SKILL_UPLOAD),
}


@dataclass
class _Bucket:
    tokens: float
    filled: float
    warned: float = -math.inf


class RateLimiter:
    """A token bucket for each address, holding a minute's requests. Each web process counts separately."""

    def __init__(self) -> None:
        self._buckets: LRUCache[str, _Bucket] = LRUCache(MAX_ADDRESSES)

    def take(self, address: str, now: float) -> int:
        """Count a request. Return 0 if it may go ahead, or else the seconds to wait."""
        limit, client = settings.REQUESTS_PER_MINUTE, client_network(address)
        bucket = self._buckets.setdefault(client, _Bucket(limit, now))
        bucket.tokens = min(limit, bucket.tokens + (now - bucket.filled) * limit / 60)
        bucket.filled = now
        if bucket.tokens >= 1:
            bucket.tokens -= 1
            return 0
        if now - bucket.warned >= 60:
            bucket.warned = now
            logger.warning("%s is past the limit of %d requests a minute.", client, limit)
        return math.ceil((1 - bucket.tokens) * 60 / limit)


class RequestLimits:
    def __init__(self, application: Application, rate_limiter: RateLimiter) -> None:
        self.application, self.rate_limiter = application, rate_limiter

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith(UNCOUNTED) and (seconds := self._wait(scope)):
            await send_error(
                scope, send, error_pages.too_many_requests(settings.REQUESTS_PER_MINUTE, seconds), receive
            )
        elif scope["type"] == "websocket":
            await self._socket(scope, receive, send)
        else:
            await self._request(scope, receive, send)

    def _wait(self, scope: Message) -> int:
        return self.rate_limiter.take(scope["client"][0] if scope.get("client") else "", time.monotonic())

    async def _request(self, scope: Message, receive: Receive, send: Send) -> None:
        received = 0

        async def admit(size: int, has_more: bool = True) -> bool:
            if size <= MAX_BODY or size <= (limit := _body_limit(scope["path"])):
                return True
            await send_error(scope, send, error_pages.too_large(limit), receive if has_more else None)
            return False

        async def receive_within_limit() -> Message:
            """Enforce the limit on a body that does not declare its length."""
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            is_admitted = await admit(received, message.get("more_body", False))
            return message if is_admitted else {"type": "http.disconnect"}

        if await admit(int(headers_of(scope).get("content-length", 0))):
            await self.application(scope, receive_within_limit, send)

    async def _socket(self, scope: Message, receive: Receive, send: Send) -> None:
        async def receive_within_rate() -> Message:
            message = await receive()
            if message["type"] == "websocket.receive" and self._wait(scope):
                await send({"type": "websocket.close", "code": TRY_LATER})
                return {"type": "websocket.disconnect", "code": TRY_LATER}
            return message

        await self.application(scope, receive_within_rate, send)


def _body_limit(path: str) -> int:
    try:
        return LARGE_BODIES.get(resolve(path).view_name, MAX_BODY)
    except Resolver404:
        return MAX_BODY
