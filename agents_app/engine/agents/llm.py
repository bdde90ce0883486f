"""The loop of an LLM agent: ask the model, deal with its reply, ask again."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from hashlib import sha256

from agents_app.engine import prompts, tool_calls, trimming
from agents_app.engine.agents import endings
from agents_app.engine.coercion import match_tool
from agents_app.engine.effects import ModelReply, RawCall
from agents_app.engine.log import events
from agents_app.engine.log.content import Round
from agents_app.engine.log.events import Event, ModelFailed, Refuser
from agents_app.engine.log.state import ANSWER, Frame, State
from agents_app.engine.output_schemas import for_result, validate
from agents_app.engine.policy import delegation_rules, guards, hooks, input_guards, output_guards
from agents_app.engine.skills import jobs
from agents_app.engine.team.resolved import Team, without
from agents_app.engine.team.spec import TRANSFER
from agents_app.engine.text import clean, clean_text, shorten, to_json
from agents_app.engine.tool_calls import new_id
from agents_app.engine.toolset import for_frame

MOST_CORRECTIONS = 3


def decide_llm(team: Team, state: State, frame: Frame) -> Event | None:
    if successor := frame.successor:
        return endings.like(frame, successor) if successor.ending else None
    if frame.round is None:
        return next_model_call(team, state, frame)
    if frame.round.is_held:
        return output_guards.decide(team, state, frame)
    if review := hooks.review(team.agent(frame.agent), frame):
        return review
    if not frame.round.is_complete:
        return tool_calls.decide(team, state, frame)
    if any(call.busy for call in frame.calls):  # A hook has its result.
        return None
    if not (frame.calls or frame.round.reply.validation_error):
        return jobs.end_finished_job(team, state, frame) or _answer(team, frame, frame.round)
    return (
        tool_calls.take_control(team, state, frame)
        or _give_up(team, frame)
        or next_model_call(team, state, frame)
    )


def _answer(team: Team, frame: Frame, answer: Round) -> Event:
    reply = answer.reply
    if reply.guarded == "block":
        return events.FrameEnded(frame=frame.id, ending="declined", error=reply.text)
    if frame.mode == "task":
        return _out_of_steps(frame) or events.QuestionAsked(frame=frame.id)
    if wanted := for_result(team, frame):
        return endings.done(team, frame, validate(wanted, reply.text or frame.words_beside_calls())[0])
    return endings.done(team, frame, answer.marked_text or frame.words_beside_calls())


def _out_of_steps(frame: Frame) -> Event | None:
    if frame.steps_left != 0:
        return None
    assert frame.round
    words = f" Its last words: {shorten(text, 2000)}" if (text := frame.round.reply.text) else ""
    return endings.failed(frame, f"{frame.agent} used its {frame.steps} steps without concluding.{words}")


def _give_up(team: Team, frame: Frame) -> Event | None:
    assert frame.round
    for name, rounds in frame.validation_failures.items():
        if len(rounds) > MOST_CORRECTIONS:
            errors = (call.error for call in frame.calls if call.name == name and call.error)
            what = "Its answer" if name == ANSWER else f"Its call to {name}"
            complaint = f"{what} was still not accepted after {MOST_CORRECTIONS} corrections"
            return endings.failed(
                frame,
                f"{frame.agent} gave up. {complaint}: {next(errors, frame.round.reply.validation_error)}",
            )
    if frame.calls and frame.repeats >= team.spec.limits.identical_calls:
        names = ", ".join(dict.fromkeys(call.name for call in frame.calls))
        repeated = f"{frame.repeats} times in a row with the same arguments and the same result"
        return events.LimitReached(reason=f"{frame.agent} called {names} {repeated}.")
    return _out_of_steps(frame)


MAX_ATTEMPTS = 3
FIRST_BACKOFF = 1.0
LONGEST_WAIT = 300.0

UNCUTTABLE = "No more history can be left out: it needs a shorter message, or a model with a larger context."


def next_model_call(team: Team, state: State, frame: Frame) -> Event | None:
    if event := jobs.end_finished_job(team, state, frame) or jobs.preload(team, frame):
        return event
    agent = team.agent(frame.agent)
    models = team.models_for(agent)
    for model in models:
        failures = [failure for name, failure in frame.failures if name == model]
        # A rate limit is waited out for as long as the worker allows, unless a fallback could answer now.
        attempts = sum(failure.kind != "rate_limited" or model != models[-1] for failure in failures)
        if failures and failures[-1].kind == "too_long":
            if trimmed := trimming.after_refusal(team, frame, model):
                return trimmed
        elif attempts < MAX_ATTEMPTS and not any(f.kind == "permanent" or f.gave_up for f in failures):
            return _call(team, state, frame, model, attempts + 1)
    model, last = frame.failures[-1]
    tries = f" after {len(frame.failures)} attempts" if len(frame.failures) > 1 else ""
    named = f" ({model})" if model else ""
    cure = f" {UNCUTTABLE}" if last.kind == "too_long" else ""
    return endings.failed(frame, f"The model of {agent.name}{named} failed{tries}. {last.reason}{cure}")


def _call(team: Team, state: State, frame: Frame, model: str, attempt: int) -> Event | None:
    if state.turn.model_calls >= team.spec.limits.model_calls:
        return None  # The turn ends once the work in flight, which is paid for, has come in.
    if (limit := team.spec.limits.cost) and state.usage.known_cost - state.approved_cost >= limit:
        if state.awaits_budget:
            return None
        return events.BudgetReached(frame=frame.id, spent=state.usage.known_cost, limit=limit)
    agent, offered = team.agent(frame.agent), for_frame(team, frame)
    if event := hooks.before_model(agent, state, frame):
        return event
    offered = without(
        offered, {*delegation_rules.withdrawn(agent, state, frame, offered), *jobs.locked(team, frame)}
    )
    values = prompts.with_now(state.values, state.turn.now)
    system = prompts.system_prompt(team, agent, frame.mode, values, for_result(team, frame), offered)
    if note := frame.hook_results.value("before_model"):
        system = f"{system}\n\n{note}"
    definitions = (offer.definition for offer in offered.values())
    tools = to_json(
        [{"name": d.name, "description": d.description, "parameters": d.parameters} for d in definitions]
    )
    if trimmed := trimming.to_fit(team, frame, model, system + tools):
        return trimmed
    system_hash, tools_hash = _hash(system), _hash(tools)
    advice = next((failure.advice for _, failure in reversed(frame.failures) if failure.advice), "")
    return events.ModelCalled(
        frame=frame.id,
        model=model,
        system=system_hash,
        tools=tools_hash,
        texts={
            key: text for key, text in ((system_hash, system), (tools_hash, tools)) if key not in state.texts
        },
        warning=_warning(team, state, frame, TRANSFER in offered),
        note=" ".join(filter(None, [jobs.restart_note(team, frame), advice])),
        history_version=2,
        attempt=attempt,
        delay=_backoff(frame.failures[-1][1], attempt) if attempt > 1 else 0,
        streams=output_guards.may_stream(team, state, frame),
        redacted=input_guards.newly_hidden(team.spec, state, frame, model, system),
    )


def _backoff(failure: ModelFailed, attempt: int) -> float:
    """The worker times the wait after a rate limit, since all sessions of the connection share it."""
    if failure.kind == "rate_limited":
        return 0
    return min(max(failure.retry_after or 0, FIRST_BACKOFF * 2.0 ** (attempt - 2)), LONGEST_WAIT)


def _warning(team: Team, state: State, frame: Frame, may_transfer: bool) -> str:
    """A model is told of a limit before it can break it."""
    limits, warnings = team.spec.limits, []
    if frame.steps_left == 1:
        warnings.append(delegation_rules.LAST_STEP)
    if frame.repeats == limits.identical_calls - 1:
        warnings.append("Warning: if you make that call again and its result is the same, the turn fails.")
    if may_transfer and state.turn.transfers >= limits.transfers:
        warnings.append(
            "Warning: this turn has no transfers left, and another makes it fail. Answer yourself."
        )
    if 0 < state.turn.model_calls == limits.model_calls - 1:
        warnings.append(
            "Warning: this is the last model call that the turn allows. Conclude from what you have."
        )
    return " ".join(warnings)


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:20]


MAX_CALLS = 256  # in one reply. More come only from a model that repeats itself.


def reply_event(team: Team, state: State, frame: Frame, reply: ModelReply) -> Event:
    # Cleaned first, or a NUL inside a match would hide it from a guard and then be dropped.
    reply = _cleaned(reply, for_frame(team, frame) if reply.calls else ())
    if len(reply.calls) > MAX_CALLS:
        too_many = f"reply made {len(reply.calls):,} calls, and the limit is {MAX_CALLS}, so none ran."
        return _unusable(frame, reply, f"Its {too_many}", f"Your {too_many} Make fewer at a time.")
    if not (reply.text or reply.calls):
        return _silence(team, state, frame, reply)
    if reply.guarded != "block" and (watching := team.spec.guards_of(frame.agent, "output")):
        reply = guards.censor(watching, reply, output_guards.output_tools(team, frame))
    miss, missed_by = _miss(team, state, frame, reply)
    held = not miss and output_guards.must_hold(team, frame, reply)
    is_unanswerable = frame.mode == "task" and frame.steps_left == 1 and not reply.calls
    if reply.guarded == "block":
        spoken = state.tells_of_block(frame)
    else:
        may_speak = output_guards.may_speak(team, state, frame, bool(reply.calls))
        spoken = bool(reply.text) and may_speak and not (miss or held or is_unanswerable)
    return events.ModelReplied(
        frame=frame.id,
        text=reply.text,
        calls=tuple(_identified(state, reply.calls)),
        spoken=spoken,
        validation_error=miss,
        rejected_by=missed_by,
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
    if objection := delegation_rules.objection(team.agent(frame.agent), state):
        return objection, "policy"
    if objection := jobs.check_answer(team, frame, reply.text):
        return objection, "skill"
    return validate(for_result(team, frame), reply.text)[1], None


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
