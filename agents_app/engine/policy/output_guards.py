"""A reply that nobody is shown until a hook or the person has passed it."""

from agents_app.engine.effects import ModelReply
from agents_app.engine.log import events
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame, State
from agents_app.engine.output_schemas import for_result, validate
from agents_app.engine.policy import delegation_rules, guards, hooks
from agents_app.engine.skills import jobs
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import FINISH_TASK, Guard
from agents_app.engine.toolset import for_frame


def may_stream(team: Team, state: State, frame: Frame) -> bool:
    agent = team.agent(frame.agent)
    return not (
        team.spec.guards_of(agent.name, "output")
        or agent.hooks.after_model
        or _is_kept_quiet(team, state, frame)
    )


def may_speak(team: Team, state: State, frame: Frame, has_calls: bool) -> bool:
    """Words beside a call could be the very answer that would be held back if it stood alone."""
    return frame.speaks and not (has_calls and _is_kept_quiet(team, state, frame))


def output_tools(team: Team, frame: Frame) -> list[str]:
    """The tools whose arguments are the agent's output. A team may have a tool of its own named ask_user."""
    return [FINISH_TASK, *(name for name, offer in for_frame(team, frame).items() if offer.action == "ask")]


def _is_kept_quiet(team: Team, state: State, frame: Frame) -> bool:
    return bool(delegation_rules.missing_delegates(team.agent(frame.agent), state)) or jobs.must_use_ask_user(
        team, frame
    )


def must_hold(team: Team, frame: Frame, reply: ModelReply) -> bool:
    watching = team.spec.guards_of(frame.agent, "output")
    said = guards.output_texts(reply.text, reply.calls, output_tools(team, frame)) if watching else []
    return reply.guarded != "block" and bool(
        team.agent(frame.agent).hooks.after_model or guards.first_match(watching, "confirm", said)
    )


def decide_held_reply(team: Team, state: State, frame: Frame) -> Event:
    assert frame.round
    reply, watching = frame.round.reply, team.spec.guards_of(frame.agent, "output")
    if called := hooks.next_call(team.agent(frame.agent), frame, "after_model"):
        return called
    if returned := frame.hook_results.failure:
        return hooks.failure_event(state, frame, returned)
    text = reply.text if (changed := frame.hook_results.value("after_model")) is None else changed
    if event := check_output(
        state, frame, watching, guards.output_texts(text, reply.calls, output_tools(team, frame))
    ):
        return event
    text = guards.redacted(watching, text)
    if not reply.calls and frame.mode != "task" and (miss := validate(for_result(team, frame), text)[1]):
        error = f"The answer of {frame.agent}, as a hook changed it, does not fit its schema: {miss}."
        return events.FrameEnded(frame=frame.id, ending="failed", error=error)
    return events.ReplyReleased(
        frame=frame.id,
        text=None if text == reply.text else text,
        spoken=bool(text) and may_speak(team, state, frame, bool(reply.calls)),
    )


def check_output(state: State, frame: Frame, watching: list[Guard], said: list[str]) -> Event | None:
    """The block, or the request to the person, that output guards put in the way of a round's words."""
    assert frame.round
    verdict = guards.first_match(watching, "block", said) or guards.confirmation(
        state, frame, watching, frame.round.seq, said
    )
    if not isinstance(verdict, Guard):
        return verdict
    told = guards.refusal(verdict) if verdict.action == "block" else guards.BLOCKED["output"]
    return events.StepBlocked(frame=frame.id, by="guard", text=told, spoken=frame.shows_blocks)
