"""In each of these the model tries to break a rule."""

import pytest

from agents_app.engine import commands
from agents_app.engine.effects import ModelFailure
from agents_app.engine.log import events
from agents_app.engine.team.checks import check
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, call, calls, finish, say, schema, team, tool, transfer, use


def supervised(rule=None, *, aide=None, **delegation):
    rules = {"aide": rule} if rule else {}
    lead = agent(
        "lead",
        sub_agents=["aide", "other", "chatter"],
        tools=["look"],
        delegation={"rules": rules, **delegation},
    )
    aide = {**agent("aide", "single_turn", tools=["look"]), **(aide or {})}
    return team(lead, aide, agent("other", "single_turn"), agent("chatter"), tools=[tool("look")])


def ask(name="aide", request="Go"):
    return use(name, request=request)


def always(_):
    return DONE


def shown(run, name, index=-1):
    return [each.name for each in run.requests[name][index].tools]


def test_the_cap_holds_within_one_reply_and_after_it():
    burst = calls(*(call("aide", request=str(n)) for n in range(3)))
    document = supervised(max_per_turn=2, refusal="Wrap up.")
    run = Simulation(document, {"lead": [burst, ask("other"), DONE, ask(), DONE], "aide": always}).say("Hi")
    assert (len(run.requests["aide"]), len(run.requests["other"])) == (2, 0)
    assert run.saw("lead").count("Wrap up.") == 2
    assert shown(run, "lead") == ["look", "transfer_to_agent"]
    assert len(run.say("The next turn").requests["aide"]) == 3


def test_the_cap_counts_anew_from_the_persons_answer():
    scripts = {"lead": [ask(), ask("other"), ask("other"), DONE], "aide": [say("Which?"), finish(result="a")]}
    run = Simulation(supervised(aide={"mode": "task"}, max_per_turn=1), scripts | {"other": always})
    assert len(run.say("Hi").say("That one").requests["other"]) == 1


def test_a_denied_delegate_is_neither_offered_nor_run():
    run = Simulation(supervised({"deny": True}), {"lead": [ask(), DONE]}).say("Hi")
    assert "aide" not in shown(run, "lead")
    assert [(each.refused_by, each.error) for each in run.logged(events.CallFinished)] == [
        ("policy", "Denied: you may not delegate to aide.")
    ]


def test_a_delegation_can_need_approval():
    run = Simulation(supervised({"require_confirmation": True}), {"lead": [ask(), DONE]}).say("Hi")
    assert run.status == "waiting"
    assert not run.decide(False).requests["aide"]


def test_constraints_are_added_to_each_request():
    run = Simulation(supervised({"append": "Mind the budget."}), {"lead": [ask(), DONE], "aide": always})
    assert run.say("Hi").requests["aide"][0].messages[0].text == "Go\n\nMind the budget."


def test_the_last_step_is_asked_to_conclude_and_may_not_call():
    run = Simulation(
        supervised({"max_steps": 2}), {"lead": [ask(), DONE], "aide": lambda _: use("look")}
    ).say("Hi")
    assert (len(run.requests["aide"]), len(run.tool_runs["look"])) == (2, 1)
    assert ("last step" in run.saw("aide"), shown(run, "aide")) == (True, [])
    assert "used its 2 steps without concluding" in run.saw("lead")


def test_a_task_cannot_outlast_its_steps_by_asking():
    document = supervised({"max_steps": 1}, aide={"mode": "task"})
    run = Simulation(document, {"lead": [ask(), DONE], "aide": [say("When?")]}).say("Hi")
    assert (shown(run, "aide"), run.replies) == (["finish_task"], [("lead", "Done.")])


@pytest.mark.parametrize(("fields", "name"), [({}, "aide"), ({"style": "dispatcher"}, "call_subagent")])
def test_a_held_back_answer_is_told_which_tool_delegates(fields, name):
    run = Simulation(supervised({"required": True}, **fields), lambda _: say("I will delegate.")).say("Hi")
    assert f"Call the tool {name} now." in run.saw("lead", 1)
    assert name in shown(run, "lead")


@pytest.mark.parametrize("shortcut", [say("Unchecked."), transfer("chatter")], ids=["answer", "transfer"])
def test_no_way_out_of_the_turn_skips_a_required_delegate(shortcut):
    run = Simulation(supervised({"required": True}), {"lead": [shortcut, ask(), DONE], "aide": always}).say(
        "Hi"
    )
    assert "must first delegate to aide" in run.saw("lead", 1)
    assert run.replies == [("lead", "Done.")]
    assert [request.streams for request in run.requests["lead"]] == [False, False, True]


@pytest.mark.parametrize("hooks", [{}, {"after_model": "read"}], ids=["at once", "after a hook"])
def test_an_answer_beside_a_call_waits_for_the_required_delegate_too(hooks):
    document = supervised({"required": True})
    document["agents"][0]["hooks"] = hooks
    script = [calls(call("look"), text="Unchecked."), ask(), calls(call("look"), text="Checked."), DONE]
    run = Simulation(document, {"lead": script, "aide": always}, hooks={"read": lambda _: None}).say("Hi")
    assert run.replies == [("lead", "Checked."), ("lead", "Done.")]


def test_a_task_cannot_finish_before_its_required_delegate():
    middle = agent("middle", "task", agent_tools=["aide"], delegation={"rules": {"aide": {"required": True}}})
    document = team(agent("lead", sub_agents=["middle"]), middle, agent("aide"))
    scripts = {
        "lead": [ask("middle"), DONE],
        "middle": [finish(result="RASH"), ask(), finish(result="ok")],
        "aide": always,
    }
    assert "RASH" not in Simulation(document, scripts).say("Hi").saw("lead")


def test_a_supervisor_that_never_asks_its_required_delegate_fails_visibly():
    run = Simulation(supervised({"required": True}), always).say("Hi")
    assert (run.status, run.replies) == ("failed", [])
    assert "must first delegate to aide" in run.state.error


def test_a_required_delegate_that_failed_has_not_run():
    scripts = {
        "lead": [ask(), say("Unchecked."), ask(), DONE],
        "aide": [ModelFailure("permanent", "No."), DONE],
    }
    assert Simulation(supervised({"required": True}), scripts).say("Hi").replies == [("lead", "Done.")]


def test_the_cap_leaves_room_for_a_required_delegate():
    scripts = {"lead": [ask("other"), ask(), ask(), DONE], "aide": always, "other": always}
    run = Simulation(supervised({"required": True}, max_per_turn=1), scripts).say("Hi")
    assert (run.status, len(run.requests["aide"])) == ("idle", 1)


@pytest.mark.parametrize(
    ("count", "seen"),
    [
        (0, []),
        (1, []),
        (2, ["look result"]),
        (3, ["SECOND", "look result"]),
        (9, ["FIRST", "SECOND", "look result"]),
    ],
)
def test_context_is_the_last_messages_and_never_half_a_call(count, seen):
    run = Simulation(
        supervised({"context": count}), {"lead": [DONE, use("look"), ask(), DONE], "aide": always}
    )
    text = run.say("FIRST").say("SECOND").saw("aide")
    assert [marker for marker in ("FIRST", "SECOND", "look result") if marker in text] == seen
    assert ("called look" in text) == ("look result" in text)


def test_memory_holds_its_own_exchanges_and_nothing_else_until_it_is_cleared():
    lead = [ask(request="ONE"), DONE, ask(request="TWO"), DONE, ask(request="THREE"), DONE]
    run = Simulation(
        supervised({"memory": "session"}), {"lead": lead, "aide": [use("look"), say("ANSWER"), DONE, DONE]}
    )
    text = run.say("PRIVATE").say("Again").saw("aide")
    assert [marker in text for marker in ("ONE", "ANSWER", "PRIVATE", "look result")] == [
        True,
        True,
        False,
        False,
    ]
    assert "ONE" not in run.append(commands.clear_memory(run.spec, "aide")).say("Again").saw("aide")


def dispatch(name, task="Go"):
    return use("call_subagent", name=name, task=task)


def test_the_dispatcher_is_one_tool_with_a_roster():
    run = Simulation(
        supervised(style="dispatcher"), {"lead": [dispatch("aid"), dispatch("aide"), DONE], "aide": always}
    )
    run.say("Hi")
    assert shown(run, "lead") == ["look", "call_subagent", "transfer_to_agent"]
    assert "- aide: The aide." in run.requests["lead"][0].system
    assert "Did you mean “aide”? The agents are: aide, other." in run.saw("lead")
    assert [message.text for message in run.requests["aide"][0].messages] == ["Go"]


@pytest.mark.parametrize("attempt", [dispatch("aide"), ask()], ids=["dispatched", "by name"])
def test_the_dispatcher_is_no_way_around_a_rule(attempt):
    run = Simulation(supervised({"deny": True}, style="dispatcher"), {"lead": [attempt, DONE]}).say("Hi")
    assert "Denied" in run.saw("lead")


def test_a_dispatched_task_keeps_its_mode_and_its_schema():
    document = supervised(style="dispatcher", aide={"mode": "task", "input_schema": schema(city="string")})
    scripts = {
        "lead": [dispatch("aide", "Rome"), dispatch("aide", '{"city": "Rome"}')],
        "aide": [say("When?")],
    }
    run = Simulation(document, scripts).say("Hi")
    assert "The task of aide is JSON that fits" in run.saw("lead")
    assert (run.state.next_recipient, run.state.frames[2].input) == ("aide", {"city": "Rome"})


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"aid": {"deny": True}}, "Did you mean “aide”?"),
        ({"chatter": {"deny": True}}, "Make it single_turn or task."),
        ({"aide": {"deny": True, "required": True}}, "both required and denied"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(rules, message):
    (error,) = check(supervised(rules=rules)).errors
    assert message in error.message
    assert error.path[:4] == ("agents", 0, "delegation", "rules")
