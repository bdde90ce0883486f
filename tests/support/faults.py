"""Random teams with a planted fault, diagnosed with real forks on the engine in memory.

Every model passes on a wrong answer that it is sent, so one wrong step spoils the final answer.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import count
from random import Random

from agents_app.engine.effects import AssistantMessage
from agents_app.engine.evals import diagnosis
from agents_app.engine.evals.diagnosis import Conclusion
from agents_app.engine.evals.statistics import Tally
from agents_app.engine.replay import forks
from agents_app.engine.trace.spans import Trace
from tests.support.simulation import START, Simulation, sent
from tests.support.teams import agent, call, calls, say, team, workflow

WRONG = "WRONG"
REFERENCE = "reference"


@dataclass(frozen=True)
class Noise:
    per_run: float = 0  # the chance that a run goes wrong by itself, spread over its steps
    per_step: float = 0  # the chance that each step does
    repair: float = 0  # the chance that the last step gives the right answer to wrong input
    recurrence: float = 0  # the chance that the faulty step goes wrong again
    check: float = 0  # the chance that the check gives the opposite verdict


def random_team(random, steps):
    """A team whose run makes exactly `steps` model calls, and the delegations that each agent makes."""
    names, agents, delegations = (f"a{number}" for number in count()), [], {}

    def add(made):
        agents.append(made)
        return made["name"]

    def split(size, most):
        cuts = sorted(random.sample(range(1, size), random.randint(1, min(most, size) - 1)))
        return [end - start for start, end in zip([0, *cuts], [*cuts, size], strict=True)]

    def part(size):
        name = next(names)
        if size == 1:
            return add(agent(name, "single_turn"))
        kind = random.choice(["sequential", "parallel", *["caller"] * (size > 2)])
        if kind != "caller":
            return add(workflow(name, kind, *map(part, split(size, 3)), mode="single_turn"))
        # A caller makes two model calls: one that delegates, to several agents at once, and one that answers.
        delegations[name] = list(map(part, split(size - 2, 3) if size > 3 else [1]))
        return add(agent(name, "single_turn", sub_agents=delegations[name]))

    root = workflow("root", "sequential", part(steps - 1), add(agent("last", "single_turn")))
    return team(root, *agents, model="usual"), delegations


class PlantedFault:
    """A session of a random team in which one model call went wrong, unless `is_planted` is false."""

    def __init__(self, seed, noise, is_planted=True):
        self.random, self.noise = Random(seed), Noise()
        self.size = self.random.randint(4, 12)
        self.document, self.delegations = random_team(self.random, self.size)
        # The fault is in an agent's first or second call. A clean run lists them, for a fair choice.
        self.fault = None
        self.fault = self.random.choice(self._calls(self._session())) if is_planted else None
        self.noise = Noise(recurrence=1)
        self.origin = self._session()
        self.noise = noise
        self.steps = diagnosis.steps_of(Trace.of(self.origin.log))
        assert len(self.steps) == self.size

    @property
    def faulty_step(self):
        return self._calls(self.origin).index(self.fault) + 1 if self.fault else None

    def diagnose(self, max_forks=diagnosis.DEFAULT_FORKS, has_reference=False):
        """The conclusion, and the number of forks that it took."""
        agents = list(dict.fromkeys(step.agent for step in self.steps)) if has_reference else []
        outcomes = {}
        while True:
            tallies = {trial: Tally.of(each) for trial, each in outcomes.items()}
            advice = diagnosis.advise(len(self.steps), tallies, max_forks, agents)
            if isinstance(advice, Conclusion):
                return advice, sum(map(len, outcomes.values()))
            for trial in advice:
                outcomes.setdefault(trial, []).append(self.run(trial))

    def run(self, trial):
        log, ran_on = self.origin.log, self.origin.team
        agents = [
            {**each, "model": REFERENCE} if each["name"] == trial.agent else each
            for each in self.document["agents"]
        ]
        document = {**self.document, "agents": agents}
        fork = Simulation(document, self._reply, log=[]) if trial.agent else self.origin
        at = trial.fork_at(self.steps, len(log))
        plan = forks.plan("origin", log, ran_on, fork.team, at, None, START, reuses_siblings=False)
        fork = self._finish(Simulation(document, self._reply, log=plan.entries))
        is_right = WRONG not in fork.replies[-1][1]
        return "passed" if is_right != (self.random.random() < self.noise.check) else "failed"

    def _session(self):
        return self._finish(Simulation(self.document, self._reply).send("Go."))

    def _finish(self, simulation):
        """Parallel work ends in a random order, so the log's order differs from run to run."""
        simulation.settle()
        while simulation.state.in_flight:
            simulation.perform(self.random.choice(list(simulation.state.in_flight)))
        assert simulation.status == "idle", simulation.state.error
        return simulation

    def _calls(self, simulation):
        """Each model call, as its agent and how many calls that agent had made before."""
        seen, found = Counter(), []
        for step in diagnosis.steps_of(Trace.of(simulation.log)):
            found.append((step.agent, seen[step.agent]))
            seen[step.agent] += 1
        return found

    def _reply(self, request):
        noise, chance = self.noise, self.random.random
        earlier = sum(isinstance(message, AssistantMessage) for message in request.messages)
        is_faulty = (request.agent, earlier) == self.fault and request.model != REFERENCE
        slips = chance() < noise.per_run / self.size + noise.per_step
        is_wrong = WRONG in sent(request) or slips or (is_faulty and chance() < noise.recurrence)
        if request.agent == "last" and chance() < noise.repair:
            is_wrong = False
        text = WRONG if is_wrong else "fine"
        if request.agent in self.delegations and not earlier:
            return calls(*(call(name, request=text) for name in self.delegations[request.agent]))
        return say(text)
