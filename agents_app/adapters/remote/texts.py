"""Joining the pieces of a remote agent's answer, without running words together or splitting them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from agents_app.engine.text import json_or_text


def join_paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, (text.strip() for text in texts)))


def join_lines(pieces: Sequence[str]) -> str:
    """Put each piece on a line of its own, unless it brings its own spacing."""
    pieces = [piece for piece in pieces if piece]
    joined = pieces[:1]
    for before, after in pairwise(pieces):
        joined.append(after if before[-1].isspace() or after[0].isspace() else f"\n{after}")
    return "".join(joined)


def join_stored(pieces: Sequence[str]) -> str:
    """Join the pieces of a stored job, in which a stream's chunks look just like separate parts."""
    if _is_json("".join(pieces)):
        return "".join(pieces)
    if not are_chunks(pieces):
        return join_lines(pieces)
    pieces = [piece for piece in pieces if piece]
    return "".join(
        [*pieces[:1], *("\n" * _are_apart(before, after) + after for before, after in pairwise(pieces))]
    )


def are_chunks(pieces: Sequence[str]) -> bool:
    """Whether the pieces were cut from one text: many cuts fall at a space, or together they are JSON."""
    cuts = list(pairwise(filter(None, pieces)))
    at_spaces = sum(before.endswith(" ") or after.startswith(" ") for before, after in cuts)
    return at_spaces >= max(2, len(cuts) / 3) or _is_json("".join(pieces))


def _are_apart(before: str, after: str) -> bool:
    """Two phrases, of which the second starts like a sentence or a number, are not halves of one word."""
    are_phrases = " " in before.strip() and " " in after.strip()
    return are_phrases and not before[-1].isspace() and (after[0].isupper() or after[0].isdigit())


def _is_json(text: str) -> bool:
    return isinstance(json_or_text(text), dict | list)
