"""ADK takes any identifier as a name, as often as it likes. In a team each is unique, and ASCII."""

import re
import unicodedata
from itertools import count
from typing import Any

from agents_app.engine.team.checks.references import RESERVED
from agents_app.engine.text import as_text, shorten

LONGEST = 64


class Names:
    """Agents and tools draw on one stock, since a model calls both as functions."""

    def __init__(self) -> None:
        self.taken = set(RESERVED)

    def claim(self, wanted: str, fallback: str) -> str:
        stem = plain(wanted) or fallback
        suffixes = ("" if number == 1 else f"_{number}" for number in count(1))
        names = (stem[: LONGEST - len(suffix)] + suffix for suffix in suffixes)
        self.taken.add(name := next(name for name in names if name not in self.taken))
        return name


def plain(name: str) -> str:
    """As much of a name as a team file can hold, or nothing if no letter of it is left."""
    unaccented = "".join(
        each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each)
    )
    kept = "_".join(re.findall(r"[A-Za-z0-9_-]+", unaccented))[:LONGEST]
    return kept if kept == name or re.search("[A-Za-z]", kept) else ""


def short(written: Any) -> str:
    """ADK's own classes and tools by their short names, however they were written."""
    name = as_text(written).strip()
    return name.rpartition(".")[2] if name.startswith("google.adk.") else name


def quoted(value: Any) -> str:
    return f"“{shorten(as_text(value), 100)}”"


def of_code(reference: Any) -> str:
    """The names in one reference to code or a list of them, quoted. Their arguments may hold keys."""
    entries = reference if isinstance(reference, list) else [reference]
    names = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
    return shorten(", ".join(quoted(name) for name in names if isinstance(name, str)), 500)
