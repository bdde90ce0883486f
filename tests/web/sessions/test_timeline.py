"""What the timeline says, and how much of it."""

import pytest

from agents_app.engine.effects import ModelReply
from agents_app.engine.log import events
from agents_app.engine.log.events import ApprovalKind
from agents_app.web.sessions import pending, rendering
from agents_app.web.sessions.event_rows import base
from tests.support.simulation import Simulation
from tests.support.teams import agent, call, calls, say, team, use
from tests.web.sessions.runs import SOLO, TRIP, seq_of, trip


@pytest.mark.parametrize("event_class", events.TYPES.values())
def test_every_kind_of_event_has_rows(event_class):
    assert base.rows_for.dispatch(event_class) is not base.rows_for.dispatch(object)


def test_every_kind_of_approval_has_labels():
    assert set(pending.LABELS) == set(ApprovalKind.__args__)


def test_each_level_adds_to_the_one_before(show):
    page = show(trip())
    conversation, usual, everything = (page.read(level=each) for each in ("conversation", "", "everything"))
    assert conversation == (
        "Plan it. booker Window or aisle? Window. lead handed over to greeter greeter Safe travels."
    )
    for detail in (
        "lead asked 2 agents at once",
        "look(city: Oslo) ✓ look result",
        "returned: Seat 4A",
    ):
        assert detail in usual
        assert detail in everything
    assert "stored its answer as sky" not in usual
    assert "stored its answer as sky" in everything


def test_a_filter_keeps_one_agent_and_the_users_messages(show):
    shown = show(trip()).read(agent="booker")
    assert shown.startswith("Plan it. booker from lead: A seat")
    assert "scout" not in shown
    assert "Safe travels." not in shown


def test_agents_asked_at_once_are_counted_though_the_window_cuts_some_off(show):
    delegations = calls(*(call("scout", request=city) for city in "abc"))
    run = Simulation(TRIP, {"lead": [delegations, say("Done.")], "scout": lambda request: say("Sun.")}).say(
        "Go."
    )
    first_done = seq_of(run, events.FrameEnded)
    shown = show(run).read(**{"from": first_done + 1})
    assert (shown.count("Sun."), "lead asked 3 agents at once" in shown) == (2, True)


def test_reasoning_is_collapsed(show):
    run = Simulation(SOLO, {"lead": [ModelReply("Four.", reasoning="Two and two.")]}).say("Go.")
    assert "<details><summary>lead’s reasoning</summary><p>Two and two.</p>" in show(run).panes()["timeline"]


def test_a_queued_message_waits_at_the_end(show):
    run = Simulation(SOLO, {"lead": [use("act"), say("One."), say("Two.")]}).send("First.").send("Second.")
    assert show(run.perform()).read().endswith("act() running Second. queued")
    assert show(run.run()).read().endswith("lead One. Second. lead Two.")


def test_a_queued_message_that_a_task_takes_up_follows_its_question(show):
    document = team(agent("lead", sub_agents=["booker"]), agent("booker", "task"))
    scripts = {"lead": [use("booker", request="Book")], "booker": [say("Where?"), say("When?")]}
    text = show(Simulation(document, scripts).send("Go.").send("To Oslo.").run()).read()
    assert text.count("To Oslo.") == 1
    assert text.index("Where?") < text.index("To Oslo.") < text.index("When?")


def test_a_long_session_is_held_a_window_at_a_time(show):
    run = Simulation(SOLO, lambda request: say("Noted."))
    for number in range(100):
        run.say(f"Message {number}.")
    page = show(run)
    latest, earliest = page.read(), page.read(**{"from": 1})
    assert latest.startswith("500 earlier events")
    assert latest.count("Noted.") <= rendering.WINDOW / 7
    assert "Message 99." in latest
    assert earliest.startswith("Message 0.")
    assert earliest.endswith("301 later events")
    assert page.read(at=351).endswith("Message 49. lead Noted.")


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ('{"sky": "<b>snow</b>", "days": [1, {"wind": 2}]}', "sky <b>snow</b> days 1 wind 2"),
        ('```json\n{"sky": "snow"}\n```', "sky snow"),
        ("[1] is the source.", "[1] is the source."),
        ('{"sky": "sno', '{"sky": "sno'),
        ("{}", "{}"),
    ],
)
def test_a_reply_that_is_an_object_is_shown_as_its_fields(reply, shown, show):
    run = Simulation(SOLO, {"lead": [say(reply)]})
    run.say("Go")
    assert show(run).read(level="conversation").partition(" JSON ")[0] == f"Go lead {shown}"
