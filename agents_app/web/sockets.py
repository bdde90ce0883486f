"""The routes of the pages' WebSockets."""

from typing import Any

urlpatterns: list[Any] = []
