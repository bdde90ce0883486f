"""The small rows that are derived from a log, so that lists and figures never fold one.

An append writes the rows for its own events, in its transaction. `backfill` writes them for the sessions that
an earlier release stored. The rows can always be built again from the log: after a change to what they hold,
raise `VERSION`, and workers rebuild them in the background.
"""

from bisect import bisect_right
from typing import Any

from django.db.models import Model

from agents_app.engine.log import summary
from agents_app.engine.log.state import State
from agents_app.models import Problem, Session

VERSION = 1


def rows(session: Session, state: State, after: int = 0) -> list[Model]:
    """The rows for the events after `after`. Call this outside the transaction, which others wait for."""
    first_new = bisect_right(state.problems, after, key=lambda problem: problem.seq)
    return [Problem.of(session, problem) for problem in state.problems[first_new:]]


def columns(state: State) -> dict[str, Any]:
    """The columns of the session's own row that the list sorts by, filters by and shows."""
    return {
        "cost": round(state.usage.known_cost, 8),
        "running_seconds": round(state.running_seconds, 3),
        "preview": summary.preview(state),
    }


def write(new_rows: list[Model]) -> None:
    """Store the rows, inside the caller's transaction."""
    for model in dict.fromkeys(map(type, new_rows)):
        of_model = [row for row in new_rows if type(row) is model]
        for row in of_model:
            row.pk = None  # A job that was rolled back runs again, and the ids that it was given are void.
        model._default_manager.bulk_create(of_model, batch_size=500)


def clear(session: Session) -> None:
    """Delete every row that `rows` gives."""
    session.problems.exclude(kind="rated_down").delete()
