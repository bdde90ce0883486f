"""The small rows that are derived from a log, so that lists and figures never fold one.

An append writes the rows for its own events, in its transaction. `backfill` writes them for the sessions that
an earlier release stored. The rows can always be built again from the log: after a change to what they hold,
raise `VERSION`, and workers rebuild them in the background.
"""

from typing import Any

from django.db.models import Model

from agents_app.engine.log import summary
from agents_app.engine.log.partial import position_after
from agents_app.engine.log.state import State
from agents_app.models import AgentFigures, Problem, Session, SessionFigures
from agents_app.models.figures import Figures
from agents_app.runtime import statements

VERSION = 3
BATCH_SIZE = 500  # rows in one statement


def rows(session: Session, state: State, after: int = 0) -> list[Model]:
    """The rows for the events after `after`. Call this outside the transaction, which others wait for."""
    first_new = position_after(state.problems, after)
    problems = [Problem.of(session, problem) for problem in state.problems[first_new:]]
    return [*problems, *_figures(session, state, after)]


def _figures(session: Session, state: State, after: int) -> list[Figures]:
    """A session and an agent get a row as they start. Its totals are renewed when a turn ends or pauses."""
    is_due = after == 0 or state.last_halt > after
    agents = [agent for agent, runs in state.runs.items() if is_due or runs.first > after]
    own = [SessionFigures.of(session, state)] if is_due else []
    return [*own, *(AgentFigures.of(session, state, agent) for agent in agents)]


def columns(state: State) -> dict[str, Any]:
    """The columns of the session's own row that the list sorts by, filters by and shows."""
    return {
        "cost": round(state.usage.known_cost, 8),
        "running_seconds": round(state.running_seconds, 3),
        "preview": summary.preview(state),
    }


def write(new_rows: list[Model]) -> None:
    """Store the rows, inside the caller's transaction."""
    for model in dict.fromkeys(type(row) for row in new_rows):
        of_model = [row for row in new_rows if type(row) is model]
        key = model.KEY if issubclass(model, Figures) else ()
        for start in range(0, len(of_model), BATCH_SIZE):
            statements.insert(of_model[start : start + BATCH_SIZE], replacing=key)


def clear(session: Session) -> None:
    """Delete every row that `rows` gives."""
    session.problems.exclude(kind="rated_down").delete()
    for model in (SessionFigures, AgentFigures):
        model.objects.filter(session=session).delete()
