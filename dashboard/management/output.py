"""Printing text that others wrote."""

import re
from collections.abc import Callable, Iterable

from django.core.management import BaseCommand

from agents_app.engine.issues import Issue

# Controls, with which text could redraw the screen, and the marks with which it could reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with each character that a terminal would obey spelt out instead."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def print_issues(command: BaseCommand, findings: Iterable[Issue], *, to_stderr: bool = False) -> None:
    styles: dict[str, Callable[[str], str]] = {
        "error": command.style.ERROR,
        "warning": command.style.WARNING,
        "note": str,
    }
    stream = command.stderr if to_stderr else command.stdout
    for finding in findings:
        stream.write(printable(str(finding)), styles[finding.severity])
