import asyncio
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.http import QueryDict

from agents_app.models import Role
from agents_app.web.sessions import stages
from agents_app.web.sessions.viewpoint import Viewpoint

LONGEST_QUERY = 1_000
DELETED, BROKEN = 4404, 4500  # close codes


class SessionConsumer(AsyncWebsocketConsumer):
    """The browser sends its viewpoint as a query string, and gets that picture and every change to it."""

    channel_layer_alias = ""  # The stage's feed holds the one subscription.
    _following: asyncio.Task[None] | None = None

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        previous = self._following
        may_act = self.scope.get("role") in (Role.BUILDER, Role.ADMINISTRATOR)
        viewpoint = Viewpoint.parse(QueryDict((text_data or "")[:LONGEST_QUERY]), may_act)
        self._following = asyncio.create_task(self._follow(viewpoint))
        if previous:
            previous.cancel()

    async def disconnect(self, code: Any) -> None:
        if self._following:
            self._following.cancel()

    async def _follow(self, viewpoint: Viewpoint) -> None:
        with stages.join(self.scope["url_route"]["kwargs"]["session_id"], viewpoint) as stage:
            try:
                async for message in stage.messages():
                    await self.send(message)
            except stages.Closed as closed:
                await self.close(DELETED if closed.is_deleted else BROKEN)
            except OSError:
                pass  # The browser left in mid-message.
