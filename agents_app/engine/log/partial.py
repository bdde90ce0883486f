"""The containers of a state that was loaded from a checkpoint, and so lacks most of its session's past.

They answer as the whole list or dictionary would, or else raise `Omitted`. So code that looks further back
than a checkpoint reaches can never get a wrong answer, and its caller runs it again on the whole log.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, MutableMapping, MutableSequence, Sequence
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
        if isinstance(index, slice) or index < self.start:
            raise Omitted
        self.tail[index - self.start] = value

    def append(self, value: T) -> None:
        self.tail.append(value)

    def _refuse(self, *args: Any) -> None:
        raise Omitted

    __delitem__ = insert = _refuse


class PartialDict(MutableMapping[K, T]):
    """A dictionary whose first keys have lost their values. It can only grow."""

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
        if key in self.omitted:
            raise Omitted
        return self.known[key]

    def __setitem__(self, key: K, value: T) -> None:
        if key in self.omitted:
            raise Omitted
        self.known[key] = value

    def __delitem__(self, key: K) -> None:
        raise Omitted


def present(items: Sequence[T]) -> Iterator[tuple[int, T]]:
    """Like `enumerate`, but skipping what is omitted. The caller must know that checkpoints keep enough."""
    if isinstance(items, PartialList):
        yield from sorted(items.earlier.items())
        yield from enumerate(items.tail, items.start)
    else:
        yield from enumerate(items)
