"""Telling the user that a command was refused, in a view that redirects afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpRequest

from agents_app.engine.commands import Refused


@contextmanager
def showing_refusal(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        messages.error(request, str(refusal))
