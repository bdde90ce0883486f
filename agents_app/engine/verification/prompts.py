"""What a model or a remote member was told in the recording, and is told differently now."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from agents_app.engine.log import events
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import State
from agents_app.engine.skills.recorded import contents


@dataclass(frozen=True)
class PromptChange:
    agent: str
    part: str
    recorded: str
    now: str


def parts(state: State, started: Event) -> dict[str, str]:
    """The texts that a piece of work is sent, besides its history. Tools and hooks have none."""
    if isinstance(started, events.ModelCalled):
        return {"system prompt": state.texts[started.system], "tools": state.texts[started.tools]}
    if isinstance(started, events.RemoteCalled):
        return {"request": started.text, "instruction": started.instruction}
    return {}


def changes(agent: str, recorded: Mapping[str, str], now: Mapping[str, str]) -> Iterator[PromptChange]:
    return (
        PromptChange(agent, part, text, now[part]) for part, text in recorded.items() if now[part] != text
    )


def changed_skills(recorded: Sequence[Entry], rerun: Sequence[Entry]) -> list[PromptChange]:
    before, now = contents(recorded), contents(rerun)
    return [
        PromptChange(agent, f"file {path}", text, now[agent, path])
        for (agent, path), text in before.items()
        if now.get((agent, path), text) != text
    ]
