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

from agents_app.models import Person, Role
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
    """Passes the user's role to the consumer as `scope["role"]`, and closes the socket if it changes."""

    def __init__(self, consumer: Application, needed: Role | None) -> None:
        self.consumer, self.needed = consumer, needed
        self._roles: TTLCache[str | None, Role | None] = TTLCache(math.inf, CACHE_SECONDS)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        key = parse_cookie(headers_of(scope).get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
        role = None
        with suppress(*database.UNAVAILABLE):
            role = await database.aread(lambda: self._role(key))
        if role is None:
            await send({"type": "websocket.close"})
            return
        is_closed = False

        async def send_while_open(message: Message) -> None:
            nonlocal is_closed
            if not is_closed:
                is_closed = message["type"] == "websocket.close"
                await send(message)

        watching = asyncio.create_task(self._watch(key, role, send_while_open))
        try:
            await self.consumer({**scope, "role": role}, receive, send_while_open)
        finally:
            watching.cancel()

    async def _watch(self, key: str | None, role: Role, send: Send) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            with suppress(*database.UNAVAILABLE):  # Nothing can be read from the logs meanwhile.
                if await self._recent_role(key) != role:
                    break
        with suppress(OSError):  # The browser has just left.
            await send({"type": "websocket.close", "code": ROLE_CHANGED})

    async def _recent_role(self, key: str | None) -> Role | None:
        with suppress(KeyError):
            return self._roles[key]
        role = self._roles[key] = await database.aread(lambda: self._role(key))
        return role

    def _role(self, key: str | None) -> Role | None:
        """The user's role, or None if they may not open this socket."""
        if not identity.requires_sign_in():
            return Role.ADMINISTRATOR
        request = HttpRequest()
        request.session = SessionStore(key)
        person = get_user(request)
        if isinstance(person, Person) and self.needed and person.role in self.needed.and_above():
            return Role(person.role)
        return None
