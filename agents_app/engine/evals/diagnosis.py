"""Finding the step, or the agent, that made a session fail, by running forks of it.

A fork keeps the session's first steps and runs the rest again. Forks that keep the faulty step fail, and
forks that stop short of it mostly pass. Models answer by chance, so one fork proves nothing, and the search
is a Bayesian bisection: it keeps a probability for each step, and runs the forks that would tell it most.

`advise` is a pure function of the counts so far, so a diagnosis can go on from its stored forks at any time.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import comb, exp, log
from typing import Literal, NamedTuple

from agents_app.engine.evals.statistics import SIGNIFICANCE, Tally
from agents_app.engine.log import events
from agents_app.engine.team.spec import TRANSFER
from agents_app.engine.text import as_text, join_names, shorten
from agents_app.engine.trace.spans import Trace

DEFAULT_FORKS = 60
MAX_FORKS = 200

_ROUND = 3  # forks that run at once. A larger round finishes sooner, and wastes more.
_CERTAINTY = 0.98  # the probability at which a step may be named

# The pass rates that forks may have before and after the faulty step, each with its prior weight.
_RATES_BEFORE = {0.35: 1, 0.5: 1.5, 0.65: 2, 0.8: 2.5, 0.95: 3}
_RATES_AFTER = {0.03: 6, 0.1: 2, 0.2: 1.2, 0.35: 0.6, 0.5: 0.2}
_DROPS = [
    (before, after, weight * other_weight)
    for before, weight in _RATES_BEFORE.items()
    for after, other_weight in _RATES_AFTER.items()
    if before - after > 0.25
]
# If no step is at fault, forks hardly ever pass, whatever they keep.
_NO_DROP = [(0.03, 0.03, 3), (0.1, 0.1, 2), (0.2, 0.2, 1)]
_PRIOR_OF_NO_STEP = 0.25

Finding = Literal[
    "step",  # forks pass until they keep this step
    "agent",  # the session hardly ever passes, unless this agent is on the reference model
    "passes",  # the session meets the expectation as it is
    "unchecked",  # checking the session itself ends in an error
    "no_steps",  # the session has nothing that could go another way
    "always_fails",  # runs from the start fail too, and no agent could be tried on a reference model
    "no_agent",  # runs from the start fail too, whichever one agent is on the reference model
    "several_agents",  # runs from the start fail too, and more than one agent cures that
    "unsteady_check",  # the session as it is sometimes passes and sometimes fails
    "errors",  # too many forks end in an error
    "out_of_forks",  # the evidence was still weak when `max_forks` was reached
]


@dataclass(frozen=True)
class Step:
    """A result that could be different if its work were done again."""

    number: int  # counted from 1
    agent: str
    seq: int  # of the result
    fork_at: int  # a fork at this seq keeps the steps before this one, and no other
    action: str  # what the agent did, as in: says “90 days”


def steps_of(trace: Trace, live_tools: Container[str] = ()) -> list[Step]:
    """The replies of models, and the results of `live_tools`, which a fork runs and does not replay.

    Steps are in the order of their results. Work cannot depend on a result that came after its own, so the
    first steps always include all that led to them, even where parallel work is interleaved. That holds only
    for a fork that does not reuse the later results of parallel siblings.
    """
    steps: list[Step] = []
    for seq, span in sorted(trace.ended_by.items()):
        started = trace.entry(span.start).event
        if span.kind == "model" or (isinstance(started, events.ToolStarted) and started.tool in live_tools):
            fork_at = max(span.start, steps[-1].seq + 1) if steps else span.start
            steps.append(Step(len(steps) + 1, span.frame.agent, seq, fork_at, _action(trace, seq)))
    return steps


def _action(trace: Trace, seq: int) -> str:
    match event := trace.entry(seq).event:
        case events.ModelReplied(purpose="summary"):
            return f"summarises its history as “{shorten(event.text, 100)}”"
        case events.ModelReplied(calls=()):
            return f"says “{shorten(event.text, 100)}”" if event.text.strip() else "says nothing"
        case events.ModelReplied():
            calls = [trace.calls[call.id][1] for call in event.calls if call.id in trace.calls]
            if moved := next((call for call in calls if call.name == TRANSFER), None):
                return f"hands over to {shorten(as_text(moved.arguments.get('agent_name')), 64)}"
            names = dict.fromkeys(shorten(call.target, 64) for call in calls)
            return f"calls {join_names(list(names), 3)}"
        case events.CallFinished():
            outcome = shorten(as_text(event.result) if event.error is None else event.error, 100)
            return f"gets “{outcome}” from {trace.calls[event.call][1].name}"
    return "gets no reply from its model"


class Trial(NamedTuple):
    """A way to run the session again."""

    kept: int  # how many steps are kept; with none, it is the control
    agent: str = ""  # the one agent that is put on the reference model

    def fork_at(self, steps: Sequence[Step], log_length: int) -> int:
        return steps[self.kept].fork_at if self.kept < len(steps) else log_length + 1


CONTROL = Trial(0)


Tallies = Mapping[Trial, Tally]


@dataclass(frozen=True)
class Conclusion:
    finding: Finding
    step: int | None = None  # the number of the faulty step
    agents: tuple[str, ...] = ()  # those that cure the failure when they are on the reference model


def advise(
    step_count: int, tallies: Tallies, max_forks: int, agents: Sequence[str] = ()
) -> Conclusion | list[Trial]:
    """The conclusion, or else the forks to run next. Ask again once all of those have ended.

    `agents` are those that can be put on a reference model.
    """
    forks_left = max_forks - sum(map(sum, tallies.values()))
    advice = _check_session(step_count, tallies) or _check_control(tallies) or _find_step(step_count, tallies)
    if advice == Conclusion("always_fails") and agents:
        advice = _find_agent(agents, tallies, forks_left)
    if isinstance(advice, Conclusion):
        return advice
    return advice[:forks_left] if forks_left > 0 else Conclusion("out_of_forks")


def _check_session(step_count: int, tallies: Tallies) -> Conclusion | list[Trial] | None:
    """Make sure that the session fails, with forks that keep all of it. A judge may waver, so ask twice."""
    whole = Trial(step_count)
    tally = tallies.get(whole, Tally())
    has_begun = any(trial != whole for trial in tallies)
    if has_begun or tally.failed > tally.passed:
        return None if step_count else Conclusion("no_steps")
    if tally.passed >= tally.failed + 2:
        return Conclusion("passes")
    return Conclusion("unchecked") if tally.errors >= 2 and not tally.checked else [whole]


def _check_control(tallies: Tallies) -> Conclusion | list[Trial] | None:
    """Run from the start until that has passed twice, since there is no drop to find unless it can pass."""
    control = tallies.get(CONTROL, Tally())
    if control.passed >= 2:
        return None
    if _is_mostly_errors(control):
        return Conclusion("errors")
    enough = 14 if control.passed else 8
    if control.checked >= enough:
        return Conclusion("always_fails")
    return [CONTROL] * min(_ROUND + 1, enough - control.checked)


def _find_step(step_count: int, tallies: Tallies) -> Conclusion | list[Trial]:
    rows = [tallies.get(Trial(kept), Tally()) for kept in range(step_count + 1)]
    if any(map(_is_mostly_errors, rows)):
        return Conclusion("errors")
    if rows[-1].passed >= 3:
        return Conclusion("unsteady_check")
    # Forks that keep every step have no chance to recover, so they say nothing about the rate of the others.
    belief = _Belief(rows[:-1])
    if belief.no_step.probability >= _CERTAINTY:
        return Conclusion("always_fails")
    number, likeliest = max(enumerate(belief.steps, 1), key=lambda each: each[1].probability)
    if likeliest.probability < _CERTAINTY:
        return [Trial(belief.most_telling())] * _ROUND
    # The probabilities assume one sharp drop, and a real team may lose its way little by little. So the two
    # rows on either side of the step must also show the drop by themselves, where a reader can see it.
    before, after = rows[number - 1], rows[number]
    if _p_value(before, after) < SIGNIFICANCE:
        return Conclusion("step", step=number)
    return [Trial(number if after.checked < before.checked else number - 1)] * _ROUND


def _find_agent(agents: Sequence[str], tallies: Tallies, forks_left: int) -> Conclusion | list[Trial]:
    """Put each agent on the reference model in turn, until it clearly cures the failure or does not."""
    control = tallies[CONTROL]
    cures, undecided, errored = list[str](), list[Trial](), False
    for agent in agents:
        tally = tallies.get(trial := Trial(0, agent), Tally())
        # The level is divided among the agents, because each is another chance of a false alarm.
        if tally.passed >= tally.failed and _p_value(tally, control) < SIGNIFICANCE / max(len(agents), 5):
            cures.append(agent)
        elif _is_mostly_errors(tally):
            errored = True
        elif tally.failed < tally.passed + 3 and tally.checked < 12:
            undecided.append(trial)
    if undecided and forks_left > 0:
        # Agents that look promising go first, in case the forks run out.
        promising = [trial for trial in undecided if (t := tallies.get(trial, Tally())).passed > t.failed]
        return promising * 2 or undecided
    if cures:
        return Conclusion("agent" if len(cures) == 1 else "several_agents", agents=tuple(cures))
    return Conclusion("out_of_forks" if undecided else "errors" if errored else "no_agent")


def _is_mostly_errors(tally: Tally) -> bool:
    return tally.errors >= 6 and tally.errors > 3 * tally.checked


class _Hypothesis(NamedTuple):
    """That one step is at fault, with the pass rates to expect before and after it if so."""

    probability: float
    before: float
    after: float


class _Belief:
    """The posterior probability that each step is at fault, or none is. `rows[k]` ran step k + 1 again."""

    def __init__(self, rows: Sequence[Tally]) -> None:
        passed = list(accumulate(row.passed for row in rows))
        failed = list(accumulate(row.failed for row in rows))

        def likelihood(last_before: int, before: float, after: float) -> float:
            """The logarithm of the chance of these counts, if the rate changes after row `last_before`."""
            early = passed[last_before] * log(before) + failed[last_before] * log(1 - before)
            late_passes, late_failures = passed[-1] - passed[last_before], failed[-1] - failed[last_before]
            return early + late_passes * log(after) + late_failures * log(1 - after)

        def weigh(prior: float, row: int, rates: Sequence[tuple[float, float, float]]) -> _Hypothesis:
            # With at most MAX_FORKS results, no likelihood is too small for a float.
            weights = [weight * exp(likelihood(row, before, after)) for before, after, weight in rates]
            total = sum(weights)
            before, after = (
                sum(w * each[side] for w, each in zip(weights, rates, strict=True)) / total for side in (0, 1)
            )
            return _Hypothesis(prior * total / sum(each[2] for each in rates), before, after)

        steps = [weigh((1 - _PRIOR_OF_NO_STEP) / len(rows), row, _DROPS) for row in range(len(rows))]
        no_step = weigh(_PRIOR_OF_NO_STEP, 0, _NO_DROP)
        evidence = no_step.probability + sum(step.probability for step in steps)
        self.no_step, *self.steps = (
            each._replace(probability=each.probability / evidence) for each in (no_step, *steps)
        )

    def most_telling(self) -> int:
        """How many steps a fork should keep, for its outcome to say the most about which step is at fault.

        That is the mutual information of the two: how unsure the outcome is now, less how unsure it would be
        if the step were known.
        """
        everything = [self.no_step, *self.steps]
        rate = sum(each.probability * each.before for each in everything)
        noise = sum(each.probability * _entropy(each.before) for each in everything)
        information = [_entropy(rate) - noise]
        for step in self.steps[:-1]:  # Keeping one more step moves that step's hypothesis to its lower rate.
            rate += step.probability * (step.after - step.before)
            noise += step.probability * (_entropy(step.after) - _entropy(step.before))
            information.append(_entropy(rate) - noise)
        return information.index(max(information))


def _entropy(rate: float) -> float:
    return -rate * log(rate) - (1 - rate) * log(1 - rate)


def _p_value(higher: Tally, lower: Tally) -> float:
    """Fisher's exact test: the chance that `higher` gets so many of the passes, if both are alike."""
    passes = higher.passed + lower.passed
    ways = sum(
        comb(higher.checked, count) * comb(lower.checked, passes - count)
        for count in range(higher.passed, passes + 1)
    )
    return ways / comb(higher.checked + lower.checked, passes)
