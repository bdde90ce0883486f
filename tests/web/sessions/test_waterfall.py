"""The waterfall is true to time, and the page has one running time."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from agents_app.engine.log import events
from agents_app.engine.replay import forks
from agents_app.engine.replay.facts import content_outline
from agents_app.engine.trace.spans import Trace
from tests.support.simulation import START, Simulation
from tests.support.teams import agent, say, team, tool, use
from tests.web.sessions.runs import SOLO, seq_of

GATED = team(agent("lead", tools=["act"]), tools=[tool("act", require_confirmation=True)])


def timed(run, *seconds, start=START):
    """The same run, in which only replies and what the user does take time: as many seconds as given."""
    log, time, delays = [], start, iter(seconds)
    for entry in run.log:
        if isinstance(entry.event, events.ModelReplied | events.UserEvent):
            time += timedelta(seconds=next(delays))
        log.append(entry._replace(time=time))
    return Simulation(run.spec.document(), {}, log=log)


def bars(lanes, kind):
    found = re.findall(rf'class="bar {kind} .*? x="([\d.]+)%" width="([\d.]+)%"', lanes)
    return [(float(left), float(width)) for left, width in found]


def ticks(lanes):
    return {label: float(left) for left, label in re.findall(r'"tick" x="([\d.]+)%" y="11">([^<]+)', lanes)}


def test_bars_and_ticks_are_to_scale(show):
    run = Simulation(SOLO, {"lead": [use("act"), say("Done.")]}).say("Go.")
    lanes = show(timed(run, 500, 2.5, 26)).panes()["lanes"]
    assert bars(lanes, "model") == [(0, 8.77), (8.77, 91.23)]
    assert ticks(lanes) == pytest.approx({f"{n} s": 100 * n / 28.5 for n in range(0, 30, 5)}, abs=0.01)
    assert "Shortened" not in lanes


def test_only_waits_for_a_person_are_shortened_and_each_is_marked(show):
    run = Simulation(GATED, {"lead": [use("act"), say("Done."), say("Bye.")]}).say("Go.")
    assert re.findall("Shortened: ([^<]+)", show(timed(run, 0, 4)).panes()["lanes"]) == ["waiting"]
    page = show(timed(run.decide(True).run().say("Thanks."), 0, 4, 360, 4, 7200, 2))
    lanes = page.panes()["lanes"]
    assert re.findall("Shortened: ([^<]+)", lanes) == ["6 min wait", "2 h wait"]
    assert bars(lanes, "model") == [(0, 32.8), (41.8, 32.8), (83.6, 16.4)]
    assert bars(lanes, "wait") == [(32.8, 9)]
    assert ticks(lanes)["6 s"] == 58.2
    assert "· 10.0 s ·" in page.read("header")


def test_the_axis_grows_while_a_call_is_slow(show):
    run = Simulation(SOLO, {"lead": [use("act")]}).send("Go.").perform()
    lanes = show(timed(run, 0, 1, start=timezone.now() - timedelta(seconds=50))).panes()["lanes"]
    assert bars(lanes, "model")[0][1] <= 2
    assert bars(lanes, "tool")[0][1] >= 98


def test_a_fork_has_the_same_running_time_on_its_page_in_the_list_and_in_compare(show):
    run = timed(Simulation(SOLO, {"lead": [use("act"), say("Done.")]}).say("Go."), 0, 3, 20)
    at, later = seq_of(run, events.CallFinished) + 1, START + timedelta(days=1)
    entries = forks.plan("origin", run.log, run.team, run.team, at, None, later).entries
    forked = timed(Simulation(SOLO, {"lead": [say("Again.")]}, log=entries).run(), 0, 3, 86_400, 2)
    page = show(forked)
    assert "· 5.0 s · 1 call since the fork" in page.read("header")
    assert "lead ✓ 5.0 s" in page.read("tree")
    assert "Time 2.0 s 5.0 s 5.0 s" in page.read("inspector", tab="cost")
    assert max(ticks(page.panes()["lanes"])) == "4 s"  # The last tick has no room for its label.
    page.session.refresh_from_db()
    assert content_outline(Trace.of(forked.log)).seconds == page.session.running_seconds == 5


def test_only_a_session_whose_turn_is_open_says_live(show):
    run = Simulation(GATED, {"lead": [use("act"), say("Done.")]}).say("Go.")
    assert "Live" in show(run).read("playback")
    assert "Go live" in show(run).read("playback", at=2)
    page = show(run.decide(True).run())
    for at in ("", 2):
        assert "live" not in (page.read("playback", at=at) + page.read("composer", at=at)).lower()
