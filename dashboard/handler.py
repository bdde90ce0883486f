"""Django's ASGI handler, changed so that a request which waits holds no thread.

Django gives each request a thread for its synchronous middleware, and keeps that thread and its database
connection until the response has ended. For a long poll or a stream, that is minutes. An async view does its
waiting on the event loop, so its requests need a thread only for moments, and can share a few.

Any other request still has a thread to itself. A few of those are kept for later requests, each with its
connection to SQLite.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext, iscoroutinefunction
from django.core.handlers.asgi import ASGIHandler
from django.db import connections
from django.urls import Resolver404, resolve

from agents_app.runtime import database
from dashboard.asgi_utils import Message, Receive, Send

T = TypeVar("T")

SHARED_THREADS = 8
SPARE_THREADS = 4


class _SharedThreads(ThreadPoolExecutor):
    """A request's next call may run on another thread, so no call keeps a connection from the pool."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(database.connected()(fn), *args, **kwargs)


class Handler:
    def __init__(self, django: ASGIHandler) -> None:
        self.django = django
        self._threads = _SharedThreads(SHARED_THREADS, "request")
        self._spare_threads: list[ThreadPoolExecutor] = []

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        with nullcontext(self._threads) if _has_async_view(scope) else self._own_thread() as executor:
            async with ThreadSensitiveContext(executor=executor):
                await self.django(scope, receive, send)  # type: ignore[arg-type]

    @contextmanager
    def _own_thread(self) -> Iterator[ThreadPoolExecutor]:
        thread = self._spare_threads.pop() if self._spare_threads else ThreadPoolExecutor(1, "view")
        try:
            yield thread
        finally:
            thread.submit(self._keep_or_end, thread)  # after its view, which a client may not have waited for

    def _keep_or_end(self, thread: ThreadPoolExecutor) -> None:
        if len(self._spare_threads) < SPARE_THREADS:
            database.release()
            self._spare_threads.append(thread)
        else:
            connections.close_all()
            thread.shutdown(wait=False)


def _has_async_view(scope: Message) -> bool:
    try:
        return iscoroutinefunction(resolve(scope["path"]).func)
    except Resolver404:
        return False
