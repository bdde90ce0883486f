"""What every event is, and the words that several kinds of event share."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal, NamedTuple, dataclass_transform

Refuser = Literal["policy", "guard", "hook", "skill", "limit"]
TYPES: dict[str, type["Event"]] = {}


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Event:
    """Subclasses are frozen dataclasses, stored under their name in snake case."""

    type: ClassVar[str]

    def __init_subclass__(cls, abstract: bool = False) -> None:
        dataclass(frozen=True, kw_only=True)(cls)
        if not abstract:
            cls.type = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
            TYPES[cls.type] = cls


class FrameEvent(Event, abstract=True):
    frame: int


class Act(Event, abstract=True):
    """Something that a person did."""

    by: str = ""  # their account's name; empty in local mode and from the terminal


class Entry(NamedTuple):
    """An event in its place in the log."""

    seq: int
    time: datetime
    agent: str | None
    event: Event
