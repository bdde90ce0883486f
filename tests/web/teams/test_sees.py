"""What the form says that an agent sees, held against what simulated runs send it."""

from itertools import product

import pytest

from agents_app.engine.effects import RemoteRequest
from agents_app.engine.team.checks import check
from agents_app.web.teams import sees
from tests.support.simulation import Simulation, texts
from tests.support.teams import agent, finish, say, schema, team, transfer, use, workflow

RULE = {"append": "<added>", "context": 4, "memory": "session"}
A2A = {"kind": "a2a", "url": "https://agents.example.com"}


def route(sorter, **fields):
    switch = agent("route", kind="switch", default="it", cases={"other": "spare"}, **fields)
    return [workflow("flow", "sequential", "sorter", "route"), sorter, switch, agent("spare")]


# The agents around `it`. The first is the one that an outer place starts.
INNER = {
    "alone": [],
    "first step": [workflow("flow", "sequential", "it", "after"), agent("after")],
    "later step": [
        workflow("flow", "sequential", "one", "two", "it"),
        agent("one"),
        agent("two", "single_turn"),
    ],
    "first in a loop": [workflow("flow", "loop", "it", "after", max_iterations=2), agent("after")],
    "lane": [workflow("flow", "parallel", "lane", "it"), agent("lane")],
    "later lane": [
        workflow("flow", "sequential", "one", "both"),
        agent("one", "single_turn"),
        workflow("both", "parallel", "lanes", "mine"),
        workflow("lanes", "sequential", "lane"),
        workflow("mine", "sequential", "two", "it"),
        agent("lane"),
        agent("two"),
    ],
    "branch": route(agent("sorter", "single_turn", output_key="sort"), state_key="sort"),
    "branch after fields": route(
        agent("sorter", "single_turn", output_key="sort", output_schema=schema(a="string", b="string")),
        state_key="sort.a",
    ),
    "branch on other state": route(agent("sorter", "single_turn"), state_key="list"),
    "item": [workflow("flow", "for_each", "it", items="list")],
    "step of an item": [
        workflow("flow", "for_each", "steps", items="list"),
        workflow("steps", "sequential", "one", "it"),
        agent("one"),
    ],
    "transfer from a step": [workflow("flow", "sequential", "host"), agent("host", sub_agents=["it"])],
}
OUTER = ["root", "transfer", "delegate", "ruled delegate", "ruled fields", "agent tool"]
SELVES = {
    "chat": {},
    "input only": {"include_contents": "none"},
    "single_turn": {"mode": "single_turn"},
    "task": {"mode": "task"},
    "remote": {"mode": "single_turn", **A2A},
}


def build(outer, inner, own):
    top, *rest = *INNER[inner], agent("it", **SELVES[own])
    boss = {"agent_tools" if outer == "agent tool" else "sub_agents": [top["name"]]}
    if outer.startswith("ruled"):
        boss["delegation"] = {"rules": {top["name"]: RULE}}
    if outer == "ruled fields":
        top = top | {"input_schema": schema(request="string")}
    if outer not in ("root", "transfer", "agent tool"):
        top = {"mode": "single_turn"} | top
    return team(*([] if outer == "root" else [agent("boss", **boss)]), top, *rest, state={"list": ["<item>"]})


def run_two_turns(document):
    """Every text is a marker. Returns what `it` was sent each time that it started in the second turn."""
    turn = 1

    def model(request):
        offered = {tool.name for tool in request.tools}
        if request.agent in ("boss", "host") and not getattr(request.messages[-1], "calls", ()):
            if delegates := offered & {"it", "flow"}:
                return use(delegates.pop(), request=f"<request {turn}>")
            return transfer(run.spec.agents_by_name[request.agent].members[0])
        if "finish_task" in offered:
            return finish(result=f"<it {turn}>")
        answer = f"<{request.agent} {turn}>"
        return say(f'{{"a": "x", "b": "{answer}"}}' if "JSON Schema" in request.system else answer)

    scripts = {each["name"]: model for each in document["agents"]}
    run = Simulation(document, scripts)
    if run.spec.agents_by_name["it"].is_remote:
        run.scripts["it"] = ["<it>"] * 4
    run.say("<message 1>")
    turn, before = 2, len(run.requests["it"])
    run.say("<message 2>")
    assert run.status == "idle"
    return [
        each.text if isinstance(each, RemoteRequest) else "\n".join(texts(each))
        for each in run.requests["it"][before:]
    ]


def claimed(place, given):
    """The markers that the place says are sent, given that its thread opens on this input."""
    markers = {f"<{name} 2>" for name in place.earlier}
    if given is None:
        return markers | {"<message 1>", "<message 2>"}
    source = {"message": "<message 2>", "request": "<request 2>", "item": "<item>"}
    markers |= {source.get(given.source, f"<{given.agent} 2>"), f"<{given.classifier} 2>", given.rule.append}
    markers |= {"<message 2>"} if given.rule.context else set()
    return markers | ({"[From your memory]"} if given.rule.memory != "none" else set())


CASES = [case for case in product(OUTER, INNER, SELVES) if not check(build(*case)).errors]
MARKERS = [
    *("<message 2>", "<request 2>", "<item>", "<added>", "[From your memory]"),
    *(f"<{name} 2>" for name in ("one", "two", "lane", "sorter", "after")),
]


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_an_agent_is_sent_what_its_place_says_and_nothing_else(case):
    document = build(*case)
    spec = check(document).valid_spec()
    [place] = sees.places(spec, spec.agents_by_name["it"])
    first, *later = run_two_turns(document)
    usual, *others = place.opening or [None]
    # A rule's context is the caller's last messages, which may reach back to the first turn.
    markers = MARKERS if usual and usual.rule.context else [*MARKERS, "<message 1>"]
    assert {each for each in markers if each in first} == claimed(place, usual) & {*markers}
    for second_round in later:
        expected = claimed(place, others[0]) if others else claimed(place, usual) | {"<after 2>"}
        assert others or place.loop == "flow"
        assert {each for each in markers if each in second_round} == expected & {*markers}


def words(document, name="it"):
    spec = check(document).valid_spec()
    return sees.describe(spec, spec.agents_by_name[name])


@pytest.mark.parametrize(
    ("case", "text"),
    [
        (("root", "alone", "chat"), "The conversation so far."),
        (("transfer", "alone", "input only"), "The user’s message. Not the rest of the conversation."),
        (
            ("delegate", "alone", "task"),
            "The request from boss, and the user’s answers to its questions. Not the conversation.",
        ),
        (
            ("ruled delegate", "alone", "remote"),
            "The request from boss. The rule of boss adds a text of its own, up to 4 of boss’s last messages "
            "and what it was asked and answered before in this session. Not the rest of the conversation.",
        ),
        (("root", "later step", "single_turn"), "The answer of two. Not the conversation."),
        (
            ("delegate", "later step", "chat"),
            "The request from boss to flow, and what one and two answered. Not the conversation.",
        ),
        (("root", "branch", "single_turn"), "The user’s message. Not the rest of the conversation."),
        (("root", "lane", "chat"), "The conversation so far. Not the other lanes of flow."),
        (("root", "item", "chat"), "One item of flow. Not the conversation."),
        (
            ("root", "first in a loop", "single_turn"),
            "The user’s message. In later rounds of flow, it gets the answer of after instead. "
            "Not the rest of the conversation.",
        ),
    ],
)
def test_a_place_is_put_into_words(case, text):
    assert words(build(*case)) == [text]


def test_a_step_after_a_switch_that_may_run_nothing_is_told_both_inputs():
    document = team(
        workflow("flow", "sequential", "one", "pick", "it"),
        agent("one"),
        agent("pick", kind="switch", state_key="today", cases={"never": "spare"}, skip_unmatched=True),
        agent("spare"),
        agent("it", "single_turn"),
    )
    assert "If pick runs nothing, it gets the answer of one instead." in words(document)[0]
    assert run_two_turns(document) == ["<one 2>"]


def test_a_step_after_a_skipped_switch_is_told_that_it_gets_the_routed_request():
    document = team(
        workflow("flow", "sequential", "one", "pick", "it"),
        agent("one", "single_turn", output_key="sort"),
        agent("pick", kind="switch", state_key="sort", cases={"never": "spare"}, skip_unmatched=True),
        agent("spare"),
        agent("it", "single_turn"),
    )
    assert "If pick runs nothing, it gets the user’s message instead." in words(document)[0]


def test_an_agent_with_two_places_is_told_both_and_the_state_in_its_instruction():
    document = team(
        agent("lead", sub_agents=["it", "aide"]),
        agent("aide", "task", agent_tools=["it"]),
        agent("it", instruction="For {session.message}, use {unit?}."),
        agent("unused"),
    )
    assert words(document) == [
        "When aide delegates: the request from aide. Not the conversation.",
        "Otherwise: the conversation so far.",
        "Its instruction also shows it {session.message} and {unit}.",
    ]
    assert words(document, "unused") == ["Nothing, because no agent starts it."]
