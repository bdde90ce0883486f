"""Cutting a text into pages, for the formats that have none of their own."""

from collections.abc import Iterator

from agents_app.adapters.documents.formats import Limits, UnreadableDocument

PAGE_LENGTH = 4000  # characters, about a printed page
PAGE_BREAK = "\f"

# Where to cut, best first: before a heading, and after a paragraph, a line, a sentence or a word.
_BREAKS = (("\n#", 1), ("\n\n", 2), (".\n", 2), ("。\n", 2), ("\n", 1), (". ", 2), ("。", 1), (" ", 1))


def paginate(text: str, limits: Limits) -> list[str]:
    """A page ends at a page break, or when it is full. Raises UnreadableDocument."""
    check_length(len(text := text.rstrip(PAGE_BREAK)), limits)
    check_page_count(text.count(PAGE_BREAK) + 1, limits)
    parts = text.replace(PAGE_BREAK, "\n" + PAGE_BREAK).split(PAGE_BREAK)
    return [part[start:end] for part in parts for start, end in spans(part, PAGE_LENGTH)]


def spans(text: str, length: int) -> Iterator[tuple[int, int]]:
    """Cover a text with pieces of at most `length` characters, each cut where a reader would pause."""
    start = 0
    while len(text) - start > length:
        found = ((text.rfind(mark, start + length // 2, start + length), kept) for mark, kept in _BREAKS)
        end = next((place + kept for place, kept in found if place >= 0), start + length)
        yield start, end
        start = end
    yield start, len(text)


def check_length(length: int, limits: Limits) -> None:
    if length > limits.characters:
        message = f"Its text is longer than the limit of {limits.characters:,} characters. Split it."
        raise UnreadableDocument("too_large", message)


def check_page_count(count: int, limits: Limits) -> None:
    if count > limits.pages:
        message = f"It has {count:,} pages, past the limit of {limits.pages:,}. Split it."
        raise UnreadableDocument("too_many_pages", message)
