"""Checkpoints: the part of a state that later turns need, as JSON, so that a long log need not be folded.

A checkpoint is taken between two turns. It leaves out the frames, the results of calls, most earlier messages
and problems, and the part of the conversation that no model is sent any more. The state that is loaded from
it raises `Omitted` if it is asked for any of those, so what is kept here decides how often the whole log is
read, and never what happens next.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from math import inf
from types import GenericAlias
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import TypeAdapter

from agents_app.engine import history
from agents_app.engine.log import events
from agents_app.engine.log.content import (
    Call,
    Item,
    Job,
    Prompt,
    Round,
    Share,
    StepResult,
    Summary,
    Thread,
    Window,
)
from agents_app.engine.log.partial import OmittedSeqs, PartialDict, PartialList, present
from agents_app.engine.log.problems import Problem
from agents_app.engine.log.state import (
    MAX_TIMES,
    AgentUsage,
    FoundPassage,
    ReplySpan,
    State,
    TranscriptMessage,
    Turn,
)
from agents_app.engine.log.summary import title
from agents_app.engine.team.spec import Memory, TeamSpec

T = TypeVar("T")

# Each field of `State` is in one of these three groups, and a test fails if a new one is in none.
COPIED = (
    *("seq", "time", "session_id", "end_user", "is_restricted", "holder", "values", "written"),
    *("transcript_hash", "runs", "running_seconds", "answer_seconds", "last_halt"),
    *("first_delegation", "files", "delivered", "withheld_pictures", "gates", "recent_texts"),
    *("refused_summaries", "provider_ids", "call_count", "redacted", "usage", "usage_by_agent"),
    *("queue", "approved_cost", "forks", "remote_memories", "abandoned"),
)
EMPTY_BETWEEN_TURNS = ("open_frames", "in_flight", "pending", "remote_jobs")
REBUILT = (
    *("conversation", "transcript", "was_queued", "replies", "open_replies", "problems", "turns", "frames"),
    *("settled", "summaries", "texts", "memories", "passages"),
)

# The conversation is kept for the agents that have spoken in this many of its latest items.
RECENT_ITEMS = 200
# The chat page shows 100 messages, and its button for earlier ones names the hundredth before those.
RECENT_MESSAGES = 250
FIRST_PROBLEMS = 50  # The session page lists these, and counts the rest.


@dataclass
class _List(Generic[T]):
    """By position, all of a list's items from `start` on, and some earlier ones."""

    start: int
    kept: dict[int, T]

    def load(self) -> PartialList[T]:
        return _partial_list(self.kept, self.start)


@dataclass
class _BySeq(Generic[T]):
    """The latest items of a dictionary whose keys are ascending seqs."""

    omitted: OmittedSeqs
    kept: dict[int, T]

    def load(self) -> PartialDict[int, T]:
        return PartialDict(self.omitted, self.kept)


@dataclass
class _Conversation:
    """A `Thread`. Its items are by position, and apart by type so that JSON need not tell them apart."""

    prompts: dict[int, Prompt]
    rounds: dict[int, Round]
    step_results: dict[int, StepResult]
    windows: list[tuple[tuple[str, str], Window]]
    latest_windows: dict[str, Window]
    jobs: list[tuple[tuple[str, str], Job]]
    summaries: dict[str, Summary]
    failed_compactions: dict[str, list[int]]
    shares: list[Share]
    tallied: int
    tally: dict[int, int]


@dataclass
class _Rest:
    """What the fields in `REBUILT` are made from."""

    conversation: _Conversation
    transcript: _List[TranscriptMessage]
    was_queued: _BySeq[bool]
    replies: _BySeq[ReplySpan]
    problems: _List[Problem]
    turns: dict[int, Turn]
    frames: int
    settled: int
    summaries: int
    texts: dict[str, str | None]
    memories: list[tuple[tuple[Memory, str], tuple[events.Exchange, ...]]]
    passages: list[tuple[FoundPassage, list[tuple[int, int]]]]


def is_possible(state: State, next_event: events.Event | None = None) -> bool:
    """Whether the latest turn is over for good. Retry can reopen a failed one until the next turn starts."""
    if not state.turns or state.in_turn:
        return False
    if state.turn.status == "failed" and not isinstance(next_event, events.TurnStarted):
        return False
    return not any(getattr(state, name) for name in EMPTY_BETWEEN_TURNS)


def dump(state: State, spec: TeamSpec | None) -> bytes:
    """A checkpoint of a state for which one `is_possible`. Without the team, it may keep more than needed."""
    rest = _Rest(
        conversation=_dump_conversation(state.conversation, spec),
        transcript=_dump_transcript(state.transcript, spec),
        was_queued=_dump_latest(state.was_queued),
        replies=_dump_latest(state.replies, state.open_replies),
        problems=_dump_problems(state.problems),
        turns=dict(_kept_turns(state.turns)),
        frames=len(state.frames),
        settled=len(state.settled),
        summaries=len(state.summaries),
        texts=_dump_texts(state),
        memories=list(state.memories.items()),
        passages=list(state.passages.items()),
    )
    copied = tuple(getattr(state, name) for name in COPIED)
    return _adapter().dump_json((copied, rest), by_alias=True, warnings="error")


def load(data: bytes) -> State:
    """The state of a checkpoint that this same code has dumped."""
    copied, rest = _adapter().validate_json(data)
    state = State(**dict(zip(COPIED, copied, strict=True)))

    # JSON has neither the bounds and defaults of these containers, nor two references to one object.
    state.usage_by_agent = defaultdict(AgentUsage, state.usage_by_agent)
    state.answer_seconds = deque(state.answer_seconds, MAX_TIMES)
    for runs in state.runs.values():
        runs.seconds = deque(runs.seconds, MAX_TIMES)
    state.open_replies = [span for span in rest.replies.kept.values() if not span.final_rest]

    state.transcript, state.problems = rest.transcript.load(), rest.problems.load()
    state.was_queued, state.replies = rest.was_queued.load(), rest.replies.load()
    summaries: dict[int, Summary] = {}
    state.conversation = _load_conversation(rest.conversation, summaries)
    state.summaries = PartialDict(OmittedSeqs(rest.summaries - len(summaries), state.seq), summaries)
    state.turns = _partial_list(rest.turns, max(rest.turns))
    state.frames = PartialDict(range(1, rest.frames + 1))
    state.settled = PartialDict(OmittedSeqs(rest.settled, state.seq))
    texts = {key: text for key, text in rest.texts.items() if text is not None}
    state.texts = PartialDict(rest.texts.keys() - texts.keys(), texts)
    state.memories, state.passages = dict(rest.memories), dict(rest.passages)
    return state


@cache
def _adapter() -> TypeAdapter[tuple[tuple[Any, ...], _Rest]]:
    hints = get_type_hints(State)
    copied = GenericAlias(tuple, tuple(hints[name] for name in COPIED))
    both: Any = GenericAlias(tuple, (copied, _Rest))
    return TypeAdapter(both)


def _partial_list(kept: Mapping[int, T], start: int) -> PartialList[T]:
    earlier = {position: item for position, item in kept.items() if position < start}
    return PartialList(start, earlier, (kept[start + n] for n in range(len(kept) - len(earlier))))


def _kept_turns(turns: Sequence[Turn]) -> Iterator[tuple[int, Turn]]:
    """The latest, and one for each set of people that a turn has had, which says whose data it may hold."""
    yield from {(t.prompt.sender, frozenset(t.contributors)): (n, t) for n, t in present(turns)}.values()


def _dump_transcript(
    messages: Sequence[TranscriptMessage], spec: TeamSpec | None
) -> _List[TranscriptMessage]:
    """The recent messages and the latest answer, and earlier messages that have files or give a title."""
    known, start = dict(present(messages)), messages.start if isinstance(messages, PartialList) else 0
    if spec is None:
        return _List(start, known)
    told = {n: message for n, message in known.items() if not message.is_internal}
    if len(told) > RECENT_MESSAGES:
        answers = (n for n in reversed(told) if told[n].author != "user")
        start = max(start, min(list(told)[-RECENT_MESSAGES], next(answers, 0)))
    titles = {named.seq for each in (known, told) if (named := title(spec, each.values()))}
    return _List(start, {n: m for n, m in known.items() if n >= start or m.files or m.seq in titles})


def _dump_latest(by_seq: Mapping[int, T], needed: Iterable[T] = ()) -> _BySeq[T]:
    """The items of the recent messages, or all from the first that is `needed` if that is earlier."""
    known, last = by_seq, 0
    if isinstance(by_seq, PartialDict) and isinstance(by_seq.omitted, OmittedSeqs):
        known, last = by_seq.known, by_seq.omitted.last
    seqs, needed = list(known), set(needed)
    start = next((n for n, seq in enumerate(seqs[:-RECENT_MESSAGES]) if known[seq] in needed), None)
    kept = {seq: known[seq] for seq in seqs[-RECENT_MESSAGES if start is None else start :]}
    return _BySeq(OmittedSeqs(len(by_seq) - len(kept), max(known.keys() - kept.keys(), default=last)), kept)


def _dump_problems(problems: Sequence[Problem]) -> _List[Problem]:
    """The first few, and the latest, which shows a search from the end that it has gone far enough."""
    start = len(problems) - 1 if len(problems) > FIRST_PROBLEMS else 0
    return _List(start, {n: each for n, each in present(problems) if n < FIRST_PROBLEMS or n >= start})


def _dump_texts(state: State) -> dict[str, str | None]:
    """Every hash, which decides whether a later call logs its text, but only the recent texts."""
    known = state.texts.known if isinstance(state.texts, PartialDict) else state.texts
    recent = {key for keys in state.recent_texts.values() for key in keys}
    return {key: known.get(key) if key in recent else None for key in state.texts}


# The conversation


def _dump_conversation(thread: Thread, spec: TeamSpec | None) -> _Conversation:
    start = _first_needed(thread, spec)
    kept: dict[int, Item] = {}
    tally = Counter(thread.tally)
    examples: dict[Hashable, int] = {}
    for position, item in present(thread.items):
        if position < start:
            example = examples.setdefault(history.visibility(item), position)
            if position >= thread.tallied:
                tally[example] += 1
        if position >= start or position in tally or (isinstance(item, Round) and item.has_skill_text):
            kept[position] = item
    return _Conversation(
        prompts={n: item for n, item in kept.items() if isinstance(item, Prompt)},
        rounds={n: _without_results(item) for n, item in kept.items() if isinstance(item, Round)},
        step_results={n: item for n, item in kept.items() if isinstance(item, StepResult)},
        windows=list(thread.windows.items()),
        latest_windows=thread.latest_windows,
        jobs=list(thread.jobs.items()),
        summaries=thread.summaries,
        failed_compactions=thread.failed_compactions,
        shares=[share._replace(call=share.call and _with_text(share.call)) for share in thread.shares],
        tallied=start,
        tally=dict(tally),
    )


def _first_needed(thread: Thread, spec: TeamSpec | None) -> int:
    """The position from which to keep every item: a turn before the oldest that a recent agent is sent."""
    items = thread.items
    recent = items[max(thread.tallied, len(items) - RECENT_ITEMS) :]
    if not (speakers := {item.agent for item in recent if isinstance(item, Round)}):
        return thread.tallied  # Every recent turn ended without a reply, so none shows what the next needs.
    agents, oldest = speakers & thread.latest_windows.keys(), len(items) - 1
    for name in agents:
        if spec and (agent := spec.agents_by_name.get(name)) and agent.include_contents == "none":
            continue
        window = thread.latest_windows[name]
        summaries = filter(None, [window.summary, thread.summaries.get(name)])
        oldest = min([oldest, window.start, *(summary.end for summary in summaries)])
    # A skill's rules read every reply since its job began.
    since = min((job.since for (name, _), job in thread.jobs.items() if name in agents), default=inf)
    backwards = ((n, items[n]) for n in range(oldest, thread.tallied - 1, -1))
    earlier = ((n, item) for n, item in backwards if item.seq < since and not _is_blocked(item))
    return next(islice((n for n, item in earlier if history.begins_a_turn(item)), 1, None), thread.tallied)


def _is_blocked(item: Item) -> bool:
    return isinstance(item, Prompt) and item.blocked


def _without_results(item: Round) -> Round:
    """The texts of its request are in `State.texts`, and each result is kept only as a model gets it."""
    request = item.request and replace(item.request, texts={})
    return replace(item, request=request, calls=list(map(_with_text, item.calls)))


def _with_text(call: Call) -> Call:
    return replace(call, saved_text=call.result_text)


def _load_conversation(saved: _Conversation, summaries: dict[int, Summary]) -> Thread:
    """Adds the summaries that the thread refers to to `summaries`, so that each is one object."""

    def shared(summary: Summary) -> Summary:
        return summaries.setdefault(summary.seq, summary)

    def window(each: Window) -> Window:
        return replace(each, summary=each.summary and shared(each.summary))

    prompts = {prompt.seq: prompt for prompt in saved.prompts.values()}
    items: dict[int, Item] = {**saved.prompts, **saved.rounds, **saved.step_results}
    return Thread(
        items=_partial_list(items, saved.tallied) if saved.tallied else [items[n] for n in range(len(items))],
        windows={key: window(each) for key, each in saved.windows},
        latest_windows={agent: window(each) for agent, each in saved.latest_windows.items()},
        jobs=dict(saved.jobs),
        summaries={agent: shared(each) for agent, each in saved.summaries.items()},
        failed_compactions=saved.failed_compactions,
        shares=[s._replace(prompt=s.prompt and prompts.get(s.prompt.seq, s.prompt)) for s in saved.shares],
        tallied=saved.tallied,
        tally=saved.tally,
    )
