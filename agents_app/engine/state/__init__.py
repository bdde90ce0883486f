"""What folding a log gives. Only `fold` changes it."""

from agents_app.engine.state.frames import ANSWER, Abandoned, Brief, Closing, Errand, Frame, Pending, Work
from agents_app.engine.state.session import State, Told, Turn
from agents_app.engine.state.usage import Effort, Totals

__all__ = [
    "ANSWER",
    "Abandoned",
    "Brief",
    "Closing",
    "Effort",
    "Errand",
    "Frame",
    "Pending",
    "State",
    "Told",
    "Totals",
    "Turn",
    "Work",
]
