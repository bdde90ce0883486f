"""Errors are shown in plain words, at the place in the timeline where they happened."""

import pytest

from agents_app.engine.effects import ModelFailure, ModelReply, ModelTraits, ToolResult, Usage
from agents_app.engine.replay import forks
from tests.support.simulation import START, Simulation, as_outcome
from tests.support.teams import agent, calls, say, team, tool, use, workflow
from tests.web.sessions.runs import SOLO


def test_retries_a_fallback_and_giving_up_are_shown_in_plain_words(show):
    busy, refused = (
        ModelFailure("transient", "HTTP 503: busy."),
        ModelFailure("permanent", "HTTP 401: bad key."),
    )
    run = Simulation(
        SOLO,
        {"lead": [busy, busy, busy, refused, say("Back.")]},
        models={"first": ModelTraits(fallback="spare")},
    )
    page = show(run.say("Go."))
    shown = page.read()
    assert "lead got no reply from its model: HTTP 503: busy." in shown
    assert "lead is retrying: attempt 2 of 3, after a wait of 1.0 s" in shown
    assert "lead fell back to spare" in shown
    assert shown.endswith(
        "The turn failed. The model of lead (spare) failed after 4 attempts. HTTP 401: bad key."
    )
    assert "Retry" in page.read("composer")
    assert show(run.retry()).read().endswith("You retried the turn. lead Back.")


def test_a_cut_result_and_a_trimmed_history_are_shown(show):
    scripts = {"lead": [use("act"), say("One."), ModelFailure("too_long", "Too long."), say("Two.")]}
    run = Simulation(SOLO, scripts, run_tool=lambda _: ToolResult("x" * 60_000)).say("First.").say("Second.")
    shown = show(run).read()
    assert "The result of act was cut. The model gets its first 50,000 characters." in shown
    assert (
        "lead had its history trimmed: To fit the model, it sees only the start of 1 long message." in shown
    )


def test_a_summary_is_shown_as_a_note_and_can_be_inspected(show):
    replies = [say("One."), ModelFailure("too_long", "Too long."), say("They like tea."), say("Two.")]
    run = Simulation({**SOLO, "compaction": {"keep_turns": 0}}, {"lead": replies}).say("I like tea.")
    assert "lead is summarising its earlier messages" in show(run.send("And?").perform()).read()
    page, (summary,) = show(run.run()), run.state.summaries
    assert "a summary takes the place of 2 earlier messages. lead Two." in page.read()
    assert "They like tea." not in page.read()
    inspected = page.read("inspector", select=summary)
    assert "Summary They like tea." in inspected.replace(" Edit and fork", "")
    assert "[User] I like tea." in inspected


def test_a_lost_worker_and_an_unknown_outcome_are_shown(show):
    page = show(Simulation(SOLO, {"lead": [use("act")]}).send("Go.").perform().crash())
    assert "act() interrupted, but may have taken effect The worker was lost, and another" in page.read()
    assert "The outcome of act is unknown." in page.read()
    assert page.read("pending").endswith("it may already have taken effect. Run it again Do not repeat…")


def test_a_models_mistake_is_shown_as_it_was_made(show):
    broken = calls({"name": "act", "raw_arguments": '{"oops'})
    shown = show(Simulation(SOLO, {"lead": [broken, say("Sorry.")]}).say("Go.")).read()
    assert 'act({"oops) ✗ Not run: the arguments are not a valid JSON object' in shown


def test_the_cost_limit_asks_whether_to_go_on(show):
    reply = ModelReply(calls=as_outcome(use("act")).calls, usage=Usage(10, 5, 0, 0.75))
    page = show(Simulation({**SOLO, "limits": {"cost": 0.5}}, {"lead": [reply]}).say("Go."))
    assert "The session paused at its cost limit." in page.read()
    assert page.read("pending").endswith("Continue Stop here")
    assert "$0.75 of $0.50" in page.read("header")


@pytest.mark.parametrize("cause", ["stop", "crash", "cut_off", "timeout"])
def test_a_call_that_is_cut_off_makes_the_cost_a_lower_bound(show, cause):
    paid = ModelReply("Done.", usage=Usage(10, 5, 0, 0.25))
    broken = [ModelFailure("transient", "Broken.", code=cause)] if cause in ("cut_off", "timeout") else []
    run = Simulation({**SOLO, "limits": {"cost": 2}}, {"lead": [paid, *broken, paid]}).say("One.")
    assert "at least" not in show(run).read("header")
    run.send("Two.")
    header = show(run.run() if broken else getattr(run, cause)().run()).read("header")
    assert f"at least ${0.25 if cause == 'stop' else 0.5:.2f} of $2.00" in header
    assert "1 call cut off" in header


@pytest.mark.parametrize("sign", ["The worker was lost", "You retried the turn", "The fork begins here"])
def test_a_break_within_a_step_comes_before_the_steps_later_rows(show, sign):
    document = team(workflow("flow", "sequential", "pen"), agent("pen", tools=["act"]), tools=[tool("act")])
    failure = [ModelFailure("permanent", "Refused.")] if "retried" in sign else []
    run = Simulation(document, {"pen": [use("act"), *failure, say("Written.")]}).send("Go.").perform()
    if "lost" in sign:
        run.crash()
    elif "retried" in sign:
        run.run().retry()
    else:
        entries = forks.plan("origin", run.log, run.team, run.team, len(run.log), None, START).entries
        run = Simulation(document, {"pen": [say("Written.")]}, log=entries)
    page = show(run.run())
    for shown in (page.read(), page.read(level="conversation")):
        assert shown.index(sign) < shown.index("Written.")
    assert sign in page.read(agent="flow")
