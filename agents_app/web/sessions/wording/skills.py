from agents_app.engine.log import events
from agents_app.engine.log.events import SkillStep
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import gist
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import Lines, describe


@describe.register
def skill_preloaded(event: events.SkillPreloaded, seq: int, trace: Trace) -> Lines:
    cost = f"about {event.skill.tokens:,} tokens in its system prompt"
    yield Line(f"started with the skill {event.skill.skill} loaded", detail=cost)


@describe.register
def skill_job_ended(event: events.SkillJobEnded, seq: int, trace: Trace) -> Lines:
    yield Line(
        f"finished its job with the skill {event.skill}", tone="ok", detail="the next one starts afresh"
    )


def skill_step(step: SkillStep, result: object) -> Line:
    """`result` is what the agent completed a phase with."""
    if step.kind == "phase":
        phase = f"phase {step.done} of {len(step.phases)} of {step.skill}, “{step.phases[step.done - 1]}”"
        return Line(f"completed {phase}", tone="ok", detail=gist(result, 120) if result else "")
    what = f"the skill {step.skill}" if step.kind == "load" else f"{step.path} of {step.skill}"
    cost = f"about {step.tokens:,} tokens" if step.tokens else "still in its history, so not sent again"
    return Line(f"loaded {what}", detail=cost)
