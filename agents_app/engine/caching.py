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


def cached_up_to(max_bytes: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Like `lru_cache`, but bounded by the size of the arguments and results, and not by their number.

    The arguments count because the cache keeps them too, and a short result may come from a very long text.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        entries: LRUCache[Hashable, tuple[int, T]] = LRUCache(max_bytes, getsizeof=lambda entry: entry[0])
        lock = Lock()

        @wraps(function)
        def cached(*args: P.args, **kwargs: P.kwargs) -> T:
            key = args, tuple(kwargs.items())
            with lock:
                if entry := entries.get(key):
                    return entry[1]
            result = function(*args, **kwargs)
            if (size := BYTES_PER_ENTRY + size_of((key, result))) <= max_bytes:
                with lock:
                    entries[key] = size, result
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
        if isinstance(each, dict):
            waiting += [*each, *each.values()]
        elif isinstance(each, tuple | list | set | frozenset):
            waiting.extend(each)
        elif is_dataclass(each) and not isinstance(each, type):
            waiting += [getattr(each, field.name) for field in fields(each)]
    return size
