"""A model's reply as the event that stores it: cleaned, guarded and checked."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from agents_app.engine import events
from agents_app.engine.coercion import match_tool
from agents_app.engine.decisions.calls import new_id
from agents_app.engine.effects import ModelReply, RawCall
from agents_app.engine.events import Event, Refuser
from agents_app.engine.expectations import conform, offers, result_schemas
from agents_app.engine.skills import jobs
from agents_app.engine.state import Frame, State
from agents_app.engine.supervision import guards, policy, release
from agents_app.engine.team import Team
from agents_app.engine.text import clean, clean_text

MAX_CALLS = 256  # in one reply. More come only from a model that repeats itself.


def judge(team: Team, state: State, frame: Frame, reply: ModelReply) -> Event:
    # Cleaned first, or a NUL inside a match would hide it from a guard and then be dropped.
    reply = _cleaned(reply, offers(team, frame) if reply.calls else ())
    if len(reply.calls) > MAX_CALLS:
        too_many = f"reply made {len(reply.calls):,} calls, and the limit is {MAX_CALLS}, so none ran."
        return _unusable(frame, reply, f"Its {too_many}", f"Your {too_many} Make fewer at a time.")
    if not (reply.text or reply.calls):
        return _silence(team, state, frame, reply)
    if reply.guarded != "block" and (watching := team.spec.guards_of(frame.agent, "output")):
        reply = guards.censor(watching, reply, release.output_tools(team, frame))
    miss, missed_by = _miss(team, state, frame, reply)
    held = not miss and release.must_hold(team, frame, reply)
    is_unanswerable = frame.mode == "task" and frame.steps_left == 1 and not reply.calls
    if reply.guarded == "block":
        spoken = state.tells_of_block(frame)
    else:
        may_speak = release.may_speak(team, state, frame, bool(reply.calls))
        spoken = bool(reply.text) and may_speak and not (miss or held or is_unanswerable)
    return events.ModelReplied(
        frame=frame.id,
        text=reply.text,
        calls=tuple(_identified(state, reply.calls)),
        spoken=spoken,
        miss=miss,
        missed_by=missed_by,
        guarded=reply.guarded,
        held=held,
        truncated=reply.truncated,
        reasoning=reply.reasoning,
        provider=reply.provider,
        private=clean(reply.private),
        usage=reply.usage,
        waited=reply.waited,
    )


def _silence(team: Team, state: State, frame: Frame, reply: ModelReply) -> Event:
    """A model that gave its answer beside its calls may have nothing to add. Any other is nudged."""
    if reply.truncated:
        why = "It reached its length limit before it answered."
        return _unusable(frame, reply, why, "You reached the length limit before you answered. Be briefer.")
    # Words before further calls were probably a preamble, so they count only if a nudge brings nothing more.
    was_nudged = reply.was_accepted or any(failure.advice for _, failure in frame.failures)
    said = frame.words_beside_calls(of_latest_only=not was_nudged)
    if said and not _miss(team, state, frame, ModelReply(said))[0]:
        return events.ModelReplied(frame=frame.id, usage=reply.usage, waited=reply.waited)
    return _unusable(
        frame, reply, "Its reply was empty.", "Your reply was empty. Go on, or give your answer."
    )


def _unusable(frame: Frame, reply: ModelReply, reason: str, advice: str) -> Event:
    return events.ModelFailed(
        frame=frame.id, kind="transient", reason=reason, advice=advice, usage=reply.usage
    )


def _cleaned(reply: ModelReply, offered: Collection[str]) -> ModelReply:
    text = clean_text(reply.text)
    calls = tuple(
        replace(call, name=match_tool(clean_text(call.name), offered), arguments=clean_text(call.arguments))
        for call in reply.calls
    )
    return replace(
        reply, text=text if text.strip() else "", calls=calls, reasoning=clean_text(reply.reasoning)
    )


def _miss(team: Team, state: State, frame: Frame, reply: ModelReply) -> tuple[str | None, Refuser | None]:
    """Why an answer goes back to the model, and whose rule that is."""
    if reply.calls or frame.mode == "task" or reply.guarded == "block":
        return None, None
    if objection := policy.objection(team.agent(frame.agent), state):
        return objection, "policy"
    if objection := jobs.objection(team, frame, reply.text):
        return objection, "skill"
    return conform(result_schemas(team, frame), reply.text)[1], None


def _identified(state: State, calls: tuple[RawCall, ...]) -> Iterator[events.LoggedCall]:
    seen: set[str] = set()
    for offset, call in enumerate(calls):
        provider_id = clean_text(call.id)
        yield events.LoggedCall(
            id=new_id(state, offset),
            provider_id="" if provider_id in seen or provider_id in state.provider_ids else provider_id,
            name=call.name,
            arguments=call.arguments,
            private=clean(call.private),
            is_doubtful=call.is_doubtful,
        )
        seen.add(provider_id)
