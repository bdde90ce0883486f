"""Output guards and the after_model hook: whether a reply may be shown, must be held, or is blocked."""

from agents_app.engine import output_schemas, toolset
from agents_app.engine.agents import endings
from agents_app.engine.effects import ModelReply
from agents_app.engine.log import events
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import delegation_rules, guards, hooks
from agents_app.engine.skills import jobs
from agents_app.engine.skills.package import Output
from agents_app.engine.team.builtin_tools import WRITE_FILE
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import FINISH_TASK, BuiltinTool, Guard


def may_stream(team: Team, frame: Frame) -> bool:
    agent = team.agent(frame.agent)
    return not (
        team.spec.guards_of(agent.name, "output")
        or agent.hooks.after_model
        or _may_not_answer_yet(team, frame)
    )


def streams_to_user(team: Team, frame: Frame) -> bool:
    """Whether the user may watch a model write its reply, because nothing can change it or send it back."""
    if frame.mode == "task":
        may_be_dropped = frame.steps_left == 1  # No step would be left for the answer to its question.
    else:
        has_rules = any(skill.rules.output != Output() for skill in jobs.open_skills(team, frame))
        may_be_dropped = has_rules or bool(output_schemas.for_result(team, frame))
    return frame.speaks and may_stream(team, frame) and not may_be_dropped


def may_speak(team: Team, frame: Frame, has_calls: bool) -> bool:
    """Whether the user sees a reply's text. Text beside calls could be an answer that a rule would reject."""
    return frame.speaks and not (has_calls and _may_not_answer_yet(team, frame))


def output_tools(team: Team, frame: Frame) -> list[str]:
    """The tools whose arguments are the agent's output. A team may have its own ask_user or write_file."""
    tools = toolset.for_frame(team, frame)
    writes = [WRITE_FILE.name] if isinstance(team.tools.get(WRITE_FILE.name), BuiltinTool) else []
    return [FINISH_TASK, *writes, *(name for name, tool in tools.items() if tool.action == "ask")]


def for_files(team: Team, frame: Frame, tool: str | None) -> list[Guard]:
    """The guards that keep a tool's file from the user. A delegate's files go with its callers' answers."""
    own = team.spec.guards_of(frame.agent, "output")
    callers = (each.parent.agent for each in frame.lineage() if each.call and each.parent)
    theirs = [guard for name in callers for guard in team.spec.guards_of(name, "output") if guard not in own]
    # The text of `write_file` is a part of the model's reply, so the user has already confirmed it.
    is_confirmed = frame.kind == "llm" and tool in output_tools(team, frame)
    return [*(guard for guard in own if not (is_confirmed and guard.action == "confirm")), *theirs]


def _may_not_answer_yet(team: Team, frame: Frame) -> bool:
    missing = delegation_rules.missing_delegates(team.agent(frame.agent), frame)
    return bool(missing) or jobs.must_use_ask_user(team, frame)


def must_hold(team: Team, frame: Frame, reply: ModelReply) -> bool:
    active = team.spec.guards_of(frame.agent, "output")
    texts = guards.output_texts(reply.text, reply.calls, output_tools(team, frame)) if active else []
    return reply.guarded != "block" and bool(
        team.agent(frame.agent).hooks.after_model or guards.first_match(active, "confirm", texts)
    )


def decide_held_reply(team: Team, state: State, frame: Frame) -> Event:
    """The next event for a held reply. It goes to the hook, then to the guards, and is then released."""
    assert frame.round
    reply, active = frame.round.reply, team.spec.guards_of(frame.agent, "output")
    if hook_call := hooks.next_call(team.agent(frame.agent), frame, "after_model"):
        return hook_call
    if returned := frame.hook_results.failure:
        return hooks.failure_event(frame, returned)
    text = reply.text if (changed := frame.hook_results.value("after_model")) is None else changed
    if event := check_output(
        state, frame, active, guards.output_texts(text, reply.calls, output_tools(team, frame))
    ):
        return event
    text = guards.redacted(active, text)
    is_answer = not reply.calls and frame.mode != "task"
    if is_answer and (error := output_schemas.validate(output_schemas.for_result(team, frame), text)[1]):
        message = f"The answer of {frame.agent}, as a hook changed it, does not fit its schema: {error}."
        return endings.failed(frame, message, "schema")
    return events.ReplyReleased(
        frame=frame.id,
        text=None if text == reply.text else text,
        spoken=bool(text) and may_speak(team, frame, bool(reply.calls)),
    )


def check_output(state: State, frame: Frame, active: list[Guard], texts: list[str]) -> Event | None:
    """The event with which output guards block these texts or ask the user about them, if they do."""
    assert frame.round
    verdict = guards.first_match(active, "block", texts) or guards.confirmation(
        state, frame, active, frame.round.seq, texts
    )
    if not isinstance(verdict, Guard):
        return verdict
    text = guards.refusal(verdict) if verdict.action == "block" else guards.BLOCKED["output"]
    return events.StepBlocked(frame=frame.id, by="guard", text=text, spoken=frame.shows_blocks)
