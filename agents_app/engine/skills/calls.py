"""Handling calls to the skill tools.

Loading a text and completing a phase need no I/O, so each is one decision. A search, and getting a page of a
document, run as tools do.
"""

from dataclasses import replace
from typing import Any

from agents_app.engine import history, toolset
from agents_app.engine.issues import suggestion
from agents_app.engine.log import events
from agents_app.engine.log.content import MAX_RESULT_LENGTH, Call, Round, cut
from agents_app.engine.log.events import Event, SkillStep
from agents_app.engine.log.state import Frame
from agents_app.engine.skills import jobs, prompting, tools
from agents_app.engine.skills.package import Skill, estimate_tokens, normalize_path
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import COMPLETE_PHASE, LOAD_RESOURCE, LOAD_SKILL, RUN_SCRIPT
from agents_app.engine.text import join_names, shorten
from agents_app.engine.toolset import AvailableTool, Toolset

PRELOADED = "This skill is already loaded: its instructions are in your system prompt."


def narrowed(team: Team, frame: Frame, call: Call, available: Toolset) -> Toolset:
    """Narrow a skill tool to what this call asks of it."""
    if call.name not in (COMPLETE_PHASE, LOAD_RESOURCE) or not (general := available.get(call.name)):
        return available
    arguments = toolset.effective_arguments(call, general)
    if (skill := _named_skill(team, frame, arguments)) is None:
        return available
    if call.name == COMPLETE_PHASE:
        return available | {call.name: _current_phase(frame, skill) or general}
    if _asks_for_page(skill, arguments):
        return available | {call.name: replace(general, action="tool", idempotent=True)}
    return available


def _asks_for_page(skill: Skill, arguments: dict[str, Any]) -> bool:
    """A text that is in memory and not too long comes whole, unless the model names a page."""
    if (path := normalize_path(str(arguments.get("file_path")))) not in skill.paged:
        return False
    return "page" in arguments or path not in skill.texts or len(skill.texts[path]) > MAX_RESULT_LENGTH


def _current_phase(frame: Frame, skill: Skill) -> AvailableTool | None:
    """complete_phase with the schema and approval of the phase that a call would complete."""
    if (done := jobs.phases_done(frame, skill)) >= len(phases := skill.rules.phases):
        return None
    phase = phases[done]
    following = f" Next comes “{phases[done + 1].name}”." if done + 1 < len(phases) else ""
    message = f"Checkpoint: phase {done + 1} of {len(phases)}, “{phase.name}”.{following}"
    reason = events.ApprovalReason(code="checkpoint", message=message)
    return AvailableTool("phase", tools.for_phase(skill, phase), phase.confirm, reason=reason)


def check_call(team: Team, frame: Frame, tool: str, arguments: dict[str, Any]) -> str | None:
    """Return an error for the model if a call names a skill, phase or file that does not exist."""
    if tool not in tools.NAMES or not isinstance(name := arguments.get("skill_name"), str):
        return None
    if (skill := _named_skill(team, frame, arguments)) is None:
        own = team.agent(frame.agent).skills
        return f"You have no skill “{shorten(name, 80)}”.{suggestion(name, own)} Yours are: {', '.join(own)}."
    if tool == COMPLETE_PHASE and jobs.phases_done(frame, skill) >= len(skill.rules.phases):
        return prompting.progress(skill, jobs.phases_done(frame, skill)) or f"The skill {name} has no phases."
    if tool in (LOAD_RESOURCE, RUN_SCRIPT) and isinstance(path := arguments.get("file_path"), str):
        return _check_path(skill, normalize_path(path), is_script=tool == RUN_SCRIPT)
    return None


def perform(team: Team, frame: Frame, call: Call, arguments: dict[str, Any]) -> Event:
    """Carry out a valid call that completes a phase, or loads a skill or one of its files."""
    skill = team.skills[arguments["skill_name"]]
    step = jobs.current_step(frame, skill)
    if call.name == COMPLETE_PHASE:
        text = f"The phase “{step.phases[step.done]}” is complete. {prompting.progress(skill, step.done + 1)}"
        step = replace(step, kind="phase", path="", done=step.done + 1)
    elif call.name == LOAD_SKILL:
        content = prompting.instructions(skill, team.scripts, frame.is_in_conversation)
        step, text = (step, PRELOADED) if skill.rules.preload else _load(team, frame, step, content)
        text = f"{text}\n\n{prompting.progress(skill, step.done)}".strip()
    else:
        path = normalize_path(arguments["file_path"])
        step, text = _load(team, frame, replace(step, kind="file", path=path), skill.texts[path])
    return events.CallFinished(frame=frame.id, call=call.id, result=text, skill=step)


def _load(team: Team, frame: Frame, step: SkillStep, content: str) -> tuple[SkillStep, str]:
    """Return the content to send, or only a reminder if the model's history still holds all of it."""
    shown = history.visible(team.agent(frame.agent), frame, len(frame.thread.items))
    whole = (item for index, item in shown if index not in history.latest_window(frame).cuts)
    rounds = (item for item in whole if isinstance(item, Round) and item.agent == frame.agent)
    for earlier in (call.skill for item in rounds for call in item.calls if call.skill and call.skill.tokens):
        if (earlier.kind, earlier.hash, earlier.path) == (step.kind, step.hash, step.path):
            return step, f"You already have {step.path} of {step.skill}, above. It has not changed."
    content = content if content.strip() else "(The file is empty.)"
    return replace(step, tokens=estimate_tokens(cut(content))), content


def _named_skill(team: Team, frame: Frame, arguments: dict[str, Any]) -> Skill | None:
    return next(
        (each for each in team.skills_of(frame.agent) if each.name == arguments.get("skill_name")), None
    )


def _check_path(skill: Skill, path: str, is_script: bool) -> str | None:
    if path in skill.scripts if is_script else (path in skill.texts or path in skill.paged):
        return None
    if path in skill.files and not is_script:
        return f"{path} is not text, so it cannot be loaded."
    noun = "script" if is_script else "file"
    valid = skill.scripts if is_script else skill.readable
    has = f"Its {noun}s are: {join_names(valid)}." if valid else f"It has no {noun}s."
    # A citation leaves out a file's folder, and a model may ask for the file by that name.
    meant = next((f" Did you mean “{each}”?" for each in valid if each.endswith(f"/{path}")), "")
    return f"The skill {skill.name} has no {noun} “{shorten(path, 200)}”.{meant} {has}"
