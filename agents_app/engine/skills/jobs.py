"""How far an agent is with each of its skills, and what follows from that for its tools and its answer."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

from agents_app.engine import coercion, toolset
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


def open_skills(team: Team, frame: Frame) -> list[Skill]:
    """The skills with which the agent has a job under way."""
    return [skill for skill in team.skills_of(frame.agent) if (frame.agent, skill.name) in frame.thread.jobs]


def phases_done(frame: Frame, skill: Skill) -> int:
    """How many of its phases are completed."""
    job = frame.thread.jobs.get((frame.agent, skill.name))
    return job.done if job else 0


def current_step(frame: Frame, skill: Skill) -> SkillStep:
    """The job as it stands, for an event to log."""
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
    """Whether a strict skill keeps from the person all that the agent says before its final answer."""
    return any(skill.rules.strict for skill in open_skills(team, frame)) and frame.is_in_conversation


def preload(team: Team, frame: Frame) -> Event | None:
    """Start a job with the next skill that is not left to the model to load."""
    for skill in team.skills_of(frame.agent):
        if skill.rules.preload and (frame.agent, skill.name) not in frame.thread.jobs:
            size = estimate_tokens(prompting.instructions(skill, team.scripts, frame.is_in_conversation))
            return events.SkillPreloaded(
                frame=frame.id, skill=replace(current_step(frame, skill), tokens=size)
            )
    return None


def restart_note(team: Team, frame: Frame) -> str:
    """Tells a model whose history shows an earlier job that a preloaded skill is back in its first phase."""
    skills = [s for s in open_skills(team, frame) if s.rules.preload and s.rules.phases]
    restarted = [skill for skill in skills if not _rounds(frame, skill)]
    if not (restarted and any(isinstance(i, Round) and i.agent == frame.agent for i in frame.thread.items)):
        return ""
    return " ".join(
        f"The skill {skill.name} starts afresh. {prompting.progress(skill, 0)}" for skill in restarted
    )


def end_finished_job(team: Team, state: State, frame: Frame) -> Event | None:
    """End the next job that a chat agent has finished without completing its last phase.

    A later turn ends a job whose tools have run even if no answer followed, as after Stop or a transfer.
    Otherwise the next request would find those tools unlocked. After an outage the answer is still owed.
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
    """Why an answer, or what a task hands over, goes back to the model."""
    for skill in open_skills(team, frame):
        left = skill.rules.phases[phases_done(frame, skill) :]
        where = prompting.progress(skill, phases_done(frame, skill))
        unfinished = f"Not accepted: the skill {skill.name} is not finished. {where}"
        if not frame.is_in_conversation:
            if left and _was_turned_down(frame):
                continue
            # A delegate's answer completes the last phase, unless that has a rule of its own to meet.
            if left and (len(left) > 1 or left[0].collect or left[0].confirm):
                way_out = " If the person no longer wants this, ask them to cancel the task."
                return unfinished + way_out * (frame.mode == "task")
        elif left and _work_done_at(frame, skill) is None:
            if skill.rules.strict:
                return (
                    f"{unfinished} {prompting.HOW_TO_ASK} If they no longer want this, they can press Stop."
                )
            continue  # The answer may be a question.
        if miss := output_rules.validation_error(skill, answer):
            or_ask = f", or call {ASK_USER} to ask something first" * must_use_ask_user(team, frame)
            return f"Not accepted by the skill {skill.name}: {miss}. Give the whole answer again{or_ask}."
    return None


def calls_run(frame: Frame, skill: Skill, names: Collection[str]) -> Iterator[Call]:
    """The job's calls to these tools or delegates that have started, whatever came of them."""
    for call in (call for each in _rounds(frame, skill) for call in each.calls if call.ran_at):
        if call.name in names or match_tool(toolset.called_name(call), names) in names:
            yield call


def completions(frame: Frame, skill: Skill) -> dict[int, Call]:
    """By the place of each completed phase, the call that completed it."""
    calls = (call for each in _rounds(frame, skill) for call in each.calls)
    return {
        step.done - 1: call
        for call in calls
        if (step := call.skill) and (step.kind, step.skill) == ("phase", skill.name)
    }


def _work_done_at(frame: Frame, skill: Skill) -> int | None:
    """In a job's last phase, the seq since which nothing but the answer is missing. Otherwise None."""
    phases, place = skill.rules.phases, phases_done(frame, skill)
    if place != len(phases) - 1:
        return None
    previous = completions(frame, skill).get(place - 1)
    entered, last = previous.ran_at if previous else 0, phases[place]
    if not last.tools:
        return None if last.collect or last.confirm else entered
    return min((c.ran_at for c in calls_run(frame, skill, last.tools) if c.ran_at > entered), default=None)


def _rounds(frame: Frame, skill: Skill) -> list[Round]:
    """The agent's replies since the job started, the latest first."""
    since = frame.thread.jobs[frame.agent, skill.name].since
    rounds = (item for item in reversed(frame.thread.items) if isinstance(item, Round))
    return [each for each in takewhile(lambda each: each.seq >= since, rounds) if each.agent == frame.agent]


def _is_answer(round_: Round) -> bool:
    return round_.is_final and not round_.calls


def _was_turned_down(frame: Frame) -> bool:
    """Whether the person's latest decision was a rejection, after which the agent may give the job up."""
    rounds = (item for item in reversed(frame.thread.items) if isinstance(item, Round))
    decisions = (call.decision for item in rounds if item.frame == frame.id for call in reversed(item.calls))
    latest = next(filter(None, decisions), None)
    return latest is not None and not latest.approved


MAX_QUOTE_LENGTH = 300  # characters of an approved value


def unlocked_by(phases: Sequence[Phase], checkpoint: int) -> list[str]:
    """The tools that need no further checkpoint once the phase at this place is approved."""
    names: list[str] = []
    for phase in phases[checkpoint + 1 :]:
        names += phase.tools
        if phase.confirm:
            break
    return names


def check_against_checkpoints(
    team: Team, frame: Frame, call: Call, offer: AvailableTool, arguments: dict[str, Any]
) -> str | None:
    """Why a call is not covered by the checkpoints that unlocked its tool, in words for the person."""
    declared = offer.definition.parameters.get("properties", {})
    for skill in open_skills(team, frame):
        passed = _checkpoints_before(frame, skill, {call.name, offer.name})
        # Where two checkpoints have a field, the person approved the later value last.
        fields = {name: value for each in passed for name, value in _approved_fields(each).items()}
        bound = {name: value for name, value in fields.items() if name in arguments or name in declared}
        if not bound:
            continue
        # This leaves out a field that was approved as empty, which the call must then leave out too.
        as_arguments = coercion.coerce(offer.definition.parameters, bound)
        if changed := [name for name in bound if arguments.get(name) != as_arguments.get(name)]:
            values = ((name, shorten(as_text(bound[name]), MAX_QUOTE_LENGTH)) for name in changed)
            approved = " ".join(f"Its “{name}” was approved as “{value}”." for name, value in values)
            return f"This call differs from the checkpoint of {skill.name}. {approved}"
        earlier = calls_run(frame, skill, [offer.name])
        if any(each is not call and each.ran_at > passed[-1].ran_at for each in earlier):
            return f"{offer.name} has already run with what was approved at the checkpoint of {skill.name}."
    return None


def _checkpoints_before(frame: Frame, skill: Skill, names: set[str]) -> list[Call]:
    """The approved calls of complete_phase that led to the latest phase with one of these tools, in order."""
    phases = skill.rules.phases[: phases_done(frame, skill) + 1]
    reached = max((place for place, phase in enumerate(phases) if names & {*phase.tools}), default=0)
    completed = completions(frame, skill) if reached else {}
    return [completed[place] for place in range(reached) if phases[place].confirm and place in completed]


def _approved_fields(completion: Call) -> dict[str, Any]:
    result = (completion.approved_with or {}).get("result")
    if isinstance(result, str):  # A phase without `collect` asks for text, and a model may put JSON in it.
        with suppress(ValueError):
            result = coercion.parse_json(result)
    return result if isinstance(result, dict) else {}
