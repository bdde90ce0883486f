"""Searching the requests that models were sent, to find out which agents saw a text."""

import html
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator

import re2

from agents_app.engine import history, loop
from agents_app.engine.effects import AssistantMessage, ModelRequest
from agents_app.engine.log import events, fold
from agents_app.engine.log.state import State
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import to_json
from agents_app.engine.trace.spans import Trace

SpecAt = Callable[[int], TeamSpec]  # the team that an event ran on


MAX_QUERY_LENGTH = 200  # RE2 refuses the pattern for a much longer text.

# What a page leaves out or rewrites when it shows Markdown or JSON. `_INSIDE_WORDS` may stand anywhere, and
# `_BETWEEN_WORDS` only where the page shows a space or punctuation.
_MARKS = r"*_`~\\"
_PUNCTUATION = r"""\s"“”{}\[\](),:|#>…✓✗"""
_INSIDE_WORDS = rf"[{_MARKS}\[\]]|\]\([^\s)]*\)"
_LIST_MARKER = r"(?:\n|\\n) *(?:[-+]|\d+\.) "
_BETWEEN_WORDS = rf"[{_PUNCTUATION}\pZ]|\\[nrt]|-{{3,}}|{_LIST_MARKER}|{_INSIDE_WORDS}"


class Query:
    """A text to look for in any letter case, written as a model got it or as a page shows it."""

    def __init__(self, text: str) -> None:
        self.text = text
        words = re.findall(f"[^{_PUNCTUATION}]+", re.sub(f"[{_MARKS}]", "", text))
        as_shown = f"(?:{_BETWEEN_WORDS})+".join(
            f"(?:{_INSIDE_WORDS})*".join(map(_spellings, word)) for word in words
        )
        # RE2 takes linear time, whatever the text repeats.
        self._pattern = re2.compile("(?i)" + "|".join(filter(None, [_spellings(text), as_shown])))

    def find(self, text: str) -> tuple[int, int] | None:
        """The start and end of a match, if there is one."""
        match = self._pattern.search(text)
        return match.span() if match else None

    def is_in(self, texts: Iterable[str]) -> bool:
        return any(map(self.find, texts))

    def may_be_in(self, texts: Iterable[str]) -> bool:
        """Whether a request that has these texts among others could match because of them."""
        return self.is_in(texts)


class WordsQuery(Query):
    """Every word of a text, in any order. A table shows a result's values in an order of its own."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._words = [Query(word) for word in dict.fromkeys(re.findall(r"[^\W_]+", text))] or [Query(text)]

    def is_in(self, texts: Iterable[str]) -> bool:
        whole = "\n".join(texts)
        return all(word.find(whole) for word in self._words)

    def may_be_in(self, texts: Iterable[str]) -> bool:
        whole = "\n".join(texts)
        return any(word.find(whole) for word in self._words)


def find_in_requests(spec_at: SpecAt, trace: Trace, query: Query) -> dict[str, int | None]:
    """For each agent whose model has been called, the seq of a call that was sent the text, or None."""
    state, seen = State(), dict[str, int | None]()
    fullest = _calls_with_most_history(spec_at, trace)
    checked = set[Hashable]()
    is_in_a_note = query.find(history.YOUR_TURN)
    for entry in trace.entries[: trace.seq]:
        fold.apply(state, entry)
        event = entry.event
        if isinstance(event, events.RemoteCalled) and entry.agent and not seen.setdefault(entry.agent, None):
            seen[entry.agent] = entry.seq if query.is_in([event.instruction, event.text]) else None
        if not (isinstance(event, events.ModelCalled) and entry.agent) or seen.setdefault(entry.agent, None):
            continue
        # The system prompt, the tools, a preface and a warning can differ from call to call. A match in
        # their text is confirmed in the request as it was sent, because a guard may have redacted it.
        setup = (entry.agent, event.system, event.tools, event.warning, event.preface)
        stored = (state.texts[event.system], state.texts[event.tools], f"{history.NOTE} {event.preface}")
        may_match = setup not in checked and (event.warning or query.may_be_in(stored))
        checked.add(setup)
        if entry.seq in fullest or may_match or is_in_a_note:
            request = loop.build_effect(spec_at(entry.seq), state, state.in_flight[entry.seq])
            assert isinstance(request, ModelRequest)
            if query.is_in(request_texts(request)):
                seen[entry.agent] = entry.seq
    return seen


def find_authors(trace: Trace, query: Query) -> dict[str, int]:
    """The agents that wrote the text, each with the seq of that reply. They need never have been sent it."""
    authors: dict[str, int] = {}
    for seq, _, agent, event in trace.entries[: trace.seq]:
        if event.is_summary:
            continue
        if agent and agent not in authors and isinstance(event, events.ModelReplied | events.RemoteReplied):
            calls = event.calls if isinstance(event, events.ModelReplied) else ()
            if query.is_in([event.text, *(call.arguments for call in calls)]):
                authors[agent] = seq
    return authors


def request_texts(request: ModelRequest) -> Iterator[str]:
    yield request.system
    for tool in request.tools:
        yield from (tool.name, tool.description, to_json(tool.parameters))
    for message in request.messages:
        yield message.text
        if isinstance(message, AssistantMessage):
            for call in message.calls:
                yield from (call.name, call.arguments, call.result)


def _spellings(text: str) -> str:
    """A pattern for the text as it is, and as JSON or an HTML entity escapes it."""
    forms = dict.fromkeys([text, to_json(text)[1:-1], json.dumps(text)[1:-1], html.escape(text)])
    return f"(?:{'|'.join(map(re2.escape, forms))})"


_MAY_SHORTEN_A_HISTORY = (
    events.Forked,
    events.StepBlocked,
    events.HistoryTrimmed,
    events.HistoryCompacted,
    events.ModelFailed,
    events.RetryRequested,  # It takes out the notes on withheld pictures.
)


def _calls_with_most_history(spec_at: SpecAt, trace: Trace) -> set[int]:
    """The seqs of a few model calls whose histories together hold every message that any call was sent.

    A history only grows until it is trimmed, so the last call before a trim includes all the earlier ones.
    Searching only these calls keeps the time from growing with the square of the session's length.
    """
    fullest, latest = set[int](), dict[Hashable, int]()
    for seq, _, _, event in trace.entries[: trace.seq]:
        if isinstance(event, events.ModelCalled) and event.is_summary:
            fullest.add(seq)
        elif isinstance(event, _MAY_SHORTEN_A_HISTORY):
            fullest.update(latest.values())
        elif isinstance(event, events.ModelReplied) and (event.validation_error or event.held):
            # An answer that was sent back, or held and never released, is shown to its own frame alone.
            fullest.update(call.start for call in trace.model_calls[event.frame])
        elif isinstance(event, events.ModelCalled):
            frame = trace.state.frames[event.frame]
            agent = spec_at(seq).agents_by_name[frame.agent]
            key = frame if agent.include_contents == "none" else (frame.thread, frame.agent)
            latest[key, event.model] = seq  # Each model has its own window on the history.
            if event.note or event.warning:  # Later histories keep these only if the model replies.
                fullest.add(seq)
    return fullest | set(latest.values())
