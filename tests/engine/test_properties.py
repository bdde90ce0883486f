import random
from collections import Counter
from itertools import chain

from hypothesis import assume, given, settings

from agents_app.engine import transcript
from agents_app.engine.files import sharing
from agents_app.engine.log import events
from agents_app.engine.log.content import Prompt, Round
from agents_app.engine.log.fold import fold
from agents_app.engine.log.summary import summarise
from agents_app.engine.replay import forks, recordings
from agents_app.engine.replay.verify import verify
from tests.support import chance
from tests.support.chance import seeds, steady_model, steady_person
from tests.support.simulation import CONTENTS, START, Simulation

LONGEST_LOG = 100  # Every prefix is run to its end, so the cost is quadratic.


def outcome(run):
    endings = Counter((frame.agent, frame.ending) for frame in run.state.frames.values())
    return run.status, Counter(run.replies), run.state.holder, endings


def work_done(run):
    return sum(map(len, [*run.requests.values(), *run.tool_runs.values()]))


def calls_of(run):
    """All but those of a reply that was held and never released, which no history holds."""
    items = {item for frame in run.state.frames.values() for item in frame.thread.items}
    return [call for item in items if isinstance(item, Round) and not item.is_held for call in item.calls]


def calls_run_since(run, seq):
    ids = {entry.event.call for entry in run.log[seq:] if isinstance(entry.event, events.ToolStarted)}
    return [call for call in calls_of(run) if call.id in ids]


def steady(document, seed, log=None):
    return Simulation(document, steady_model(seed), hooks=chance.hooks(seed), models=chance.MODELS, log=log)


def wild_run(document, seed):
    run = Simulation(
        document,
        chance.wild_model(seed),
        run_tool=chance.wild_tools(seed),
        hooks=chance.hooks(seed),
        models=chance.MODELS,
    )
    return chance.wild_person(run, seed)


def assert_no_side_effect_ran_twice_unasked(log):
    has_run = set()
    asked = {}
    for entry in log:
        match entry.event:
            case events.ToolStarted(call=call, tool="pay" | "sign"):
                assert call not in has_run
                has_run.add(call)
            case events.ApprovalRequested(kind="unknown_outcome", call=call):
                asked[f"a{entry.seq}"] = call
            case events.ApprovalDecided(approved=True, pending=pending):
                has_run.discard(asked.get(pending))


@settings(max_examples=12)
@given(chance.teams(), seeds)
def test_every_prefix_of_a_log_goes_on_to_the_same_log(document, seed):
    whole = steady_person(steady(document, seed))
    assume(len(whole.log) <= LONGEST_LOG)
    for length in range(1, len(whole.log)):
        resumed = steady_person(steady(document, seed, log=whole.log[:length]))
        assert resumed.log == whole.log


@settings(max_examples=12)
@given(chance.teams(races=False), seeds)
def test_a_crash_after_any_event_does_not_change_the_outcome(document, seed):
    whole = steady_person(steady(document, seed))
    assume(len(whole.log) <= LONGEST_LOG)
    for length in range(1, len(whole.log)):
        resumed = steady_person(steady(document, seed, log=whole.log[:length]).crash())
        assert outcome(resumed) == outcome(whole)
        assert_no_side_effect_ran_twice_unasked(resumed.log)


@settings(max_examples=120)
@given(chance.teams(), seeds)
def test_whatever_goes_wrong_each_turn_ends_and_each_history_is_acceptable(document, seed):
    run = steady_person(wild_run(document, seed), turns=0)  # The simulation checks every request.

    assert run.status in ("idle", "failed", "stopped")
    assert len(run.logged(events.TurnEnded)) == len(run.state.turns + run.logged(events.RetryRequested))
    assert not any([run.state.open_frames, run.state.in_flight, run.state.queue])
    made = [call.id for call in calls_of(run)]
    answered = [finished.call for finished in run.logged(events.CallFinished)]
    answered += [started.call for started in run.logged(events.FrameStarted) if started.call]
    assert len(set(answered)) == len(answered)
    assert set(made) <= set(answered)
    assert_no_side_effect_ran_twice_unasked(run.log)
    for frame in run.state.frames.values():
        if frame.via == "call":  # A delegate has only what it was handed, wrote or was given in an answer.
            answers = (item.files for item in frame.thread.items if isinstance(item, Prompt) and item.frame)
            within = (
                share.files for f in run.state.frames.values() if frame in f.lineage() for share in f.written
            )
            assert set(sharing.files_of(frame).values()) <= set(chain(frame.handed, *answers, *within))
    assert summarise(fold(run.log)) == summarise(run.state)
    assert fold(run.log).problems == run.state.problems
    endings = Counter(each.status for each in run.logged(events.TurnEnded))
    assert sum(each.kind == "turn_failed" for each in run.state.problems) == endings["failed"]
    assert len(run.state.answer_seconds) == endings["idle"]
    assert sum(runs.count for runs in run.state.runs.values()) == len(run.state.frames)


@settings(max_examples=60)
@given(chance.teams(), seeds)
def test_any_session_reads_back_from_its_recording_and_verifies_against_its_own_team(document, seed):
    run = wild_run({**document, "limits": {}}, seed)
    contents = {file.hash: CONTENTS[file.hash] for file in events.files_in(run.log)}
    recording = recordings.Recording("Title", run.spec, run.log, contents)

    assert recordings.parse(recording.document()) == recording
    assert verify(recording, run.team).divergence is None


@settings(max_examples=15)
@given(chance.teams(races=False), seeds)
def test_a_fork_at_any_event_keeps_the_past_and_reaches_the_same_outcome(document, seed):
    origin = steady_person(steady(document, seed))
    assume(len(origin.log) <= LONGEST_LOG)
    for at in random.Random(seed).choices(range(1, len(origin.log) + 1), k=8):
        plan = forks.plan("origin", origin.log, origin.team, origin.team, at, None, START)
        fork = steady(document, seed, log=plan.entries)
        assert fork.log[: at - 1] == origin.log[: at - 1]
        assert fork.status == "running"
        steady_person(fork)
        assert outcome(fork) == outcome(origin)
        assert len(plan.kept) + len(plan.reused) + work_done(fork) == work_done(origin)
        repeated = len(fork.tool_runs["pay"] + fork.tool_runs["sign"])
        assert repeated == sum(call.is_repeat for call in calls_run_since(fork, len(plan.entries)))
        assert verify(recordings.Recording("", fork.spec, fork.log), fork.team).divergence is None


@settings(max_examples=15)
@given(chance.teams(), seeds)
def test_a_fork_of_a_troubled_session_comes_to_an_end(document, seed):
    origin = wild_run(document, seed)
    for at in random.Random(seed).choices(range(1, len(origin.log) + 2), k=8):
        plan = forks.plan("origin", origin.log, origin.team, origin.team, at, None, START)
        fork = steady_person(steady(document, seed, log=plan.entries), turns=0)
        assert not fork.state.in_turn


@settings(max_examples=20)
@given(chance.teams(), seeds)
def test_replies_that_have_come_to_rest_hold_each_of_the_teams_messages_once(document, seed):
    state = wild_run(document, seed).state
    replies = [reply for seq in state.replies if (reply := transcript.reply_to(state, seq)) and reply.outcome]
    assert len(replies) == len(state.replies) or state.status == "running"
    if replies:
        start = next(iter(state.replies.values())).start.seq
        said = [m for m in state.transcript if m.author != "user" and start < m.seq <= replies[-1].seq]
        assert [message for reply in replies for message in reply.messages] == said
