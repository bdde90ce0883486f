"""The timeline keeps what a guard hid from a model. These say so on the original."""

from collections import defaultdict

from agents_app.engine.log.events import StepBlocked
from agents_app.engine.trace.spans import Trace


def by_event(trace: Trace, window: range) -> dict[int, str]:
    hidden_from = defaultdict(list)
    for agent, seq in trace.state.redacted:
        hidden_from[seq].append(agent)
    marks = {seq: f"redacted for {', '.join(sorted(agents))}" for seq, agents in hidden_from.items()}
    for event in (trace.entry(seq).event for seq in window):
        if isinstance(event, StepBlocked) and event.prompt:
            marks[event.prompt] = "blocked"
    return marks
