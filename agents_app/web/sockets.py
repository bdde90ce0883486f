"""The routes of the pages' WebSockets."""

from typing import Any

from django.urls import path

from agents_app.web.history.consumers import ActivityConsumer
from agents_app.web.sessions.consumers import SessionConsumer

urlpatterns: list[Any] = [
    path("activity/", ActivityConsumer.as_asgi()),
    path("sessions/<uuid:session_id>/live/", SessionConsumer.as_asgi()),
]
