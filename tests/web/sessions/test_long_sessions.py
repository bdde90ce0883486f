"""A long session's page starts from a checkpoint and reads excerpts, and looks as it would without them."""

import random

import pytest
from django.db import transaction

from agents_app.engine import checkpoints as saved_states
from agents_app.engine.effects import ToolResult
from agents_app.engine.log import codec, events
from agents_app.models import LOCAL, EventExcerpt, Session
from agents_app.runtime.sessions import cache, checkpoints, excerpts, following
from agents_app.web.sessions import rendering
from agents_app.web.sessions.panes import header, inspector
from tests.support.long_runs import long_run, random_team
from tests.support.session_pages import SessionPage, store
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, schema, team, tool, use

TEAM = team(agent("clerk", tools=["look"]), tools=[tool("look", schema())])
RESULTS = [
    "A long text. " * 20_000 + "The end.",
    {"rows": [{"id": n, "name": "é" * 40} for n in range(5_000)]},
]


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    for module, name, value in [
        (rendering, "WINDOW", 30),
        (rendering, "STRIDE", 10),
        (checkpoints, "EVENTS_BEHIND", 50),
        (checkpoints, "EVENTS_APART", 5),
        (saved_states, "RECENT_MESSAGES", 2),
        (saved_states, "FIRST_PROBLEMS", 2),
        (header, "MAX_PROBLEMS", 2),
    ]:
        monkeypatch.setattr(module, name, value)


def from_latest_turns(page, **params):
    """The panes as a fresh process draws them, and whether it did so without reading the whole log."""
    cache.forget(page.session.pk)
    return page.panes(**params), cache._sessions[page.session.pk]._is_partial


def from_whole_log(page, **params):
    with cache.read(page.session):
        pass
    return page.panes(**params)


@pytest.fixture
def page(client, transactional_db):
    """Eight short turns, and then one for each large result."""
    results = iter(RESULTS)
    script = [DONE] * 8 + [use("look"), DONE] * len(RESULTS)
    run = Simulation(TEAM, {"clerk": script}, run_tool=lambda _: ToolResult(next(results)))
    for _ in range(8 + len(RESULTS)):
        run.say("Go on.")
    page = SessionPage(client, Session.objects.get(pk=store(TEAM, run.log).pk))
    page.log, page.results = run.log, [e.seq for e in run.log if isinstance(e.event, events.CallFinished)]
    return page


def test_any_page_of_any_session_looks_the_same_from_a_checkpoint(client, db):
    partial = 0
    for seed in range(8):
        rng, log = random.Random(seed), long_run(document := random_team(seed), seed, 300).log
        page = SessionPage(client, store(document, log))
        recent, anywhere = range(len(log) - 20, len(log) + 1), range(1, len(log))
        for params in [
            {"level": "everything"},
            {"select": rng.choice(recent), "tab": rng.choice(inspector.MODEL_TABS), "side": "map"},
            {"at": rng.choice(recent), "select": rng.choice(rng.choice([recent, anywhere]))},
        ]:
            panes, is_partial = from_latest_turns(page, **params)
            assert panes == from_whole_log(page, **params)
            partial += is_partial
    assert partial >= 12
    transaction.set_rollback(True)  # The files' contents were never stored.


def test_a_large_result_is_read_only_when_it_is_opened(page):
    assert list(EventExcerpt.objects.order_by("seq").values_list("seq", flat=True)) == page.results
    first, second = page.results
    for params, opened in [
        ({}, []),
        ({"select": first}, [first]),
        ({"select": second - 1, "tab": "raw"}, [second]),
        ({"open": f"{first - 1}-{second - 1}"}, [first, second]),
    ]:
        panes, is_partial = from_latest_turns(page, **params)
        entries = cache._sessions[page.session.pk].entries
        assert is_partial
        assert [seq for seq in page.results if not excerpts.is_excerpt(entries[seq - 1])] == opened
        assert panes == from_whole_log(page, **params)

    cache.forget(page.session.pk)
    assert page.get("text", select=first, download=1).text.endswith(RESULTS[0])


def test_an_earlier_event_is_shown_from_the_start_of_the_log(page):
    for params in ({"at": 5}, {"select": 5}, {"from": 1}):
        panes, _ = from_latest_turns(page, **params)
        assert cache._sessions[page.session.pk].latest.start == 0
        assert panes == from_whole_log(page, **params)


def test_traces_that_have_grown_start_afresh(page, monkeypatch):
    from_latest_turns(page, select=page.results[0])
    monkeypatch.setattr(cache, "MAX_GROWTH", -cache._sessions[page.session.pk]._first_bytes)
    page.panes()
    assert excerpts.is_excerpt(cache._sessions[page.session.pk].entries[page.results[0] - 1])


async def test_a_stream_gives_every_event_whole_without_folding_the_whole_log(page):
    streamed = [item async for each in following.follow(LOCAL, page.session) for item in each.objects]
    assert streamed == list(map(codec.flatten, page.log))
    assert cache._sessions[page.session.pk].latest.start > 0


def test_a_huge_result_and_its_call_do_not_push_each_other_out_of_the_inspectors_cache(monkeypatch):
    monkeypatch.setattr(inspector, "BYTES_PER_CHARACTER", 10_000)
    call = events.ToolStarted(frame=1, call="c1", tool="read", arguments={"page": 1})
    result = events.CallFinished(frame=1, call="c1", result="A page." * 1_000)
    first = [inspector._cached_parts(each) for each in (call, result)]
    assert all(
        inspector._cached_parts(each) is parts for each, parts in zip((call, result), first, strict=True)
    )
