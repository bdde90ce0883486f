"""A support team whose sessions go well, or go wrong in one of fourteen ways. The engine runs each in memory.

`python -m tests.support.troubles` stores 200 of them in the database that the environment names, and prints
where the bad ones went wrong.
"""

import json
import random
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import django

from agents_app.engine.effects import ModelFailure, ModelReply, ModelTraits, ToolResult, Usage
from tests.support.simulation import Simulation, as_outcome
from tests.support.teams import DONE, agent, finish, say, schema, team, tool, use, workflow

DOWN = ModelFailure("permanent", "The key was refused.")
BUSY = ModelFailure("transient", "Overloaded.")
PLAN = say('{"topics": ["price", "warranty", "delivery"]}')


def support(version=1):
    return team(
        workflow("support", "sequential", "sorter", "route"),
        agent("sorter", "single_turn", output_key="kind", instruction=f"Sort by policy {version}."),
        agent(
            "route",
            kind="switch",
            state_key="kind",
            cases={"order": "desk", "research": "study", "letter": "polish"},
            sub_agents=["desk", "study", "polish"],
        ),
        agent(
            "desk",
            model="first",
            sub_agents=["refunds", "policy"],
            guards=[{"at": "output", "matches": "password", "action": "block"}],
        ),
        agent("refunds", "task", tools=["get_order", "pay"]),
        agent("policy", "single_turn", tools=["search"]),
        workflow("study", "sequential", "planner", "each"),
        agent("planner", "single_turn", output_schema=schema(topics="array"), output_key="plan"),
        workflow("each", "for_each", "researcher", items="plan.topics"),
        agent("researcher"),
        workflow("polish", "loop", "critic", max_iterations=2, until={"key": "verdict", "equals": "pass"}),
        agent("critic", output_key="verdict"),
        tools=[
            tool("get_order", schema(id="integer")),
            tool("pay", require_confirmation=True),
            tool("search"),
        ],
        name="Support",
    )


def run(message, kind="order", error=None, version=1, turns=1, **scripts):
    """A session in which every model call costs a tenth of a cent, and every tool gives `error`, if any."""
    scripts = {"sorter": [say(kind)] * turns, **scripts}
    simulation = Simulation(
        support(version),
        {name: [_priced(as_outcome(reply)) for reply in replies] for name, replies in scripts.items()},
        run_tool=lambda _: ToolResult(error=error) if error else ToolResult("Found."),
        models={"first": ModelTraits(fallback="second")},
    )
    for _ in range(turns):
        simulation.say(message)
    return simulation


def _priced(outcome):
    usage = Usage(1200, 80, cached_tokens=700, cost=0.001)
    return replace(outcome, usage=usage) if isinstance(outcome, ModelReply) else outcome


def refund(order=1042, first=None, **options):
    steps = [first or use("get_order", id=order), finish(result="Refunded.")]
    return run(
        f"Refund order {order}", desk=[use("refunds", request="Refund"), DONE], refunds=steps, **options
    )


def question(*replies, **options):
    desk = [use("policy", request="Returns"), DONE]
    return run("Can I return it?", desk=desk, policy=replies or [use("search"), DONE], **options)


def research(planner=(PLAN,), researcher=(DONE,) * 3, **options):
    return run("Compare our suppliers", "research", planner=planner, researcher=researcher, **options)


class Trouble(NamedTuple):
    words: str  # that its row on the Overview has
    kind: str
    event: str  # the type of the event at fault
    run: Simulation


def troubles(**options):
    too_long = ModelFailure("too_long", "Too long.")
    return [
        Trouble(
            "get_order failed. HTTP 500", "tool_error", "call_finished", refund(error="HTTP 500", **options)
        ),
        Trouble(
            "search failed. Timed out after 30 s",
            "tool_error",
            "call_finished",
            question(error="Timed out after 30 s", **options),
        ),
        Trouble(
            "The model of critic",
            "turn_failed",
            "turn_ended",
            run("Write to them", "letter", critic=[DOWN], **options),
        ),
        Trouble("The delegate policy failed", "delegate_failed", "frame_ended", question(DOWN, **options)),
        Trouble(
            "An item of researcher failed",
            "delegate_failed",
            "frame_ended",
            research(researcher=[DONE, DOWN, DONE], **options),
        ),
        Trouble(
            "first failed, so second was asked",
            "model_fallback",
            "model_called",
            run("Where is it?", desk=[BUSY, BUSY, BUSY, DONE], **options),
        ),
        Trouble(
            "did not fit its schema",
            "invalid_output",
            "model_replied",
            research([say("Soon."), PLAN], **options),
        ),
        Trouble(
            "A guard blocked an answer",
            "guard",
            "model_replied",
            run("Let me in", desk=[say("Your password is swordfish.")], **options),
        ),
        Trouble("A limit was reached", "limit", "limit_reached", question(*[use("search")] * 9, **options)),
        Trouble(
            "cut at the model’s length limit",
            "limit",
            "model_replied",
            run("Tell me all", desk=[say("It began", truncated=True)], **options),
        ),
        Trouble(
            "A call to pay was rejected",
            "rejected",
            "approval_decided",
            refund(first=use("pay"), **options).decide(False),
        ),
        Trouble(
            "The loop ran out of rounds",
            "loop_exhausted",
            "frame_ended",
            run("Write to them", "letter", critic=[say("fail")] * 2, **options),
        ),
        Trouble(
            "History was left out",
            "history_trimmed",
            "history_trimmed",
            run("word " * 2000, turns=2, desk=[DONE, too_long, DONE], **options),
        ),
        Trouble(
            "An answer was rated down",
            "rated_down",
            "model_replied",
            run("Are you open?", desk=[say("No idea.")], **options),
        ),
    ]


def keep(simulation, created=None, pace=None, **fields):
    """Store a session that began at `created`. `pace` gives the seconds between its events."""
    from tests.support.session_pages import store  # It needs Django to be set up.

    time = created = created or datetime.now(UTC)
    log = [
        entry._replace(time=(time := time + timedelta(seconds=pace() if pace else 1)))
        for entry in simulation.log
    ]
    return store(simulation.spec.document(), log, created=created, **fields)


def plant(total=200):
    """Store the bad sessions among good ones of two versions. Return where each went wrong."""
    from agents_app.runtime.sessions import feedback

    chance, planted, now = random.Random(1), [], datetime.now(UTC)
    bad = dict(zip(sorted(chance.sample(range(total), 14)), range(14), strict=True))
    for version in (1, 2):
        good = [each(version=version) for each in (refund, question, question, research)]
        good.append(run("Thanks", desk=[DONE], version=version))
        cases = troubles(version=version)
        for number in range((version - 1) * total // 2, version * total // 2):
            trouble = cases[bad[number]] if number in bad else None
            created = now - timedelta(days=12 * (1 - number / total) ** 1.3, minutes=5)
            session = keep(
                trouble.run if trouble else chance.choice(good), created, lambda: chance.expovariate(4)
            )
            if trouble and trouble.kind == "rated_down":
                feedback.rate(session, trouble.run.state.transcript[-1].seq, is_up=False)
            if trouble:
                seq = session.problems.get(kind=trouble.kind).seq
                assert trouble.run.log[seq - 1].event.type == trouble.event
                planted.append(
                    {"words": trouble.words, "kind": trouble.kind, "session": str(session.pk), "seq": seq}
                )
    return planted


if __name__ == "__main__":
    django.setup()
    json.dump(plant(), sys.stdout)
