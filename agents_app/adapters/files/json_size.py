"""Measuring JSON before it is parsed. As Python objects, `[],[],…` takes twenty times its size."""

import re
from itertools import accumulate

_TEXTS = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BRACKETS = re.compile(r"[\[\]{}]")


def has_more_values(text: str, most: int) -> bool:
    """Counts list items and object members, to within one for each empty list or object."""
    return _separators(text) > most and _separators(_TEXTS.sub("", text)) > most


def depth(text: str) -> int:
    brackets = _BRACKETS.findall(_TEXTS.sub("", text))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)


def _separators(text: str) -> int:
    return sum(map(text.count, ",[{"))
