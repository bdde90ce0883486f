"""The routes of the pages' WebSockets."""

from typing import Any

from django.urls import path

from agents_app.web.chat.panes import ChatConsumer
from agents_app.web.history.consumers import ActivityConsumer
from agents_app.web.sessions.live import SessionConsumer

# Channels routes with path(), whose type stubs know only of views.
urlpatterns: list[Any] = [
    path("activity/", ActivityConsumer.as_asgi()),  # type: ignore[arg-type]
    path("chat/<uuid:session_id>/live/", ChatConsumer.as_asgi()),  # type: ignore[arg-type]
    path("sessions/<uuid:session_id>/live/", SessionConsumer.as_asgi()),  # type: ignore[arg-type]
]
