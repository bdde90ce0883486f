"""Enforces the access rules on WebSockets, when they open and for as long as they stay open."""

import asyncio
import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from cachetools import TTLCache
from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, parse_cookie
from django.urls import path

from agents_app.models import Caller, Person
from agents_app.runtime import database
from agents_app.runtime.accounts import identity
from dashboard.access import rules
from dashboard.asgi_utils import Application, Message, Receive, Send, headers_of

# Polling the database cannot miss a change of role, whichever process or command made it.
RECHECK_SECONDS = 1.5
# A role is cached this long, so one query serves all sockets of a browser, or all sockets in local mode.
CACHE_SECONDS = 0.5
ROLE_CHANGED = 4401  # a close code


def with_role_checks(routes: Iterable[Any]) -> list[Any]:
    wrapped: dict[str, Any] = {
        str(route.pattern): RoleMiddleware(route.callback, rules.SOCKETS.get(str(route.pattern)))
        for route in routes
    }
    return [path(pattern, application) for pattern, application in wrapped.items()]


class RoleMiddleware:
    """Passes the user to the consumer as `scope["caller"]`, and closes the socket if their role changes."""

    def __init__(self, consumer: Application, rule: rules.Rule | None) -> None:
        self.consumer, self.rule = consumer, rule
        self._recent: TTLCache[str | None, Caller | None] = TTLCache(math.inf, CACHE_SECONDS)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        key = parse_cookie(headers_of(scope).get("cookie", "")).get(settings.SESSION_COOKIE_NAME)

        def admit() -> Caller | None:
            found = self._caller(key)
            return found if found and rules.may_see(found, scope["url_route"]["kwargs"]) else None

        caller = None
        with suppress(*database.UNAVAILABLE):
            caller = await database.aread(admit)
        if caller is None:
            await send({"type": "websocket.close"})
            return
        is_closed = False

        async def send_while_open(message: Message) -> None:
            nonlocal is_closed
            if not is_closed:
                is_closed = message["type"] == "websocket.close"
                await send(message)

        watching = asyncio.create_task(self._watch(key, caller, send_while_open))
        try:
            await self.consumer({**scope, "caller": caller}, receive, send_while_open)
        finally:
            watching.cancel()

    async def _watch(self, key: str | None, admitted: Caller, send: Send) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            with suppress(*database.UNAVAILABLE):  # Nothing can be read from the logs meanwhile.
                caller = await self._recent_caller(key)
                if caller is None or caller.role != admitted.role:
                    break
        with suppress(OSError):  # The browser has just left.
            await send({"type": "websocket.close", "code": ROLE_CHANGED})

    async def _recent_caller(self, key: str | None) -> Caller | None:
        with suppress(KeyError):
            return self._recent[key]
        caller = self._recent[key] = await database.aread(lambda: self._caller(key))
        return caller

    def _caller(self, key: str | None) -> Caller | None:
        """The signed-in user, or None if their role may not open this socket."""
        is_chatting = bool(self.rule and self.rule.is_chat)
        if not identity.requires_sign_in():
            return Caller(is_chatting=is_chatting)
        request = HttpRequest()
        request.session = SessionStore(key)
        person, needed = get_user(request), self.rule.read if self.rule else None
        if isinstance(person, Person) and needed and identity.has_role(person, needed):
            return Caller(person, is_chatting=is_chatting)
        return None
