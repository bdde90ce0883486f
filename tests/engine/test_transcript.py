"""What a user is told, and which of it is the reply to which message."""

import pytest

from agents_app.engine import commands, transcript
from agents_app.engine.effects import ModelFailure
from agents_app.engine.evals.turns import observe
from agents_app.engine.log import events
from agents_app.engine.policy.output_guards import streams_to_user
from agents_app.engine.replay import forks
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from agents_app.engine.trace.requests import inspect
from agents_app.engine.trace.spans import Trace
from agents_app.engine.transcript import AWAITS_APPROVAL, WAS_STOPPED
from tests.support.simulation import START, Simulation
from tests.support.teams import agent, call, calls, finish, say, schema, team, tool, use, workflow

DESK = team(agent("clerk", tools=["refund"]), tools=[tool("refund", require_confirmation=True)])
ASKING = team(agent("clerk", sub_agents=["booker"]), agent("booker", "task"))


def write(run, text):
    """Send a caller's message, and give its seq."""
    seq = run.append(commands.send(run.state, text, sender="client")).state.seq
    run.settle()
    return seq


def reply(run, seq, **options):
    found = transcript.reply_to(run.state, seq, **options)
    return found and (found.outcome, found.paragraphs)


def test_each_queued_message_gets_its_own_reply_and_usage():
    run = Simulation(team(agent("clerk")), {"clerk": [say("One."), say("Two.")]})
    first, second = write(run, "1"), write(run, "2")
    assert (reply(run, first), reply(run, second)) == ((None, []), None)
    run.run()
    assert (reply(run, first), reply(run, second)) == (("answered", ["One."]), ("answered", ["Two."]))
    assert transcript.reply_to(run.state, second).tokens == (10, 5, 0)


def test_what_the_team_says_after_an_approval_is_in_the_next_reply():
    script = [calls(call("refund"), text="One moment."), say("Refunded."), say("No news."), say("Bye.")]
    run = Simulation(DESK, {"clerk": script})
    first = write(run, "Refund it.")
    run.run()
    second = write(run, "Any news?")
    assert reply(run, first) == ("approval", ["One moment.", AWAITS_APPROVAL])
    assert reply(run, second) == ("approval", [AWAITS_APPROVAL])
    assert reply(run, first, past_approvals=True) == (None, ["One moment."])
    run.decide(True)
    third = write(run, "Thanks.")
    run.run()
    assert reply(run, first) == ("approval", ["One moment.", AWAITS_APPROVAL])
    assert reply(run, first, past_approvals=True) == ("answered", ["One moment.", "Refunded."])
    assert reply(run, third) == ("answered", ["Refunded.", "No news.", "Bye."])
    assert reply(run, third, after=third) == ("answered", ["Bye."])


def test_a_message_that_was_queued_before_an_approval_is_told_that_it_waits():
    run = Simulation(DESK, {"clerk": [use("refund")]})
    first, second = write(run, "Refund it."), write(run, "Please.")
    run.run()
    assert reply(run, first) == reply(run, second) == ("approval", [AWAITS_APPROVAL])


@pytest.mark.parametrize("is_queued", [False, True])
def test_a_question_is_a_reply_and_its_answer_gets_the_rest(is_queued):
    scripts = {
        "clerk": [use("booker", request="Book"), say("Booked.")],
        "booker": [say("When?"), finish(result="ok")],
    }
    run = Simulation(ASKING, scripts)
    first = write(run, "Book it.")
    second = write(run if is_queued else run.run(), "Monday.")
    run.run()
    assert (reply(run, first), reply(run, second)) == (("question", ["When?"]), ("answered", ["Booked."]))
    told = [each for entry in run.log for each in transcript.user_events(run.state, entry)]
    assert [each["text"] for each in told if each["type"] == "question_asked"] == ["When?"]


def test_a_reply_says_that_its_turn_failed_or_was_stopped():
    run = Simulation(team(agent("clerk")), {"clerk": [ModelFailure("permanent", "No such model.")]})
    failed = write(run, "1")
    stopped = write(run.run(), "2")
    run.stop()
    assert "No such model." in transcript.reply_to(run.state, failed).error
    assert (reply(run, failed), reply(run, stopped)) == (("failed", []), ("stopped", [WAS_STOPPED]))


def test_the_user_is_not_told_what_staff_wrote_but_gets_the_answer_to_it():
    run = Simulation(DESK, {"clerk": [use("refund"), say("I cannot refund that."), say("Bye.")]})
    write(run, "Refund it.")
    run.run().say("Looks like fraud.")
    last = write(run, "Well?")
    run.run()
    told = [each for entry in run.log for each in transcript.user_events(run.state, entry)]
    assert "fraud" not in str(told) + str(list(transcript.messages(run.state)))
    assert {each["type"] for each in told} == {"message", "turn_started", "turn_paused", "turn_ended"}
    assert reply(run, last) == ("answered", ["I cannot refund that.", "Bye."])


@pytest.mark.parametrize(
    ("agents", "expected"),
    [
        ([agent("clerk")], True),
        ([agent("clerk", guards=[{"at": "output", "matches": "x", "action": "redact"}])], False),
        ([agent("clerk", output_schema=schema(total="integer"))], False),
        ([workflow("flow", "sequential", "step"), agent("step", "single_turn")], False),
    ],
    ids=["plain", "guarded", "checked against a schema", "silent"],
)
def test_only_a_reply_that_is_sure_to_be_shown_is_streamed_to_the_user(agents, expected):
    run = Simulation(team(*agents), {}).send("Hello")
    [work] = run.state.in_flight.values()
    assert streams_to_user(run.team, work.frame) is expected


def test_of_agents_that_speak_side_by_side_the_last_is_the_only_speaker():
    document = team(workflow("both", "parallel", "a", "b"), agent("a", "chat"), agent("b", "chat"))
    run = Simulation(document, {"a": [say("A.")]}).send("Hello")

    def only_speakers():
        frames = [work.frame for work in run.state.in_flight.values()]
        return [frame.agent for frame in frames if transcript.is_only_speaker(run.state, frame)]

    assert only_speakers() == []
    run.perform()
    assert only_speakers() == ["b"]


@pytest.mark.parametrize("roles", [("system", "user", "assistant"), ("assistant",)], ids=str)
def test_a_callers_history_is_sent_inspected_and_replayed(roles):
    run = Simulation(team(agent("clerk")), {"clerk": [say("Done.")]})
    run.append(
        commands.import_history([events.MessageImported(role=role, text=f"By {role}.") for role in roles])
    )
    message = write(run, "Go on.")
    trace = Trace.of(list(run.log))
    assert len(inspect(run.spec, trace).request.messages) == max(len(roles), 2) + 1
    run.run()
    assert all(f"By {role}." in run.saw("clerk") for role in roles)
    assert reply(run, message) == ("answered", ["Done."])
    assert [turn.answer for turn in observe(Trace.of(run.log))] == ["Done."]
    assert verify(Recording("", run.spec, run.log), run.team).divergence is None
    for at in range(2, len(run.log)):
        assert (
            forks.plan("origin", run.log, run.team, run.team, at, None, START).entries[: at - 1]
            == run.log[: at - 1]
        )
