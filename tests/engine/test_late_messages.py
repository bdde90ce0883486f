"""A message that says what its author saw never answers or rejects something else."""

import pytest

from agents_app.engine import commands
from agents_app.engine.commands import TooLate, Unknown
from tests.support.histories import answered, desk, paying
from tests.support.simulation import Simulation
from tests.support.teams import finish, say, use


def after_answering(*then):
    """A run whose first question somebody else has answered, and what a message had been written for."""
    scripts = {
        "lead": [use("booker", request="Book"), *then],
        "booker": [say("Cabin?"), finish(result="ok"), say("When?")],
    }
    run = Simulation(desk(), scripts).say("Book")
    expects = run.state.settled_by_message
    return run.say("Economy"), expects


def send(run, expects):
    (event,) = commands.send(run.state, "Business", expects=expects)
    return event


@pytest.mark.parametrize(
    "then",
    [use("pay", to="Ada"), use("booker", request="Again"), say("Done.")],
    ids=["approval", "question", "idle"],
)
def test_an_answer_to_a_settled_question_is_refused_whatever_came_next(then):
    with pytest.raises(TooLate, match="already been answered"):
        send(*after_answering(then))


def test_a_message_rejects_only_the_approvals_that_its_author_saw():
    run = paying("Ada", "Bo")
    first, second = run.state.pending
    assert send(run, [second, first]).rejects == (first, second)
    for unaware in ([], [first]):
        with pytest.raises(TooLate, match="lead has asked for an approval in the meantime"):
            send(run, unaware)
    with pytest.raises(TooLate, match="already been approved"):
        send(run.decide(True, first), [first, second])


def test_a_reason_for_rejecting_does_not_answer_a_question_that_came_since():
    document = desk()
    document["agents"][0] = {"name": "lead", "kind": "parallel", "sub_agents": ["payer", "desk"]}
    document["agents"] += [{"name": "payer", "tools": ["pay"]}, {"name": "desk", "sub_agents": ["booker"]}]
    scripts = {
        "payer": [use("pay", to="Ada")],
        "desk": [use("booker", request="Book")],
        "booker": [say("Cabin?")],
    }
    run = Simulation(document, scripts).say("Go")
    (approval,) = (each.id for each in run.state.pending.values() if each.kind == "approval")
    with pytest.raises(TooLate, match="booker has asked a question in the meantime"):
        send(run, [approval])


def test_a_message_that_expects_nothing_starts_a_turn_or_answers_as_a_queued_one_would():
    assert send(answered(), []).answers is None
    run, _ = after_answering(use("booker", request="Again"))
    assert send(run, []).answers == run.state.questions[0].id


def test_a_stopped_turn_and_an_unknown_id_are_named():
    run = paying("Ada")
    expects = run.state.settled_by_message
    with pytest.raises(TooLate, match="withdrawn, because the turn was stopped"):
        send(run.stop(), expects)
    with pytest.raises(Unknown):
        send(run, ["q999"])
