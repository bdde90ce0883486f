"""Putting the pieces of an agent's answer together, without fusing or splitting what it said."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

from agents_app.engine.text import from_json


def paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, (text.strip() for text in texts)))


def lines(pieces: Sequence[str]) -> str:
    """Separate pieces, each on a line of its own unless it brings its own spacing."""
    pieces = [piece for piece in pieces if piece]
    joined = pieces[:1]
    for before, after in pairwise(pieces):
        joined.append(after if before[-1].isspace() or after[0].isspace() else f"\n{after}")
    return "".join(joined)


def stored(pieces: Sequence[str]) -> str:
    """Pieces read from a stored job, where a stream's chunks look just like separate parts."""
    return "".join(pieces) if are_chunks(pieces) else lines(pieces)


def are_chunks(pieces: Sequence[str]) -> bool:
    """Whether they were cut from one text: many of the cuts fall at a space, or together they are JSON."""
    cuts = list(pairwise(filter(None, pieces)))
    at_spaces = sum(before.endswith(" ") or after.startswith(" ") for before, after in cuts)
    if at_spaces >= max(2, len(cuts) / 3):
        return True
    with suppress(ValueError):
        return isinstance(from_json("".join(pieces)), dict | list)
    return False
