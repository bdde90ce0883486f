"""How the page shows what guards and hooks did."""

import pytest

from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, schema, team, tool, transfer, use


def guarded(guard, *replies):
    document = team(
        agent("lead", tools=["look"], guards=[guard]), tools=[tool("look", schema(city="string"))]
    )
    return Simulation(document, {"lead": replies}).say("Is it wet in Paris?")


def test_a_blocked_message_gets_the_guards_words(show):
    page = show(guarded({"at": "input", "matches": "Paris", "action": "block", "message": "Not served."}))
    assert page.read(level="conversation").endswith(
        "lead was kept from reading this message by a guard: Not served."
    )


@pytest.mark.parametrize(
    ("action", "title"),
    [
        ("block", "And in Rome?"),
        ("redact", "Is it wet in [redacted]?"),
        ("confirm", "Is it wet in [redacted]?"),
    ],
)
def test_what_a_guard_looks_for_stays_out_of_the_title(show, action, title):
    run = guarded({"at": "input", "matches": "Paris", "action": action}, DONE, DONE).say("And in Rome?")
    assert show(run).read("header").startswith(title)


def test_a_session_whose_first_message_was_blocked_is_named_by_the_next(show):
    page = show(guarded({"at": "input", "matches": "Paris"}))
    assert page.read("header").startswith("New session")
    page.post("send", text="And in Rome?")
    assert page.read("header").startswith("And in Rome?")


def test_a_redacted_message_is_kept_and_marked(show):
    shown = show(guarded({"at": "input", "matches": "Paris", "action": "redact"}, DONE)).read()
    assert shown.startswith(
        "Is it wet in Paris? redacted for lead lead was not sent what a guard redacted in your message"
    )


def test_a_redaction_says_when_it_is_of_an_earlier_message(show):
    guards = [{"at": "input", "matches": "Paris", "action": "redact"}]
    document = team(agent("lead", sub_agents=["aide"]), agent("aide", guards=guards))
    run = Simulation(document, {"lead": [DONE, transfer("aide")], "aide": [DONE]}).say("Paris?").say("Hello.")
    assert "aide was not sent what a guard redacted in an earlier message of yours" in show(run).read()


def test_a_refused_call_names_who_refused_it(show):
    page = show(
        guarded({"at": "tool", "matches": "Paris", "action": "block"}, use("look", city="Paris"), DONE)
    )
    assert "look(city: Paris) ✗ Stopped by a guard" in page.read()


def test_a_held_reply_is_said_only_once_it_is_let_through(show):
    run = guarded({"at": "output", "matches": "wet", "action": "confirm"}, say("Very wet."))
    page = show(run)
    assert "Very wet." not in page.read()
    assert "Very wet. Let it through Reject… Read it in full" in page.read("pending")
    assert "Reject what a guard held" in page.get("reject", next(iter(run.state.pending))).text
    assert show(run.decide(True)).read().endswith("You approved what a guard held. lead Very wet.")


def test_a_hook_is_shown_with_its_change_and_is_no_model_call(show):
    document = team(agent("lead", hooks={"after_model": "shout"}))
    page = show(
        Simulation(document, {"lead": [say("Quiet.")]}, hooks={"shout": lambda _: "LOUD."}).say("Go.")
    )
    assert page.read().endswith(
        "The hook shout rewrote the reply of lead. LOUD. lead changed by a hook LOUD."
    )
    assert "Reply Edit and fork Quiet." in page.read("inspector", tab="reply")
    assert page.panes()["lanes"].count("bar model") == 1
