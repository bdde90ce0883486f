"""Parsing settings from the environment. An empty variable counts as unset, and errors name it."""

import math
import re
from contextlib import suppress
from ipaddress import ip_network
from typing import TypeVar

from django.core.exceptions import ImproperlyConfigured

from agents_app.adapters.environment import getenv

N = TypeVar("N", int, float)

_HOST_NAME = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*"


def positive(name: str, default: N) -> N:
    if not (text := getenv(name)):
        return default
    with suppress(ValueError, OverflowError):
        if math.isfinite(number := type(default)(text)) and number > 0:
            return number
    kind = "whole number" if isinstance(default, int) else "number"
    raise ImproperlyConfigured(f"{name} must be a {kind} above 0, not “{text}”.")


def choice(name: str, default: str, *others: str) -> str:
    if (text := getenv(name).upper() or default) not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of {', '.join([default, *others])}.")
    return text


def url(name: str, *schemes: str) -> str:
    if (text := getenv(name)) and text.partition("://")[0] not in schemes:
        # The message leaves out the value, which may hold a password.
        raise ImproperlyConfigured(f"{name} must begin with {':// or '.join(schemes)}://.")
    return text


def site(name: str) -> str:
    """An origin, spelled as browsers send it."""
    text = getenv(name).lower().removesuffix("/")
    if text and not re.fullmatch(rf"https?://({_HOST_NAME}|\[[0-9a-f:]+\])(:\d{{1,5}})?", text):
        raise ImproperlyConfigured(f"{name} must be like https://retinue.example.com, with no path.")
    return text.removesuffix(":443" if text.startswith("https:") else ":80")


def hosts(name: str, or_networks: bool = False) -> list[str]:
    entries = _entries(name)
    for entry in entries:
        if not (
            re.fullmatch(_HOST_NAME, entry) or (_is_network(entry) and (or_networks or "/" not in entry))
        ):
            kinds = "host names, addresses and networks" if or_networks else "host names and addresses"
            raise ImproperlyConfigured(f"{name} takes {kinds}, with no scheme or port, and not “{entry}”.")
    return entries


def networks(name: str) -> list[str]:
    entries = _entries(name)
    for entry in entries:
        if not _is_network(entry):
            raise ImproperlyConfigured(f"{name} takes addresses and networks like 10.0.0.0/8, not “{entry}”.")
    return entries


def _entries(name: str) -> list[str]:
    return getenv(name).lower().replace(",", " ").split()


def _is_network(text: str) -> bool:
    try:
        ip_network(text)
    except ValueError:
        return False
    return True
