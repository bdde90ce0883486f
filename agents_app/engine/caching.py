"""Caching a function's results in a bounded amount of memory."""

import sys
from collections.abc import Callable, Hashable
from dataclasses import fields, is_dataclass
from functools import wraps
from threading import Lock
from typing import Any, ParamSpec, TypeVar

from cachetools import LRUCache

P = ParamSpec("P")
T = TypeVar("T")

BYTES_PER_ENTRY = 300  # for the cache's own bookkeeping


def _arguments(*args: Hashable, **kwargs: Hashable) -> Hashable:
    return args, tuple(kwargs.items())


def cached_up_to(
    max_bytes: int, key: Callable[..., Hashable] = _arguments, size: Callable[[Any], int] | None = None
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Like `lru_cache`, but bounded by the size of the keys and results, and not by their number.

    The keys count because the cache keeps them too, and a short result may come from a very long text.
    `key` makes one from the arguments. `size` gives the bytes of a result that `size_of` cannot measure.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        entries: LRUCache[Hashable, tuple[int, T]] = LRUCache(max_bytes, getsizeof=lambda entry: entry[0])
        lock = Lock()

        @wraps(function)
        def cached(*args: P.args, **kwargs: P.kwargs) -> T:
            wanted = key(*args, **kwargs)
            with lock:
                if entry := entries.get(wanted):
                    return entry[1]
            result = function(*args, **kwargs)
            held = size_of(wanted) + size(result) if size else size_of((wanted, result))
            if BYTES_PER_ENTRY + held <= max_bytes:
                with lock:
                    entries[wanted] = BYTES_PER_ENTRY + held, result
            return result

        return cached

    return decorate


def size_of(value: Any) -> int:
    """The bytes that a value takes, with all that it holds in built-in collections and dataclasses."""
    size, seen, waiting = 0, set(), [value]
    while waiting:
        if id(each := waiting.pop()) in seen:
            continue
        seen.add(id(each))
        size += sys.getsizeof(each)
        if each is None or isinstance(each, str | int):
            continue
        if isinstance(each, dict):
            waiting += [*each, *each.values()]
        elif isinstance(each, tuple | list | set | frozenset):
            waiting.extend(each)
        elif is_dataclass(each) and not isinstance(each, type):
            waiting += [getattr(each, field.name) for field in fields(each)]
    return size
