"""A message from outside the staff decides no approval, and end users and schedules act as nobody."""

from dataclasses import replace

import pytest

from agents_app.engine import commands
from agents_app.engine.effects import ModelReply, RawCall, Usage
from agents_app.engine.log import events
from agents_app.engine.replay import forks
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from tests.support.simulation import START, Simulation
from tests.support.teams import DONE, agent, finish, say, team, tool, use, workflow

OUTSIDERS = ["client", "end_user", "schedule"]
TOOLS = [tool("refund", require_confirmation=True), tool("pay", idempotent=False)]
CLERK = agent("clerk", tools=["refund", "pay"])


def waiting_for(kind):
    """A session that waits for an approval of this kind."""
    document, first = team(CLERK, tools=TOOLS), use("refund")
    match kind:
        case "step":
            step = {**CLERK, "require_confirmation": True}
            document, first = team(workflow("flow", "sequential", "clerk"), step, tools=TOOLS), DONE
        case "guard":
            document["guards"], first = [{"at": "input", "matches": "^Refund", "action": "confirm"}], DONE
        case "budget":
            document["limits"] = {"cost": 1}
            first = ModelReply(calls=(RawCall("", "pay", "{}"),), usage=Usage(1, 1, cost=1))
        case "unknown_outcome" | "repeat":
            first = use("pay")
    run = Simulation(document, {"clerk": [first, *[DONE] * 3]}, user="kim")
    if kind == "unknown_outcome":
        return run.send("Refund it.").perform().crash()
    run.say("Refund it.")
    if kind == "repeat":
        plan = forks.plan("origin", run.log, run.team, run.team, 2, None, START)
        return Simulation(document, {"clerk": [first, *[DONE] * 3]}, log=plan.entries).run()
    return run


@pytest.mark.parametrize("sender", OUTSIDERS)
@pytest.mark.parametrize("kind", ["approval", "step", "guard", "budget", "unknown_outcome", "repeat"])
def test_a_message_waits_for_the_decision_and_runs_after_it(kind, sender):
    run = waiting_for(kind)
    (pending,) = run.state.pending.values()
    assert pending.kind == {"step": "approval", "guard": "approval"}.get(kind, kind)

    run.append(commands.send(run.state, "Thanks, any news?", expects=[], sender=sender)).run()
    assert (run.status, list(run.state.pending)) == ("waiting", [pending.id])

    run.decide(True)
    assert run.state.settled[pending.id].approved
    assert [turn.prompt.text for turn in run.state.turns] == ["Refund it.", "Thanks, any news?"]
    assert run.status == ("waiting" if kind == "step" else "idle")  # A step asks in each turn.


def test_a_waiting_message_replays_and_outlasts_stop():
    run = waiting_for("approval").say("Any news?", sender="end_user").stop().run()
    assert [turn.status for turn in run.state.turns] == ["stopped", "idle"]
    assert not run.tool_runs
    assert verify(Recording("", run.spec, run.log), run.team).divergence is None


def test_beside_an_approval_a_message_answers_only_the_question():
    document = team(
        workflow("both", "parallel", "clerk", "asker"), CLERK, agent("asker", "task"), tools=TOOLS
    )
    scripts = {"clerk": [use("refund"), DONE], "asker": [say("Which order?"), finish(result="7")]}
    run = Simulation(document, scripts, user="kim").say("Refund it.", sender="end_user")
    approval = next(each.id for each in run.state.pending.values() if each.kind == "approval")
    with pytest.raises(commands.Refused, match="is an approval"):
        run.say("Yes.", answers=approval, sender="end_user")

    run.say("Order 7.", sender="end_user").say("Any news?", sender="end_user")
    assert "Order 7." in run.saw("asker")
    assert (list(run.state.pending), [each.text for each in run.state.queue]) == ([approval], ["Any news?"])


def limited_to_ada(*replies, log=None):
    run = Simulation(team(CLERK, tools=TOOLS), {"clerk": [*replies, DONE]}, log=log, user="ada")
    run.team = replace(run.team, allowed_users={"pay": frozenset(["ada"])})
    return run


def as_ada(run, new_events):
    return run.append(replace(event, by="ada") for event in new_events).run()


@pytest.mark.parametrize(("sender", "runs"), [("staff", 1), ("client", 1), ("end_user", 0), ("schedule", 0)])
def test_an_approval_by_someone_permitted_does_not_lend_their_permissions(sender, runs):
    run = limited_to_ada(use("refund"), use("pay"))
    as_ada(run, commands.send(run.state, "Refund it.", sender=sender))
    as_ada(run, commands.decide(run.state, next(iter(run.state.pending)), True, reason="Fine."))
    assert (len(run.tool_runs["refund"]), len(run.tool_runs["pay"])) == (1, runs)


@pytest.mark.parametrize("at", [2, 5])
def test_an_end_user_still_acts_as_nobody_in_a_fork(at):
    origin = limited_to_ada(use("pay"))
    as_ada(origin, commands.send(origin.state, "Pay me.", sender="end_user"))
    plan = forks.plan("origin", origin.log, origin.team, origin.team, at, None, START, by="ada")
    fork = limited_to_ada(use("pay"), log=plan.entries).run()
    assert "an end user may not use it" in fork.logged(events.CallFinished)[0].error
    assert fork.state.end_user == "ada"
