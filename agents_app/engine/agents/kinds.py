"""The registry of the kinds of agent, and the interface that each kind implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar, Literal

if TYPE_CHECKING:
    from agents_app.engine.log.events import Event, FrameEnded
    from agents_app.engine.log.state import Frame, State
    from agents_app.engine.team.resolved import Team
    from agents_app.engine.team.spec import AgentSpec, Mode, Schema, TeamSpec

Kind = Literal["llm", "sequential", "parallel", "loop", "switch", "for_each", "tool", "managed", "a2a"]

# The classes are named by path, as Django's backends are. A kind builds on the team file and the log, and
# both of those ask about kinds, so importing the classes here would be circular.
_CLASSES: dict[Kind, str] = {
    "llm": "llm.LlmAgent",
    "sequential": "workflows.Sequential",
    "parallel": "workflows.Parallel",
    "loop": "workflows.Loop",
    "switch": "workflows.Switch",
    "for_each": "for_each.ForEach",
    "tool": "tool_step.ToolStep",
    "managed": "remote.Managed",
    "a2a": "remote.A2a",
}


@cache
def get(name: Kind) -> AgentKind:
    kind: AgentKind = resolve_name(f"{__package__}.{_CLASSES[name]}")()
    return kind


def by_name() -> dict[Kind, AgentKind]:
    return {name: get(name) for name in _CLASSES}


class AgentKind(ABC):
    """How one kind of agent is configured, checked and run. It holds no state: a run's is in its frame."""

    label: ClassVar[str]  # two or three words, for the builder and the session page
    summary: ClassVar[str]  # one sentence, for the builder's choice of kinds
    # The fields of AgentSpec that this kind uses. Setting any other is an error.
    fields: ClassVar[tuple[str, ...]] = (
        "name",
        "title",
        "kind",
        "description",
        "output_key",
        "require_confirmation",
    )
    default_mode: ClassVar[Mode | None] = None
    is_workflow: ClassVar[bool] = False  # it runs its sub-agents as steps
    is_remote: ClassVar[bool] = False  # it runs outside Retinue

    def reads(self, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        """Yield a field and a path for each value that this kind needs from state, beside placeholders."""
        yield from ()

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        """Yield a field and a message for each error that is particular to this kind."""
        yield from ()

    @abstractmethod
    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        """The frame's next event, or None while it waits. Input guards and approval have already passed."""

    def mode_as_step(self, agent: AgentSpec) -> Mode:
        """The mode in which a workflow starts the agent."""
        return agent.mode or "chat"

    def output_sources(self, frame: Frame) -> Sequence[Frame]:
        """The child frames whose output became this frame's output."""
        return ()

    def end_early(self, team: Team, state: State, frame: Frame) -> FrameEnded | None:
        """How the frame ends when `exit_loop` cuts it short, or None to end with no output."""
        return None

    def input_steps(self, agent: AgentSpec) -> Sequence[str]:
        """The steps that are sure to get the agent's own input, which must therefore fit their schemas."""
        return ()

    def schemas_for_step(self, team: Team, frame: Frame, step: Frame) -> list[Schema]:
        """The schemas that the output of `step`, a child of `frame`, must fit for whatever gets it next."""
        return []

    def concurrent_steps(self, agent: AgentSpec, frame: Frame) -> Sequence[str | int]:
        """The `step_key` of each step that runs without seeing the others, so that a fork can reuse it."""
        return ()

    def next_step(self, team: Team, state: State, frame: Frame) -> Event | None:
        """The event that starts the next of the concurrent steps, or None once all have started."""
        return None

    def can_resume(self, agent: AgentSpec, started: list[str]) -> bool:
        """Whether a frame that has started these steps can go on as `agent`, in another team version."""
        return not started
