"""Django's ASGI handler, changed so that a request which waits holds no thread.

Django gives each request a thread for its synchronous middleware, and keeps that thread and its database
connection until the response has ended. For a long poll or a stream, that is minutes. An async view does its
waiting on the event loop, so its requests need a thread only for moments, and can share a few.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext, iscoroutinefunction
from django.core.handlers.asgi import ASGIHandler
from django.urls import Resolver404, resolve

from agents_app.runtime import database
from dashboard.asgi_utils import Message, Receive, Send

T = TypeVar("T")

SHARED_THREADS = 8


class _SharedThreads(ThreadPoolExecutor):
    """A request's next call may run on another thread, so no call keeps a connection from the pool."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(database.connected()(fn), *args, **kwargs)


class Handler:
    def __init__(self, django: ASGIHandler) -> None:
        self.django = django
        self._threads = _SharedThreads(SHARED_THREADS, "request")

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        async with ThreadSensitiveContext(executor=self._threads if _has_async_view(scope) else None):
            await self.django(scope, receive, send)  # type: ignore[arg-type]


def _has_async_view(scope: Message) -> bool:
    try:
        return iscoroutinefunction(resolve(scope["path"]).func)
    except Resolver404:
        return False
