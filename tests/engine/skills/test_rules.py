"""`preload`, `strict`, what a checkpoint binds, and when a chat agent's job ends."""

import pytest

from agents_app.engine.effects import ModelFailure, ModelReply, ToolResult
from agents_app.engine.log import events
from agents_app.engine.replay import recordings
from agents_app.engine.replay.verify import verify
from tests.support.simulation import Simulation
from tests.support.skills import carry, files
from tests.support.teams import DONE, agent, call, calls, say, schema, team, tool, transfer, use, workflow

MAIL = {"to": "ann@example.com", "body": "Hello"}
DRAFT = {"name": "draft", "collect": schema(to="string", body="string"), "confirm": True}
SEND = {"name": "send", "tools": ["post"]}
INTERVIEW = {"name": "interview", "collect": schema(to="string")}
POST = tool("post", {**schema(to="string", body="string", urgent="boolean"), "required": ["to"]})
TEMPLATE = {"output": {"template": "t.md"}}
WHOLE = say("# Summary\nFine.")
LOAD = use("load_skill", skill_name="mail")


def complete(result=None):
    return use("complete_phase", skill_name="mail", result=result or MAIL)


def post(**changes):
    return use("post", **MAIL | changes)


def ask(question="To whom?"):
    return use("ask_user", question=question)


def with_skill(*agents, tools=(POST,), **rules):
    skill = files("mail", rules, {"t.md": "# Summary"}, body="SIGN AS THE OFFICE.")
    return team(*agents, tools=tools, skills=[carry(skill)])


def clerk(script, fields=None, hooks=None, **rules):
    document = with_skill(agent("clerk", skills=["mail"], tools=["post"], **fields or {}), **rules)
    return Simulation(document, {"clerk": script}, hooks=hooks)


def approved(*script, phases=(DRAFT, SEND)):
    return clerk([complete(), *script], phases=phases).say("Go").decide(True)


def offered(run, name="clerk", index=-1):
    return [each.name for each in run.requests[name][index].tools]


def reason(run):
    [pending] = run.state.pending.values()
    return pending.text


def test_the_approved_call_runs_unasked_and_may_have_other_arguments_too():
    run = approved(post(urgent=True), DONE)
    assert (run.status, run.tool_runs["post"]) == ("idle", [{**MAIL, "urgent": True}])


@pytest.mark.parametrize(
    ("made", "named"),
    [
        (post(to="eve@example.com"), "“to” was approved as “ann@example.com”"),
        (use("post", to=MAIL["to"]), "“body”"),
    ],
    ids=["changed", "left out"],
)
def test_a_call_that_differs_from_the_checkpoint_needs_approval_again(made, named):
    run = approved(made, DONE)
    assert (run.tool_runs["post"], named in reason(run)) == ([], True)
    assert len(run.crash().decide(True).tool_runs["post"]) == 1


@pytest.mark.parametrize(("made", "status"), [(post(urgent=True), "waiting"), (post(), "idle")])
def test_a_field_that_was_approved_as_empty_binds_too(made, status):
    run = clerk([complete({**MAIL, "urgent": None}), made, DONE], phases=[DRAFT, SEND])
    assert run.say("Go").decide(True).status == status


def test_the_persons_edit_at_the_checkpoint_is_what_binds():
    edit = {"skill_name": "mail", "result": {**MAIL, "to": "bob@example.com"}}
    run = clerk([complete(), post(), post(to="bob@example.com"), DONE], phases=[DRAFT, SEND]).say("Go")
    run.decide(True, arguments=edit).decide(False)
    assert (run.status, [each["to"] for each in run.tool_runs["post"]]) == ("idle", ["bob@example.com"])


@pytest.mark.parametrize("script", [[post(), post()], [calls(call("post", **MAIL), call("post", **MAIL))]])
def test_a_second_call_with_the_approved_fields_needs_approval(script):
    run = approved(*script)
    assert (len(run.tool_runs["post"]), "has already run" in reason(run)) == (1, True)


def test_a_call_that_failed_may_have_gone_through_so_its_repeat_needs_approval():
    run = clerk([complete(), post(), post()], phases=[DRAFT, SEND])
    run.run_tool = lambda _: ToolResult(error="It timed out.")
    assert "has already run" in reason(run.say("Go").decide(True))


def test_a_checkpoint_binds_across_later_phases_and_after_the_last_one():
    between = approved(complete("ok"), post(to="eve"), phases=[DRAFT, {"name": "polish"}, SEND])
    after = approved(complete("ok"), post(to="eve"))
    assert ["differs" in reason(run) for run in (between, after)] == [True, True]


def test_a_checkpoint_without_collect_binds_the_fields_that_the_person_saw():
    script = [complete('{"to": "ann@example.com"}'), post(to="eve")]
    run = clerk(script, phases=[{"name": "draft", "confirm": True}, SEND]).say("Go").decide(True)
    assert "differs" in reason(run)


def test_a_tool_that_shares_no_field_with_the_checkpoint_may_be_called_again():
    script = [complete("A draft"), post(), post(), DONE]
    run = clerk(script, phases=[{"name": "draft", "confirm": True}, SEND]).say("Go").decide(True)
    assert (run.status, len(run.tool_runs["post"])) == ("idle", 2)


def test_a_checkpoint_binds_a_delegate_that_it_unlocks():
    boss = agent("boss", skills=["mail"], sub_agents=["courier"], delegation={"style": "dispatcher"})
    courier = agent("courier", "single_turn", input_schema=schema(to="string"))
    document = with_skill(boss, courier, phases=[DRAFT, {"name": "send", "tools": ["courier"]}])
    script = [complete(), use("call_subagent", name="courier", task='{"to": "eve"}')]
    assert "differs" in reason(Simulation(document, {"boss": script}).say("Go").decide(True))


def test_the_tools_lock_again_with_the_first_answer_after_they_were_used():
    run = approved(say("Now?"), post(), DONE, post(), DONE).say("Yes").say("Another")
    assert (len(run.tool_runs["post"]), len(run.logged(events.SkillJobEnded))) == (1, 1)
    assert "post" not in offered(run)
    assert "You are in phase 1 of 2" in run.saw("clerk")


def test_the_tools_lock_again_though_the_turn_was_stopped_before_the_answer():
    run = clerk([complete("A draft"), post(), post(), DONE], phases=[{"name": "a"}, SEND]).send("Go")
    run.perform().perform().perform().stop().say("Another")
    assert (run.status, len(run.tool_runs["post"])) == ("idle", 1)


@pytest.mark.parametrize("comes_back", ["in this turn", "in the next"])
def test_after_a_transfer_the_job_lasts_until_the_agents_answer_or_the_next_turn(comes_back):
    lead = agent("clerk", skills=["mail"], tools=["post"], sub_agents=["desk"])
    document = with_skill(lead, agent("desk"), preload=True, phases=[{"name": "a"}, SEND])
    desk = [transfer("clerk")] if comes_back == "in this turn" else [DONE, transfer("clerk")]
    run = Simulation(
        document, {"clerk": [complete("ok"), post(), transfer("desk"), DONE, DONE], "desk": desk}
    )
    run.say("Go").say("Another")
    assert ("post" in offered(run, index=3), "post" in offered(run)) == (comes_back == "in this turn", False)


def test_a_strict_agent_may_still_report_what_it_sent_after_its_model_failed():
    script = [complete(), post(), ModelFailure("permanent", "Down."), say("It is sent.")]
    run = clerk(script, preload=True, strict=True, phases=[DRAFT, SEND]).say("Go").decide(True)
    assert run.say("Did it go?").replies == [("clerk", "It is sent.")]


def test_in_a_last_phase_with_no_rule_the_first_answer_is_checked_and_ends_the_job():
    script = [complete({"to": "ann"}), say("No."), WHOLE, say("Welcome."), LOAD, DONE]
    run = clerk(script, phases=[INTERVIEW, {"name": "write"}], **TEMPLATE).say("Go").say("Thanks").say("More")
    assert [text for _, text in run.replies] == [WHOLE["text"], "Welcome.", "Done."]
    assert "You are in phase 1 of 2" in run.requests["clerk"][-1].messages[-1].calls[0].result


def test_a_preloaded_skill_holds_a_model_that_never_loads_it():
    run = clerk([say("No."), WHOLE, say("No."), WHOLE], preload=True, **TEMPLATE).say("Go").say("Again")
    assert run.replies == [("clerk", WHOLE["text"])] * 2
    assert {request.system.count("SIGN AS THE OFFICE.") for request in run.requests["clerk"]} == {1}
    assert "first call load_skill" not in run.saw("clerk")


def test_loading_a_preloaded_skill_does_not_send_it_twice():
    assert clerk([LOAD, DONE], preload=True).say("Go").saw("clerk").count("SIGN AS THE OFFICE.") == 1


def test_a_preloaded_skill_holds_a_delegate_too():
    aide = agent("aide", "single_turn", skills=["mail"])
    document = with_skill(agent("boss", sub_agents=["aide"]), aide, preload=True, strict=True, **TEMPLATE)
    run = Simulation(document, {"boss": [use("aide", request="Go"), DONE], "aide": [say("No."), WHOLE]})
    assert "# Summary" in run.say("Go").saw("boss")
    assert "ask_user" not in [*offered(run, "aide"), *run.saw("aide").split()]


def test_a_model_is_told_when_a_preloaded_skill_starts_afresh():
    run = clerk([complete("ok"), post(), DONE, DONE], preload=True, phases=[{"name": "a"}, SEND])
    assert "starts afresh" not in run.say("Go").saw("clerk")
    assert "starts afresh. You are in phase 1" in run.say("Another").requests["clerk"][-1].messages[-1].text


def strict(script, **options):
    return clerk(script, preload=True, strict=True, **{"phases": [INTERVIEW, {"name": "plan"}]} | options)


def test_a_strict_interview_cannot_be_skipped():
    early = calls(call("load_skill", skill_name="mail"), text="Here is the plan.")
    run = strict([say("Here is the plan."), early, ask(), complete({"to": "ann"}), DONE]).say("Go")
    assert (run.status, run.replies, reason(run)) == ("waiting", [("clerk", "To whom?")], "To whom?")
    assert not any(request.streams for request in run.requests["clerk"])
    assert run.crash().say("Ann").replies[1:] == [("clerk", "Done.")]
    assert run.requests["clerk"][3].messages[-1].text == "Ann"
    assert verify(recordings.Recording("", run.spec, run.log), run.team).divergence is None


def test_each_question_of_a_long_interview_may_take_a_correction():
    run = strict([*[say("And?"), ask()] * 5, complete({"to": "ann"}), DONE]).say("Go")
    for _ in range(5):
        run.say("Ann")
    assert (run.status, len(run.replies)) == ("idle", 6)


def test_a_strict_generator_asks_a_question_and_is_still_held_to_its_template():
    run = strict([ask("On what?"), say("Bees."), WHOLE], phases=[], **TEMPLATE).say("Go").say("Bees")
    assert [text for _, text in run.replies] == ["On what?", WHOLE["text"]]


def test_a_strict_agent_cannot_claim_to_have_used_the_last_phases_tools():
    run = strict([complete(), say("Sent!"), post(), DONE], phases=[DRAFT, SEND]).say("Go").decide(True)
    assert (run.replies, len(run.tool_runs["post"])) == ([("clerk", "Done.")], 1)


def test_stop_ends_a_strict_job():
    run = clerk([LOAD, ask(), DONE], strict=True, phases=[INTERVIEW]).say("Go").stop().say("Never mind")
    assert run.replies[-1] == ("clerk", "Done.")


def test_questions_in_one_reply_are_asked_together_after_its_other_calls():
    made = calls(call("ask_user", question="Who?"), call("post", **MAIL), call("ask_user", question="When?"))
    run = strict([made]).say("Go")
    assert (reason(run), len(run.tool_runs["post"])) == ("Who?\n\nWhen?", 1)


def test_a_question_passes_output_guards_and_the_hook_on_replies():
    fields = {
        "guards": [{"at": "output", "matches": "4417", "action": "redact"}],
        "hooks": {"after_model": "h"},
    }
    hooks = {"h": lambda given: given["text"].upper() or None}
    run = strict([ask("Is it 4417?")], fields=fields, hooks=hooks).say("Go")
    assert run.replies == [("clerk", "IS IT [REDACTED]?")]
    assert "4417" not in str(run.log)


def test_an_answer_that_an_input_guard_blocks_stays_out_of_the_conversation():
    asker = agent("clerk", skills=["mail"], guards=[{"at": "input", "matches": "4417"}])
    agents = workflow("flow", "sequential", "first", "clerk"), agent("first"), asker
    run = Simulation(
        with_skill(*agents, preload=True, strict=True), lambda r: ask() if r.tools else say("Go")
    )
    run.say("Go").say("It is 4417").say("Again")
    assert ("clerk", "A guard blocked this message.") in run.replies
    assert "4417" not in run.saw("first")


def test_a_question_holds_its_workflow_and_its_answer_stays_in_its_branch():
    asker = agent("clerk", skills=["mail"], include_contents="none")
    agents = workflow("both", "parallel", "clerk", "other"), asker, agent("other", tools=["sign"])
    document = with_skill(*agents, tools=[tool("sign", require_confirmation=True)], preload=True, strict=True)
    run = Simulation(document, {"clerk": [ask(), DONE], "other": [use("sign"), DONE]}).say("Go")
    run.say("ANN").decide(True)
    assert ("ANN" in run.saw("clerk"), "ANN" in run.saw("other"), run.status) == (True, False, "idle")


def test_only_a_strict_skill_brings_ask_user_and_a_teams_own_tool_of_that_name_is_an_ordinary_one():
    assert "ask_user" not in offered(clerk([DONE], preload=True).say("Go"))
    document = team(agent("clerk", tools=["ask_user"]), tools=[tool("ask_user", schema(question="string"))])
    run = Simulation(document, {"clerk": [ask(), ModelReply("Done.")]}).say("Go")
    assert (run.status, len(run.tool_runs["ask_user"])) == ("idle", 1)
