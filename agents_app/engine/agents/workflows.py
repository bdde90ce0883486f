"""Workflows: agents that have no model, and run their sub-agents as steps in a fixed pattern."""

from collections.abc import Iterator, Sequence
from typing import Any

from agents_app.engine import coercion, output_schemas
from agents_app.engine.agents import endings, kinds
from agents_app.engine.agents.kinds import AgentKind
from agents_app.engine.log import events
from agents_app.engine.log.delegation import output_text
from agents_app.engine.log.events import Event, FrameEnded
from agents_app.engine.log.state import Frame, State
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import AgentSpec, Schema, TeamSpec
from agents_app.engine.text import as_text, shorten


class Workflow(AgentKind):
    """A workflow's output is that of its last step that had one, unless a subclass says otherwise."""

    fields = (*AgentKind.fields, "mode", "sub_agents", "input_schema", "output_schema")
    is_workflow = True

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if not agent.members:
            yield "sub_agents", "a workflow needs at least one step."

    def output_sources(self, frame: Frame) -> Sequence[Frame]:
        return [step] if (step := _last_step_with_output(frame)) else []

    def end_early(self, team: Team, frame: Frame) -> FrameEnded | None:
        """Keep the output so far if it fits the schema. It need not, since the last step never ran."""
        ended = _finish_early(team, frame)
        return ended if ended and ended.ending == "done" else None

    def can_resume(self, agent: AgentSpec, started: list[str]) -> bool:
        return _steps_in_order(agent)[: len(started)] == started


class Sequential(Workflow):
    label = "in order"
    summary = "Runs its steps one after another."

    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        if frame.children and (latest := frame.children[-1]).ending != "done":
            return endings.same_as(frame, latest) if latest.ending else None
        previous = _last_step_with_output(frame)
        if (step := _step_at(team, frame, len(frame.children))) is None:
            return _finish(team, frame, previous.output if previous else None)
        if previous is None:
            return _start_on_input(state, frame, step)
        is_text = previous.mode == "task" and not output_schemas.for_input(team, step)
        return _start(state, frame, step, output_text(previous) if is_text else previous.output)

    def input_steps(self, agent: AgentSpec) -> Sequence[str]:
        return agent.members[:1]

    def schemas_for_step(self, team: Team, frame: Frame, step: Frame) -> list[Schema]:
        if following := _step_at(team, frame, frame.children.index(step) + 1):
            return output_schemas.for_input(team, following)
        return output_schemas.for_result(team, frame)


class Loop(Sequential):
    label = "repeats"
    summary = "Runs its steps again until one ends the loop."
    fields = (*Workflow.fields, "max_iterations")

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if not agent.max_iterations:
            yield "max_iterations", "a loop needs a limit on its rounds."
        yield from super().check(spec, agent)

    def end_early(self, team: Team, frame: Frame) -> FrameEnded | None:
        """`exit_loop` is a loop's normal end, so here an output that does not fit the schema is a failure."""
        return _finish_early(team, frame)


class Parallel(Workflow):
    label = "all at once"
    summary = "Runs its steps side by side."

    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        if unstarted := team.agent(frame.agent).members[len(frame.children) :]:
            return _start_on_input(state, frame, team.agent(unstarted[0]))
        if frame.open_children:
            return None
        if unfinished := [branch for branch in frame.children if branch.ending != "done"]:
            return endings.same_as(frame, max(unfinished, key=lambda branch: branch.ending == "failed"))
        return _finish(team, frame, {branch.agent: branch.output for branch in frame.children})

    def output_sources(self, frame: Frame) -> Sequence[Frame]:
        return frame.children

    def input_steps(self, agent: AgentSpec) -> Sequence[str]:
        return agent.members


class Switch(Workflow):
    label = "picks one"
    summary = "Runs the step that a value in state names."
    fields = (*Workflow.fields, "state_key", "cases", "default")

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if not agent.state_key:
            yield "state_key", "a switch needs the state key that it looks at."
        if not agent.cases:
            yield "cases", "a switch needs at least one case."
        yield from super().check(spec, agent)

    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        if not frame.children:
            return self._choose(team, state, frame)
        step = frame.children[-1]
        if step.ending == "done":
            return _finish(team, frame, step.output)
        return endings.same_as(frame, step) if step.ending else None

    def schemas_for_step(self, team: Team, frame: Frame, step: Frame) -> list[Schema]:
        return output_schemas.for_result(team, frame)

    def can_resume(self, agent: AgentSpec, started: list[str]) -> bool:
        return set(started) <= set(agent.members)

    def _choose(self, team: Team, state: State, frame: Frame) -> Event:
        switch = team.agent(frame.agent)
        key = switch.state_key
        case = coercion.match_label(state.values[key], switch.cases) if key in state.values else None
        if name := switch.default if case is None else switch.cases[case]:
            return _start_on_input(state, frame, team.agent(name))
        found = f"is “{shorten(as_text(state.values[key]), 80)}”" if key in state.values else "is not set"
        cases = ", ".join(switch.cases)
        return endings.failed(
            frame, f"{switch.name} has no default, and “{key}” {found}. Its cases are: {cases}."
        )


def _steps_in_order(workflow: AgentSpec) -> list[str]:
    return workflow.members * (workflow.max_iterations or 1)


def _step_at(team: Team, frame: Frame, position: int) -> AgentSpec | None:
    """The step at this position of a sequence or a loop, or None after the last."""
    workflow = team.agent(frame.agent)
    iteration, index = divmod(position, len(steps := workflow.members))
    return team.agent(steps[index]) if iteration < (workflow.max_iterations or 1) else None


def _last_step_with_output(frame: Frame) -> Frame | None:
    return next((step for step in reversed(frame.children) if step.output is not None), None)


def _start_on_input(state: State, frame: Frame, step: AgentSpec) -> Event:
    """Start a step on the workflow's own input. A tool step reads no thread, so it has no use for context."""
    inherits_context = frame.context is not None and step.kind != "tool"
    return _start(state, frame, step, frame.input, inherits_context)


def _start(state: State, frame: Frame, step: AgentSpec, value: Any, inherits_context: bool = False) -> Event:
    return events.FrameStarted(
        frame=state.next_frame_id,
        agent=step.name,
        kind=step.kind,
        via="step",
        mode=kinds.get(step.kind).mode_as_step(step),
        parent=frame.id,
        input=value,
        inherits_context=inherits_context,
    )


def _finish(team: Team, frame: Frame, output: Any) -> FrameEnded:
    schema = team.agent(frame.agent).output_schema
    output, error = output_schemas.validate([schema] if schema else [], output)
    if error:
        return endings.failed(frame, f"The output of {frame.agent} does not fit its schema: {error}.")
    return endings.done(team, frame, output)


def _finish_early(team: Team, frame: Frame) -> FrameEnded | None:
    step = _last_step_with_output(frame)
    return _finish(team, frame, step.output) if step else None
