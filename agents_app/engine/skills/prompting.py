"""The text that tells a model about its skills: a line each at first, and the rest once one is loaded."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from agents_app.engine.skills.package import Phase, ScriptRights, Skill
from agents_app.engine.team.spec import (
    ASK_USER,
    COMPLETE_PHASE,
    LOAD_RESOURCE,
    LOAD_SKILL,
    RUN_SCRIPT,
    SEARCH_SKILL,
)
from agents_app.engine.text import join_names, to_json

MAX_LISTED_DOCUMENTS = 20  # of a skill that can be searched
HOW_TO_ASK = f"To ask or tell the person anything before your final answer, call {ASK_USER}."


def introduction(skills: Sequence[Skill], scripts: ScriptRights, can_ask: bool) -> Iterator[str]:
    """Yield paragraphs for the system prompt: the skills to load, and each preloaded one in full."""
    if lines := [f"- {skill.name}: {skill.description}" for skill in skills if not skill.rules.preload]:
        advice = (
            f"You have these skills. Each time one suits a new job, first call {LOAD_SKILL} and follow it:"
        )
        yield "\n".join([advice, *lines])
    for skill in (skill for skill in skills if skill.rules.preload):
        yield f"Follow the skill {skill.name}, which is already loaded:"
        yield instructions(skill, scripts, can_ask)
        if skill.rules.phases:
            yield f"At the start of each job: {progress(skill, 0)}"


def instructions(skill: Skill, scripts: ScriptRights, can_ask: bool) -> str:
    """Return a loaded skill's text: its instructions, files and rules."""
    parts = [skill.instructions, *_files(skill, skill.name in scripts.skills), *_rules(skill)]
    if skill.rules.strict and can_ask:
        parts.append(f"{HOW_TO_ASK} Nothing else that you write reaches them until then.")
    return "\n\n".join(filter(None, parts))


def progress(skill: Skill, done: int) -> str:
    """Tell the model which phase it is in after completing `done` of them, and what to do next."""
    phases = skill.rules.phases
    if not phases:
        return ""
    if done == len(phases):
        return f"All phases of {skill.name} are complete. Now give your answer."
    phase = phases[done]
    tools = f" You may now use {', '.join(phase.tools)}." if phase.tools else ""
    result = f"a result that fits {to_json(phase.collect)}" if phase.collect else "its outcome as the result"
    return (
        f"You are in phase {done + 1} of {len(phases)}, “{phase.name}”.{tools} "
        f"When it is done, call {COMPLETE_PHASE} with {result}."
    )


def locked_tools(skills: Iterable[Skill], done: Callable[[Skill], int]) -> dict[str, str]:
    """Map each tool that must wait for a later phase to the message that a model gets for calling it.

    `done` counts a skill's completed phases.
    """
    locked, unlocked = dict[str, str](), set[str]()
    for skill in skills:
        reached = done(skill)
        for index, phase in enumerate(skill.rules.phases):
            for name in phase.tools:
                if index <= reached:
                    unlocked.add(name)
                elif name not in locked:
                    until = f"{name} is locked until the phase “{phase.name}” of the skill {skill.name}"
                    locked[name] = f"Not run: {until}. {progress(skill, reached)}"
    # If two skills gate the same tool, either can unlock it, because a job follows only one of them.
    return {name: message for name, message in locked.items() if name not in unlocked}


def _files(skill: Skill, may_run_scripts: bool) -> Iterator[str]:
    if skill.rules.search:
        # Nothing else tells a model what a preloaded skill is about.
        about = f" Its description: {skill.description}" if skill.rules.preload else ""
        yield f"Search the documents of {skill.name} with {SEARCH_SKILL}.{about}"
    if readable := skill.readable:
        names = join_names(readable, MAX_LISTED_DOCUMENTS) if skill.rules.search else join_names(readable)
        yield f"Files that you can get with {LOAD_RESOURCE}, when you need them: {names}"
    if skill.scripts and may_run_scripts:
        yield f"Scripts that you can run with {RUN_SCRIPT}: {join_names(skill.scripts)}"
    elif skill.scripts:
        yield "Its scripts cannot be run here."


def _rules(skill: Skill) -> Iterator[str]:
    phases, output = skill.rules.phases, skill.rules.output
    if phases:
        steps = (f"{number}. {phase.name}{_phase_notes(phase)}" for number, phase in enumerate(phases, 1))
        yield "\n".join([f"Work in these phases, in order. Only {COMPLETE_PHASE} moves you on.", *steps])
    if output.template:
        yield f"Your answer is checked: it must have every Markdown heading of {output.template}, in order."
    if output.checklist:
        yield (
            f"Your answer is checked: it must name every item of {output.checklist}, "
            "each with its verdict (pass, fail or n/a)."
        )
    if output.answer_schema:
        yield f"Your answer is checked: it must be JSON alone, fitting {to_json(output.answer_schema)}"


def _phase_notes(phase: Phase) -> str:
    notes = [
        *(["ask the person for what you do not know"] if phase.collect else []),
        *([f"unlocks {', '.join(phase.tools)}"] if phase.tools else []),
        *(
            ["the person is shown its result and must approve it, so give it in full"]
            if phase.confirm
            else []
        ),
    ]
    return f" ({'; '.join(notes)})" if notes else ""
