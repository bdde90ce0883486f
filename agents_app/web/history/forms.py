"""The list's filter as controls and as chips, and the form that uploads a recording."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import NamedTuple

from django import forms
from django.http import QueryDict
from django.utils import dateformat, timezone

from agents_app.adapters.files.recordings import MAX_BYTES
from agents_app.engine.log import problems
from agents_app.models import Agent, Problem, Session, Tag, TeamVersion
from agents_app.runtime.sessions.filters import MAX_QUERY_LENGTH, SessionFilter
from agents_app.web.history import rows
from agents_app.web.widgets.fields import LITERAL

MAX_CHOICES = 200

STATUSES = {status: label for status, (label, _) in rows.STATUSES.items()}
SOURCE_LABELS = {"started": "Started here", "forked": "Forks", "imported": "Recordings", "eval": "Evals"}
SOURCES = {source: SOURCE_LABELS[source] for source in Session.Source.values}
PROBLEMS = {"any": "of any kind", **{str(kind): label for kind, label in problems.LABELS.items()}}
SORTS = {"latest": "Latest first", "oldest": "Oldest first", "cost": "Highest cost", "duration": "Longest"}


class Chip(NamedTuple):
    """One condition of the filter, in words."""

    name: str
    label: str
    value: str


def _date_field(label: str) -> forms.DateField:
    return forms.DateField(label=label, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))


def _dollar_field(label: str) -> forms.FloatField:
    return forms.FloatField(label=label, min_value=0, widget=forms.NumberInput({"placeholder": "$"}))


class SessionFilterForm(forms.Form):
    """Only shows a filter. `SessionFilter` reads and checks the parameters, as it does for the API."""

    use_required_attribute = False

    q = forms.CharField(
        label="Search",
        max_length=MAX_QUERY_LENGTH,
        widget=forms.SearchInput({"placeholder": "Search messages, calls and results"}),
    )
    team = forms.ChoiceField()
    problem = forms.ChoiceField(choices={"": "Any outcome", **PROBLEMS, "any": "With a problem"})
    sort = forms.ChoiceField(label="Order", choices=SORTS)

    status = forms.ChoiceField(choices={"": "Any", **STATUSES})
    version = forms.ChoiceField()
    agent = forms.ChoiceField()
    user = forms.CharField(label="End user", widget=forms.TextInput({"placeholder": "Their id", **LITERAL}))
    tag = forms.ChoiceField()
    source = forms.ChoiceField(label="Origin", choices={"": "Any", **SOURCES})
    since = _date_field("Started from")
    until = _date_field("Started until")
    min_cost = _dollar_field("Cost at least")
    max_cost = _dollar_field("Cost at most")

    def __init__(self, chosen: SessionFilter) -> None:
        # A date control cannot show a time, such as the Overview links with. Its chip does.
        super().__init__(initial={name: value for name, value in chosen if not isinstance(value, datetime)})
        self.chosen = chosen
        self.teams = dict(rows.team_choices())
        of_team = {"team": chosen.team} if chosen.team else {}
        numbers = TeamVersion.objects.filter(**of_team).exclude(number=None).order_by("-number")
        agents = Agent.objects.filter(**of_team).order_by("name")
        self._offer("team", self.teams, blank="All teams")
        self._offer("version", [*numbers.values_list("number", flat=True).distinct()[:MAX_CHOICES], "draft"])
        self._offer("agent", agents.values_list("name", flat=True).distinct()[:MAX_CHOICES])
        self._offer("tag", Tag.objects.values_list("name", flat=True).distinct()[:MAX_CHOICES])

    @property
    def in_panel(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in ("q", "team", "problem", "sort")]

    def chips(self) -> Iterator[Chip]:
        for name, value in self.chosen:
            if name not in ("q", "sort") and value not in (None, ""):
                label = self[name].label if name in self.fields else "Cause"
                yield Chip(name, str(label), self._in_words(name, value))

    def _offer(self, name: str, values: Iterable[object], blank: str = "Any") -> None:
        """The chosen value is always offered, because a link may name an agent that no draft has any more."""
        offered = dict.fromkeys(filter(None, [*values, getattr(self.chosen, name)]))
        choices = [("", blank), *((value, self._in_words(name, value)) for value in offered)]
        self.fields[name].choices = choices  # type: ignore[attr-defined]

    def _in_words(self, name: str, value: object) -> str:
        match name, value:
            case "team", int(team):
                return self.teams[team]
            case "version", int(number):
                return f"v{number}"
            case "cause", _:
                problem = Problem.objects.filter(fingerprint=str(value), is_consequence=False)[:1]
                return next((f"{each.cause} ({each.agent})" for each in problem), "one that no session has")
            case _, datetime() as time:
                return dateformat.format(timezone.localtime(time) if time.tzinfo else time, "j M Y H:i")
            case _, date() as day:
                return dateformat.format(day, "j M Y")
            case _, float(dollars):
                return f"${dollars:,.10f}".rstrip("0").rstrip(".")
        labels = {"status": STATUSES, "source": SOURCES, "problem": PROBLEMS}.get(name, {})
        return labels.get(str(value), str(value))


def without(parameters: QueryDict, *names: str) -> str:
    """The query of the list's first page without these parameters."""
    kept = parameters.copy()
    for name in (*names, "page"):
        kept.pop(name, None)
    return kept.urlencode()


class RecordingUploadForm(forms.Form):
    file = forms.FileField(
        label="Recording",
        help_text=f"A session’s JSON export, or a zip of several, up to {MAX_BYTES / 1e6:g} MB.",
        widget=forms.FileInput({"accept": ".json,.zip,application/json,application/zip"}),
    )
