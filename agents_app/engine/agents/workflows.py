"""Workflows: agents that have no model, and run their sub-agents as steps in a fixed pattern."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from agents_app.engine import coercion, output_schemas, prompts
from agents_app.engine.agents import endings, kinds
from agents_app.engine.agents.kinds import AgentKind
from agents_app.engine.files import sharing
from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.delegation import bare_output, output_text
from agents_app.engine.log.events import Event, FrameEnded, FrameStarted
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import guards
from agents_app.engine.team import placeholders
from agents_app.engine.team.placeholders import MissingKey
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import EXIT_LOOP, AgentSpec, Schema, TeamSpec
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

    def end_early(self, team: Team, state: State, frame: Frame) -> FrameEnded | None:
        """Keep the output so far if it fits the schema. It need not, since the last step never ran."""
        step = _last_step_with_output(frame)
        ended = finish(team, frame, step.output) if step else None
        return ended if ended and ended.ending == "done" else None

    def can_resume(self, agent: AgentSpec, started: list[str]) -> bool:
        return (agent.members * (agent.max_iterations or 1))[: len(started)] == started


class Sequential(Workflow):
    label = "in order"
    summary = "Runs its steps one after another."

    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        if frame.children and (latest := frame.children[-1]).ending != "done":
            return endings.same_as(frame, latest) if latest.ending else None
        if ended := self.check_end(team, state, frame):
            return ended
        step, previous = _step_at(team, frame, len(frame.children)), _last_step_with_output(frame)
        assert step
        if previous is None:
            return _start_on_input(state, frame, step)
        takes_request = _chose_no_branch(team, frame, previous) and not output_schemas.for_input(team, step)
        if takes_request or _only_chooses_branch(team, previous, step):
            return start(
                state, frame, step, _routed_request(previous), previous.handed, previous.context is not None
            )
        is_text = previous.mode == "task" and not output_schemas.for_input(team, step)
        output = output_text(previous) if is_text else previous.output
        return start(state, frame, step, output, sharing.written_by(frame).values())

    def check_end(self, team: Team, state: State, frame: Frame) -> FrameEnded | None:
        """The event that ends the workflow if no step is to follow. No step is running."""
        if _step_at(team, frame, len(frame.children)):
            return None
        previous = _last_step_with_output(frame)
        if previous and _chose_no_branch(team, frame, previous):
            previous = None  # A classifier's label is not an answer.
        return finish(team, frame, previous.output if previous else None)

    def input_steps(self, agent: AgentSpec) -> Sequence[str]:
        return agent.members[:1]

    def schemas_for_step(self, team: Team, frame: Frame, step: Frame) -> list[Schema]:
        if following := _step_at(team, frame, frame.children.index(step) + 1):
            return output_schemas.for_input(team, following)
        return [] if team.agent(frame.agent).result else output_schemas.for_result(team, frame)


class Loop(Sequential):
    label = "repeats"
    summary = "Runs its steps again, until a condition holds or one of them ends the loop."
    fields = (*Workflow.fields, "max_iterations", "until", "result")

    def reads(self, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if agent.until:
            yield "until", agent.until.key
        if agent.result:
            yield "result", agent.result

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if not agent.max_iterations:
            yield "max_iterations", "a loop needs a limit on its rounds."
        yield from super().check(spec, agent)

    def check_end(self, team: Team, state: State, frame: Frame) -> FrameEnded | None:
        loop = team.agent(frame.agent)
        if not frame.children or len(frame.children) % len(loop.members):
            return None
        is_met = _is_condition_met(team, state, frame)
        if not is_met and _step_at(team, frame, len(frame.children)):
            return None
        ended = self.end_early(team, state, frame) or finish(team, frame, None)
        # A loop with no other way to end is meant to run all its rounds.
        return replace(ended, is_exhausted=not is_met and bool(loop.until or _can_exit(team.spec, loop)))

    def end_early(self, team: Team, state: State, frame: Frame) -> FrameEnded | None:
        """`exit_loop` is a loop's normal end, so here an output that does not fit the schema is a failure."""
        step, path = _last_step_with_output(frame), team.agent(frame.agent).result
        if not path:
            return finish(team, frame, step.output) if step else None
        try:
            output = read(team, state, frame, path)
        except MissingKey:
            return endings.failed(frame, f"{frame.agent} answers with “{path}”, which is not set.")
        if step and output == step.output:
            return finish(team, frame, output)
        return _finish_from_state(team, state, frame, path, output)

    def schemas_for_step(self, team: Team, frame: Frame, step: Frame) -> list[Schema]:
        result = team.agent(frame.agent).result
        writes_result = result and team.agent(step.agent).output_key == result
        for_result = output_schemas.for_result(team, frame) if writes_result else []
        return [*super().schemas_for_step(team, frame, step), *for_result]


class Parallel(Workflow):
    label = "all at once"
    summary = "Runs its steps side by side."

    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        if event := self.next_step(team, state, frame):
            return event
        if frame.open_children:
            return None
        if unfinished := [branch for branch in frame.children if branch.ending != "done"]:
            return endings.same_as(frame, max(unfinished, key=lambda branch: branch.ending == "failed"))
        return finish(team, frame, {branch.agent: branch.output for branch in frame.children})

    def output_sources(self, frame: Frame) -> Sequence[Frame]:
        return frame.children

    def input_steps(self, agent: AgentSpec) -> Sequence[str]:
        return agent.members

    def next_step(self, team: Team, state: State, frame: Frame) -> Event | None:
        unstarted = team.agent(frame.agent).members[len(frame.children) :]
        return _start_on_input(state, frame, team.agent(unstarted[0])) if unstarted else None

    def concurrent_steps(self, agent: AgentSpec, frame: Frame) -> Sequence[str | int]:
        return agent.members


class Switch(Workflow):
    label = "picks one"
    summary = "Runs the step that a value in state names."
    fields = (*Workflow.fields, "state_key", "cases", "default", "skip_unmatched")

    def reads(self, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if agent.state_key:
            yield "state_key", agent.state_key

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if not agent.state_key:
            yield "state_key", "a switch needs the state key that it looks at."
        if not agent.cases:
            yield "cases", "a switch needs at least one case."
        if agent.default and agent.skip_unmatched:
            yield "skip_unmatched", f"any other value already goes to “{agent.default}”."
        yield from super().check(spec, agent)

    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        if not frame.children:
            return self._choose(team, state, frame)
        step = frame.children[-1]
        if step.ending == "done":
            return finish(team, frame, step.output)
        return endings.same_as(frame, step) if step.ending else None

    def schemas_for_step(self, team: Team, frame: Frame, step: Frame) -> list[Schema]:
        return output_schemas.for_result(team, frame)

    def can_resume(self, agent: AgentSpec, started: list[str]) -> bool:
        return set(started) <= set(agent.members)

    def _choose(self, team: Team, state: State, frame: Frame) -> Event:
        switch = team.agent(frame.agent)
        try:
            value = read(team, state, frame, switch.state_key)
            case, found = coercion.match_label(value, switch.cases), f"is “{shorten(as_text(value), 80)}”"
        except MissingKey:
            case, found = None, "is not set"
        if name := switch.default if case is None else switch.cases[case]:
            return _start_on_input(state, frame, team.agent(name))
        if switch.skip_unmatched:
            return endings.done(team, frame, None)
        error = f"{switch.name} has no default, and “{switch.state_key}” {found}."
        return endings.failed(frame, f"{error} Its cases are: {', '.join(switch.cases)}.")


def read(team: Team, state: State, frame: Frame, path: str) -> Any:
    """The value at a path, as a workflow's frame sees it. Raises MissingKey."""
    return placeholders.look_up(path, prompts.variables(team.spec, state, frame))


def start(
    state: State,
    frame: Frame,
    step: AgentSpec,
    value: Any,
    files: Iterable[File],
    inherits_context: bool = False,
) -> FrameStarted:
    """`files` come with `value`. A tool step has no model to keep any from, so it gets all its workflow's."""
    if step.kind == "tool":
        files = sharing.files_of(frame).values()
    return events.FrameStarted(
        frame=state.next_frame_id,
        agent=step.name,
        kind=step.kind,
        via="step",
        mode=kinds.get(step.kind).mode_as_step(step),
        parent=frame.id,
        input=value,
        inherits_context=inherits_context,
        handed=tuple(file.name for file in files),
    )


def finish(team: Team, frame: Frame, output: Any, is_own: bool = False) -> FrameEnded:
    schema = team.agent(frame.agent).output_schema
    output, error = output_schemas.validate([schema] if schema else [], output)
    if error:
        return endings.failed(
            frame, f"The output of {frame.agent} does not fit its schema: {error}.", "schema"
        )
    return replace(endings.done(team, frame, output), is_own_output=is_own and output is not None)


def routes_request(spec: TeamSpec, previous: AgentSpec, step: AgentSpec) -> bool:
    """Whether `step` is a switch whose branch is chosen by `previous`, and whose branches take plain text.

    The branches then get what `previous` was asked, because a label such as “bug” is not a request.
    """
    if step.kind != "switch" or not placeholders.key_of(step.state_key, [previous.output_key]):
        return False
    team = Team(spec, {})
    takers = [step, *(agent for name in step.members if (agent := spec.agents_by_name.get(name)))]
    return previous.kind != "tool" and not any(output_schemas.for_input(team, each) for each in takers)


def _only_chooses_branch(team: Team, previous: Frame, step: AgentSpec) -> bool:
    return previous.input is not None and routes_request(team.spec, team.agent(previous.agent), step)


def _chose_no_branch(team: Team, frame: Frame, previous: Frame) -> bool:
    """Whether the latest step is a switch that ran nothing for the label that `previous` gave it."""
    latest = frame.children[-1]
    is_skipped = latest.kind == "switch" and not latest.children
    return is_skipped and _only_chooses_branch(team, previous, team.agent(latest.agent))


def _routed_request(classifier: Frame) -> Any:
    """The classifier's input, followed by its answer if that has more fields than the label."""
    answer = placeholders.structured(bare_output(classifier))
    if not (isinstance(answer, dict) and len(answer) > 1):
        return classifier.input
    # A request in text is taken to end with the text that a rule appends, so that must be included here.
    appended = classifier.context.append if classifier.context else ""
    parts = [as_text(classifier.input), appended, f"[From agent {classifier.agent}] {as_text(answer)}"]
    return "\n\n".join(filter(None, parts))


def _step_at(team: Team, frame: Frame, position: int) -> AgentSpec | None:
    """The step at this position of a sequence or a loop, or None after the last."""
    workflow = team.agent(frame.agent)
    iteration, index = divmod(position, len(steps := workflow.members))
    return team.agent(steps[index]) if iteration < (workflow.max_iterations or 1) else None


def _last_step_with_output(frame: Frame) -> Frame | None:
    return next((step for step in reversed(frame.children) if step.output is not None), None)


def _start_on_input(state: State, frame: Frame, step: AgentSpec) -> Event:
    """Start a step on the workflow's own input. A tool step reads no thread, so it has no use for context."""
    return start(
        state, frame, step, frame.input, frame.handed, frame.context is not None and step.kind != "tool"
    )


def _finish_from_state(team: Team, state: State, frame: Frame, path: str, output: Any) -> FrameEnded:
    """End a loop with its `result`. Output guards have seen an agent's answer, but no other state."""
    values = prompts.variables(team.spec, state, frame)
    whole = values[placeholders.key_of(path, values) or path]
    answered = (each for each in state.latest_frames() if each.ending == "done")
    if author := next((each for each in answered if each.output == whole), None):
        is_plain = output == whole and not output_schemas.for_result(team, frame)
        return finish(team, frame, bare_output(author) if is_plain else output, is_own=True)
    active = team.spec.guards_of(frame.agent, "output")
    if guards.withholds(active, as_text(output)):
        return endings.failed(frame, f"A guard withheld “{path}”, which {frame.agent} answers with.")
    return finish(team, frame, guards.redacted(active, output), is_own=True)


def _is_condition_met(team: Team, state: State, frame: Frame) -> bool:
    if not (until := team.agent(frame.agent).until):
        return False
    try:
        value = read(team, state, frame, until.key)
    except MissingKey:
        return False
    is_equal = value == until.equals and isinstance(value, bool) == isinstance(until.equals, bool)
    return is_equal or coercion.match_label(value, [as_text(until.equals)]) is not None


def _can_exit(spec: TeamSpec, workflow: AgentSpec) -> bool:
    """Whether an agent inside can end this loop. One inside a nested loop would end only that."""
    inside = [workflow]
    for caller in inside:  # Several agents may call the same one, which is then visited only once.
        called = (spec.agents_by_name[name] for name in (*caller.members, *caller.agent_tools))
        inside += [agent for agent in called if agent.kind != "loop" and agent not in inside]
    return any(EXIT_LOOP in (*agent.tools, agent.tool) for agent in inside)
