"""What one reply or one turn may set going."""

from dataclasses import replace

from agents_app.engine.effects import ToolResult
from agents_app.engine.log import events
from agents_app.engine.policy import limits
from agents_app.engine.replay import recordings
from agents_app.engine.replay.verify import verify
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, call, calls, schema, team, tool, use, workflow

TOOLS = [tool("look", schema(n="integer")), tool("add_to_basket", schema(item="string"))]
CLERK = team(agent("clerk", tools=["look", "add_to_basket"]), tools=TOOLS)
TEA_AND_MILK = [call("add_to_basket", item="tea"), call("add_to_basket", item="milk")]


def looks(number):
    return calls(*(call("look", n=n) for n in range(number)))


def add_to_basket(request):
    added = {"basket": [*request.state.get("basket", []), request.arguments.get("item")]}
    return ToolResult("ok", changes=added if request.tool == "add_to_basket" else {})


def running(run):
    return [work.event.tool for work in run.state.in_flight.values()]


def test_no_call_runs_from_a_reply_with_too_many_and_the_model_is_told():
    run = Simulation(CLERK, {"clerk": [looks(2000), looks(2), DONE]}).say("Go")
    assert "made 2,000 calls, and the limit is 256" in run.saw("clerk", 1)
    assert (run.status, len(run.tool_runs["look"])) == ("idle", 2)


def test_only_sixteen_tools_run_at_once_and_the_rest_follow():
    run = Simulation(CLERK, {"clerk": [looks(40), DONE]}).send("Go").perform()
    assert (len(running(run)), len(running(run.perform()))) == (16, 16)
    assert len(run.run().tool_runs["look"]) == 40


def test_tools_that_use_state_take_turns_while_others_run_beside_them():
    run = Simulation(
        CLERK, {"clerk": [calls(*TEA_AND_MILK, call("look", n=1)), DONE]}, run_tool=add_to_basket
    )
    assert running(run.send("Go").perform()) == ["add_to_basket", "look"]
    assert run.run().state.values == {"basket": ["tea", "milk"]}


def test_they_take_turns_across_parallel_branches_too():
    branches = [agent(name, tools=["add_to_basket"]) for name in ("tea", "milk")]
    scripts = {name: [use("add_to_basket", item=name), DONE] for name in ("tea", "milk")}
    run = Simulation(team(workflow("both", "parallel", "tea", "milk"), *branches, tools=TOOLS), scripts)
    assert running(run.send("Go").perform().perform()) == ["add_to_basket"]


def test_a_recording_in_which_all_tools_ran_at_once_still_verifies():
    run = Simulation(CLERK, {"clerk": [calls(*TEA_AND_MILK, *looks(30)["tool_calls"]), DONE]})
    today, run.team = run.team, replace(run.team, state_tools=frozenset(), max_tools_at_once=99)
    run.send("Go")
    while run.state.in_flight:
        run.perform(max(run.state.in_flight))
    assert verify(recordings.Recording("", run.spec, run.log), today).divergence is None


def test_nested_loops_that_call_no_model_are_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_EVENTS", 500)
    loops = [workflow(a, "loop", b, max_iterations=1000) for a, b in (("a", "b"), ("b", "c"), ("c", "leave"))]
    document = team(*loops, agent("leave", kind="tool", tool="exit_loop"), limits={"model_calls": 10})
    run = Simulation(document, {}).say("Go")
    assert run.state.error.startswith("The turn reached its limit of 500 events.")
    assert len(run.retry().logged(events.LimitReached)) == 2
    assert len(run.log) < 1100
