from random import Random

import pytest

from agents_app.engine.evals.diagnosis import CONTROL, Conclusion, Trial, advise, steps_of
from agents_app.engine.evals.statistics import Tally
from agents_app.engine.log import events
from agents_app.engine.replay import forks
from agents_app.engine.trace.spans import Trace
from tests.support.faults import Noise, PlantedFault
from tests.support.simulation import START, Simulation
from tests.support.teams import DONE, agent, say, team, tool, use, workflow


def diagnose(outcome, step_count=6, max_forks=60, agents=()):
    """Follow the advice to its end. `outcome` gives a trial's, from the trial and how often it has run."""
    outcomes = {}
    while True:
        tallies = {trial: Tally.of(each) for trial, each in outcomes.items()}
        if isinstance(advice := advise(step_count, tallies, max_forks, agents), Conclusion):
            return advice, tallies
        assert advice
        for trial in advice:
            earlier = outcomes.setdefault(trial, [])
            earlier.append(outcome(trial, len(earlier)))


def verdict(passes):
    return "passed" if passes else "failed"


def fork_count(tallies):
    return sum(map(sum, tallies.values()))


@pytest.mark.parametrize(("step_count", "faulty"), [(1, 1), (6, 1), (6, 4), (6, 6), (500, 377)])
def test_the_step_after_which_forks_fail_is_named(step_count, faulty):
    conclusion, tallies = diagnose(lambda trial, _: verdict(trial.kept < faulty), step_count)
    assert conclusion == Conclusion("step", step=faulty)
    assert tallies[CONTROL].passed >= 2
    assert min(tallies[Trial(faulty - 1)].passed, tallies[Trial(faulty)].failed) >= 3


def test_one_unlucky_fork_at_each_step_does_not_mislead():
    conclusion, _ = diagnose(lambda trial, runs: verdict((trial.kept < 3) != (runs == 1 and trial.kept < 6)))
    assert conclusion == Conclusion("step", step=3)


@pytest.mark.parametrize(
    ("outcome", "finding", "most_forks"),
    [
        (lambda trial, runs: "passed", "passes", 2),
        (lambda trial, runs: "error", "unchecked", 2),
        (lambda trial, runs: "failed", "always_fails", 9),
        (lambda trial, runs: "failed" if trial.kept == 6 else "error", "errors", 9),
        (lambda trial, runs: {0: "passed", 6: "failed"}.get(trial.kept, "error"), "errors", 11),
        (lambda trial, runs: verdict(trial.kept < 6 or runs), "unsteady_check", 30),
    ],
)
def test_no_cause_is_named_without_evidence(outcome, finding, most_forks):
    conclusion, tallies = diagnose(outcome)
    assert conclusion == Conclusion(finding)
    assert fork_count(tallies) <= most_forks


def test_errors_are_neither_passes_nor_failures():
    conclusion, _ = diagnose(lambda trial, runs: verdict(trial.kept < 4) if runs % 2 else "error")
    assert conclusion == Conclusion("step", step=4)


def test_a_session_without_steps_has_no_cause():
    assert diagnose(lambda trial, runs: "failed", step_count=0)[0] == Conclusion("no_steps")


@pytest.mark.parametrize(
    ("cures", "expected"),
    [
        ("b", Conclusion("agent", agents=("b",))),
        ("ac", Conclusion("several_agents", agents=("a", "c"))),
        ("", Conclusion("no_agent")),
    ],
)
def test_a_team_that_never_passes_is_tried_one_agent_at_a_time(cures, expected):
    conclusion, tallies = diagnose(lambda trial, _: verdict(trial.agent in set(cures)), agents="abc")
    assert conclusion == expected
    assert {trial.agent for trial in tallies} == {"", "a", "b", "c"}


def test_max_forks_is_never_exceeded():
    random = Random(1)
    for max_forks in range(1, 40):
        rate = random.choice([0.05, 0.5, 0.9])
        _, tallies = diagnose(
            lambda *_, rate=rate: "error" if random.random() < 0.2 else verdict(random.random() < rate),
            max_forks=max_forks,
            agents="abc",
        )
        assert fork_count(tallies) <= max_forks
    assert diagnose(lambda trial, _: verdict(trial.kept < 3), max_forks=8)[0] == Conclusion("out_of_forks")


def test_a_fork_keeps_exactly_the_first_steps_of_items_and_of_later_turns():
    document = team(
        workflow("each", "for_each", "worker", items="topics"),
        agent("worker", "single_turn", tools=["look"]),
        tools=[tool("look")],
        state={"topics": ["a", "b", "c"]},
    )
    origin = Simulation(document, lambda request: DONE if len(request.messages) > 1 else use("look"))
    for message in ("One.", "Two."):
        origin.send(message)
        while origin.state.in_flight:
            origin.perform(max(origin.state.in_flight))  # The item that started last finishes first.
    steps = steps_of(Trace.of(origin.log), {"look"})
    assert len(steps) == 18
    assert [step.action for step in steps[:2]] == ["calls look", "gets “look result” from look"]
    assert len(steps_of(Trace.of(origin.log))) == 12
    for kept in range(len(steps) + 1):
        at = Trial(kept).fork_at(steps, len(origin.log))
        plan = forks.plan("", origin.log, origin.team, origin.team, at, None, START, reuses_siblings=False)
        results = [entry.seq for entry in plan.entries if isinstance(entry.event, events.WorkFinished)]
        assert results == [step.seq for step in steps[:kept]]


def test_a_step_is_its_agents_result():
    origin = Simulation(team(agent("clerk")), {"clerk": [say("Hello.")]}).say("Hi.")
    [step] = steps_of(Trace.of(origin.log))
    assert (step.number, step.agent, origin.log[step.seq - 1].event.text) == (1, "clerk", "Hello.")
    assert step.action == "says “Hello.”"


@pytest.mark.parametrize("seed", range(6))
def test_a_planted_fault_is_found_with_real_forks(seed):
    fault = PlantedFault(seed, Noise(per_run=0.05, repair=0.05))
    assert fault.diagnose()[0] == Conclusion("step", step=fault.faulty_step)
