import pytest

from agents_app.engine import commands
from agents_app.engine.log import events
from agents_app.engine.replay import forks, recordings
from agents_app.engine.replay.verify import verify
from tests.support.simulation import START, Simulation
from tests.support.skills import carry, files
from tests.support.teams import DONE, agent, calls, finish, say, schema, team, tool, use

PHASES = [
    {"name": "interview", "collect": schema(to="string")},
    {"name": "draft", "confirm": True},
    {"name": "send", "tools": ["post"]},
]
LOAD, POST = use("load_skill", skill_name="mail"), use("post")


def complete(result="ok"):
    return use("complete_phase", skill_name="mail", result=result)


ANSWERS = complete({"to": "ann"})


def together(*replies):
    return calls(*(call for reply in replies for call in reply["tool_calls"]))


def mail(*agents, phases=PHASES):
    agents = agents or [agent("clerk", skills=["mail"], tools=["post"])]
    return team(*agents, tools=[tool("post")], skills=[carry(files("mail", {"phases": phases}))])


def delegated(mode="task", phases=PHASES):
    clerk = agent("clerk", mode, skills=["mail"], tools=["post"])
    return mail(agent("boss", sub_agents=["clerk"]), clerk, phases=phases)


ASK_CLERK = use("clerk", request="Write")


def errors(run):
    return [event.error for event in run.logged(events.CallFinished) if event.error]


def was_offered(run):
    return [any(each.name == "post" for each in request.tools) for request in run.requests["clerk"]]


def test_a_model_that_skips_ahead_is_stopped_at_every_phase():
    script = [POST, LOAD, complete({}), POST, ANSWERS, POST, complete("Dear Ann"), POST, DONE]
    run = Simulation(mail(), {"clerk": script}).say("Mail Ann")
    assert (run.status, run.tool_runs["post"]) == ("waiting", [])
    assert ["locked until the phase “send”" in error for error in errors(run)] == [True, False, True, True]
    assert "'to' is a required property" in errors(run)[1]
    [checkpoint] = run.state.pending.values()
    assert (checkpoint.arguments["result"], "“draft”" in checkpoint.text) == ("Dear Ann", True)
    assert run.decide(True).tool_runs["post"] == [{}]
    assert was_offered(run) == [False] * 7 + [True] * 2


def test_one_reply_cannot_carry_a_tool_or_a_second_phase_past_a_checkpoint():
    phases = [{"name": "a", "confirm": True}, {"name": "b", "confirm": True}, PHASES[2]]
    run = Simulation(mail(phases=phases), {"clerk": [together(complete(), complete(), POST), DONE]}).say("Go")
    assert ["“a”" in each.text for each in run.state.pending.values()] == [True]
    assert ["phase 2 of 3" in each.text for each in run.decide(True).state.pending.values()] == [True]
    assert (run.decide(True).status, run.tool_runs["post"]) == ("idle", [])


def test_a_rejected_checkpoint_stays_in_its_phase():
    run = Simulation(mail(), {"clerk": [ANSWERS, complete(), POST, complete("Kinder"), POST, DONE]}).say("Go")
    run.say("Be kinder.")
    assert "Be kinder." in errors(run)[0]
    assert run.tool_runs["post"] == []
    assert run.decide(True).tool_runs["post"] == [{}]


def test_an_edit_at_a_checkpoint_must_fit_the_phase_and_is_told_to_the_model():
    to = {"$defs": {"name": {"type": "string"}}, **schema(to={"$ref": "#/$defs/name"})}
    phases = [{"name": "ask", "collect": to, "confirm": True}]
    run = Simulation(mail(phases=phases), {"clerk": [complete('{"to": "ann"}'), DONE]}).say("Go")
    with pytest.raises(commands.Refused, match="not of type 'string'"):
        run.decide(True, arguments={"skill_name": "mail", "result": {"to": 5}})
    assert '"to": "bob"' in run.decide(True, arguments={"skill_name": "mail", "result": {"to": "bob"}}).saw(
        "clerk"
    )


@pytest.mark.parametrize("arguments", [{}, {"result": None}, {"result": [1, {}]}])
def test_a_phase_without_collect_takes_any_result(arguments):
    script = [use("complete_phase", skill_name="mail", **arguments), complete(), DONE]
    run = Simulation(mail(phases=[{"name": "only"}]), {"clerk": script}).say("Go")
    assert errors(run) == ["All phases of mail are complete. Now give your answer."]


def test_plain_text_does_not_pass_for_fields_whose_schema_names_no_type():
    phases = [{"name": "ask", "collect": {"required": ["to"]}}]
    run = Simulation(mail(phases=phases), {"clerk": [complete("ann"), DONE]}).say("Go")
    assert "is not of type 'object'" in errors(run)[0]


def test_answers_that_stay_incomplete_fail_the_turn_after_three_corrections():
    run = Simulation(mail(), {"clerk": [complete({"n": n}) for n in range(9)]}).say("Go")
    assert (run.status, len(run.requests["clerk"])) == ("failed", 4)
    assert "'to' is a required property" in run.state.error


def test_a_chat_agent_keeps_its_phase_across_turns_and_starts_afresh_after_its_answer():
    script = [ANSWERS, say("Formal?"), complete(), POST, complete(), DONE, POST, DONE]
    run = (
        Simulation(mail(), {"clerk": script}).say("Go").crash().say("Yes").crash().decide(True).say("Another")
    )
    assert (len(run.tool_runs["post"]), len(errors(run))) == (1, 1)
    assert "You are in phase 1 of 3" in errors(run)[0]


def test_each_delegation_starts_afresh():
    script = [ANSWERS, complete(), POST, finish(result="Sent"), POST, finish(result="No")]
    run = (
        Simulation(delegated(), {"boss": [ASK_CLERK, ASK_CLERK, DONE], "clerk": script})
        .say("Go")
        .decide(True)
    )
    assert (run.status, len(run.tool_runs["post"]), len(errors(run))) == ("idle", 1, 1)


def test_a_task_cannot_finish_in_mid_skill_unless_the_person_has_said_no():
    script = [LOAD, finish(result="Sent"), ANSWERS, complete(), finish(result="Dropped")]
    run = Simulation(delegated(), {"boss": [ASK_CLERK, DONE], "clerk": script}).say("Go").decide(False)
    assert "the skill mail is not finished" in errors(run)[0]
    assert "Dropped" in run.saw("boss")


def test_an_agent_that_answers_once_cannot_answer_past_a_checkpoint():
    scripts = {"boss": [ASK_CLERK, DONE], "clerk": [LOAD, *[say("Sent!")] * 4]}
    run = Simulation(delegated("single_turn", PHASES[1:]), scripts).say("Go")
    assert "clerk gave up" in run.saw("boss")
    assert "Sent!" not in run.saw("boss")


@pytest.mark.parametrize(("lock", "at_first"), [("clerk", ["aide"]), ("call_subagent", [])])
def test_a_delegate_behind_the_dispatcher_is_neither_offered_nor_run_while_it_is_locked(lock, at_first):
    boss = agent("boss", skills=["mail"], sub_agents=["clerk", "aide"], delegation={"style": "dispatcher"})
    delegates = agent("clerk", "single_turn"), agent("aide", "single_turn")
    document = mail(boss, *delegates, phases=[{"name": "a"}, {"name": "b", "tools": [lock]}])
    ask = use("call_subagent", name="clerk", task="Write")
    run = Simulation(document, {"boss": [ask, complete(), ask, DONE], "clerk": [DONE]}).say("Go")
    assert (len(errors(run)), len(run.requests["clerk"])) == (1, 1)

    def offered(request):
        dispatchers = (each for each in request.tools if each.name == "call_subagent")
        return [name for each in dispatchers for name in each.parameters["properties"]["name"]["enum"]]

    assert list(map(offered, run.requests["boss"][1:3])) == [at_first, ["clerk", "aide"]]


def test_a_hook_that_corrects_a_skills_name_does_not_lift_its_checkpoint():
    document = mail(agent("clerk", skills=["mail", "memo"], hooks={"before_tool": "fix"}), phases=PHASES[1:])
    document["skills"].append(carry(files("memo", {"phases": [{"name": "a"}]})))
    hooks = {"fix": lambda given: {**given["arguments"], "skill_name": "mail"}}
    run = Simulation(document, {"clerk": [use("complete_phase", skill_name="memo"), DONE]}, hooks=hooks)
    [checkpoint] = run.say("Go").state.pending.values()
    assert "“draft”" in checkpoint.text


def test_a_tool_that_two_skills_lead_to_is_unlocked_by_either():
    document = mail(
        agent("clerk", skills=["mail", "memo"], tools=["post"]), phases=[{"name": "a"}, PHASES[2]]
    )
    document["skills"].append(carry(files("memo", {"phases": PHASES})))
    assert Simulation(document, {"clerk": [POST, complete(), POST, DONE]}).say("Go").tool_runs["post"] == [{}]


@pytest.fixture
def origin():
    return Simulation(mail(), {"clerk": [ANSWERS, complete(), POST, DONE]}).say("Go").decide(True)


def fork(origin, called, document=None):
    at = [entry.seq for entry in origin.log if isinstance(entry.event, events.ModelCalled)][called]
    plan = forks.plan(
        "origin", origin.log, origin.team, Simulation(document or mail(), {}).team, at, None, START
    )
    return Simulation(document or mail(), {"clerk": [POST, DONE]}, log=plan.entries).run()


def test_a_fork_has_the_phase_of_its_moment(origin):
    assert [len(fork(origin, called).tool_runs["post"]) for called in range(3)] == [0, 0, 1]


def test_a_fork_cannot_change_the_phases_of_a_job_that_is_under_way(origin):
    assert fork(origin, 0, mail(phases=PHASES[2:])).tool_runs["post"] == [{}]
    with pytest.raises(commands.Refused, match="whose phases that version changes"):
        fork(origin, 1, mail(phases=PHASES[2:]))


def test_verification_notices_a_checkpoint_that_was_dropped(origin):
    unguarded = Simulation(mail(phases=[PHASES[0], {"name": "draft"}, PHASES[2]]), {}).team
    divergence = verify(recordings.Recording("", origin.spec, origin.log), unguarded).divergence
    assert divergence.recorded.text.startswith("waits for approval to call complete_phase(")
