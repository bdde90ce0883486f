from typing import Any

from agents_app.engine import coercion
from agents_app.engine.agents import endings
from agents_app.engine.log import events
from agents_app.engine.log.delegation import output_text
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame, State
from agents_app.engine.output_schemas import for_input, validate
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import AgentSpec
from agents_app.engine.text import as_text, shorten


def decide(team: Team, state: State, frame: Frame) -> Event | None:
    workflow = team.agent(frame.agent)
    if workflow.kind == "parallel":
        return _parallel(team, state, frame, workflow)
    if workflow.kind == "switch" and not frame.children:
        return _switch(team, state, frame, workflow)
    return _in_order(team, state, frame, workflow)


def leave_loop(team: Team, frame: Frame) -> Event | None:
    """Unwinds a frame that `exit_loop` cut short. A workflow keeps what it had produced."""
    event = endings.unwind(frame)
    step = endings.last_productive_step(frame) if frame.kind != "llm" else None
    if not (isinstance(event, events.FrameEnded) and step):
        return event
    finished = _finish(team, frame, step.output)
    # The loop has come to its end and answers for its schema. A workflow inside it never got that far.
    return finished if frame.kind == "loop" or finished.ending == "done" else event


def _in_order(team: Team, state: State, frame: Frame, workflow: AgentSpec) -> Event | None:
    if frame.children and (latest := frame.children[-1]).ending != "done":
        return endings.like(frame, latest) if latest.ending else None
    steps, taken = workflow.members, len(frame.children)
    previous = endings.last_productive_step(frame)
    if workflow.kind == "switch" or taken == len(steps) * (workflow.max_iterations or 1):
        return _finish(team, frame, previous.output if previous else None)
    step = team.agent(steps[taken % len(steps)])
    if previous is None:
        return _start_on_input(state, frame, step)
    plain = previous.mode == "task" and not for_input(team, step)
    return _start(state, frame, step, output_text(previous) if plain else previous.output)


def _parallel(team: Team, state: State, frame: Frame, workflow: AgentSpec) -> Event | None:
    if unstarted := workflow.members[len(frame.children) :]:
        return _start_on_input(state, frame, team.agent(unstarted[0]))
    if frame.open_children:
        return None
    if unfinished := [branch for branch in frame.children if branch.ending != "done"]:
        return endings.like(frame, max(unfinished, key=lambda branch: branch.ending == "failed"))
    return _finish(team, frame, {branch.agent: branch.output for branch in frame.children})


def _switch(team: Team, state: State, frame: Frame, switch: AgentSpec) -> Event:
    key = switch.state_key
    case = coercion.match_label(state.values[key], switch.cases) if key in state.values else None
    if name := switch.default if case is None else switch.cases[case]:
        return _start_on_input(state, frame, team.agent(name))
    found = f"is “{shorten(as_text(state.values[key]), 80)}”" if key in state.values else "is not set"
    cases = ", ".join(switch.cases)
    return endings.failed(
        frame, f"{switch.name} has no default, and “{key}” {found}. Its cases are: {cases}."
    )


def _start_on_input(state: State, frame: Frame, step: AgentSpec) -> Event:
    return _start(state, frame, step, frame.input, briefed=frame.context is not None and step.kind != "tool")


def _start(state: State, frame: Frame, step: AgentSpec, value: Any, briefed: bool = False) -> Event:
    return events.FrameStarted(
        frame=state.next_frame_id,
        agent=step.name,
        kind=step.kind,
        via="step",
        mode="single_turn" if step.kind == "tool" else step.mode or "chat",
        parent=frame.id,
        input=value,
        inherits_context=briefed,
    )


def _finish(team: Team, frame: Frame, output: Any) -> events.FrameEnded:
    schema = team.agent(frame.agent).output_schema
    output, miss = validate([schema] if schema else [], output)
    if miss:
        return endings.failed(frame, f"The output of {frame.agent} does not fit its schema: {miss}.")
    return endings.done(team, frame, output)
