"""Limits on guessing passwords. The counts are in the database, so all web processes share them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from ipaddress import IPv6Address, IPv6Network

from django.utils import timezone
from django.utils.crypto import salted_hmac

from agents_app.engine.text import counted
from agents_app.models import SignInAttempt

WINDOW = timedelta(minutes=15)
# MAX_PER_NAME is more than one address can use up, so that a single stranger cannot lock a user out.
MAX_PER_NAME_AND_ADDRESS = 5
MAX_PER_ADDRESS = 30
MAX_PER_NAME = 50


class Throttled(Exception):
    def __init__(self, wait: timedelta) -> None:
        self.seconds = max(1, math.ceil(wait.total_seconds()))
        minutes = math.ceil(self.seconds / 60)
        super().__init__(f"Too many wrong passwords. Try again in {counted(minutes, 'minute')}.")


@contextmanager
def attempt(username: str, address: str) -> Iterator[None]:
    """Wrap a password check that raises if the password is wrong. Raises Throttled in place of running it."""
    name, address, now = _digest(username), client_network(address)[:64], timezone.now()
    attempts = SignInAttempt.objects.order_by("-time")
    attempts.filter(time__lte=now - WINDOW).delete()
    # Store the attempt before counting, so that simultaneous attempts see each other.
    this = attempts.create(name=name, address=address)
    others = attempts.exclude(pk=this.pk).values_list("time", flat=True)
    blocking = [
        *others.filter(name=name, address=address)[MAX_PER_NAME_AND_ADDRESS - 1 :][:1],
        *others.filter(address=address)[MAX_PER_ADDRESS - 1 :][:1],
        *others.filter(name=name)[MAX_PER_NAME - 1 :][:1],
    ]
    if blocking:
        this.delete()
        raise Throttled(max(blocking) + WINDOW - now)
    yield
    attempts.filter(name=name, address=address).delete()


def reset(username: str) -> None:
    SignInAttempt.objects.filter(name=_digest(username)).delete()


def client_network(address: str) -> str:
    """Group IPv6 addresses by /64, because one subscriber has a whole /64."""
    with suppress(ValueError):
        parsed = IPv6Address(address)
        return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
    return address


def _digest(username: str) -> str:
    return salted_hmac("retinue.attempts", username.upper(), algorithm="sha256").hexdigest()
