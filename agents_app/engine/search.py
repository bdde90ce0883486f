"""Turning text into the terms of a full-text index, and what a user types into a query for them.

SQLite and PostgreSQL each split text in their own way, and neither can split Chinese. So both are given
finished terms, and find the same things.

A *unit* is a word, or one character of a script that is written without spaces. A *chain* is units that are
written as one, such as `R-1042` or `退款申请`. Every one, two and three neighbouring units of a chain make a
term. That finds any part of a chain, in order, and the index needs no positions.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import regex

MAX_UNITS = 3  # in one term
MAX_UNIT_LENGTH = 40  # Longer words, such as hashes, are told apart by their start.
MIN_PREFIX_LENGTH = 3

# Korean has spaces, but joins its particles to its words. SA is the class of Thai and the scripts like it.
_UNSPACED = r"[[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Line_Break=SA}]&&[\p{L}\p{M}\p{N}]]"
_SPACED = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]"
_JOINERS = r"\-_./:@'’‐"
_CHAIN = regex.compile(rf"({_SPACED}+(?:[{_JOINERS}]{_SPACED}+)*)|{_UNSPACED}+|\p{{So}}", regex.V1)
_JOINER = regex.compile(f"[{_JOINERS}]")
_LAST_BREAK = regex.compile(rf"(?r)[^\p{{L}}\p{{M}}\p{{N}}{_JOINERS}]")
_NUMBER_IN_WORD = regex.compile(r"\p{L}+(\d{3,})|(\d{3,})\p{L}+")
# Accents, the optional vowel marks of Hebrew and Arabic, and invisible characters other than the space.
_IGNORED = regex.compile(
    r"[[\u0300-\u036f\u0640\u064b-\u065f\u0670\p{Default_Ignorable_Code_Point}[\p{Hebrew}&&\p{Mn}]]--\u200b]+",
    regex.V1,
)
# These letters have no accent to drop, but are typed without their stroke or ligature.
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
# A run of ASCII leaves its last letter to the next piece, in case an accent follows that letter.
_ASCII_OR_ONE_CHARACTER = regex.compile(r"(\p{ASCII}+)(?!\P{ASCII})|\X")


def fold(text: str) -> str:
    """The text without differences of case, accents or width."""
    if text.isascii():
        return text.lower()
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    for letter, plain in _PLAIN_LETTERS.items():  # `str.translate` is far slower.
        bare = bare.replace(letter, plain)
    return unicodedata.normalize("NFC", bare)


def terms(text: str) -> Iterator[str]:
    """Every term of a text, as often as it occurs. No term has a space, a quote or an ASCII capital."""
    for token in fold(text).split():
        if token.isascii() and token.isalpha():  # Most tokens are plain words, and this is far quicker.
            yield token[:MAX_UNIT_LENGTH]
            continue
        for chain in _CHAIN.finditer(token):
            yield from (units := _units(chain))
            for length in range(2, min(len(units), MAX_UNITS) + 1):
                yield from _runs(units, length)
            if chain[1]:
                numbers = (_NUMBER_IN_WORD.fullmatch(unit) for unit in units if not unit.isdigit())
                yield from (number[1] or number[2] for number in numbers if number)


def split(text: str, length: int) -> Iterator[str]:
    """Cut a text into pieces of at most `length` characters, between chains where it can."""
    start = 0
    while len(text) - start > length:
        found = _LAST_BREAK.search(text, start + length // 2, start + length)
        end = found.end() if found else start + length
        yield text[start:end]
        start = end if found else end - MAX_UNIT_LENGTH  # The overlap keeps the terms that span the cut.
    yield text[start:]


class Term(NamedTuple):
    text: str
    is_prefix: bool = False


@dataclass(frozen=True)
class Word:
    """One chain of a query. A text has the word if it has all of its terms."""

    units: tuple[str, ...]
    is_spaced: bool
    is_prefix: bool  # It also finds longer words, as `refund` finds `refunded`.

    @property
    def terms(self) -> list[Term]:
        *first, last = _runs(list(self.units), min(len(self.units), MAX_UNITS))
        return [*map(Term, first), Term(last, self.is_prefix)]

    @cached_property
    def pattern(self) -> regex.Pattern[str]:
        """Matches the word in a folded text."""
        if not self.is_spaced:
            return regex.compile(regex.escape("".join(self.units)))
        units = [regex.escape(unit) + f"{_SPACED}*" * (len(unit) == MAX_UNIT_LENGTH) for unit in self.units]
        edge = r"\d" if self.units[0].isdigit() and len(self.units) == 1 else _SPACED
        end = f"{_SPACED}*" if self.is_prefix else f"(?!{edge})"
        return regex.compile(f"(?<!{edge}){f'[{_JOINERS}]'.join(units)}{end}", regex.V1)


@dataclass(frozen=True)
class Query:
    """What a user typed. All of it is text: punctuation only separates words, and no word is an operator."""

    words: tuple[Word, ...]

    @classmethod
    def parse(cls, typed: str) -> Self:
        words = []
        for token in fold(typed).split():
            for chain in _CHAIN.finditer(token):
                units = _units(chain)
                # A number is whole as it is typed, and so is a word that punctuation follows.
                is_prefix = units[-1].isalpha() and len(units[-1]) >= MIN_PREFIX_LENGTH
                words.append(Word(tuple(units), bool(chain[1]), is_prefix and chain.end() == len(token)))
        return cls(tuple(dict.fromkeys(words)))

    def count_in(self, text: str) -> int:
        """How many of the words a text has."""
        folded = fold(text)
        return sum(word.units[0] in folded and bool(word.pattern.search(folded)) for word in self.words)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the words are in a text, in order and without overlaps."""
        whole, starts, ends = _fold_with_places(text)
        spans: list[tuple[int, int]] = []
        for first, last in sorted(
            each.span() for word in self.words for each in word.pattern.finditer(whole)
        ):
            start, end = starts[first], ends[last - 1]
            if spans and start <= spans[-1][1]:
                start, end = spans[-1][0], max(end, spans.pop()[1])
            spans.append((start, end))
        return spans


def _fold_with_places(text: str) -> tuple[str, list[int], list[int]]:
    """Folding changes a text's length, so this also says where each folded character began and ended."""
    pieces: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    for piece in _ASCII_OR_ONE_CHARACTER.finditer(text):
        start, end = piece.span()
        pieces.append(folded := fold(piece[0]))
        starts += range(start, end) if piece[1] else [start] * len(folded)
        ends += range(start + 1, end + 1) if piece[1] else [end] * len(folded)
    return "".join(pieces), starts, ends


def _units(chain: regex.Match[str]) -> list[str]:
    return [word[:MAX_UNIT_LENGTH] for word in _JOINER.split(chain[1])] if chain[1] else list(chain[0])


def _runs(units: list[str], length: int) -> Iterator[str]:
    return map("_".join, zip(*(units[start:] for start in range(length)), strict=False))
