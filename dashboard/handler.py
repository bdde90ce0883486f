"""Django's ASGI handler, changed so that a request which waits holds no thread.

Django gives each request a thread for its synchronous middleware, and keeps that thread and its database
connection until the response has ended. For a long poll or a stream, that is minutes. An async view does its
waiting on the event loop, so its requests need a thread only for moments, and can share a few.

Any other request still has a thread to itself. A few of those are kept for later requests, each with its
connection to SQLite.

Requests to the API skip the middleware that only pages need.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext, iscoroutinefunction
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.db import connections
from django.http import HttpResponse, HttpResponseBase
from django.urls import Resolver404, ResolverMatch, resolve

from agents_app.api import errors
from agents_app.runtime import database
from dashboard.access import rules
from dashboard.asgi_utils import Message, Receive, Send

T = TypeVar("T")

SHARED_THREADS = 8
SPARE_THREADS = 4


class _SharedThreads(ThreadPoolExecutor):
    """A request's next call may run on another thread, so no call keeps a connection from the pool."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(database.connected()(fn), *args, **kwargs)


class _DjangoHandler(ASGIHandler):
    async def send_response(self, response: HttpResponseBase, send: Any) -> None:
        """Django leaves each response in a reference cycle, and the next collection may be far off."""
        try:
            await super().send_response(response, send)
        finally:
            if isinstance(response, HttpResponse):
                response.content = b""


class _ApiHandler(_DjangoHandler):
    def load_middleware(self, is_async: bool = False) -> None:
        """Django builds a handler's chain from this one setting, and takes no list."""
        for_pages, settings.MIDDLEWARE = settings.MIDDLEWARE, settings.API_MIDDLEWARE
        try:
            super().load_middleware(is_async)
        finally:
            settings.MIDDLEWARE = for_pages


class Handler:
    def __init__(self) -> None:
        self._pages, self._api = _DjangoHandler(), _ApiHandler()
        self._threads = _SharedThreads(SHARED_THREADS, "request")
        self._spare_threads: list[ThreadPoolExecutor] = []

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        route = _route_of(scope)
        is_async = route and iscoroutinefunction(route.func)
        is_api = route and errors.is_api(scope["path"]) and route.view_name not in rules.API_PAGES
        with nullcontext(self._threads) if is_async else self._own_thread() as executor:
            async with ThreadSensitiveContext(executor=executor):
                await (self._api if is_api else self._pages)(scope, receive, send)  # type: ignore[arg-type]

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


def _route_of(scope: Message) -> ResolverMatch | None:
    try:
        return resolve(scope["path"])
    except Resolver404:
        return None
