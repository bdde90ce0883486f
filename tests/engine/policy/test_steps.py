"""Supervision of workflow steps that work apart from the conversation."""

import pytest

from agents_app.engine.effects import HookResult
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, finish, say, schema, team, use, workflow

SECRET = "X1234567"


def guards(at, action="block"):
    return [{"at": at, "matches": r"X\d{7}", "action": action, "message": "Not here."}]


def line(*steps):
    return workflow("line", "sequential", *(step["name"] for step in steps)), *steps


def leak(request):
    return finish(result=SECRET) if request.tools else say(SECRET)


@pytest.mark.parametrize("mode", ["single_turn", "task"])
@pytest.mark.parametrize(
    "fields", [{"guards": guards("input")}, {"guards": guards("output")}, {"hooks": {"before_model": "no"}}]
)
def test_the_person_is_told_what_stopped_a_step(mode, fields):
    document = team(*line(agent("step", mode, **fields), agent("next")))
    hooks = {"no": lambda _: HookResult(error="Not here.", refused=True)}
    run = Simulation(document, leak, hooks=hooks).say(SECRET)
    assert (run.status, run.replies) == ("idle", [("step", "Not here.")])


def test_the_person_is_told_what_stopped_a_remote_step():
    document = team(*line(agent("far", kind="managed", agent_id="far", guards=guards("output"))))
    assert Simulation(document, {"far": [SECRET]}).say("Hi").replies == [("far", "Not here.")]


@pytest.mark.parametrize("at", ["input", "output"])
def test_a_caller_is_told_in_the_persons_place(at):
    document = team(
        agent("lead", agent_tools=["line"]), *line(agent("step", "single_turn", guards=guards(at)))
    )
    run = Simulation(document, {"lead": [use("line", request=SECRET), DONE], "step": leak}).say("Hi")
    assert run.replies == [("lead", "Done.")]
    assert "Not here." in run.saw("lead")


def test_a_message_that_a_first_step_blocks_stays_out_of_later_prompts():
    document = team(*line(agent("gate", "single_turn", guards=guards("input")), agent("writer")))
    assert SECRET not in Simulation(document, lambda _: DONE).say(SECRET).say("Hello").saw("writer")


def test_a_blocked_result_of_an_earlier_step_leaves_the_message_alone():
    document = team(*line(agent("writer"), agent("gate", "single_turn", guards=guards("input"))))
    assert "Hello" in Simulation(document, leak).say("Hello").say("Again").saw("writer")


@pytest.mark.parametrize("action", ["block", "confirm"])
def test_rejecting_a_step_with_a_message_is_no_way_past_a_guard(action):
    steps = line(agent("writer"), agent("sender", require_confirmation=True))
    run = Simulation(team(*steps, guards=guards("input", action)), lambda _: DONE)
    assert SECRET not in run.say("Hi").say(SECRET).say("Again").saw("writer")


def delegating(*members, arguments=None):
    rule = {"context": 1, "memory": "session", "append": "TERMS"}
    lead = agent("lead", agent_tools=["flow"], delegation={"rules": {"flow": rule}})
    script = [use("flow", **(arguments or {"request": "Go"})), DONE] * 2
    scripts = {member["name"]: lambda request: say(f"by {request.agent}") for member in members}
    return Simulation(team(lead, *members), {**scripts, "lead": script}).say("First").say("CONTEXT")


def counts(run, name):
    return [run.saw(name).count(part) for part in ("[From your memory]", "CONTEXT", "TERMS")]


@pytest.mark.parametrize("structured", [False, True])
def test_the_first_step_of_a_delegated_workflow_gets_its_context_memory_and_terms(structured):
    flow = workflow("flow", "sequential", "a", "b", input_schema=schema(n="integer") if structured else None)
    steps = agent("a", "single_turn"), agent("b", "single_turn")
    run = delegating(flow, *steps, arguments={"n": 1} if structured else None)
    assert (counts(run, "a"), counts(run, "b")) == ([1, 1, 1], [0, 0, 0])


@pytest.mark.parametrize("mode", [None, "single_turn"])
def test_they_go_down_to_every_step_that_gets_the_request_and_to_no_other(mode):
    run = delegating(
        workflow("flow", "sequential", "fan", "rest"),
        workflow("fan", "parallel", "a", "b", mode=mode),
        workflow("rest", "sequential", "c"),
        *(agent(name, "single_turn") for name in "abc"),
    )
    assert [counts(run, name) for name in "abc"] == [[1, 1, 1], [1, 1, 1], [0, 0, 0]]
