import tracemalloc
from dataclasses import dataclass

import pytest

from agents_app.engine.caching import cached_up_to
from agents_app.engine.policy import patterns


@dataclass(frozen=True)
class Box:
    items: tuple[str, ...]


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda number: {"text": [f"{number}" + "中" * 20_000]}, lambda number: number),
        (lambda box: None, lambda number: Box((f"{number}" + "x" * 40_000,))),
        (lambda number: None, lambda number: number),
    ],
    ids=["large results", "large arguments", "many entries"],
)
def test_a_cache_stays_within_its_bytes(function, argument):
    cached = cached_up_to(200_000)(function)
    tracemalloc.start()
    try:
        for number in range(2_000):
            cached(argument(number))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 100_000 < held < 250_000


def test_a_result_is_reused_unless_it_is_larger_than_the_cache():
    calls = []
    repeat = cached_up_to(10_000)(lambda count: calls.append(count) or "x" * count)
    assert [len(repeat(count)) for count in (0, 20_000, 0, 20_000)] == [0, 20_000, 0, 20_000]
    assert calls == [0, 20_000, 20_000]


def test_a_cache_can_be_told_its_keys_and_the_size_of_its_results():
    calls = []
    load = cached_up_to(10_000, key=str.lower, size=lambda _: 4_000)(calls.append)
    for name in "aAbcBa":
        load(name)
    assert calls == ["a", "b", "c", "a"]


def test_large_patterns_do_not_pile_up_in_any_cache(monkeypatch):
    monkeypatch.setattr(patterns, "BYTES_PER_INSTRUCTION", 100_000)
    small, large = "pile", "pile{1000}"
    assert patterns._compile(small) is patterns._compile(small)
    assert patterns._compile(large) is not patterns._compile(large)
