"""Telling the user that a command was refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents_app.engine.commands import Refused


@contextmanager
def showing_refusal(request: HttpRequest) -> Iterator[None]:
    """For a view that redirects afterwards."""
    try:
        yield
    except Refused as refusal:
        messages.error(request, str(refusal))


def render_refusal(request: HttpRequest, refusal: Refused) -> HttpResponse:
    """For a request from htmx. The page stays as it is, with whatever was typed in it."""
    return render(request, "sessions/refusal.html", {"reason": str(refusal)}, status=422)
