"""Problems, ratings and tags on the session page."""

import re

import pytest

from agents_app.engine.effects import ModelFailure, ToolResult
from agents_app.engine.log import events
from agents_app.runtime.sessions import feedback
from tests.support.session_pages import text_of
from tests.support.simulation import Simulation
from tests.support.teams import say, use
from tests.web.sessions.runs import SOLO, seq_of


@pytest.fixture
def run():
    return Simulation(SOLO, {"lead": [say("Four.")]}).say("Two and two?")


def labels(page, **params):
    return re.findall('"problem tag bad">([^<]+)', page.panes(**params)["timeline"])


def pressed(markup):
    return re.findall(r'aria-pressed="true">(Yes|No)<', markup)


def test_problems_are_in_the_header_the_timeline_the_tree_and_the_replay(show):
    script = [use("act"), ModelFailure("permanent", "Bad key.")]
    run = Simulation(SOLO, {"lead": script}, run_tool=lambda _: ToolResult(error="HTTP 500")).say("Go.")
    page, first, second = show(run), seq_of(run, events.CallFinished), seq_of(run, events.TurnEnded)
    panes = page.panes()
    assert "2 problems Tool error lead act failed. HTTP 500 Turn failed" in text_of(panes["header"])
    assert re.findall(r'href="\?select=(\d+)', panes["header"]) == [str(first), str(second)]
    assert re.findall(r'"problem-mark" data-seq="(\d+)', panes["lanes"]) == [str(first), str(second)]
    assert 'aria-label="2 problems"' in panes["tree"]
    assert labels(page) == ["Tool error", "Turn failed"]
    assert "Tool error. act failed." in page.read("inspector", select=first)

    assert labels(page, at=first - 1) == []
    assert "problem" not in page.read("header", at=first - 1)
    for at, following in (("", first), (first, second)):
        assert f'data-key="e" href="?at={following}&' in page.panes(at=at)["playback"]


def test_an_answer_is_rated_noted_changed_and_withdrawn(show, run):
    page, seq = show(run), run.state.transcript[-1].seq
    assert page.panes()["timeline"].count('<form class="rating') == 1
    assert page.post("rate", seq, rating="down", note="It is <b>five</b>.\r\nSurely.").status_code == 204
    assert labels(page) == ["Rated down"]
    assert "1 problem Rated down lead An answer was rated down. It is <b>five</b>." in page.read("header")
    assert "&lt;b&gt;five&lt;/b&gt;.\nSurely.</textarea>" in page.get("rate", seq).text

    page.post("rate", seq, rating="up")
    assert pressed(page.get("detail").text) == ["Yes"]
    assert page.read().endswith("Helpful : It is <b>five</b>. Surely.")
    assert labels(page) == []

    page.post("rate", seq, withdraw=1)
    assert pressed(page.get("detail").text) == []
    assert page.read().endswith("Four.")


def test_a_bad_rating_says_why_and_keeps_the_note(show, run):
    page, (question, answer) = show(run), (message.seq for message in run.state.transcript)
    unrated = page.post("rate", answer, note="Keep me.")
    assert unrated.status_code == 422
    assert "Say whether the answer was helpful." in unrated.text
    assert "Keep me.</textarea>" in unrated.text
    assert "Only the team’s answers" in page.post("rate", question, rating="up").text
    assert "not a message" in page.post("rate", 10**30, rating="up").text
    assert "the limit is 2,000" in page.post("rate", answer, rating="up", note="x" * 2_001).text
    assert not page.session.ratings.exists()


def test_tags_are_added_and_removed_and_a_bad_one_stays_in_its_box(show, run):
    page = show(run)
    for name in (" needs   <review> ", "urgent", "urgent"):
        page.post("tags", name=name)
    assert "needs <review> urgent" in page.read("header")
    too_long = "x" * (feedback.MAX_TAG_LENGTH + 1)
    refused = page.post("tags", name=too_long)
    assert refused.status_code == 422
    assert f'value="{too_long}"' in refused.text
    assert "the limit is 64" in refused.text
    page.post("tags", remove="needs <review>")
    assert [tag.name for tag in page.session.tags.all()] == ["urgent"]
