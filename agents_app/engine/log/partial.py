"""The containers of a state that was loaded from a checkpoint, and so lacks most of its session's past.

They answer as the whole list or dictionary would, or else raise `Omitted`. So code that looks further back
than a checkpoint reaches can never get a wrong answer, and its caller runs it again on the whole log.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, MutableMapping, MutableSequence, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Any, TypeVar

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

K = TypeVar("K")
T = TypeVar("T")

# Marks a field that nothing reads once its turn is over. A checkpoint gives it its default.
NotSaved = Annotated[T, GetPydanticSchema(lambda *_: core_schema.any_schema()), Field(exclude=True)]


class Omitted(Exception):
    """What was asked for is in the log, but not in the checkpoint from which this state was loaded."""


class PartialList(MutableSequence[T]):
    """A list of which `start` items are omitted, except for those in `earlier`. It cannot shrink."""

    def __init__(self, start: int, earlier: Mapping[int, T] | None = None, tail: Iterable[T] = ()) -> None:
        self.start, self.earlier, self.tail = start, earlier or {}, list(tail)

    def __len__(self) -> int:
        return self.start + len(self.tail)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        if (position := range(len(self))[index]) >= self.start:
            return self.tail[position - self.start]
        if position not in self.earlier:
            raise Omitted
        return self.earlier[position]

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice) or (position := range(len(self))[index]) < self.start:
            raise Omitted
        self.tail[position - self.start] = value

    def append(self, value: T) -> None:
        self.tail.append(value)

    def _refuse(self, *args: Any) -> None:
        raise Omitted

    __delitem__ = insert = _refuse


@dataclass(frozen=True)
class OmittedSeqs:
    """Keys of which only the number is kept. Each is a seq up to `last`, or a letter and such a seq."""

    count: int
    last: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Any]:
        if self.count:
            raise Omitted
        return iter(())

    def __contains__(self, key: object) -> bool:
        if isinstance(key, str) and key[1:].isdecimal() and len(key[1:]) <= len(str(self.last)):
            key = int(key[1:])
        if self.count and isinstance(key, int) and 0 < key <= self.last:
            raise Omitted
        return False


class PartialDict(MutableMapping[K, T]):
    """A dictionary that has lost its first values, and with `OmittedSeqs` their keys. It can only grow."""

    def __init__(self, omitted: Collection[K], known: Mapping[K, T] | None = None) -> None:
        self.omitted, self.known = omitted, dict(known or {})

    def __len__(self) -> int:
        return len(self.omitted) + len(self.known)

    def __iter__(self) -> Iterator[K]:
        yield from self.omitted
        yield from self.known

    def __reversed__(self) -> Iterator[K]:
        yield from reversed(self.known)
        if self.omitted:
            raise Omitted

    def __contains__(self, key: object) -> bool:
        return key in self.known or key in self.omitted

    def __getitem__(self, key: K) -> T:
        if key not in self.known and key in self.omitted:
            raise Omitted
        return self.known[key]

    def __setitem__(self, key: K, value: T) -> None:
        if key not in self.known and key in self.omitted:
            raise Omitted
        self.known[key] = value

    def __delitem__(self, key: K) -> None:
        raise Omitted


def position_after(items: Sequence[Any], seq: int) -> int:
    """The position of the first item whose `seq` is higher, in a list that is in the log's order."""
    start = items.start if isinstance(items, PartialList) else 0
    position = bisect_right(items, seq, lo=start, key=attrgetter("seq"))
    if start and position == start:
        raise Omitted
    return position


def present(items: Sequence[T]) -> Iterator[tuple[int, T]]:
    """Like `enumerate`, but skipping what is omitted. The caller must know that checkpoints keep enough."""
    if isinstance(items, PartialList):
        yield from sorted(items.earlier.items())
        yield from enumerate(items.tail, items.start)
    else:
        yield from enumerate(items)
