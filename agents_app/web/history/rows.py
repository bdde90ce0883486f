"""Sessions as table rows. These pages read what is stored beside a log, and never the log."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, F, Func, IntegerField, OuterRef, Q, QuerySet, Subquery, Value, Window
from django.db.models.functions import RowNumber

from agents_app.engine.search import Query
from agents_app.engine.text import counted, shorten
from agents_app.models import Problem, Session, Team
from agents_app.runtime.sessions import search
from agents_app.runtime.sessions.filters import SessionFilter
from agents_app.runtime.sessions.search_index import Passage
from agents_app.web import figures
from agents_app.web.sessions.event_rows.base import Tone
from agents_app.web.sessions.links import event_url

MAX_CAUSES = 3  # on one row

STATUSES: dict[str, tuple[str, Tone]] = {
    "running": ("Running", "busy"),
    "waiting": ("Waiting for you", "wait"),
    "idle": ("Idle", ""),
    "failed": ("Failed", "bad"),
    "stopped": ("Stopped", ""),
}


def status_of(session: Session) -> tuple[str, Tone]:
    return ("Queued", "wait") if session.is_queued else STATUSES[session.status]


def for_listing(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """Load the names of the sessions' teams and owners, and skip the columns that can be large."""
    return sessions.select_related("version__team", "owner").only(
        *("title", "source", "origin", "forked_at", "status", "created", "updated", "owner__username"),
        *("summary", "cost", "running_seconds", "preview", "end_user", "metadata", "lease_until"),
        *("version__number", "version__team__name", "version__team__deleted"),
    )


def team_choices() -> list[tuple[int, str]]:
    """Deleted teams are included, because their sessions can still be read."""
    teams = Team._base_manager.order_by("name", "pk").values_list("pk", "name", "deleted")
    return [(pk, f"{name} (deleted)" if deleted else name) for pk, name, deleted in teams]


class Cause(NamedTuple):
    """A session's problems of one cause."""

    first: Problem
    times: int
    is_wanted: bool  # The filter asks for it.

    @property
    def url(self) -> str:
        return event_url(self.first.session_id, self.first.seq)


Marked = list[tuple[str, bool]]  # the pieces of a text, each with whether it matches the search


@dataclass(frozen=True)
class Row:
    session: Session
    causes: Sequence[Cause] = ()
    hit: Passage | None = None
    typed: str = ""  # the search
    fork_number: int = 0  # among its origin's forks

    @property
    def url(self) -> str:
        """The session at the event that the reader is looking for, if the filter says which that is."""
        if self.causes and self.causes[0].is_wanted:
            return self.causes[0].url
        return self.hit_url

    @property
    def hit_url(self) -> str:
        return event_url(self.session.pk, self.hit.seq if self.hit else None)

    @property
    def title(self) -> Marked:
        return self._marked(str(self.session))

    @property
    def passage(self) -> Marked:
        """Empty if the title shows the same text."""
        if not (self.hit and self.hit.seq) or self.hit.text == self.session.title:
            return []
        return self._marked(self.hit.text)

    @property
    def shown_causes(self) -> Sequence[Cause]:
        return self.causes[:MAX_CAUSES]

    @property
    def other_problems(self) -> int:
        return sum(cause.times for cause in self.causes[MAX_CAUSES:])

    @property
    def is_recording(self) -> bool:
        return self.session.source == Session.Source.IMPORTED

    @property
    def status(self) -> tuple[str, Tone]:
        return ("Recording", "") if self.is_recording else status_of(self.session)

    @property
    def active_agents(self) -> str:
        return "" if self.is_recording else ", ".join(self.session.summary["active_agents"])

    @property
    def error(self) -> str:
        """An error that no problem shows: that of an unreadable session, or of one not yet indexed."""
        is_shown = any(cause.first.kind == "turn_failed" for cause in self.causes)
        return "" if is_shown else shorten(self.session.summary["error"] or "", 200)

    @property
    def duration(self) -> str:
        return figures.duration(self.session.running_seconds) if self.session.running_seconds else ""

    @property
    def cost(self) -> str:
        """The cost, or else the tokens. It is only a lower bound if some call's price is unknown."""
        usage = self.session.summary["usage"]
        if cost := usage["cost"] or self.session.cost:
            return f"{'' if usage['cost'] else '≥ '}{figures.dollars(cost)}"
        if tokens := usage["input_tokens"] + usage["output_tokens"]:
            return counted(tokens, "token")
        return figures.dollars(0) if usage["model_calls"] and usage["cost"] == 0 else ""

    @property
    def calls(self) -> str:
        return counted(calls, "call") if (calls := self.session.summary["usage"]["model_calls"]) else ""

    def _marked(self, text: str) -> Marked:
        spans = Query.parse(self.typed).spans(text) if self.typed else []
        cuts = [0, *(cut for span in spans for cut in span)]
        pieces = (text[start:end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True))
        return [(piece, position % 2 == 1) for position, piece in enumerate(pieces)]


def load(ids: Sequence[UUID], chosen: SessionFilter) -> list[Row]:
    """The rows of these sessions, in this order."""
    earlier_forks = Session.objects.filter(
        origin=OuterRef("origin"), source=OuterRef("source"), created__lte=OuterRef("created")
    )
    fork_number = Subquery(
        earlier_forks.values(count=Func("pk", function="COUNT", output_field=IntegerField()))
    )
    listed = for_listing(Session.objects.all()).annotate(fork_number=fork_number).prefetch_related("tags")
    by_id = listed.in_bulk(ids)
    causes, hits = _causes(ids, chosen.wanted_problems()), search.hits(by_id.values(), chosen.q)
    return [
        Row(by_id[pk], causes[pk], hits.get(pk), chosen.q, by_id[pk].fork_number) for pk in ids if pk in by_id
    ]


def _causes(ids: Sequence[UUID], wanted: Q) -> dict[UUID, list[Cause]]:
    """Each session's causes in the order of its log, but with those that the filter asks for first."""
    # A failed turn has the fingerprint of the problem that caused it, and still gets a line of its own.
    same_cause = [F("session"), F("fingerprint"), F("kind")]
    problems = Problem.objects.filter(session__in=ids).annotate(
        position=Window(RowNumber(), partition_by=same_cause, order_by="seq"),
        times=Window(Count("pk"), partition_by=same_cause),
        is_wanted=wanted or Value(False),
    )
    causes = defaultdict(list)
    for first in problems.filter(position=1).order_by("-is_wanted", "seq"):
        causes[first.session_id].append(Cause(first, first.times, first.is_wanted))
    return causes
