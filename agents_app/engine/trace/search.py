"""Searching the requests that models were sent, to find out which agents saw a text."""

from collections.abc import Callable, Hashable, Iterator

from agents_app.engine import history, loop
from agents_app.engine.effects import AssistantMessage, ModelRequest
from agents_app.engine.log import events, fold
from agents_app.engine.log.state import State
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import to_json
from agents_app.engine.trace.spans import Trace

SpecAt = Callable[[int], TeamSpec]  # the team that an event ran on


class Query:
    """A text to look for in any letter case, also where JSON has escaped it."""

    def __init__(self, text: str) -> None:
        self._forms = dict.fromkeys(form.lower() for form in (text, to_json(text)[1:-1]))

    def find(self, text: str) -> tuple[int, int] | None:
        """The start and end of a match, if there is one."""
        lowered = text.lower()
        matches = ((lowered.find(form), len(form)) for form in self._forms)
        return next(((start, start + length) for start, length in matches if start >= 0), None)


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
            seen[entry.agent] = entry.seq if query.find(f"{event.instruction}\n{event.text}") else None
        if not (isinstance(event, events.ModelCalled) and entry.agent) or seen.setdefault(entry.agent, None):
            continue
        # The system prompt, the tools and a warning can differ from call to call. A match in their stored
        # text is confirmed in the request as it was sent, because a guard may have redacted it.
        setup = (entry.agent, event.system, event.tools, event.warning)
        stored = (state.texts[event.system], state.texts[event.tools])
        may_match = setup not in checked and (event.warning or any(map(query.find, stored)))
        checked.add(setup)
        if entry.seq in fullest or may_match or is_in_a_note:
            request = loop.build_effect(spec_at(entry.seq), state, state.in_flight[entry.seq])
            assert isinstance(request, ModelRequest)
            if any(map(query.find, request_texts(request))):
                seen[entry.agent] = entry.seq
    return seen


def request_texts(request: ModelRequest) -> Iterator[str]:
    yield request.system
    for tool in request.tools:
        yield from (tool.name, tool.description, to_json(tool.parameters))
    for message in request.messages:
        yield message.text
        if isinstance(message, AssistantMessage):
            for call in message.calls:
                yield from (call.name, call.arguments, call.result)


def _calls_with_most_history(spec_at: SpecAt, trace: Trace) -> set[int]:
    """The seqs of a few model calls whose histories together hold every message that any call was sent.

    A history only grows until it is trimmed, so the last call before a trim includes all the earlier ones.
    Searching only these calls keeps the time from growing with the square of the session's length.
    """
    fullest, latest = set[int](), dict[Hashable, int]()
    for seq, _, _, event in trace.entries[: trace.seq]:
        if isinstance(event, events.Forked | events.StepBlocked | events.HistoryTrimmed | events.ModelFailed):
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
