"""Each pattern that New team offers works as it is made."""

import json

import pytest

from agents_app.engine.team.checks import check
from agents_app.runtime.teams import examples
from tests.support.simulation import Simulation, texts
from tests.support.teams import say, use

STARTERS = examples.starters()
MESSAGE = "Why was I charged twice?"


def start(name, **scripts):
    replies = {
        agent: [say(each) if isinstance(each, str) else each for each in script]
        for agent, script in scripts.items()
    }
    return Simulation(STARTERS[name] | {"model": "openai/any"}, replies).say(MESSAGE)


def history(run, agent):
    return list(texts(run.requests[agent][-1]))


def answers(run):
    assert run.status == "idle"
    return [text for _, text in run.replies]


def review(verdict):
    return json.dumps({"note": "Be concrete.", "verdict": verdict})


@pytest.mark.parametrize("name", STARTERS)
def test_a_starter_draws_no_warning(name):
    assert check(STARTERS[name] | {"model": "openai/any"}).issues == []


@pytest.mark.parametrize(
    ("label", "branch"),
    [("billing", "billing"), ("**Technical.**", "technical"), ("other", "general"), ("No idea", "general")],
)
def test_the_routers_branch_is_sent_the_message_and_not_the_label(label, branch):
    run = start("router", sorter=[label], **{branch: ["Here is why."]})
    assert history(run, branch) == [MESSAGE]
    assert answers(run) == ["Here is why."]


def test_each_step_of_the_pipeline_works_on_the_one_before():
    run = start("pipeline", outliner=["Points."], writer=["Text."], editor=["Better text."])
    assert [history(run, name) for name in ("outliner", "writer", "editor")] == [
        [MESSAGE],
        ["Points."],
        ["Text."],
    ]
    assert MESSAGE in run.saw("writer")
    assert answers(run) == ["Better text."]


def test_the_fan_out_combines_views_that_did_not_see_each_other():
    views = {"benefits": "Good.", "risks": "Bad.", "alternatives": "Other."}
    run = start("fan-out", summariser=["Do it."], **{name: [text] for name, text in views.items()})
    assert [history(run, name) for name in views] == [[MESSAGE]] * 3
    assert json.loads(*history(run, "summariser")) == views
    assert MESSAGE in run.saw("summariser")
    assert answers(run) == ["Do it."]


@pytest.mark.parametrize("verdicts", [["revise", "pass"], ["revise"] * 3])
def test_the_review_loop_answers_with_its_last_draft(verdicts):
    drafts = [f"Draft {number}." for number in range(len(verdicts))]
    run = start("review-loop", writer=drafts, critic=map(review, verdicts))
    assert all(text in run.saw("writer") for text in (MESSAGE, drafts[-2], "Be concrete."))
    assert history(run, "critic") == answers(run) == drafts[-1:]


def test_the_review_loop_starts_afresh_on_the_next_message():
    run = start("review-loop", writer=["First.", "Second."], critic=[review("pass")] * 2).say("Another.")
    assert "First." not in run.saw("writer")
    assert answers(run) == ["First.", "Second."]


def test_the_supervisor_answers_from_its_specialists():
    lead = [use("analyst", request="Why?"), use("writer", request="Say sorry."), "We are sorry."]
    run = start("supervisor", supervisor=lead, analyst=["A retry."], writer=["Sorry."])
    assert {"A retry.", "Sorry."} <= set(history(run, "supervisor"))
    assert answers(run) == ["We are sorry."]
