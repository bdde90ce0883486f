"""Settings from the environment. An empty variable counts as unset, and a bad one is refused by name."""

import math
import os
from contextlib import suppress
from typing import TypeVar

from django.core.exceptions import ImproperlyConfigured

N = TypeVar("N", int, float)


def positive(name: str, default: N) -> N:
    if not (text := _text(name)):
        return default
    with suppress(ValueError, OverflowError):
        if math.isfinite(number := type(default)(text)) and number > 0:
            return number
    kind = "whole number" if isinstance(default, int) else "number"
    raise ImproperlyConfigured(f"{name} must be a {kind} above 0, not “{text}”.")


def choice(name: str, default: str, *others: str) -> str:
    if (text := _text(name).upper() or default) not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of {', '.join([default, *others])}.")
    return text


def url(name: str, *schemes: str) -> str:
    if (text := _text(name)) and text.partition("://")[0] not in schemes:
        # Without the value, which may hold a password.
        raise ImproperlyConfigured(f"{name} must begin with {':// or '.join(schemes)}://.")
    return text


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()
