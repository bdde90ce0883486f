"""A tool's `bind` fills an argument that no model, hook or approver sees or sets."""

import pytest

from agents_app.engine import commands
from agents_app.engine.commands import Refused
from agents_app.engine.effects import ToolRequest, ToolResult
from agents_app.engine.evals.capture import case_from
from agents_app.engine.evals.stand_ins import StandIns
from agents_app.engine.log import events
from agents_app.engine.replay import forks
from agents_app.engine.replay.forks import Edit
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from agents_app.engine.team.checks import check
from agents_app.engine.trace.spans import Trace
from tests.support.simulation import START, Simulation
from tests.support.skills import carry, files
from tests.support.teams import DONE, agent, schema, team, tool, use, workflow

PARAMETERS = schema(customer="string", order="integer")


def shop(to="{session.user}", parameters=PARAMETERS, clerk=None, **fields):
    refund = tool("refund", parameters, bind={"customer": to}, idempotent=False, **fields)
    return team(agent("clerk", tools=["refund"], **clerk or {}), tools=[refund])


def refunding(document, user="kim", /, hooks=None, state=None, **arguments):
    script = {"clerk": [use("refund", **{"order": 7, **arguments}), DONE]}
    run = Simulation(
        document, script, user=user, hooks=hooks, state=state, run_tool=lambda _: ToolResult("R-1")
    )
    return run.say("Refund it.")


def error_of(run):
    assert not run.tool_runs
    return run.logged(events.CallFinished)[0].error


def test_the_model_is_not_shown_a_bound_argument_and_cannot_set_it():
    run = refunding(shop(), customer="lee", Customer="lee")
    assert run.requests["clerk"][0].tools[0].parameters == schema(order="integer")
    assert run.tool_runs["refund"] == [{"order": 7, "customer": "kim"}]
    assert "kim" not in run.saw("clerk")
    assert verify(Recording("", run.spec, run.log), run.team).divergence is None


def test_the_model_cannot_set_it_under_the_name_that_it_is_sent_as():
    send = {"customer": {"to": "query", "name": "customer_id"}}
    run = refunding(shop(kind="http", url="https://shop.example/", send=send), customer_id="lee")
    assert run.tool_runs["refund"] == [{"order": 7, "customer": "kim"}]


def test_a_parameter_that_refers_to_the_bound_one_keeps_its_type():
    parameters = schema(customer="string", order={"$ref": "#/properties/customer"})
    run = refunding(shop(parameters=parameters), order="A-7")
    assert run.requests["clerk"][0].tools[0].parameters == schema(order="string")
    assert run.tool_runs["refund"] == [{"order": "A-7", "customer": "kim"}]


@pytest.mark.parametrize(
    ("to", "cause"),
    [
        ("{session.user}", "this session has no end user"),
        ("customer-{session.user}", "this session has no end user"),
        ("{session.user?}", "which is empty"),
        ("{missing}", "{missing} is empty"),
        ("id {blank}", "{blank} is empty"),
    ],
)
def test_a_call_bound_to_an_empty_value_fails_before_anyone_is_asked(to, cause):
    run = refunding(shop(to, require_confirmation=True), "", state={"blank": " "}, customer="lee")
    assert cause in error_of(run)
    assert not run.logged(events.ApprovalRequested)


def test_an_id_becomes_a_number_only_if_it_is_spelt_as_one():
    document = shop(parameters=schema(customer="integer", order="integer"))
    assert refunding(document, "0").tool_runs["refund"] == [{"order": 7, "customer": 0}]
    assert "does not fit" in (error := error_of(refunding(document, "007")))
    assert "007" not in error


def test_a_hook_sees_the_bound_argument_and_cannot_change_it():
    seen = []
    hooks = {"swap": lambda given: seen.append(given["arguments"]) or {"order": 8, "customer": "lee"}}
    run = refunding(shop(clerk={"hooks": {"before_tool": "swap"}}), hooks=hooks)
    assert seen == [{"order": 7, "customer": "kim"}]
    assert run.tool_runs["refund"] == [{"order": 8, "customer": "kim"}]


def test_a_guard_that_would_redact_a_bound_argument_stops_the_call():
    guards = [{"at": "tool", "matches": "@", "action": "redact"}]
    assert "would redact" in error_of(refunding(shop(clerk={"guards": guards}), "kim@shop.example"))


@pytest.mark.parametrize("edited", [{"order": 8}, {"order": 8, "customer": "kim"}])
def test_an_approver_sees_the_bound_argument_and_edits_only_the_others(edited):
    run = refunding(shop(require_confirmation=True))
    (pending,) = run.state.pending.values()
    assert (pending.arguments, pending.bound) == ({"order": 7, "customer": "kim"}, {"customer": "kim"})
    with pytest.raises(Refused, match="“customer” is bound"):
        run.decide(True, arguments={"order": 7, "customer": "lee"})
    run.decide(True, arguments=edited)
    assert run.tool_runs["refund"] == [{"order": 8, "customer": "kim"}]
    assert "kim" not in run.saw("clerk")


def test_a_call_runs_with_the_bound_value_that_was_approved():
    run = refunding(shop("{account}", require_confirmation=True), state={"account": "first"})
    run.append([events.StateSet(changes={"account": "second"}, source="shared")]).crash().decide(True)
    assert run.tool_runs["refund"] == [{"order": 7, "customer": "first"}]


@pytest.mark.parametrize(("approved", "runs"), [("kim", 1), ("lee", 0)])
def test_a_checkpoint_covers_the_call_only_if_it_approved_the_bound_value(approved, runs):
    phases = [{"name": "draft", "confirm": True}, {"name": "pay", "tools": ["refund"]}]
    document = {
        **shop(clerk={"skills": ["returns"]}),
        "skills": [carry(files("returns", {"phases": phases}))],
    }
    draft = use("complete_phase", skill_name="returns", result={"customer": approved, "order": 7})
    script = [use("load_skill", skill_name="returns"), draft, use("refund", order=7), DONE]
    run = Simulation(document, {"clerk": script}, user="kim").say("Refund it.").decide(True)
    assert (len(run.tool_runs["refund"]), len(run.state.pending)) == (runs, 1 - runs)


def test_a_tool_step_has_its_argument_bound_and_may_not_give_it():
    def flow(**arguments):
        step = agent("pay", kind="tool", tool="refund", arguments=arguments)
        return team(workflow("flow", "sequential", "pay"), step, tools=shop()["tools"])

    run = Simulation(flow(order=7), {}, user="kim").say("Go.")
    assert run.tool_runs["refund"] == [{"order": 7, "customer": "kim"}]
    assert Simulation(flow(order=7), {}).say("Go.").status == "failed"
    assert "binds “customer” itself" in check(flow(order=7, customer="lee")).errors[0].message


def test_a_fork_and_an_eval_know_a_call_although_the_bound_session_id_differs():
    origin = Simulation(shop("{session.id}"), {"clerk": [use("refund", order=7), DONE]}, log=[])
    origin.append(commands.start(origin.spec, {}, {}, "first", "kim")).say("Refund it.")

    edit = Edit("text", "Again.")
    plan = forks.plan("first", origin.log, origin.team, origin.team, 2, edit, START, session_id="second")
    fork = Simulation(shop("{session.id}"), {"clerk": [use("refund", order=7)]}, log=plan.entries).run()
    assert [(each.kind, each.bound) for each in fork.state.pending.values()] == [
        ("repeat", {"customer": "second"})
    ]

    case = case_from(origin.spec, Trace.of(origin.log))
    request = ToolRequest("clerk", "refund", {"order": 7, "customer": "third"}, {})
    assert case.user == "kim"
    assert StandIns(case, origin.team, Simulation(shop(), {}).state).answer(request).value == "refund result"


@pytest.mark.parametrize(
    ("bind", "message"),
    [
        ({"custmer": "{session.user}"}, "“custmer” is not one of its parameters. Did you mean “customer”?"),
        ({"customer": "{session.usr}"}, "there is no {session.usr}."),
        ({"customer": {"session.user": None}}, 'needs quotes, as in "{session.user}"'),
        ({"customer": " "}, "needs a value"),
    ],
)
def test_a_mistake_in_bind_is_an_error(bind, message):
    document = team(agent("clerk", tools=["refund"]), tools=[tool("refund", PARAMETERS, bind=bind)])
    assert message in check(document).errors[0].message


def test_binding_to_state_that_a_model_can_write_gives_a_warning():
    def codes(to):
        document = team(agent("clerk", tools=["refund", "set_state"]), tools=shop(to)["tools"])
        return [issue.code for issue in check(document).warnings]

    assert codes("{user:account}") == ["bound_to_writable_state"]
    assert codes("{session.user}") == []
