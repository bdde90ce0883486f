"""The next attempt at a model call: which model, after what wait, with how much history."""

from hashlib import sha256

from agents_app.engine import events, prompts, trimming
from agents_app.engine.decisions import endings
from agents_app.engine.events import Event, ModelFailed
from agents_app.engine.expectations import offers, result_schemas
from agents_app.engine.skills import jobs
from agents_app.engine.spec import TRANSFER
from agents_app.engine.state import Frame, State
from agents_app.engine.supervision import hooks, policy, release, screening
from agents_app.engine.team import Team, without
from agents_app.engine.text import to_json

MOST_ATTEMPTS = 3
FIRST_BACKOFF = 1.0
LONGEST_WAIT = 300.0

UNCUTTABLE = "No more history can be left out: it needs a shorter message, or a model with a larger context."


def decide(team: Team, state: State, frame: Frame) -> Event | None:
    if event := jobs.end(team, state, frame) or jobs.preload(team, frame):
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
        elif attempts < MOST_ATTEMPTS and not any(f.kind == "permanent" or f.gave_up for f in failures):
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
    agent, offered = team.agent(frame.agent), offers(team, frame)
    if event := hooks.before_model(agent, state, frame):
        return event
    offered = without(offered, {*policy.withdrawn(agent, state, frame, offered), *jobs.locked(team, frame)})
    values = prompts.with_now(state.values, state.turn.now)
    system = prompts.system_prompt(team, agent, frame.mode, values, result_schemas(team, frame), offered)
    if note := hooks.value(frame, "before_model"):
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
        streams=release.may_stream(team, state, frame),
        redacted=screening.newly_hidden(team.spec, state, frame, model, system),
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
        warnings.append(policy.LAST_STEP)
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
