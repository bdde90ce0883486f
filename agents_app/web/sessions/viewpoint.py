from dataclasses import dataclass
from enum import IntEnum

from django.http import QueryDict


class Level(IntEnum):
    """How much the timeline shows. Each level includes those before it."""

    CONVERSATION = 0
    DELEGATIONS = 1
    EVERYTHING = 2


@dataclass(frozen=True)
class Viewpoint:
    """All that decides what a page shows of a session. It lives in the page's URL."""

    at: int | None = None  # the event being replayed; None follows the session live
    select: int | None = None
    start: int | None = None  # the timeline's first event; None keeps to the latest
    level: Level = Level.DELEGATIONS
    agent: str = ""
    tab: str = ""
    shows_map: bool = False
    is_embedded: bool = False
    may_act: bool = True  # from the watcher's role, and never from the URL

    @classmethod
    def parse(cls, query: QueryDict, may_act: bool = True) -> "Viewpoint":
        """A value that makes no sense counts as absent, so that a mangled link still opens the session."""
        return cls(
            at=number(query.get("at")) or None,
            select=number(query.get("select")) or None,
            start=number(query.get("from")) or None,
            level=Level.__members__.get(query.get("level", "").upper(), Level.DELEGATIONS),
            agent=query.get("agent", ""),
            tab=query.get("tab", ""),
            shows_map=bool(query.get("map")),
            is_embedded=bool(query.get("embed")),
            may_act=may_act,
        )


def number(text: str | None) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 10 else 0
