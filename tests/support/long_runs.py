"""Random sessions of many turns, which outgrow their models and use all that crosses from turn to turn."""

import random
from copy import deepcopy

from agents_app.engine import commands
from agents_app.engine.effects import Handle, ModelTraits, RemoteReply, RemoteRequest
from agents_app.engine.files.references import NewFile
from agents_app.engine.replay import forks
from tests.support import chance
from tests.support.documents import png
from tests.support.simulation import START, Simulation
from tests.support.teams import agent

MODELS = chance.MODELS | {"medium": ModelTraits(context_size=900)}
FILES = [
    NewFile("terms.txt", b"Refunds take 30 days."),
    NewFile("terms.txt", b"No 123."),
    NewFile("a.png", png()),
]


def random_team(seed):
    """One of `chance.teams`, with what those lack: trimming, remote members and agents without history."""
    rng = random.Random(seed)
    document = deepcopy(chance.grow_team(rng.choice))
    if "model" not in document or rng.random() < 0.5:
        document |= {"model": "medium", "compaction": rng.choice([None, {"keep_turns": 1}])}
    for member in [each for each in document["agents"] if "kind" not in each]:
        if rng.random() < 0.15:
            member["include_contents"] = "none"
        if not member.get("mode") and rng.random() < 0.5:
            name, memory = f"far_{member['name']}", rng.choice(["none", "session", "user"])
            document["agents"].append(agent(name, "task", kind="a2a", url="https://far.test"))
            member["sub_agents"].append(name)
            member.setdefault("delegation", {}).setdefault("rules", {})[name] = {"memory": memory}
    return document


class LongRun(Simulation):
    def __init__(self, document, seed, log=None):
        self.rng = random.Random(seed)
        wild, steady = chance.wild_model(seed), chance.steady_model(seed)
        super().__init__(
            document,
            lambda request: (wild if self.rng.random() < 0.3 else steady)(request),
            run_tool=chance.wild_tools(seed),
            hooks=chance.hooks(seed),
            models=MODELS,
            log=log,
        )

    def _outcome(self, effect):
        if not isinstance(effect, RemoteRequest):
            return super()._outcome(effect)
        asks = self.rng.random() < 0.3
        return RemoteReply("From afar.", asks, handle=Handle(job=f"job {self.state.seq}"), is_open=asks)

    def go_on(self, events):
        """Add about this many events. The user sometimes interferes, and mostly waits for the turn to end."""
        rng, until = self.rng, len(self.log) + events
        self.run()
        while len(self.log) < until:
            if rng.random() < 0.2:
                chance.wild_person(self, 5 * rng.randrange(1000) + 1, moves=8)
            elif self.status == "failed" and rng.random() < 0.5:
                self.append(commands.retry(self.state))
            else:
                text, sender = (
                    f"Message {self.state.seq}. " * rng.choice([1, 20]),
                    rng.choice(["staff", "client"]),
                )
                self.send(text, sender=sender, files=rng.sample(FILES, rng.random() < 0.15))
            while self.run().state.pending and len(self.log) < until:
                pending = next(iter(self.state.pending.values()))
                if rng.random() < 0.15:
                    self.stop()
                elif pending.kind == "question":
                    self.send("My answer.", pending.id)
                else:
                    self.decide(True, pending.id)
        return self


def long_run(document, seed, events, kind=LongRun):
    """One in three is a fork."""
    if seed % 3:
        return kind(document, seed).go_on(events)
    origin = LongRun(document, seed).go_on(events // 2)
    at = origin.rng.randint(len(origin.log) // 2, len(origin.log))
    plan = forks.plan("origin", origin.log, origin.team, origin.team, at, None, START)
    return kind(document, seed, log=plan.entries).go_on(events // 2)
