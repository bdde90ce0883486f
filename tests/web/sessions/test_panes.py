"""The tree and the notices, and what holds for all panes."""

import re
from datetime import timedelta

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents_app.engine.effects import ModelReply, ToolResult, Usage
from agents_app.engine.log import events
from agents_app.engine.replay import forks
from agents_app.models import Session
from agents_app.runtime.sessions import cache
from agents_app.runtime.teams import repository
from agents_app.runtime.worker import heartbeats
from agents_app.web.sessions.panes import inspector, tree
from tests.support import chance
from tests.support.session_pages import SessionPage, store, text_of
from tests.support.simulation import START, Simulation, as_outcome
from tests.support.teams import agent, say, team, use, workflow
from tests.web.sessions.runs import SOLO, TRIP, seq_of, trip


def test_replay_shows_tree_state_and_question_as_they_were(show):
    run = trip()
    page, asked = show(run), seq_of(run, events.QuestionAsked)
    early = seq_of(run, events.ToolStarted)
    assert "lead waiting on scout" in page.read("tree", at=early)
    assert "look(city: Oslo) running" in page.read(at=early)
    assert page.read("state", at=early) == ""
    assert page.read("state", at=asked) == "sky Sun."
    assert "booker needs you" in page.read("tree", at=asked)
    assert "Waiting for you: booker" in page.read("header", at=asked)
    assert "Window." not in page.read(at=asked)
    assert "hx-post" not in page.panes(at=asked)["header"]


def test_a_row_of_the_tree_holds_the_cost_of_its_subtree(show):
    def paid(cost, reply):
        return ModelReply(reply.get("text", ""), as_outcome(reply).calls, usage=Usage(10, 5, 0, cost))

    scripts = {
        "lead": [paid(0.25, use("scout", request="x")), paid(0.25, say("Done."))],
        "scout": [paid(1, say("Sun."))],
    }
    rows = show(Simulation(TRIP, scripts).say("Go.")).read("tree")
    assert re.findall(r"\$[\d.]+", rows) == ["$1.50", "$1.00"]


def test_the_steps_of_a_loop_are_numbered_by_round(show):
    document = team(workflow("edit", "loop", "pen", "ink", max_iterations=2), agent("pen"), agent("ink"))
    rows = show(Simulation(document, lambda request: say("Noted.")).say("Go.")).read("tree")
    assert re.findall(r"round (\d)", rows) == ["1", "1", "2", "2"]


def test_an_agents_time_leaves_out_waits_for_the_user(show):
    run = trip()
    answer = run.state.transcript[2].seq
    slow = [e._replace(time=e.time + timedelta(hours=e.seq >= answer)) for e in run.log]
    assert show(Simulation(TRIP, {}, log=slow)).read("tree") == show(run).read("tree")


def test_a_huge_result_stays_off_the_page_until_it_is_asked_for(show):
    result = "start " + "é" * 1_000_000 + " end"
    run = Simulation(SOLO, {"lead": [use("act"), say("Done.")]}, run_tool=lambda _: ToolResult(result))
    page, seq = show(run.say("Go.")), seq_of(run, events.ToolStarted)
    assert len(page.get("detail", select=seq).content) < 50_000
    assert "Show all 1,000,010 characters" in page.read("inspector", select=seq)
    assert "éé end Characters 1,000,001 to" in text_of(page.get("text", select=seq, part=0, page=99).text)
    assert "Characters 1 to 50,000 of 1,000,010" in page.get("text", select=seq, part=0).text
    assert page.get("text", select=seq, part=0, download=1).text == result
    assert page.get("text", select=seq, part=7).status_code == 404


@pytest.mark.parametrize(
    "query", ["at=0", "at=99999", "at=-1&select=x", "select=99999&from=99999", "level=9&tab=<", "at=²"]
)
def test_a_mangled_link_still_opens_the_session(show, query):
    page = show(trip())
    assert "Safe travels." in page.client.get(f"{page.url('detail')}?{query}").text


def test_a_banner_says_when_the_team_has_changed_and_shows_how(show):
    page = show(trip())
    assert page.read("notices") == ""
    repository.store({**TRIP, "description": "Now with trains."})
    assert "This session runs on v1, and the latest is v2." in page.read("notices")
    assert "<ins>Now with trains.</ins>" in page.get("changes").text


def test_the_page_says_when_no_worker_is_running(show, settings):
    page = show(trip())
    settings.REDIS_URL = "redis://127.0.0.1"  # Only read: with it, workers are counted in the database.
    assert "No worker is running." in page.read("notices")
    heartbeats.beat("one")
    assert page.read("notices") == ""


def test_a_recording_offers_a_fork_and_no_commands(show):
    run = Simulation(TRIP, {"lead": [use("booker", request="x")], "booker": [say("Which?")]}).say("Go.")
    panes = show(run, source=Session.Source.IMPORTED).panes()
    assert 'class="compose-area" hidden' in panes["composer"]
    assert "Fork it" in panes["composer"]
    assert "Stop" not in panes["header"]
    assert "Waiting for you" not in panes["header"]


@pytest.mark.django_db
@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(document=chance.teams(), seed=chance.seeds, data=st.data())
def test_any_event_of_any_session_looks_the_same_however_it_is_reached(client, document, seed, data):
    run = Simulation(
        document, chance.wild_model(seed), run_tool=chance.wild_tools(seed), hooks=chance.hooks(seed)
    )
    log = chance.wild_person(run, seed, moves=25).log
    if data.draw(st.booleans()):
        at = data.draw(st.integers(1, len(log)))
        entries = forks.plan("origin", log, run.team, run.team, at, None, START).entries
        log = chance.steady_person(
            Simulation(document, chance.steady_model(seed), log=entries, hooks=run.hooks), turns=0
        ).log
    with transaction.atomic():
        page = SessionPage(client, store(document, log))
        seqs = st.integers(1, len(log))
        all_params = [
            {"at": data.draw(seqs), "select": data.draw(seqs), "level": "everything"} for _ in range(4)
        ]
        for params, tab in zip(all_params, inspector.MODEL_TABS, strict=True):
            params["tab"], params["open"] = (
                tab,
                "-".join(str(e.seq) for e in log if e.event.type == "tool_started"),
            )
        warm = [page.panes(**params) for params in all_params]
        for params, expected in zip(all_params, warm, strict=True):
            cache._sessions.clear()
            assert page.panes(**params) == expected
            ids = re.findall(r' id="([^"]+)"', "".join(expected.values()))
            assert len(ids) == len(set(ids))
        transaction.set_rollback(True)


@pytest.mark.parametrize(("model", "caption"), [("first", "call 1 · first · 1.0 s"), ("", "call 1 · 1.0 s")])
def test_a_calls_caption_names_the_model_if_there_is_one(show, model, caption):
    run = Simulation(team(agent("lead", model=model)), {"lead": [say("Hello.")]}).say("Go.")
    assert caption in show(run).read("inspector")


def test_the_map_counts_a_loops_rounds_and_shows_an_agents_latest_run():
    loop = workflow("review", "loop", "writer", "critic", max_iterations=3)
    run = Simulation(team(loop, agent("writer"), agent("critic")), lambda *_: say("Again.")).send("Go")
    for _ in range(2):
        run.perform()
    assert tree.activities(run.state) == {
        "review": ("open", "round 2"),
        "writer": ("busy", ""),
        "critic": ("done", ""),
    }
