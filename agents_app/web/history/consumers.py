"""The WebSocket that keeps the list of sessions, the inbox and its badge current."""

import asyncio
from contextlib import suppress
from typing import Any

from channels.generic.websocket import AsyncJsonWebsocketConsumer

from agents_app.runtime import database
from agents_app.runtime.sessions import stream
from agents_app.web.history import inbox

MIN_INTERVAL = 0.5  # seconds between notices, however busy the sessions are


class ActivityConsumer(AsyncJsonWebsocketConsumer):
    """Tells a page that some session has changed, and how much waits in the inbox."""

    channel_layer_alias = ""  # The shared feed subscribes to the layer, so each consumer need not.
    _following: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        await self.accept()
        self._following = asyncio.create_task(self._follow())

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Ignore messages: this socket only sends."""

    async def disconnect(self, code: Any) -> None:
        if self._following:
            self._following.cancel()

    async def _follow(self) -> None:
        with suppress(OSError):  # The browser left in mid-message.
            try:
                async with stream.subscribe_to_list() as feed:
                    async for _ in feed.changes():
                        await self.send_json({"waiting": await database.aread(inbox.count)})
                        await asyncio.sleep(MIN_INTERVAL)
            except database.UNAVAILABLE:
                await self.close()  # The page says that it is not live, and tries again.
