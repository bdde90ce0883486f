"""The LLM agent: call the model, run the tool calls in its reply, and call it again until it answers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from agents_app.engine import (
    coercion,
    compaction,
    history,
    model_calls,
    output_schemas,
    prompts,
    tool_calls,
    toolset,
    trimming,
)
from agents_app.engine.agents import endings
from agents_app.engine.agents.kinds import AgentKind
from agents_app.engine.effects import ModelReply, RawCall
from agents_app.engine.files import pictures
from agents_app.engine.log import events
from agents_app.engine.log.content import Round
from agents_app.engine.log.events import Event, ModelFailed, Refuser
from agents_app.engine.log.state import ANSWER, Frame, State
from agents_app.engine.policy import delegation_rules, guards, hooks, input_guards, limits, output_guards
from agents_app.engine.skills import jobs
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import TRANSFER
from agents_app.engine.text import clean, clean_text, shorten, to_json

MAX_CORRECTIONS = 3  # of an answer or a call that is not accepted
MAX_CALLS = 256  # in one reply; only a model that repeats itself makes more
CANNOT_TRIM = "No more history can be left out: it needs a shorter message, or a model with a larger context."


class LlmAgent(AgentKind):
    label = "agent"
    summary = "A model with an instruction and tools."
    fields = (
        *AgentKind.fields,
        "mode",
        "sub_agents",
        "input_schema",
        "output_schema",
        "model",
        "instruction",
        "tools",
        "skills",
        "agent_tools",
        "include_contents",
        "compaction",
        "disallow_transfer_to_parent",
        "disallow_transfer_to_peers",
        "delegation",
        "guards",
        "hooks",
    )

    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        if successor := frame.successor:
            return endings.same_as(frame, successor) if successor.ending else None
        if frame.round is None:
            return next_model_call(team, state, frame)
        if frame.round.is_held:
            return output_guards.decide_held_reply(team, state, frame)
        if hook_call := hooks.next_result_hook(team.agent(frame.agent), frame):
            return hook_call
        if not frame.round.is_complete:
            return tool_calls.decide(team, state, frame)
        if any(call.busy for call in frame.calls):  # A hook is still looking at a result.
            return None
        if not (frame.calls or frame.round.reply.validation_error):
            return jobs.end_finished_job(team, state, frame) or _finish(team, frame, frame.round)
        return (
            tool_calls.take_control(team, state, frame)
            or _check_progress(team, frame)
            or next_model_call(team, state, frame)
        )

    def output_sources(self, frame: Frame) -> Sequence[Frame]:
        return [frame.successor] if frame.successor else []


def _finish(team: Team, frame: Frame, answer: Round) -> Event:
    """Act on an accepted reply without calls. It ends the frame, except in a task, where it is a question."""
    reply = answer.reply
    if reply.guarded == "block":
        return endings.declined(frame, reply.text)
    if frame.mode == "task":
        return _check_steps(frame) or events.QuestionAsked(frame=frame.id)
    if schemas := output_schemas.for_result(team, frame):
        output, _ = output_schemas.validate(schemas, reply.text or frame.text_beside_calls())
        return endings.done(team, frame, output)
    return endings.done(team, frame, answer.marked_text or frame.text_beside_calls())


def _check_progress(team: Team, frame: Frame) -> Event | None:
    """The event that stops an agent which is getting nowhere, or None if it may call its model again."""
    assert frame.round
    for name, rounds in frame.validation_failures.items():
        if len(rounds) > MAX_CORRECTIONS:
            errors = (call.error for call in frame.calls if call.name == name and call.error)
            what = "Its answer" if name == ANSWER else f"Its call to {name}"
            error = next(errors, frame.round.reply.validation_error)
            message = f"{what} was still not accepted after {MAX_CORRECTIONS} corrections: {error}"
            return endings.failed(frame, f"{frame.agent} gave up. {message}")
    return limits.check_identical_calls(team, frame) or _check_steps(frame)


def _check_steps(frame: Frame) -> Event | None:
    if frame.steps_left != 0:
        return None
    assert frame.round
    words = f" Its last words: {shorten(text, 2000)}" if (text := frame.round.reply.text) else ""
    error = f"{frame.agent} used its {frame.steps} steps without concluding.{words}"
    return endings.failed(frame, error, "max_steps")


# The request


def next_model_call(team: Team, state: State, frame: Frame) -> Event | None:
    """The next attempt at a model call, with retries and fallbacks, or an event that must come first."""
    if event := jobs.end_finished_job(team, state, frame) or jobs.preload(team, frame):
        return event
    models = team.models_for(team.agent(frame.agent))
    for model in models:
        failures = [failure for name, failure in frame.failures if name == model]
        # The last model's rate limits use up no attempts: the worker decides how long to wait them out.
        attempts = sum(failure.kind != "rate_limited" or model != models[-1] for failure in failures)
        if failures and failures[-1].kind == "too_long":
            step = compaction.after_refusal(team, state, frame, model)
            if isinstance(step, events.ModelCalled) and limits.is_over_budget(team, state):
                return limits.ask_for_budget(team, state, frame)
            if shortened := step or trimming.after_refusal(team, frame, model):
                return shortened
        elif failures and failures[-1].kind in ("no_pictures", "bad_picture"):
            if withheld := _withhold_pictures(team, state, frame, model, failures[-1]):
                return withheld
        elif attempts < model_calls.MAX_ATTEMPTS and not any(failure.is_final for failure in failures):
            return _call_model(team, state, frame, model, attempts + 1)
    model, last = frame.failures[-1]
    tries = f" after {len(frame.failures)} attempts" if len(frame.failures) > 1 else ""
    named = f" ({model})" if model else ""
    advice = f" {CANNOT_TRIM}" if last.kind == "too_long" else ""
    return endings.failed(frame, f"The model of {frame.agent}{named} failed{tries}. {last.reason}{advice}")


def _call_model(team: Team, state: State, frame: Frame, model: str, attempt: int) -> Event | None:
    if limits.is_out_of_model_calls(team, frame.scope):
        # A turn fails only once the work in flight, which is already paid for, has come in.
        return limits.fail_item(team, frame) if frame.scope.is_item else None
    if limits.is_over_budget(team, state):
        return limits.ask_for_budget(team, state, frame)
    agent, tools = team.agent(frame.agent), toolset.for_frame(team, frame)
    if event := hooks.before_model(agent, frame):
        return event
    withdrawn = delegation_rules.withdrawn_tools(agent, frame, tools)
    tools = toolset.without(tools, {*withdrawn, *jobs.locked(team, frame)})
    values = prompts.variables(team.spec, state, frame)
    schemas = output_schemas.for_result(team, frame)
    system = prompts.system_prompt(team, agent, frame.mode, values, schemas, tools)
    if note := frame.hook_results.value("before_model"):
        system = f"{system}\n\n{note}"
    definitions = to_json(
        [
            {"name": each.name, "description": each.description, "parameters": each.parameters}
            for each in (tool.definition for tool in tools.values())
        ]
    )
    preface = history.preface(
        agent, frame, frame.window_for(model), input_guards.usable_files(team.spec, state, frame)
    )
    prompt = system + definitions + preface
    if shortened := (
        trimming.reset(team, frame, model)
        or compaction.to_fit(team, state, frame, model, prompt)
        or trimming.to_fit(team, frame, model, prompt)
    ):
        return shortened
    if model in state.withheld_pictures and (withheld := _withhold_pictures(team, state, frame, model)):
        return withheld
    advice = next((failure.advice for _, failure in reversed(frame.failures) if failure.advice), "")
    return events.ModelCalled(
        frame=frame.id,
        model=model,
        system=model_calls.text_hash(system),
        tools=model_calls.text_hash(definitions),
        texts=model_calls.new_texts(state, system, definitions),
        preface=preface,
        warning=limits.warning(team, frame, may_transfer=TRANSFER in tools),
        note=" ".join(filter(None, [jobs.restart_note(team, frame), advice])),
        history_version=2,  # ModelCalled explains the versions.
        attempt=attempt,
        delay=model_calls.backoff(frame.failures[-1][1], attempt) if attempt > 1 else 0,
        streams=output_guards.may_stream(team, frame),
        redacted=input_guards.newly_redacted(team.spec, state, frame, model, system),
    )


def _withhold_pictures(
    team: Team, state: State, frame: Frame, model: str, refusal: ModelFailed | None = None
) -> Event | None:
    agent, window = team.agent(frame.agent), frame.window_for(model)
    messages = history.messages(agent, frame, len(frame.thread.items), window=window)
    return pictures.to_withhold(state, frame, model, messages, refusal)


# The reply


def reply_event(team: Team, state: State, frame: Frame, reply: ModelReply) -> Event:
    """The event that stores a model's reply, after cleaning it, applying guards and validating it."""
    # Cleaning comes first. Otherwise a NUL inside a match would hide it from a guard, and then be dropped.
    reply = _cleaned(reply, toolset.for_frame(team, frame) if reply.calls else ())
    if len(reply.calls) > MAX_CALLS:
        too_many = f"reply made {len(reply.calls):,} calls, and the limit is {MAX_CALLS}, so none ran."
        return _unusable(frame, reply, f"Its {too_many}", f"Your {too_many} Make fewer at a time.")
    if not (reply.text or reply.calls):
        return _empty_reply_event(team, frame, reply)
    if reply.guarded != "block" and (active := team.spec.guards_of(frame.agent, "output")):
        reply = guards.filter_reply(active, reply, output_guards.output_tools(team, frame))
    error, rejected_by = _validate_answer(team, frame, reply)
    held = not error and output_guards.must_hold(team, frame, reply)
    if reply.guarded == "block":
        spoken = frame.shows_blocks
    else:
        # A task that asks in its last step would have no step left in which to read the answer.
        is_unanswerable = frame.mode == "task" and frame.steps_left == 1 and not reply.calls
        may_speak = output_guards.may_speak(team, frame, bool(reply.calls))
        spoken = bool(reply.text) and may_speak and not (error or held or is_unanswerable)
    agent = team.agent(frame.agent)
    missing = delegation_rules.missing_delegates(agent, frame) if rejected_by == "policy" else ()
    return events.ModelReplied(
        frame=frame.id,
        text=reply.text,
        calls=tuple(_with_ids(state, reply.calls)),
        spoken=spoken,
        validation_error=error,
        rejected_by=rejected_by,
        missing_delegates=tuple(missing),
        guarded=reply.guarded,
        held=held,
        truncated=reply.truncated,
        reasoning=reply.reasoning,
        provider=reply.provider,
        private=clean(reply.private),
        usage=reply.usage,
        waited=reply.waited,
    )


def _empty_reply_event(team: Team, frame: Frame, reply: ModelReply) -> Event:
    """An empty reply is accepted if the model gave its answer beside its calls. Otherwise it is retried."""
    if reply.truncated:
        why = "It reached its length limit before it answered."
        return _unusable(frame, reply, why, "You reached the length limit before you answered. Be briefer.")
    # Text beside earlier calls was probably a preamble, so it counts only once a retry has brought nothing.
    was_retried = reply.was_accepted or any(failure.advice for _, failure in frame.failures)
    text = frame.text_beside_calls(latest_only=not was_retried)
    if text and not _validate_answer(team, frame, ModelReply(text))[0]:
        return events.ModelReplied(frame=frame.id, usage=reply.usage, waited=reply.waited)
    return _unusable(
        frame, reply, "Its reply was empty.", "Your reply was empty. Go on, or give your answer."
    )


def _unusable(frame: Frame, reply: ModelReply, reason: str, advice: str) -> Event:
    return ModelFailed(frame=frame.id, kind="transient", reason=reason, advice=advice, usage=reply.usage)


def _cleaned(reply: ModelReply, tool_names: Collection[str]) -> ModelReply:
    text = clean_text(reply.text)
    calls = tuple(
        replace(
            call,
            name=coercion.match_tool(clean_text(call.name), tool_names),
            arguments=clean_text(call.arguments),
        )
        for call in reply.calls
    )
    return replace(
        reply, text=text if text.strip() else "", calls=calls, reasoning=clean_text(reply.reasoning)
    )


def _validate_answer(team: Team, frame: Frame, reply: ModelReply) -> tuple[str | None, Refuser | None]:
    """Why an answer is sent back to the model, if it is, and whose rule that is."""
    if reply.calls or frame.mode == "task" or reply.guarded == "block":
        return None, None
    if error := delegation_rules.check_answer(team.agent(frame.agent), frame):
        return error, "policy"
    if error := jobs.check_answer(team, frame, reply.text):
        return error, "skill"
    return output_schemas.validate(output_schemas.for_result(team, frame), reply.text)[1], None


def _with_ids(state: State, calls: tuple[RawCall, ...]) -> Iterator[events.LoggedCall]:
    """Give each call our own id. The provider's id is kept only if it is unique in the session."""
    seen: set[str] = set()
    for offset, call in enumerate(calls):
        provider_id = clean_text(call.id)
        yield events.LoggedCall(
            id=tool_calls.new_call_id(state, offset),
            provider_id="" if provider_id in seen or provider_id in state.provider_ids else provider_id,
            name=call.name,
            arguments=call.arguments,
            private=clean(call.private),
            is_doubtful=call.is_doubtful,
        )
        seen.add(provider_id)
