"""What a socket sends: each changed pane as runs of lines that the browser has, and those that it lacks."""

from agents_app.engine.text import to_json
from agents_app.web.sessions.panes import Picture

# A line, or [start, count] in the old lines. static/js/session/connection.js puts them together.
Patch = list[str | list[int]]


def message(before: Picture, after: Picture) -> str:
    changed = {name: html for name, html in after.panes.items() if html != before.panes.get(name)}
    patches = {name: patch(before.panes.get(name, ""), html) for name, html in changed.items()}
    return to_json({"at": after.at, "head": after.head, "whole": not before.panes, "panes": patches})


def patch(before: str, after: str) -> Patch:
    if not before:
        return [after]
    old = before.split("\n")
    places = {line: place for place, line in enumerate(old)}
    steps: Patch = []
    for line in after.split("\n"):
        run = steps[-1] if steps else None
        if isinstance(run, list) and old[sum(run) : sum(run) + 1] == [line]:
            run[1] += 1
        else:
            steps.append([places[line], 1] if line in places else line)
    return steps
