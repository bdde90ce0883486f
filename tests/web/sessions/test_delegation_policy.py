"""The page as the audit trail of a supervised session."""

import re

from agents_app.engine.effects import HookResult
from agents_app.engine.log import events
from agents_app.models import Session
from agents_app.web.labels import HOOK_POINTS
from agents_app.web.sessions.event_rows.base import REFUSERS
from agents_app.web.sessions.event_rows.tools import HOOK_PHRASES
from tests.support.session_pages import text_of
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, schema, team, tool, use

ASK = use("aide", request="Check it.")
PASSPORT = {"at": "input", "matches": r"X\d{7}", "action": "redact"}


def supervised(replies, rule=None, policy=None, functions=None, aide=None, **fields):
    delegation = {"rules": {"aide": rule or {}}, **(policy or {})}
    lead = agent("lead", sub_agents=["aide"], tools=["look"], delegation=delegation, **fields)
    document = team(lead, agent("aide", "single_turn", **aide or {}), tools=[tool("look", schema())])
    return Simulation(document, {"lead": replies, "aide": lambda _: say("<i>Fine.")}, hooks=functions)


def last_call(run, name):
    return max(e.seq for e in run.log if isinstance(e.event, events.ModelCalled) and e.agent == name)


def test_every_refuser_and_hook_point_has_its_words():
    assert set(REFUSERS) == set(events.Refuser.__args__)
    assert HOOK_PHRASES.keys() == HOOK_POINTS.keys()


def test_an_early_answer_and_a_delegation_past_the_cap_are_shown_with_their_reasons(show):
    run = supervised([say("Early."), ASK, ASK, DONE], {"required": True}, {"max_per_turn": 1}).say("Go.")
    page = show(run)
    assert (
        "not accepted Early. lead had its answer held back by the delegation policy: It must" in page.read()
    )
    assert "aide(request: Check it.) ✗ Stopped by the delegation policy." in page.read()
    assert page.read(level="conversation") == "Go. lead Done."


def test_a_delegation_shows_its_options_and_the_inspector_names_their_parts(show):
    rule = {"append": "Be strict.", "max_steps": 3, "context": 1, "memory": "session"}
    run = supervised([ASK, DONE] * 2, rule).say("One.").say("Two.")
    page = show(run)
    assert (
        "aide was also told: Be strict. aide was shown 1 message of its caller’s, "
        "remembered 1 earlier request and was limited to 3 model calls"
    ) in page.read()
    sent = page.read("inspector", select=last_call(run, "aide"))
    assert sent.index("Memory by its") < sent.index("Context by its") < sent.index("Request from lead")


def test_the_original_is_marked_for_the_agent_that_was_not_sent_it(show):
    guarded = {"guards": [PASSPORT], "instruction": "Theirs is X7654321."}
    run = supervised([ASK, DONE], {"context": 1}, aide=guarded).say("Mine is X1234567.")
    page = show(run)
    assert "redacted in its request, context or memory and in its system prompt" in page.read()
    sent = page.read("inspector", select=last_call(run, "aide"))
    assert "Instruction, redacted from the team Theirs is [redacted]." in sent
    assert "Context, redacted" in sent
    assert "Seen by lead Not seen by aide" in text_of(page.get("search", q="X1234567").text)
    assert "Seen by no agent" in text_of(page.get("search", q="X7654321").text)


def test_a_blocked_message_stays_on_the_page_marked(show):
    run = supervised([], guards=[PASSPORT | {"action": "block"}]).say("X1234567")
    assert show(run).read().startswith("X1234567 blocked lead was kept from reading this message")


def test_each_hooks_outcome_says_what_it_was_about(show):
    functions = {
        "brief": lambda _: "Be brief.",
        "veto": lambda _: HookResult(error="Not today.", refused=True),
        "broken": lambda _: HookResult(error="It raised."),
    }
    hooks = {"before_model": "brief", "delegation_start": "veto", "after_tool": "broken"}
    run = supervised([ASK, use("look"), DONE], functions=functions, hooks=hooks).say("Go.")
    page = show(run)
    for told in (
        "The hook brief added to the system prompt of lead. Be brief.",
        "The hook veto refused the delegation to aide. Not today.",
        "The hook broken failed, which blocks the result of look. It raised.",
    ):
        assert told in page.read()
    assert "Note from the hook brief Be brief." in page.read("inspector", select=last_call(run, "lead"))


def test_a_held_reply_is_put_to_the_user_as_text_on_the_page_and_in_the_inbox(show, client):
    guard = {"at": "output", "matches": "refund", "action": "confirm", "message": "Promise this?"}
    page = show(supervised([say("A [refund](http://x.example).")], guards=[guard]).say("Go."))
    for card in (page.read("pending"), text_of(client.get("/inbox/").text)):
        assert "lead is held by a guard" in card
        assert "Promise this? A [refund](http://x.example)." in card
    [select] = re.findall(r"select=(\d+)", page.panes()["pending"])
    assert "A [refund]" in page.read("inspector", select=select, tab="reply")
    assert "refund" not in page.read(level="conversation")


def test_an_approval_names_the_delegate_behind_the_dispatcher(show, client):
    dispatch = use("call_subagent", name="aide", task="Check it.")
    page = show(supervised([dispatch], {"require_confirmation": True}, {"style": "dispatcher"}).say("Go."))
    assert "lead wants to run aide" in page.read("pending")
    assert "lead wants to run aide" in text_of(client.get("/inbox/").text)


def test_a_memory_is_shown_as_it_stood_and_a_recording_cannot_clear_it(show):
    run = supervised([ASK, DONE], {"memory": "session"}).say("Go.")
    page = show(run, source=Session.Source.IMPORTED)
    assert page.read("state") == "Memory aide"
    shown = text_of(page.get("memory", "aide").text)
    assert shown.endswith("This session, oldest first Request Check it. Answer <i>Fine. Close")
    assert "Nothing." in page.get("memory", "aide", at=3).text
    assert page.post("memory", "aide").status_code == 422
