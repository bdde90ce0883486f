"""Reading numbers and ids from a URL or a form, where they may be any text."""

from uuid import UUID


def parse_int(text: str | None, default: int = 0) -> int:
    """The number, or `default` if it is missing, invalid or too large for the database."""
    return int(text) if text and text.isdecimal() and len(text) < 10 else default


def parse_id(text: str) -> UUID | None:
    try:
        return UUID(text.strip())
    except ValueError:
        return None
