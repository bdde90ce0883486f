from datetime import timedelta

import pytest
from django.utils import timezone

from agents_app.engine.log.summary import StoredUsage
from agents_app.runtime.sessions import forks, recordings
from tests.support.histories import answered, asking, failed, paying

pytestmark = pytest.mark.django_db


def charts(client, **query):
    return {chart.title: chart for chart in client.get("/sessions/charts/", query).context["charts"]}


def test_days_add_up_the_teams_own_sessions_in_the_period(client, store, django_assert_num_queries):
    now = timezone.now()
    session = store(answered(cost=0.5))
    store(failed())
    store(answered(cost=0.25), created=now - timedelta(2))
    store(answered(cost=8), created=now - timedelta(8))
    store(answered(cost=100, name="Other"))
    recordings.import_recording(recordings.export(session).encode())
    with django_assert_num_queries(3):  # One asks whether accounts exist.
        week = charts(client, team=session.version.team_id, days=7)
    assert [column.label for column in week["Sessions"].columns] == ["0", "0", "0", "0", "1", "0", "2"]
    assert [column.height for column in week["Cost"].columns][-3:] == [50, 0, 100]
    assert [chart.total for chart in week.values()] == ["3", "1", "$0.75"]
    assert week["Failures"].note == "33.3% had a failed turn"
    assert charts(client, team=session.version.team_id)["Cost"].total == "$8.75"


def test_time_is_split_by_agent_and_leaves_out_waiting(client, store):
    store(asking())
    store(paying("a").decide(True))
    rows = client.get("/sessions/charts/").context["agents"]
    # A simulated call takes a second, and has 15 tokens and no price.
    assert [(row.name, row.usage) for row in rows] == [
        ("lead", StoredUsage(3, 1, 3, 45, 0, 2)),
        ("booker", StoredUsage(1, 0, 1, 15, 0, 1)),
    ]
    assert [(row.model_width, row.tool_width) for row in rows] == [(75, 25), (25, 0)]


def test_an_unknown_price_is_never_shown_as_zero(client, store):
    store(answered(cost=None))
    assert charts(client)["Cost"].total == "unknown"
    store(answered(cost=0.5))
    assert charts(client)["Cost"].total == "at least $0.50"


def test_a_fork_does_not_count_what_its_origin_paid_for(client, store):
    run = answered(cost=0.5)
    at = run.send("Again").state.transcript[-1].seq
    forks.fork(store(run), at)
    assert [chart.total for chart in charts(client).values()] == ["2", "0", "$0.50"]


def test_nothing_to_chart_is_said_plainly(client, store):
    assert "No teams yet" in client.get("/sessions/charts/").text
    store(answered(), created=timezone.now() - timedelta(40))
    assert "No sessions in the last 30 days" in client.get("/sessions/charts/?days=x").text
    assert "There is no such team" in client.get("/sessions/charts/?team=x").text
