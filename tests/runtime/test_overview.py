import statistics
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents_app.engine.effects import ModelFailure, ModelReply, Usage
from agents_app.engine.log.state import MAX_TIMES
from agents_app.models import AgentFigures, Problem, Session, SessionFigures
from agents_app.models.figures import pack_times
from agents_app.runtime.overview import causes, totals
from agents_app.runtime.overview.periods import Period
from agents_app.runtime.sessions import backfill, commands, pruning
from agents_app.runtime.sessions.store import Log
from tests.support import histories, troubles
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, team, use, workflow
from tests.support.troubles import keep

pytestmark = pytest.mark.django_db


def lately():
    return Period.of_days(14, timezone.now())


def whole():
    return totals.of_sessions(lately(), None).whole


def stored(session):
    def without_ids(model):
        rows = model.objects.filter(session=session).values()
        return sorted(str({**row, "id": None, "session_id": None}) for row in rows)

    return [without_ids(model) for model in (SessionFigures, AgentFigures, Problem)]


def retried():
    priced = ModelReply("Done.", usage=Usage(10, 5, cost=0.5))
    return Simulation(histories.desk(), {"lead": [use("look"), troubles.DOWN, priced]}).say("Hi").retry()


def stopped():
    return Simulation(histories.desk(), {"lead": [use("booker", request="Book")]}).send("Hi").perform().stop()


def test_a_wait_for_a_person_is_not_part_of_the_time_to_answer():
    run = histories.paying("Ada").decide(True)
    steps = iter([3600 if entry.event.type == "approval_decided" else 1 for entry in run.log])
    session = keep(run, pace=lambda: next(steps))
    running = len(run.log) - 3  # All but the steps to the start, to the message and to the decision.
    assert whole().median == running
    lead = totals.by_agent(lately(), session.version.team_id)["lead"]
    assert (lead.median, lead.model_seconds, lead.tool_seconds, lead.tokens) == (running - 3, 2, 1, 30)


def test_a_retried_turn_is_one_answer_and_a_stopped_one_is_none():
    session = keep(run := retried())
    keep(stopped())
    assert (whole().sessions, whole().with_problem, whole().cost) == (2, 1, 0.5)
    assert whole().times == str(len(run.log) - 3)
    agents = totals.by_agent(lately(), session.version.team_id)
    assert (agents["lead"].runs, agents["booker"].runs, agents["booker"].median) == (2, 1, None)


@pytest.mark.parametrize("simulate", [retried, stopped, troubles.research, histories.asking])
@pytest.mark.django_db(transaction=True)
def test_rows_are_the_same_appended_event_by_event_at_once_or_by_the_backfill(simulate):
    run, now = simulate(), timezone.now()
    at_once = keep(run, now)
    log = Log(Session.objects.create(version=at_once.version, created=now))
    for entry in run.log:
        log.copy([entry._replace(time=now + timedelta(seconds=entry.seq))])
        log.save()
        assert set(log.session.agents.values_list("agent", flat=True)) == set(log.state.runs)
    assert stored(log.session) == stored(at_once)
    SessionFigures.objects.filter(session=log.session).delete()
    assert backfill.index_batch()
    assert stored(log.session) == stored(at_once)


@pytest.mark.django_db(transaction=True)
def test_a_turn_adds_two_statements_and_each_agent_one_in_its_first():
    run = Simulation(histories.desk(), {"lead": [use("look"), DONE] * 2})
    log, counts = Log(Session.objects.create(version=keep(run).version)), []
    for turn in (lambda: run, lambda: run.say("Hi"), lambda: run.say("Again")):
        with CaptureQueriesContext(connection) as queries:
            for entry in turn().log[log.state.seq :]:
                log.copy([entry])
                log.save()
        counts.append(sum("figures" in query["sql"][:50] for query in queries))
    assert counts == [1, 3, 2]


def test_a_worker_keeps_the_figures_and_deleting_or_pruning_takes_them_away(version, worker, model):
    model.replies += [
        ModelReply("Done.", usage=Usage(10, 5, cost=0.25)),
        ModelFailure("permanent", "No key."),
    ]
    sessions = [commands.start(version) for _ in range(2)]
    for session in sessions:
        commands.send(session.pk, "Hello")
        worker.advance(session.pk).result(60)
    assert (whole().sessions, whole().with_problem, whole().cost) == (2, 1, 0.25)
    commands.delete(sessions[0].pk)
    assert (whole().sessions, whole().with_problem, whole().cost, whole().median) == (1, 1, 0, None)
    pruning.prune(Session.objects.all())
    assert (whole().sessions, totals.by_agent(lately(), version.team_id)) == (0, {})
    assert causes.tally(lately(), None) == []


def test_a_session_keeps_the_times_of_an_agents_latest_runs_and_counts_them_all():
    items = list(range(MAX_TIMES + 5))
    each = workflow("each", "for_each", "aide", items="list", max_items=len(items))
    run = Simulation(team(each, agent("aide"), state={"list": items}), lambda _: DONE).say("Go")
    aide = totals.by_agent(lately(), keep(run).version.team_id)["aide"]
    assert (aide.runs, len(aide.times.split(","))) == (len(items), MAX_TIMES)


@pytest.mark.parametrize("times", [[4.21], [1, 3], [0.0424, 0.26, 7, 7, 7, 9.99, 59.96, 75.4, 2e6]])
def test_percentiles_are_right_to_the_precision_that_is_shown(times):
    expected = statistics.quantiles(times * 2 if len(times) == 1 else times, n=20, method="inclusive")
    found = totals.Totals(times=pack_times(times))
    assert found.median == pytest.approx(expected[9], abs=0.05)
    assert found.p95 == pytest.approx(expected[18], abs=0.05 if max(times) < 60 else 0.5)


@pytest.mark.parametrize(
    ("zone", "now"),
    [
        ("Asia/Kathmandu", "2026-03-01T05:00"),
        ("Europe/Berlin", "2026-10-25T01:30"),  # The hour is repeated.
        ("America/Santiago", "2026-09-06T15:00"),  # The day has no midnight.
        ("Australia/Lord_Howe", "2026-04-05T03:00"),  # The clocks change by half an hour.
    ],
)
def test_a_session_counts_in_the_local_hour_and_day_in_which_it_began(zone, now):
    now, run = datetime.fromisoformat(now).replace(tzinfo=UTC), Simulation(histories.desk(), {})
    with timezone.override(zone):
        for period in (Period.of_days(3, now), Period.of_hours(3, now)):
            Session.objects.all().delete()
            edges = [edge.astimezone(UTC) for edge in period.edges]
            starts = [edge - timedelta(microseconds=n) for edge in edges for n in (0, 1)]
            for start in starts:
                keep(run, start)
            assert [each.sessions for each in totals.of_sessions(period, None).over_time] == [2, 2, 2]
            assert edges[-2] <= now < edges[-1]
            assert timezone.localtime(edges[-2]).minute == 0
            if not period.is_hourly:
                assert len({timezone.localdate(start) for start in starts}) == 5


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL plans by the size of its tables")
@pytest.mark.parametrize("of_all", [False, True])
def test_sums_are_read_from_the_periods_part_of_an_index_alone(of_all):
    team_id = keep(troubles.refund(error="HTTP 500")).version.team_id
    with CaptureQueriesContext(connection) as queries:
        totals.of_sessions(lately(), None if of_all else team_id)
        causes.tally(lately(), None if of_all else team_id)
        totals.by_agent(lately(), team_id)
    for query in queries.captured_queries:
        with connection.cursor() as cursor:
            plan = [row[-1] for row in cursor.execute(f"EXPLAIN QUERY PLAN {query['sql']}")]
        assert any("COVERING INDEX" in step and "started>? AND started<?" in step for step in plan), plan
