"""Choosing and ordering sessions. The list, the API, bulk actions and links to the list share this filter."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self

from django.db.models import Q, QuerySet
from django.db.models.lookups import Exact, GreaterThanOrEqual, In, LessThan, LessThanOrEqual
from django.utils import timezone
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from agents_app.engine.commands import Refused, Unknown
from agents_app.engine.log import events, problems
from agents_app.engine.text import clean_text, shorten
from agents_app.models import AgentFigures, Problem, Session, Tag, Team, TeamVersion
from agents_app.runtime.sessions import planning, search

MAX_QUERY_LENGTH = 200

Sort = Literal["latest", "oldest", "cost", "duration"]
# Each order ends in the id, so that no two sessions tie and a page always follows on from the one before.
ORDERS: dict[Sort, tuple[str, ...]] = {
    "latest": ("-updated", "-id"),
    "oldest": ("created", "id"),
    "cost": ("-cost", "-updated", "-id"),
    "duration": ("-running_seconds", "-updated", "-id"),
}

Number = Annotated[int, Field(ge=1, lt=2**31)]
Source = Annotated[Session.Source, WithJsonSchema({"type": "string", "enum": Session.Source.values})]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]

_MOMENT = "a date such as 2026-03-01, or a time such as 2026-03-01T14:00:00Z"
_EXPECTED = {
    "team": "the id of a team",
    "version": "a version’s number, or “draft”",
    "status": f"one of {', '.join(Session.Status.values)}",
    "source": f"one of {', '.join(Session.Source.values)}",
    "problem": f"“any”, or one of {', '.join(problems.LABELS)}",
    "since": _MOMENT,
    "until": _MOMENT,
    "min_cost": "a number of dollars, 0 or more",
    "max_cost": "a number of dollars, 0 or more",
    "q": f"{MAX_QUERY_LENGTH} characters at most",
    "sort": f"one of {', '.join(ORDERS)}",
}


class SessionFilter(BaseModel):
    """The fields are the query parameters of the list and of `GET /sessions`. A session must match all."""

    model_config = ConfigDict(frozen=True)

    q: str = Field("", max_length=MAX_QUERY_LENGTH, description="Words that must all be in the session.")
    team: Number | None = Field(None, description="The id of a team, even a deleted one.")
    version: Number | Literal["draft"] | None = Field(None, description="The version that it ran on.")
    status: events.Status | None = None
    source: Source | None = Field(None, description="How it came to be. Evals' are listed only if asked for.")
    problem: problems.Kind | Literal["any"] | None = Field(None, description="A kind of problem that it had.")
    cause: str = Field("", description="The id of a cause of problems, as the Overview links to it.")
    agent: str = Field("", description="An agent that ran. With `problem`, the agent that had the problem.")
    user: str = Field("", description="The id of an end user.")
    tag: str = ""
    since: datetime | date | None = Field(None, description="It started on or after this day or time.")
    until: datetime | date | None = Field(None, description="It started by this day, or before this time.")
    min_cost: Dollars | None = Field(None, description="In US dollars, of the calls whose price is known.")
    max_cost: Dollars | None = None
    sort: Sort = Field("latest", description="`latest` goes by activity, and `oldest` by the start.")

    @classmethod
    def parse(cls, parameters: Mapping[str, Any], teams: QuerySet[Team] | None = None) -> Self:
        """Read a query's parameters, ignoring empty ones and those of other names. Raises Refused.

        `teams` is those that a restricted caller may see. To it, any other is unknown.
        """
        try:
            chosen = cls(**{name: parameters[name] for name in cls.model_fields if name in parameters})
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            given = shorten(clean_text(str(parameters[name])), 40)
            message = f"The parameter {name} cannot be “{given}”. It must be {_EXPECTED[name]}."
            raise Refused(message, name) from None
        if chosen.team and teams is not None and not teams.filter(pk=chosen.team).exists():
            raise Unknown(f"There is no team with the id {chosen.team}.", "team")
        if chosen.team and not Team._base_manager.filter(pk=chosen.team).exists():
            raise Refused(f"There is no team with the id {chosen.team}.", "team")
        return chosen

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: dict[str, Any]) -> dict[str, Any]:
        tidied = {k: " ".join(clean_text(v).split()) if isinstance(v, str) else v for k, v in given.items()}
        if isinstance(user := given.get("user"), str):
            tidied["user"] = clean_text(user).strip()  # Inside an id, every space counts.
        return {name: value for name, value in tidied.items() if value != ""}

    @field_validator("since", "until", mode="before")
    @classmethod
    def _day_or_time(cls, given: Any) -> Any:
        """Pydantic would take a number for a timestamp, and could not tell a day from its midnight."""
        if not isinstance(given, str):
            return given
        if "T" in given:
            given = given.replace(" ", "+")  # An offset's plus sign becomes a space unless it was escaped.
        moment = datetime.fromisoformat(given) if ":" in given else date.fromisoformat(given)
        if not date.min.year < moment.year < date.max.year:
            raise ValueError("A time zone could move it off the calendar.")
        return moment

    def parameters(self) -> dict[str, Any]:
        """The query parameters that `parse` reads this filter from."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def sessions(self, among: QuerySet[Session] | None = None) -> QuerySet[Session]:
        """The matching sessions, in order. `among` is those that the reader may see."""
        found = Session.objects.all() if among is None else among
        if pasted := search.pasted_session(self.q):
            found = found.filter(pk=pasted)
        elif self.q:
            found = found.filter(search.matching(self.q))
        if self.user:
            found = found.filter(end_user=self.user)
        if not (self.source or pasted):
            found = found.filter(Session.with_policy("is_listed"))
        if self.status:  # A recording keeps the status that it was exported with, but nothing runs in it.
            found = found.filter(Session.with_policy("is_runnable"))
        # The index of each order holds all of these columns, so testing them reads no session's row.
        for lookup, column, value in [
            (In, "version", self._versions()),
            (Exact, "status", self.status),
            (Exact, "source", self.source),
            (GreaterThanOrEqual, "created", self.since and _start_of(self.since)),
            (LessThan, "created", self.until and _end_of(self.until)),
            (GreaterThanOrEqual, "cost", self.min_cost),
            (LessThanOrEqual, "cost", self.max_cost),
        ]:
            if value is not None:
                found = found.filter(lookup(planning.Unindexed(column), value))
        return found.filter(*map(planning.having, self._required_rows())).order_by(*ORDERS[self.sort])

    def is_quick_to_count(self) -> bool:
        """A count is slow if it must search, or look up a common problem, agent or tag in all of history."""
        if self.q:
            return False
        required = self._required_rows()
        return bool(self.since or self.user) or not required or any(map(planning.are_few, required))

    def wanted_problems(self) -> Q:
        """Match the problems that the filter asks for. It is empty, and so false, if it asks for none."""
        if not (self.problem or self.cause):
            return Q()
        exact = {
            "kind": self.problem != "any" and self.problem,
            "fingerprint": self.cause,
            "agent": self.agent,
        }
        return Q(**{name: value for name, value in exact.items() if value}) or Q(kind__isnull=False)

    def _required_rows(self) -> list[QuerySet[Any]]:
        """A session must have a row in each of these."""
        required: list[QuerySet[Any]] = [Tag.objects.filter(name=self.tag)] if self.tag else []
        if wanted := self.wanted_problems():
            required.append(Problem.objects.filter(wanted))
        elif self.agent:
            required.append(AgentFigures.objects.filter(agent=self.agent))
        return required

    def _versions(self) -> QuerySet[TeamVersion, Any] | None:
        if not (self.team or self.version):
            return None
        versions = TeamVersion.objects.filter(team=self.team) if self.team else TeamVersion.objects.all()
        if self.version:
            versions = versions.filter(number=None if self.version == "draft" else self.version)
        return versions.values("pk")


def _start_of(moment: date) -> datetime:
    """A day, or a time without an offset, is in the current time zone, which for a page is the reader's."""
    start = moment if isinstance(moment, datetime) else datetime.combine(moment, time.min)
    return start if start.tzinfo else timezone.make_aware(start)


def _end_of(moment: date) -> datetime:
    return _start_of(moment if isinstance(moment, datetime) else moment + timedelta(days=1))
