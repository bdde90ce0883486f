"""A state from a checkpoint goes on exactly as the whole fold does, or says that it cannot."""

from collections import Counter
from dataclasses import fields

import pytest

from agents_app.engine import checkpoints, loop
from agents_app.engine.effects import ModelTraits, ToolResult
from agents_app.engine.log import events, fold
from agents_app.engine.log.content import Thread
from agents_app.engine.log.partial import Omitted, PartialDict, PartialList, present
from agents_app.engine.log.state import State
from agents_app.engine.log.summary import summarise
from tests.support.long_runs import LongRun, long_run, random_team
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, schema, team, tool, use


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
                    assert comparable(self.shadow) == comparable(self.state)

    def _compare(self, ask):
        expected = ask(self.state)
        try:
            assert ask(self.shadow) == expected
        except Omitted:
            self.shadow = fold.fold(self.log)
            self.counts["whole folds"] += 1
        return expected


def comparable(state):
    """Some of what is copied has no equality of its own."""
    copied = {name: getattr(state, name) for name in checkpoints.COPIED}
    return copied | {
        "queue": list(map(vars, state.queue)),
        "replies": {seq: vars(span) for seq, span in state.replies.items()},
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


def test_going_on_from_a_checkpoint_after_every_turn_gives_the_same_events_and_requests():
    counts, seen = Counter(), set()
    for seed in range(24):
        run = long_run(random_team(seed), seed, 300, ShadowedLongRun)
        counts.update(run.counts)
        seen.update(entry.event.type for entry in run.log)

    assert counts["requests from a part of the conversation"] > 100
    assert counts["checkpoints after a failure"] > 10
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
    asks = [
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
