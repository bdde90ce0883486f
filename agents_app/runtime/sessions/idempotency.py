"""Idempotency keys, with which a client repeats a request whose answer it has lost.

A command stores the key and the answer in the transaction of its effect. Of two requests that race, one
therefore finds the other's key, and is rolled back.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.utils import timezone
from pydantic_core import to_jsonable_python

from agents_app.engine.text import to_json
from agents_app.models import Caller, IdempotencyKey
from agents_app.runtime import database

T = TypeVar("T")
U = TypeVar("U")

MAX_LENGTH = 255
KEPT_FOR = timedelta(hours=24)


class Repeated(Exception):
    """An earlier request had this key."""


@dataclass(frozen=True)
class Key(Generic[T]):
    digest: str
    answer: Callable[[T], Any]  # makes the request's answer from the command's result

    def for_result(self, convert: Callable[[U], T]) -> "Key[U]":
        """The same key, for a command whose result `convert` turns into the one that `answer` takes."""
        return Key(self.digest, lambda result: self.answer(convert(result)))

    def store(self, session_id: UUID, result: T) -> None:
        """Call this inside the command's transaction. Raises Repeated."""
        row = {"session_id": session_id, "answer": to_jsonable_python(self.answer(result))}
        _, is_new = IdempotencyKey.objects.get_or_create(digest=self.digest, defaults=row)
        if not is_new:
            raise Repeated


def once(
    key: str | None, by: Caller, route: str, command: Callable[[Key[T] | None], T], answer: Callable[[T], Any]
) -> Any:
    """Run the command and return its answer, or the first answer if this token has used the key here."""
    if key is None:
        return answer(command(None))
    digest = sha256(to_json([by.token and by.token.digest, route, key]).encode()).hexdigest()
    stored = IdempotencyKey.objects.filter(digest=digest)
    if not stored.exists():  # The command's own checks could refuse a request that it once accepted.
        with suppress(Repeated):
            command(Key(digest, answer))
    return stored.get().answer


def prune() -> None:
    database.delete_in_batches(IdempotencyKey.objects.filter(created__lt=timezone.now() - KEPT_FOR))
