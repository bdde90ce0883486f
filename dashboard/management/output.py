"""Printing untrusted text safely to a terminal."""

import re
from collections.abc import Callable, Iterable

from django.core.management import BaseCommand

from agents_app.engine.issues import Issue

# Control characters, which could redraw the screen, and bidirectional marks, which could reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape each character that a terminal would take as a command."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def print_issues(command: BaseCommand, issues: Iterable[Issue], *, to_stderr: bool = False) -> None:
    styles: dict[str, Callable[[str], str]] = {
        "error": command.style.ERROR,
        "warning": command.style.WARNING,
        "note": str,
    }
    stream = command.stderr if to_stderr else command.stdout
    for issue in issues:
        stream.write(printable(str(issue)), styles[issue.severity])
