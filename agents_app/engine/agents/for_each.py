"""The workflow that runs one step for each item of a list in state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from agents_app.engine.agents import endings, workflows
from agents_app.engine.files import references, sharing
from agents_app.engine.log import events
from agents_app.engine.log.delegation import bare_output
from agents_app.engine.log.events import Event, FrameEnded
from agents_app.engine.log.state import Frame, State
from agents_app.engine.team import placeholders
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.engine.text import as_text, shorten


class ForEach(workflows.Workflow):
    """Each item runs in a thread and a scope of its own, so items neither see nor limit each other."""

    label = "for each"
    summary = "Runs one step for each item of a list, several at a time."
    fields = (*workflows.Workflow.fields, "items", "concurrency", "max_items")

    def reads(self, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if agent.items:
            yield "items", agent.items

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if not agent.items:
            yield "items", "a for_each needs the path to a list in state."
        if len(agent.members) > 1:
            yield (
                "sub_agents",
                "a for_each has one step. To run several for each item, put them in a workflow.",
            )
        yield from super().check(spec, agent)

    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        if frame.items is None:
            return _list_items(team, state, frame)
        running = len(frame.open_children)
        if running < team.agent(frame.agent).concurrency and (event := self.next_step(team, state, frame)):
            return event
        return (
            None if running else workflows.finish(team, frame, [*map(_result, frame.children)], is_own=True)
        )

    def next_step(self, team: Team, state: State, frame: Frame) -> Event | None:
        position = len(frame.children)
        if not frame.items or position == len(frame.items):
            return None
        step = team.agent(team.agent(frame.agent).members[0])
        item, files = frame.items[position], sharing.files_of(frame).values()
        named = (file for file in files if references.is_named_in(as_text(item), file))
        started = workflows.start(state, frame, step, item, named)
        return replace(started, item=position, mode="task" if started.mode == "task" else "single_turn")

    def concurrent_steps(self, agent: AgentSpec, frame: Frame) -> Sequence[str | int]:
        return range(len(frame.items or ()))

    def end_early(self, team: Team, state: State, frame: Frame) -> FrameEnded | None:
        return None  # A list with results missing would be taken for the whole.

    def can_resume(self, agent: AgentSpec, started: list[str]) -> bool:
        return set(started) <= set(agent.members)


def waits_for_slot(team: Team, frame: Frame) -> bool:
    """Whether a frame is in an item that must wait its turn, because Retry opens all failed items at once."""
    return not frame.closing and any(
        each not in each.parent.open_children[: team.agent(each.parent.agent).concurrency]
        for each in frame.lineage()
        if each.is_retried and each.item is not None and each.parent
    )


def _list_items(team: Team, state: State, frame: Frame) -> Event:
    agent = team.agent(frame.agent)
    needs = f"{agent.name} needs a list in “{agent.items}”"
    try:
        items = placeholders.structured(workflows.read(team, state, frame, agent.items))
    except placeholders.MissingKey:
        return endings.failed(frame, f"{needs}, which is not set.")
    if not isinstance(items, list):
        return endings.failed(frame, f"{needs}, but that is “{shorten(as_text(items), 80)}”.")
    if len(items) > agent.max_items:
        limit = f"its max_items is {agent.max_items:,}, so none was started"
        return endings.failed(
            frame, f"{agent.name} was given {len(items):,} items, and {limit}.", "max_items"
        )
    return events.ItemsListed(frame=frame.id, items=items)


def _result(item: Frame) -> Any:
    return bare_output(item) if item.ending == "done" else {"error": item.error or "It did not finish."}
