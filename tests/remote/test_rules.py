"""Remote members in the engine alone."""

import pytest

from agents_app.engine import commands
from agents_app.engine.agents import remote
from agents_app.engine.effects import RemoteReply, Usage
from agents_app.engine.log import events
from agents_app.engine.replay import forks
from agents_app.engine.replay.forks import Edit
from agents_app.engine.replay.recordings import Recording, parse
from agents_app.engine.replay.verify import Verdict, verify
from agents_app.engine.team.checks import check
from tests.support.remote_teams import ASK, DATE, FAR, JOB, RAIL, accept, answer, led
from tests.support.simulation import START, Simulation, as_outcome
from tests.support.teams import DONE, agent, call, calls, schema, team, tool, use, workflow


def play(member, *replies, lead=(ASK, DONE), **fields):
    return Simulation(led(member, **fields), {"lead": lead, "far": replies})


def sent(run):
    return [event.text for event in run.logged(events.RemoteCalled) if not event.resumes]


def abandoned(run):
    return [job.handle for job in run.state.abandoned.values()]


def fork(origin, at, scripts, edit=None):
    plan = forks.plan("origin", origin.log, origin.team, origin.team, at, edit, START)
    return plan, Simulation(origin.spec.document(), scripts, log=plan.entries).run()


def seq_of(run, event_class, number=0):
    return [entry.seq for entry in run.log if isinstance(entry.event, event_class)][number]


def guarded(member, at, action):
    return {**member, "guards": [{"at": at, "matches": r"X\d{7}", "action": action}]}


def test_each_kind_has_its_default_mode():
    assert [check(led(member)).valid_spec().agents[1].mode for member in (FAR, RAIL)] == [
        "single_turn",
        "task",
    ]


@pytest.mark.parametrize(
    ("member", "field", "words"),
    [
        ({**FAR, "agent_id": ""}, "agent_id", "the provider's id"),
        ({**FAR, "tools": ["google_search", "look"]}, "tools", "“look” is out of reach"),
        ({**FAR, "tools": ["files"]}, "tools", "“files” is out of reach"),
        ({**FAR, "mode": "chat"}, "mode", "cannot take over"),
        ({**FAR, "url": "https://far.test"}, "url", "has no use for this"),
        ({**RAIL, "url": ""}, "url", "needs its address"),
        ({**RAIL, "url": "far.test"}, "url", "starts with http"),
        ({**RAIL, "url": "https://me:pw@far.test"}, "url", "password"),
        ({**RAIL, "url": "https://far.test?key=1"}, "url", "kept secret"),
        ({**RAIL, "tools": ["look"]}, "tools", "has no use for this"),
    ],
)
def test_what_cannot_work_is_refused_at_save(member, field, words):
    tools = [tool("look"), tool("files", kind="mcp", server="Files")]
    (error,) = check({**led(member), "tools": tools}).errors
    assert (error.path, words in error.message) == (("agents", 1, field), True)


def test_a_remote_agent_cannot_lead():
    (error,) = check(team(FAR)).errors
    assert "cannot lead" in error.message


def test_its_answer_goes_to_its_caller_and_its_tokens_have_no_price():
    member = {**FAR, "instruction": "Use {unit}."}
    run = Simulation(
        led(member),
        {"lead": [ASK, DONE], "far": [answer("At 6.", usage=Usage(100, 20))]},
        state={"unit": "UTC"},
    )
    run.say("Hi")
    assert (run.requests["far"][0].text, run.requests["far"][0].instruction) == ("Find a train.", "Use UTC.")
    assert (run.replies, "At 6." in run.saw("lead")) == ([("lead", "Done.")], True)
    assert (run.state.usage.input_tokens, run.state.usage.cost) == (120, None)


def test_a_question_reaches_the_person_and_only_the_answer_goes_back():
    run = play({**RAIL, "output_key": "trip"}, DATE, "Booked.").say("Hi")
    assert (run.status, run.state.next_recipient, run.replies) == ("waiting", "far", [("far", "Which date?")])
    run.say("Monday")
    assert (run.requests["far"][1].text, run.requests["far"][1].handle) == ("Monday", DATE.handle)
    assert run.state.values["trip"] == {"result": "Booked."}
    assert "Monday" not in run.saw("lead")
    assert not run.state.abandoned


def test_where_it_cannot_ask_its_caller_gets_the_question_and_the_task_is_let_go():
    run = play({**RAIL, "mode": "single_turn"}, DATE).say("Hi")
    assert "Its question: Which date?" in run.saw("lead")
    assert abandoned(run) == [DATE.handle]


@pytest.mark.parametrize(
    ("reply", "words"), [(RemoteReply(error="Down."), "Down."), (" ", "without an answer")]
)
def test_a_failure_is_an_error_for_its_caller(reply, words):
    run = play(FAR, reply).say("Hi")
    assert (run.status, words in run.saw("lead"), "error" in run.saw("lead")) == ("idle", True, True)


def test_steps_pass_their_results_on_and_retry_runs_only_the_failed_one():
    document = team(workflow("line", "sequential", "far", "rail"), FAR, {**RAIL, "name": "rail"})
    run = Simulation(document, {"far": ["At 6."], "rail": [RemoteReply(error="Down."), "Booked."]}).say("Hi")
    assert run.status == "failed"
    assert (run.retry().replies, sent(run)) == ([("rail", "Booked.")], ["Hi", "At 6.", "At 6."])


def test_a_managed_agent_is_corrected_in_its_interaction_three_times_at_most():
    member = {**FAR, "output_schema": schema(hour="integer"), "output_key": "tide"}
    run = play(member, answer("Six."), '{"hour": 6}').say("Hi")
    assert ("JSON Schema" in sent(run)[0], sent(run)[1][:24]) == (True, "That answer does not fit")
    assert (run.requests["far"][1].handle, run.state.values["tide"]) == (JOB, {"hour": 6})
    assert "does not fit its schema" in play(member, *[answer("Six.")] * 4).say("Hi").saw("lead")


def test_an_a2a_answer_that_misses_its_schema_starts_no_second_task():
    assert "does not fit" in play({**RAIL, "output_schema": schema(n="integer")}, "Six.").say("Hi").saw(
        "lead"
    )


@pytest.mark.parametrize("rest", ["Done.", "Sources:\n- Tides [2026]: https://tides.test/"])
def test_a_closing_message_or_sources_do_not_spoil_an_answer_that_fits_its_schema(rest):
    member = {**RAIL, "output_schema": schema(hour="integer"), "output_key": "tide"}
    assert play(member, f'{{"hour": 6}}\n\n{rest}').say("Hi").state.values["tide"] == {"hour": 6}


def test_after_a_crash_an_accepted_job_is_picked_up():
    run = accept(play(FAR, "At 6.").send("Hi").perform()).crash().crash().run()
    assert (run.requests["far"][0].resumes, run.requests["far"][0].handle) == (True, JOB)
    assert (run.status, sent(run)) == ("idle", ["Find a train."])


@pytest.mark.parametrize(
    ("approve", "times", "words"), [(True, 2, "At 6."), (False, 1, "outcome is unknown")]
)
def test_after_a_crash_an_unconfirmed_request_waits_for_the_person(approve, times, words):
    run = play(FAR, "At 6.").send("Hi").perform().crash()
    assert [pending.kind for pending in run.state.pending.values()] == ["unknown_outcome"]
    assert (words in run.decide(approve).saw("lead"), len(sent(run))) == (True, times)


def test_leave_to_send_again_is_good_for_one_crash():
    run = play(FAR).send("Hi").perform().crash()
    run.append(commands.decide(run.state, next(iter(run.state.pending)), True)).settle().crash()
    assert run.status == "waiting"


def test_stop_abandons_a_running_job_and_a_waiting_one():
    running, waiting = accept(play(FAR).send("Hi").perform()), play(RAIL, DATE).say("Hi")
    assert [abandoned(run.stop()) for run in (running, waiting)] == [[JOB], [DATE.handle]]


def test_a_failed_cancellation_is_guarded_and_changes_nothing_that_follows():
    run = accept(play(guarded(FAR, "output", "redact")).send("Hi").perform()).stop()
    run.append(remote.not_cancelled_events(run.spec, run.state, JOB, "X1234567 is busy."))
    assert run.log[-1].event.text == "The job was not cancelled. [redacted] is busy."
    assert (run.status, run.say("Again").status) == ("stopped", "idle")
    assert verify(parse(Recording("", run.spec, run.log).document()), run.team).divergence is None


def test_policy_appends_shares_context_asks_first_and_caps():
    rule = {"append": "Be cheap.", "context": 1, "require_confirmation": True}
    run = play(FAR, "At 6.", lead=[ASK, ASK, DONE], delegation={"max_per_turn": 1, "rules": {"far": rule}})
    assert sent(run.say("Hi")) == []
    assert sent(run.decide(True)) == ["[Context from lead]\n[It was told] Hi\n\nFind a train.\n\nBe cheap."]
    assert "used up" in run.saw("lead")


def remembering(*replies):
    return play(FAR, *replies, lead=[ASK, DONE] * 3, delegation={"rules": {"far": {"memory": "session"}}})


def test_only_memory_continues_an_interaction_and_clearing_it_ends_that():
    assert (
        play(FAR, answer("A"), "B", lead=[ASK, DONE] * 2).say("1").say("2").requests["far"][1].handle is None
    )
    run = remembering(answer("A"), answer("B"), "C").say("1").say("2")
    run.append(commands.clear_memory(run.spec, "far")).say("3")
    assert [request.handle for request in run.requests["far"]] == [None, JOB, None]
    assert set(sent(run)) == {"Find a train."}


def test_memory_is_sent_as_text_once_the_interaction_is_lost():
    last = (
        remembering(answer("At 6."), RemoteReply(error="Gone."), "C")
        .say("1")
        .say("2")
        .say("3")
        .requests["far"][2]
    )
    assert (last.handle, "You answered: At 6." in last.text) == (None, True)


def test_a_redaction_covers_the_request_its_context_and_the_persons_answers():
    member = guarded(RAIL, "input", "redact")
    run = play(member, DATE, "Booked.", delegation={"rules": {"far": {"context": 1, "append": "X7654321"}}})
    run.say("I am X1234567").say("Monday, X1234567")
    assert (len(sent(run)), "X1" in str(sent(run)), "X7" in str(sent(run))) == (2, False, False)


def test_a_blocked_answer_is_never_sent_and_the_person_may_give_another():
    run = play(guarded(RAIL, "input", "block"), DATE, "Booked.").say("Hi").say("X1234567").say("Monday")
    assert (sent(run), run.status) == (["Find a train.", "Monday"], "idle")


@pytest.mark.parametrize("action", ["redact", "block"])
@pytest.mark.parametrize("reply", ["It is X123\x004567.", RemoteReply(error="No X1234567.")])
def test_an_output_guard_keeps_answers_errors_and_progress_out_of_the_log(action, reply):
    run = accept(play(guarded(FAR, "output", action), reply).send("Hi").perform(), "Found X1234567").run()
    assert (run.requests["far"][0].streams, run.status, "4567" in str(run.log)) == (False, "idle", False)


@pytest.mark.parametrize("approve", [True, False])
def test_a_held_result_reaches_its_caller_only_once_approved_and_is_not_spoken(approve):
    run = play(guarded(RAIL, "output", "confirm"), "It is X1234567.").say("Hi").decide(approve)
    assert ("X1234567" in run.saw("lead"), "X1234567" in str(run.replies)) == (approve, False)


def test_a_fork_tells_a_new_task_the_whole_dialogue():
    origin = play(RAIL, DATE, "Booked.").say("Hi").say("Monday")
    at = seq_of(origin, events.MessageReceived, 1)
    _, forked = fork(origin, at, {"lead": [DONE], "far": ["Booked."]}, Edit("text", "Friday"))
    (request,) = forked.decide(True).requests["far"]
    assert (request.handle, request.text) == (None, "Find a train.\n\n[You said] Which date?\n\nFriday")


@pytest.mark.parametrize("member", [FAR, RAIL], ids=["managed", "a2a"])
def test_a_fork_asks_before_it_calls_a_remote_agent_again_in_any_words(member):
    origin = play(member, "Booked.").say("Hi")
    at, reworded = seq_of(origin, events.ModelReplied), use("far", request="Get me a train.")
    plan, forked = fork(origin, at, {"lead": [reworded, DONE], "far": ["Booked again."]})
    (pending,) = forked.state.pending.values()
    assert (plan.remote_agents, pending.kind) == (("far",), "repeat")
    assert pending.arguments == {"request": "Get me a train."}
    assert not forked.requests["far"]
    assert "Booked again." in forked.decide(True).saw("lead")

    # The approval holds for that fork alone.
    _, again = fork(forked, seq_of(forked, events.RemoteReplied), {"lead": [DONE]})
    assert "has already called far" in again.decide(False).saw("lead")
    assert not again.requests["far"]


def test_a_fork_does_not_continue_what_its_origin_remembers():
    origin = remembering(answer("At 6.")).say("1")
    _, forked = fork(origin, len(origin.log) + 1, {"lead": [ASK, DONE], "far": ["B"]})
    (request,) = forked.say("2").requests["far"]
    assert (request.handle, "You answered: At 6." in request.text) == (None, True)


def test_a_fork_can_edit_a_remote_answer_and_reuses_a_remote_siblings():
    document = team(agent("lead", sub_agents=["far", "other"]), FAR, {**FAR, "name": "other"})
    both = calls(call("far", request="A"), call("other", request="B"))
    origin = Simulation(document, {"lead": [both, DONE], "far": ["One."], "other": ["Two."]}).say("Hi")
    plan, forked = fork(origin, seq_of(origin, events.RemoteReplied), {"lead": [DONE]}, Edit("text", "Uno."))
    assert [entry.agent for entry in plan.reused] == ["other"]
    assert ("Uno." in forked.saw("lead"), "Two." in forked.saw("lead")) == (True, True)


def eventful():
    run = play({**RAIL, "output_key": "trip"}, DATE, "Booked.").send("Hi").perform()
    return accept(run, "Searching.").crash().run().send("Monday").crash().decide(True)


def test_no_fork_at_any_point_touches_a_job_of_its_origin():
    origin = eventful()
    for at in range(2, len(origin.log) + 1):
        scripts = {"lead": lambda request: DONE if len(request.messages) > 1 else ASK, "far": ["Anew."]}
        _, forked = fork(origin, at, scripts)
        while forked.state.pending:
            forked.say("Friday") if forked.state.questions else forked.decide(True)
        assert forked.status == "idle", at
        assert not any(request.handle for request in forked.requests["far"])
        assert not fork(origin, at, scripts)[1].stop().state.abandoned
        assert verify(Recording("", forked.spec, forked.log), forked.team).divergence is None, at


def test_a_recording_replays_offline_and_shows_a_changed_request():
    run = eventful()
    recording = parse(Recording("", run.spec, run.log).document())
    assert verify(recording, run.team) == Verdict(None, [])
    stricter = play({**RAIL, "output_key": "trip"}, delegation={"rules": {"far": {"append": "Be cheap."}}})
    run = play({**RAIL, "output_key": "trip"}, DATE, "Booked.").say("Hi").say("Monday")
    recording = Recording("", run.spec, run.log)
    (change,) = verify(recording, stricter.team).changed_prompts
    assert (change.agent, change.now) == ("far", "Find a train.\n\nBe cheap.")
    assert "trip" in verify(recording, play(RAIL).team).divergence.recorded.text


def test_with_live_models_remote_members_still_answer_as_recorded():
    run, script = play(RAIL, DATE, "Booked.").say("Hi").say("Monday"), [ASK, DONE]
    verdict = verify(Recording("", run.spec, run.log), run.team, lambda request: as_outcome(script.pop(0)))
    assert (verdict.divergence, script) == (None, [])
