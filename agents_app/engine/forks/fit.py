"""Going on with another version of the team."""

from collections.abc import Iterator

from agents_app.engine.commands import Refused
from agents_app.engine.log import events, scopes
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame, State
from agents_app.engine.team.resolved import Team, possible_holders, transfer_targets
from agents_app.engine.team.spec import TRANSFER, AgentSpec, TeamSpec
from agents_app.engine.toolset import for_frame


def check(state: State, earlier: TeamSpec, team: Team) -> None:
    """Raises Refused unless all that is under way has its place in `team`."""
    # Parents come first, so a frame is only looked at once its ancestors fit.
    for frame in _resumable(state):
        if misfit := _misfit(frame, earlier, team):
            _refuse(misfit)
    for thread in {state.conversation, *(frame.thread for frame in _resumable(state))}:
        for (agent, name), step in thread.jobs.items():
            skill = team.skills.get(name)
            if skill and step.phases != tuple(phase.name for phase in skill.rules.phases):
                _refuse(f"{agent} is at work with the skill {name}, whose phases that version changes")
    if state.holder not in ("", earlier.root, *possible_holders(team.spec)):
        _refuse(f"{state.holder} holds the conversation, and cannot in that version")


def adjustments(state: State, earlier: TeamSpec, spec: TeamSpec) -> Iterator[Event]:
    """The new version's root and starting values, where the session still has the old one's."""
    if state.holder == earlier.root != spec.root:
        yield events.HolderChosen(holder=spec.root)
    changes = {
        key: value
        for key, value in scopes.lasting(spec.state).items()
        if state.values.get(key) == earlier.state.get(key) != value
    }
    if changes:
        yield events.StateSet(changes=changes, source="given")


def _resumable(state: State) -> Iterator[Frame]:
    """The open frames, or after a failure those that Retry would open again."""
    if state.status != "failed":
        yield from state.open_frames.values()
        return
    frames = [state.turn.root] if state.turn.root else []
    for frame in frames:
        frames += [c for c in frame.children if c.via != "call" and c.ending in ("failed", "interrupted")]
    yield from frames


def _misfit(frame: Frame, earlier: TeamSpec, team: Team) -> str | None:
    agent, was = team.spec.agents_by_name.get(frame.agent), earlier.agents_by_name[frame.agent]
    if agent is None:
        return f"{frame.agent} is at work, and that version has no such agent"
    if (agent.kind, agent.mode or "chat", agent.tool) != (was.kind, was.mode or "chat", was.tool):
        return f"{frame.agent} is at work, and that version changes its kind, mode or tool"
    if agent.is_workflow:
        return (
            None if _has_steps(agent, frame) else f"{frame.agent} has begun steps that that version changes"
        )
    offered = for_frame(team, frame)
    targets = [target.name for target in transfer_targets(team.spec, agent)]
    for call in frame.calls:
        if call.error is None and call.name not in offered:
            return f"{frame.agent} has called {call.name}, which it cannot in that version"
        if call.error is None and call.name == TRANSFER:
            target = (call.edited_arguments or call.arguments).get("agent_name")
            if call.finished and target not in targets:
                return f"{frame.agent} has transferred to {target}, which it cannot in that version"
    return None


def _has_steps(workflow: AgentSpec, frame: Frame) -> bool:
    taken = [step.agent for step in frame.children]
    if workflow.kind == "switch":
        return set(taken) <= set(workflow.members)
    return (workflow.members * (workflow.max_iterations or 1))[: len(taken)] == taken


def _refuse(misfit: str) -> None:
    advice = "Fork from an earlier point, such as the message that began the turn."
    raise Refused(f"That version does not fit here: {misfit}. {advice}", "team_version")
