"""A period's problems, grouped by their cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from django.db.models import Count, Max, Min, Q

from agents_app.engine.log import problems
from agents_app.models import Problem
from agents_app.runtime.overview.periods import Period


class Tally(NamedTuple):
    """How many of a team's sessions had problems of one cause."""

    team: int
    fingerprint: str
    sessions: int
    failed_turns: int  # the sessions in which it made a turn fail
    failed_delegates: int
    example: int | None  # the id of the problem that was stored last
    latest: int  # when the latest of the sessions began, in Unix seconds


@dataclass(frozen=True)
class Cause:
    tally: Tally
    example: Problem
    text: str
    first_seen: datetime  # when the earliest session that had it began, even if that was before the period
    first_version: int


def tally(period: Period, team: int | None) -> list[Tally]:
    """Every cause in the period, those of the most sessions first. This is one query."""

    def sessions_that_ended_in(kind: problems.Kind) -> Count:
        return Count("session", distinct=True, filter=Q(is_consequence=True, kind=kind))

    rows = period.rows(Problem, team).values_list("team", "fingerprint")
    counts = rows.annotate(
        sessions=Count("session", distinct=True),
        failed_turns=sessions_that_ended_in("turn_failed"),
        failed_delegates=sessions_that_ended_in("delegate_failed"),
        example=Max("pk", filter=Q(is_consequence=False)),
        latest=Max("started"),
    )
    ordered = counts.filter(example__isnull=False).order_by("-sessions", "-latest", "-example")
    return list(map(Tally._make, ordered))


def describe(period: Period, team: int | None, tallies: Sequence[Tally]) -> list[Cause]:
    """Find the words and the first sight of some causes, in three queries."""
    if not tallies:
        return []
    wanted = Q(fingerprint__in={each.fingerprint for each in tallies})
    examples = Problem.objects.in_bulk([each.example for each in tallies])

    texts = defaultdict(list)
    in_period = period.rows(Problem, team).filter(wanted, is_consequence=False)
    for team_id, fingerprint, text in in_period.values_list("team", "fingerprint", "text").distinct():
        texts[team_id, fingerprint].append(text)

    ever = Problem.objects.filter(wanted).values_list("fingerprint", "team", "version")
    latest_first = ever.annotate(first=Min("started")).order_by("-first", "-version")
    firsts = {(team_id, mark): (first, version) for mark, team_id, version, first in latest_first}

    causes = []
    for each in tallies:
        key = each.team, each.fingerprint
        # A cause's sessions may have been deleted since they were counted.
        if (example := examples.get(each.example)) and key in firsts:
            text = _text(example, texts[key] or [example.text])
            first, version = firsts[key]
            causes.append(Cause(each, example, text, datetime.fromtimestamp(first, UTC), version))
    return causes


def _text(example: Problem, texts: list[str]) -> str:
    """Differing texts that quote models or users have nothing in common but their cause."""
    is_quoting = example.kind in problems.GROUPED_BY_SUMMARY
    return example.cause if is_quoting and len(texts) > 1 else problems.common_text(texts)
