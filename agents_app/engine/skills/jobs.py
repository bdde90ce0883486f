"""Jobs: an agent's progress through a skill's phases, and how that limits its tools and its answer.

A job starts when a skill is loaded. A phase with `confirm` is a checkpoint, and approving it allows one call
of each tool that it unlocks, with the approved values.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

from agents_app.engine import coercion, history
from agents_app.engine.coercion import match_tool
from agents_app.engine.log import events
from agents_app.engine.log.content import Call, Round
from agents_app.engine.log.events import Event, SkillStep
from agents_app.engine.log.state import Frame, State
from agents_app.engine.skills import output_rules, prompting
from agents_app.engine.skills.package import MANIFEST, Phase, Skill, estimate_tokens
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import ASK_USER
from agents_app.engine.text import as_text, shorten
from agents_app.engine.toolset import AvailableTool

MAX_QUOTE_LENGTH = 300  # characters of an approved value


def open_skills(team: Team, frame: Frame) -> list[Skill]:
    """Return the skills with which the agent has a job in progress."""
    return [skill for skill in team.skills_of(frame.agent) if (frame.agent, skill.name) in frame.thread.jobs]


def phases_done(frame: Frame, skill: Skill) -> int:
    job = frame.thread.jobs.get((frame.agent, skill.name))
    return job.done if job else 0


def current_step(frame: Frame, skill: Skill) -> SkillStep:
    """Describe the job's current position, for an event to log."""
    return SkillStep(
        kind="load",
        skill=skill.name,
        hash=skill.hash,
        path=MANIFEST,
        phases=tuple(phase.name for phase in skill.rules.phases),
        done=phases_done(frame, skill),
        strict=skill.rules.strict,
    )


def locked(team: Team, frame: Frame) -> dict[str, str]:
    return prompting.locked_tools(team.skills_of(frame.agent), lambda skill: phases_done(frame, skill))


def must_use_ask_user(team: Team, frame: Frame) -> bool:
    """Whether a strict skill hides from the user all that the agent says before its final answer."""
    return any(skill.rules.strict for skill in open_skills(team, frame)) and frame.is_in_conversation


def preload(team: Team, frame: Frame) -> Event | None:
    """Start a job with the next preloaded skill that has none."""
    for skill in team.skills_of(frame.agent):
        if skill.rules.preload and (frame.agent, skill.name) not in frame.thread.jobs:
            size = estimate_tokens(prompting.instructions(skill, team.scripts, frame.is_in_conversation))
            return events.SkillPreloaded(
                frame=frame.id, skill=replace(current_step(frame, skill), tokens=size)
            )
    return None


def restart_note(team: Team, frame: Frame) -> str:
    """Tell a model whose history shows an earlier job that a preloaded skill is back in its first phase."""
    skills = [s for s in open_skills(team, frame) if s.rules.preload and s.rules.phases]
    restarted = [skill for skill in skills if not _rounds(frame, skill)]
    rounds = (item for item in reversed(frame.thread.items) if isinstance(item, Round))
    if not (restarted and any(each.agent == frame.agent for each in rounds)):
        return ""
    return " ".join(
        f"The skill {skill.name} starts afresh. {prompting.progress(skill, 0)}" for skill in restarted
    )


def end_finished_job(team: Team, state: State, frame: Frame) -> Event | None:
    """End the next job that a chat agent has finished without completing its last phase.

    A later turn ends a job whose tools have run even if no answer followed, as after Stop or a transfer.
    Otherwise the next request would find those tools unlocked. After an outage the job stays open, because
    the agent still has to answer.
    """
    for skill in open_skills(team, frame) if frame.mode == "chat" else ():
        if (since := _work_done_at(frame, skill)) is None:
            continue
        has_answered = any(_is_answer(each) and each.seq > since for each in _rounds(frame, skill))
        is_left_over = since < state.turn.started and not state.turn.follows_outage
        if has_answered or (skill.rules.phases[-1].tools and is_left_over):
            return events.SkillJobEnded(frame=frame.id, skill=skill.name)
    return None


def check_answer(team: Team, frame: Frame, answer: Any) -> str | None:
    """Return why an answer, or a task's result, must go back to the model, or None to accept it."""
    for skill in open_skills(team, frame):
        remaining = skill.rules.phases[phases_done(frame, skill) :]
        where = prompting.progress(skill, phases_done(frame, skill))
        unfinished = f"Not accepted: the skill {skill.name} is not finished. {where}"
        if not frame.is_in_conversation:
            if remaining and _was_rejected(frame):
                continue
            # A delegate's answer completes the last phase, unless that phase collects or confirms.
            if remaining and (len(remaining) > 1 or remaining[0].collect or remaining[0].confirm):
                way_out = " If the person no longer wants this, ask them to cancel the task."
                return unfinished + way_out * (frame.mode == "task")
        elif remaining and _work_done_at(frame, skill) is None:
            if skill.rules.strict:
                return (
                    f"{unfinished} {prompting.HOW_TO_ASK} If they no longer want this, they can press Stop."
                )
            continue  # The answer may be a question.
        if error := output_rules.validation_error(skill, answer):
            or_ask = f", or call {ASK_USER} to ask something first" * must_use_ask_user(team, frame)
            return f"Not accepted by the skill {skill.name}: {error}. Give the whole answer again{or_ask}."
    return None


def unlocked_by(phases: Sequence[Phase], checkpoint: int) -> list[str]:
    """Return the tools that need no further approval once the phase at index `checkpoint` is approved."""
    names: list[str] = []
    for phase in phases[checkpoint + 1 :]:
        names += phase.tools
        if phase.confirm:
            break
    return names


def check_against_checkpoints(
    team: Team, frame: Frame, call: Call, tool: AvailableTool, arguments: dict[str, Any]
) -> str | None:
    """Tell the user why a call is not covered by the checkpoints that unlocked its tool, or return None."""
    declared = tool.definition.parameters.get("properties", {})
    for skill in open_skills(team, frame):
        passed = _checkpoints_before(frame, skill, {call.name, tool.name})
        # If two checkpoints have the same field, the value that the user approved last wins.
        fields = {name: value for each in passed for name, value in _approved_fields(each).items()}
        bound = {name: value for name, value in fields.items() if name in arguments or name in declared}
        if not bound:
            continue
        # Coercion drops a field that was approved as empty, so the call must omit it too.
        as_arguments = coercion.coerce(tool.definition.parameters, bound)
        if changed := [name for name in bound if arguments.get(name) != as_arguments.get(name)]:
            values = ((name, shorten(as_text(bound[name]), MAX_QUOTE_LENGTH)) for name in changed)
            approved = " ".join(f"Its “{name}” was approved as “{value}”." for name, value in values)
            return f"This call differs from the checkpoint of {skill.name}. {approved}"
        earlier = _started_calls(frame, skill, [tool.name])
        if any(each is not call and each.ran_at > passed[-1].ran_at for each in earlier):
            return f"{tool.name} has already run with what was approved at the checkpoint of {skill.name}."
    return None


def _started_calls(frame: Frame, skill: Skill, names: Collection[str]) -> Iterator[Call]:
    """Yield the job's calls to these tools or delegates that have started, whatever their outcome."""
    for call in (call for each in _rounds(frame, skill) for call in each.calls if call.ran_at):
        if call.name in names or match_tool(call.target, names) in names:
            yield call


def _completions(frame: Frame, skill: Skill) -> dict[int, Call]:
    """Map the index of each completed phase to the call that completed it."""
    calls = (call for each in _rounds(frame, skill) for call in each.calls)
    return {
        step.done - 1: call
        for call in calls
        if (step := call.skill) and (step.kind, step.skill) == ("phase", skill.name)
    }


def _work_done_at(frame: Frame, skill: Skill) -> int | None:
    """Return the seq since which a job in its last phase lacks only the answer, or else None."""
    phases, index = skill.rules.phases, phases_done(frame, skill)
    if index != len(phases) - 1:
        return None
    previous = _completions(frame, skill).get(index - 1)
    entered, last = previous.ran_at if previous else 0, phases[index]
    if not last.tools:
        return None if last.collect or last.confirm else entered
    return min(
        (c.ran_at for c in _started_calls(frame, skill, last.tools) if c.ran_at > entered), default=None
    )


def _rounds(frame: Frame, skill: Skill) -> list[Round]:
    """Return the agent's replies since the job started, newest first."""
    since = frame.thread.jobs[frame.agent, skill.name].since
    rounds = (item for item in reversed(frame.thread.items) if isinstance(item, Round))
    return [each for each in takewhile(lambda each: each.seq >= since, rounds) if each.agent == frame.agent]


def _is_answer(round_: Round) -> bool:
    return round_.is_final and not round_.calls


def _was_rejected(frame: Frame) -> bool:
    """Whether the user's latest decision was a rejection, after which the agent may abandon the job."""
    this_turn = takewhile(lambda item: not history.begins_a_turn(item), reversed(frame.thread.items))
    rounds = (item for item in this_turn if isinstance(item, Round))
    decisions = (call.decision for item in rounds if item.frame == frame.id for call in reversed(item.calls))
    latest = next(filter(None, decisions), None)
    return latest is not None and not latest.approved


def _checkpoints_before(frame: Frame, skill: Skill, names: set[str]) -> list[Call]:
    """Return the approved complete_phase calls that led to the latest phase with one of these tools."""
    phases = skill.rules.phases[: phases_done(frame, skill) + 1]
    reached = max((index for index, phase in enumerate(phases) if names & {*phase.tools}), default=0)
    completed = _completions(frame, skill) if reached else {}
    return [completed[index] for index in range(reached) if phases[index].confirm and index in completed]


def _approved_fields(completion: Call) -> dict[str, Any]:
    result = (completion.approved_with or {}).get("result")
    if isinstance(result, str):  # A phase without `collect` asks for text, and a model may put JSON in it.
        with suppress(ValueError):
            result = coercion.parse_json(result)
    return result if isinstance(result, dict) else {}
