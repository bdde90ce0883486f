import html
import re
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from django.utils import timezone

from agents_app.models import Session, Team
from agents_app.runtime.sessions import feedback, forks, recordings
from agents_app.runtime.teams import repository
from agents_app.web.figures import percent
from agents_app.web.overview import page as overview_page
from dashboard.middleware import ZONE_COOKIE
from tests.support import histories, troubles
from tests.support.session_pages import text_of
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, team, use
from tests.support.troubles import keep

pytestmark = pytest.mark.django_db


def address(session):
    return f"/teams/{session.version.team_id}/overview/"


def listed(client, url):
    return client.get(url).context["page"].paginator.count


def part(response, name):
    return re.search(rf'<section id="{name}".*?</section>', response.text, re.DOTALL)[0]


def test_home_is_the_overview_once_there_are_sessions(client):
    assert client.get("/").url == "/teams/"
    assert "No sessions in the last 14 days" in client.get("/overview/").text
    keep(histories.answered())
    assert client.get("/").url == "/overview/"


def test_the_address_of_the_charts_keeps_its_team_even_a_deleted_one(client):
    session = keep(histories.answered())
    Team.objects.update(deleted=timezone.now())
    response = client.get(f"/sessions/charts/?team={session.version.team_id}&days=90", follow=True)
    assert response.redirect_chain == [(f"{address(session)}?period=90d", 302)]
    assert "$0.25" in response.text
    assert client.get("/sessions/charts/?days=7").url == "/overview/"
    for unknown in ("x", "99999", "9" * 30, "²"):
        assert client.get("/sessions/charts/", {"team": unknown}, follow=True).status_code == 404


def test_an_unknown_period_is_named(client):
    assert (
        "There is no period “7d”, so this page shows the last 14 days"
        in client.get("/overview/?period=7d").text
    )


@pytest.mark.parametrize("period", ["24h", "14d"])
def test_each_figure_leads_to_as_many_sessions_as_it_counts(client, period):
    client.cookies[ZONE_COOKIE] = "Asia/Kathmandu"
    now, runs = timezone.now(), [each.run for each in troubles.troubles()[::3]]
    sessions = [
        keep(run, now - timedelta(hours=7 * n)) for n, run in enumerate([*runs, troubles.refund(version=2)])
    ]
    keep(troubles.refund(), now - timedelta(days=15))
    keep(histories.failed())
    keep(Simulation(troubles.support(), {}))  # Nobody has written in it.
    keep(Simulation(troubles.support(), {}).send("Hi"))  # Its first agent is at work.
    recordings.import_recording(recordings.export(sessions[0]).encode())
    forks.fork(sessions[0], len(runs[0].log) - 1)

    for url in (address(sessions[0]), "/overview/"):
        context = client.get(url, {"period": period}).context
        with timezone.override("Asia/Kathmandu"):
            page = context["overview"]
            groups = [*page.versions, *page.agents] if context["team"] else page.teams
            rows, causes = [page.whole, *page.latest_first, *groups], page.causes
        assert page.whole.totals.sessions == {"24h": 6, "14d": 8}[period] + (not context["team"])
        for row in rows:
            assert listed(client, row.url) == row.totals.sessions, row.name
            assert listed(client, row.problems_url) == row.totals.with_problem, row.name
        assert causes
        for row in causes:
            assert listed(client, row.url) == row.cause.tally.sessions
        assert [
            (words, listed(client, url)) for words, url in context["now"].counts if "running" in words
        ] == [("1 running", 1)]


def test_days_begin_at_the_readers_midnight(client):
    session = keep(histories.answered(), datetime(2030, 5, 5, 18, 30, tzinfo=UTC))
    for zone, day in {"Asia/Kolkata": "Mon 6 May", "Asia/Karachi": "Sun 5 May"}.items():
        client.cookies[ZONE_COOKIE] = zone
        with patch("django.utils.timezone.now", return_value=datetime(2030, 5, 7, tzinfo=UTC)):
            response = client.get(address(session))
        ((url, label),) = set(
            re.findall(r'<a href="([^"]+)" tabindex="0"><title>([^<]+): 1 session', response.text)
        )
        assert (label, listed(client, html.unescape(url))) == (day, 1)
        assert f'data-time-zone="{zone}"' in response.text


def test_a_trial_counts_as_the_draft(client):
    session = keep(run := histories.answered())
    with patch.object(
        repository, "store", lambda document: repository.snapshot(session.version.team, document)
    ):
        keep(run)
    versions = client.get(address(session)).context["overview"].versions
    assert [(row.name, listed(client, row.url)) for row in versions] == [("v1", 1), ("draft", 1)]


def test_an_unknown_price_is_never_shown_as_zero(client):
    session = keep(histories.answered(cost=None))
    keep(histories.asking())
    response = client.get(address(session))
    assert "Cost unknown 2 sessions lack a price" in text_of(response.text)
    assert 'class="unknown"' in response.text
    assert "$" not in response.text
    keep(histories.answered(cost=0.5))
    response = client.get(address(session))
    assert "Cost at least $0.50" in text_of(response.text)
    assert "≥ $0.50" in part(response, "traffic")


def test_the_drawing_shows_traffic_and_the_table_keeps_what_each_agent_used(client):
    for run in [troubles.refund()] * 8 + [troubles.refund(error="HTTP 500"), troubles.question()]:
        session = keep(run)
    response = client.get(address(session))
    drawing = response.context["overview"].drawing
    traffic = {each.handle.agent: each.traffic for each in drawing.agents}
    assert (traffic["refunds"].note, traffic["refunds"].badge.text) == ("9 runs · 8.0 s · $0.018", "11%")
    assert (traffic["planner"].note, traffic["planner"].url, traffic["desk"].badge) == ("no runs", "", None)
    weights = {edge.follows: edge.classes.split("weight-")[1][0] for edge in drawing.edges if edge.follows}
    assert [weights[name] for name in ("desk", "policy", "planner")] == ["5", "2", "0"]
    assert "refunds 9 1 11% 9 8.0 s 18.0 s 9.0 s 18 23,040 $0.018" in text_of(part(response, "by-agent"))


def test_a_cause_reads_as_its_errors_do_and_says_since_when(client):
    now = timezone.now()
    keep(troubles.refund(error="Order 7 gave HTTP 500"), now - timedelta(days=20))
    for order in (1041, 1042):
        session = keep(troubles.refund(error=f"Order {order} gave HTTP 500", version=2), now)
    keep(troubles.question(*[use("search")] * 9, version=2), now)
    feedback.rate(session, troubles.refund().state.transcript[-1].seq, is_up=False, note="<b>Rude</b>")
    response = client.get(address(session))
    text = text_of(part(response, "causes"))
    assert "3 causes" in text
    assert "get_order failed. Order … gave HTTP 500 refunds 2 sessions since v1, 20 days ago" in text
    assert "same result. failed the turn in 1 session policy 1 session since v2, today" in text
    assert "&lt;b&gt;Rude" in response.text
    (limit,) = (row for row in response.context["overview"].causes if row.consequences)
    assert listed(client, limit.consequences[0][1]) == 1


def test_many_causes_come_in_pages(client, monkeypatch):
    monkeypatch.setattr(overview_page, "CAUSES_PER_PAGE", 2)
    for error in ("Locked", "Gone", "Gone", "Late"):
        keep(troubles.refund(error=error))
    pages = [client.get("/overview/", {"page": n}).context["overview"].causes for n in (1, 2)]
    assert [[row.cause.text.split()[-1] for row in rows] for rows in pages] == [["Gone", "Late"], ["Locked"]]


def test_now_shows_who_is_at_work_who_waits_and_how_far_a_list_is(client):
    scripts = {"sorter": [say("research")], "planner": [troubles.PLAN], "researcher": [DONE]}
    session = keep(Simulation(troubles.support(), scripts).send("Compare").perform().perform().perform())
    keep(troubles.refund(first=use("pay")))
    keep(troubles.refund())
    keep(histories.asking())
    response = client.get(f"{address(session)}now/")
    text = text_of(response.text)
    assert "1 running 1 waiting" in text
    assert "researcher 1 of 3" in text
    assert "desk › refunds waits for approval" in text
    assert response.context["now"].statuses == {"researcher": "busy", "refunds": "waiting"}
    assert "lead › booker waits for an answer" in text_of(client.get("/overview/now/").text)


def test_now_names_the_end_user_who_waits(client):
    keep(histories.asking())
    Session.objects.update(end_user="customer-17")
    text = text_of(client.get("/overview/now/").text)
    assert ("Team and user" in text, "v1 · customer-17" in text) == (True, True)


def test_a_session_from_an_earlier_release_shows_now_and_the_figures_say_that_they_are_incomplete(client):
    session = keep(histories.paying("Ada"), index_version=0)
    summary = Session.objects.get().summary
    Session.objects.update(summary={key: summary[key] for key in summary.keys() - {"at_work", "since"}})
    text = text_of(client.get(address(session)).text)
    assert "lead waits for approval" in text
    assert "still reading 1 session" in text


def test_the_number_of_queries_does_not_grow(client, django_assert_num_queries):
    session = keep(troubles.refund(error="HTTP 500"))
    keep(troubles.refund(first=use("pay")))
    keep(Simulation(troubles.support(), {}).send("Hi"))
    for more in ([], [each.run for each in troubles.troubles(version=2)]):
        for run in more:
            keep(run)
            keep(Simulation(team(agent("solo"), name=f"Team {len(run.log)}"), {}).send("Hi"))
        # One query of each asks whether accounts exist.
        for url, count in {address(session): 16, "/overview/": 13, f"{address(session)}now/": 6}.items():
            with django_assert_num_queries(count):
                client.get(url)


def test_rounding_never_hides_a_problem_or_a_success():
    shares = [0, 0.00001, 0.059, 0.0999, 0.22, 0.999, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "5.9%", "10%", "22%", ">99%", "100%"]
