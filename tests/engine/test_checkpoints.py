"""A state from a checkpoint goes on exactly as the whole fold does, or says that it cannot."""

from collections import Counter
from contextlib import suppress
from dataclasses import fields
from functools import partial
from itertools import islice

import pytest

from agents_app.engine import checkpoints, loop, transcript
from agents_app.engine.effects import ModelTraits, ToolResult
from agents_app.engine.files import sharing
from agents_app.engine.log import events, fold
from agents_app.engine.log.content import Thread
from agents_app.engine.log.partial import (
    Omitted,
    OmittedSeqs,
    PartialDict,
    PartialList,
    position_after,
    present,
)
from agents_app.engine.log.state import State
from agents_app.engine.log.summary import preview, summarise, title
from tests.support.long_runs import LongRun, long_run, random_team
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, schema, team, tool, use


@pytest.fixture
def little_kept(monkeypatch):
    monkeypatch.setattr(checkpoints, "RECENT_MESSAGES", 2)
    monkeypatch.setattr(checkpoints, "FIRST_PROBLEMS", 1)
    monkeypatch.setattr(fold.frames, "MAX_RECENT_TEXTS", 2)


class Shadowed:
    """Keeps a second state to compare, which is replaced by its checkpoint at the end of every turn."""

    def __init__(self, *args, **kwargs):
        self.shadow, self.counts = State(), Counter()
        super().__init__(*args, **kwargs)
        self._follow()

    def append(self, new_events):
        for event in new_events:
            super().append([event])
            self._follow()
            self._compare(lambda state: loop.decide(self.team, state))
            self._compare(summarise)
        return self

    def perform(self, seq=None):
        seq = seq or min(self.state.in_flight)
        effect = self._compare(lambda state: loop.build_effect(self.spec, state, state.in_flight[seq]))
        outcome = self._outcome(effect)
        event = self._compare(
            lambda state: loop.outcome_event(self.team, state, state.in_flight[seq], outcome)
        )
        self.counts["requests from a part of the conversation"] += bool(self.shadow.conversation.tallied)
        return self.append([event]).settle()

    def _follow(self):
        for entry in self.log[self.shadow.seq :]:
            if not checkpoints.is_possible(self.shadow) and checkpoints.is_possible(self.shadow, entry.event):
                self.shadow = checkpoints.load(checkpoints.dump(self.shadow, self.spec))
                self.counts["checkpoints after a failure"] += 1
            fold.apply(self.shadow, entry)
            if isinstance(entry.event, events.TurnEnded) and checkpoints.is_possible(self.shadow):
                self.shadow = checkpoints.load(checkpoints.dump(self.shadow, self.spec))
                self.counts["checkpoints"] += 1
                if entry.seq == self.state.seq:
                    assert comparable(self.shadow, self.spec) == comparable(self.state, self.spec)
                    self._look_back()

    def _look_back(self):
        """Every question about the past gets the answer of the whole state, or none."""
        whole = self.state
        asks = [partial(ask, message.seq) for message in whole.transcript[-12:] for ask in ABOUT_A_SEQ]
        asks += [partial(ask, problem.seq) for problem in whole.problems[-4:] for ask in ABOUT_A_SEQ]
        for name in ("settled", "summaries", "texts"):
            keys = [*getattr(whole, name), 0, "q", f"q{whole.seq + 1}"]
            asks += [partial(look_up, name, key) for key in keys]
        for ask in asks:
            self.counts["questions"] += 1
            with suppress(Omitted):
                assert ask(self.shadow) == ask(whole)
                self.counts["answers"] += 1
        for name in ("transcript", "problems"):
            self.counts[f"part of the {name}"] += bool(getattr(self.shadow, name).start)
        self.counts["part of the replies"] += bool(self.shadow.replies.omitted)

    def _compare(self, ask):
        expected = ask(self.state)
        try:
            assert ask(self.shadow) == expected
        except Omitted:
            self.shadow = fold.fold(self.log)
            self.counts["whole folds"] += 1
        return expected


ABOUT_A_SEQ = [
    lambda seq, state: list(transcript.messages(state, seq - 1, with_internal=True)),
    lambda seq, state: list(islice(transcript.messages_before(state, seq), 1)),
    lambda seq, state: seq in state.replies and transcript.reply_to(state, seq),
    lambda seq, state: seq in state.replies and transcript.reply_to(state, seq, past_approvals=True),
    lambda seq, state: state.was_queued.get(seq),
    lambda seq, state: state.problems[position_after(state.problems, seq) :],
]


def look_up(name, key, state):
    found = getattr(state, name).get(key)
    return key in getattr(state, name), getattr(found, "text", found)


def comparable(state, spec):
    """What a checkpoint never omits. Some of what is copied has no equality of its own."""
    copied = {name: getattr(state, name) for name in checkpoints.COPIED}
    messages = [message for _, message in present(state.transcript)]
    return copied | {
        "queue": list(map(vars, state.queue)),
        "titles": [title(spec, messages), title(spec, (each for each in messages if not each.is_internal))],
        "preview": preview(state),
        "files told": list(sharing.in_messages(state)),
        "hashes": set(state.texts),
        "counts": list(map(len, [state.transcript, state.replies, state.was_queued, state.problems])),
        "latest reply": [vars(state.replies[seq]) for seq in islice(reversed(state.replies), 1)],
        "open_replies": list(map(vars, state.open_replies)),
        "memories": state.memories,
        "follows_outage": state.turn.follows_outage,
        "lengths": list(map(len, [state.turns, state.frames, state.settled, state.summaries])),
        "people": {(turn.prompt.sender, *sorted(turn.contributors)) for _, turn in present(state.turns)},
    }


class ShadowedLongRun(Shadowed, LongRun):
    pass


class ShadowedRun(Shadowed, Simulation):
    pass


def test_going_on_from_a_checkpoint_after_every_turn_gives_the_same_events_and_requests(little_kept):
    counts, seen = Counter(), set()
    for seed in range(24):
        run = long_run(random_team(seed), seed, 300, ShadowedLongRun)
        counts.update(run.counts)
        seen.update(entry.event.type for entry in run.log)

    assert counts["requests from a part of the conversation"] > 100
    assert counts["checkpoints after a failure"] > 10
    assert counts["questions"] / 3 < counts["answers"] < counts["questions"]
    assert [
        name for name in ("transcript", "problems", "replies") if counts[f"part of the {name}"] < 10
    ] == []
    assert counts["whole folds"] < counts["checkpoints"] / 10
    assert seen >= {"history_compacted", "history_trimmed", "remote_replied", "forked", "retry_requested"}


def test_every_field_of_the_state_is_saved_in_a_way_that_someone_chose():
    chosen = [*checkpoints.COPIED, *checkpoints.EMPTY_BETWEEN_TURNS, *checkpoints.REBUILT]
    assert sorted(chosen) == sorted(field.name for field in fields(State))
    saved = {field.name for field in fields(checkpoints._Conversation)} - {
        "prompts",
        "rounds",
        "step_results",
    }
    assert saved | {"items"} == {field.name for field in fields(Thread)}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"compaction": {"keep_turns": 1}},
        {"guards": [{"at": "input", "matches": "x", "action": "redact"}]},
    ],
    ids=["trimmed", "compacted", "guarded"],
)
def test_a_conversation_that_outgrows_its_model_never_needs_its_beginning(settings):
    document = team(agent("clerk", **settings), model="small")
    run = ShadowedRun(
        document, lambda _: say("Noted. " * 20), models={"small": ModelTraits(context_size=600)}
    )
    for number in range(60):
        run.say(f"Message {number}")
    assert run.counts["whole folds"] == 0
    assert len(list(present(run.shadow.conversation.items))) < 40 < len(run.shadow.conversation.items)


@pytest.mark.parametrize(
    "settings",
    [{}, {"compaction": {"keep_turns": 1}}, {"instruction": "Help. " * 50 + "It is {now}."}],
    ids=["trimmed", "compacted", "dated"],
)
def test_a_checkpoint_does_not_grow_with_the_turns(little_kept, settings):
    document, sizes = team(agent("clerk", **settings), model="small"), []
    run = Simulation(document, lambda _: say("Noted. " * 20), models={"small": ModelTraits(context_size=600)})
    for _ in range(600):
        run.send("Hello", sender="client").run()
        if len(run.state.turns) % 300 > 280:  # The conversation grows and shrinks as it is trimmed.
            sizes.append(len(checkpoints.dump(run.state, run.spec)))
    hashes = 30 * len(run.state.texts) // 2  # of the prompts that the later half added
    assert min(sizes[len(sizes) // 2 :]) < min(sizes[: len(sizes) // 2]) + hashes + 200


def test_a_transcript_has_one_hash_however_the_teams_messages_are_joined():
    def hashed(*said):
        result = ""
        for is_users, text in said:
            result = transcript.extend_hash(result, is_users, text)
        return result

    apart = hashed((True, "Hi"), (False, "One.\n"), (True, " "), (False, "Two.\n\nThree."))
    assert apart == hashed((True, " Hi\n"), (False, "One.\n\n\nTwo.\n\nThree.\n"))
    assert apart != hashed((True, "Hi"), (False, "One. Two.\n\nThree."))
    assert apart != hashed((True, "Hi"), (True, "One."), (False, "Two.\n\nThree."))
    assert hashed((True, "One.\n\nTwo.")) != hashed((True, "One."), (True, "Two."))


def test_only_recent_prompts_are_kept_and_an_earlier_one_is_not_logged_again(little_kept):
    document = team(agent("clerk", instruction="Talk about {topic}."), state={"topic": "nothing"})
    run = ShadowedRun(document, lambda _: DONE)
    for topic in "abcdc":
        run.append([events.StateSet(changes={"topic": topic}, source="shared")]).say("Go on.")
    assert (len(run.shadow.texts.omitted), run.counts["whole folds"]) == (2, 0)
    run.append([events.StateSet(changes={"topic": "a"}, source="shared")]).say("Go on.")
    assert (len(run.state.texts), run.counts["whole folds"]) == (5, 1)


def test_a_result_is_kept_only_as_far_as_a_model_gets_it():
    document = team(agent("clerk", tools=["look"]), tools=[tool("look", schema())])
    run = ShadowedRun(
        document, {"clerk": [use("look"), DONE, DONE]}, run_tool=lambda _: ToolResult("é" * 10**6)
    )
    run.say("Look.").say("Thanks.")
    assert "first 50,000 of 1,000,000 characters" in run.saw("clerk")
    assert len(checkpoints.dump(run.state, run.spec)) < 110_000


def test_a_partial_container_answers_as_the_whole_would_or_not_at_all():
    items, frames = PartialList(3, {1: "b"}, ["d"]), PartialDict(range(1, 3), {3: "c"})
    assert (len(items), items[1], items[-1], items[3:]) == (4, "b", "d", ["d"])
    assert (len(frames), list(frames), 1 in frames, frames.get(3), frames.get(4)) == (
        3,
        [1, 2, 3],
        True,
        "c",
        None,
    )
    by_seq = PartialDict(OmittedSeqs(2, 7), {9: "c"})
    assert (len(by_seq), by_seq[9], next(reversed(by_seq))) == (3, "c", 9)
    assert not any(key in by_seq for key in (0, 8, "q8", "q" + "7" * 5_000, "nonsense"))
    asks = [
        lambda: 7 in by_seq,
        lambda: by_seq.get("q7"),
        lambda: list(by_seq),
        lambda: items[0],
        lambda: list(items),
        lambda: list(reversed(items)),
        lambda: "a" in items,
        lambda: frames.get(1),
        lambda: list(frames.values()),
        lambda: list(reversed(frames)),
    ]
    for ask in asks:
        with pytest.raises(Omitted):
            ask()
