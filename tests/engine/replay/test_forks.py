import copy

import pytest

from agents_app.engine.commands import Refused
from agents_app.engine.effects import ToolResult
from agents_app.engine.log import events
from agents_app.engine.log.fold import spec_at
from agents_app.engine.replay import forks
from agents_app.engine.replay.forks import Edit
from tests.support.simulation import START, Simulation, texts
from tests.support.teams import agent, call, calls, say, schema, team, tool, use, workflow

SHOP = team(
    agent("lead", sub_agents=["finder", "payer"]),
    agent("finder", "single_turn", tools=["find"], output_key="found"),
    agent("payer", "single_turn", tools=["pay"]),
    tools=[tool("find", schema(item="string")), tool("pay", schema(item="string"), idempotent=False)],
)


def shop_model(request):
    """Passes its first message on, then reports all that it was told."""
    first, *later = texts(request)
    if later:
        return say(" ".join(later))
    if request.agent == "lead":
        return calls(call("finder", request=first), call("payer", request=first))
    return use(request.tools[0].name, item=first)


def changed(document, name, **fields):
    document = copy.deepcopy(document)
    next(each for each in document["agents"] if each["name"] == name).update(fields)
    return document


def seq_of(run, event_class, agent_name=None):
    matches = (e for e in run.log if isinstance(e.event, event_class) and agent_name in (None, e.agent))
    return next(matches).seq


def fork(origin, at, edit=None, document=None):
    document = document or origin.spec.document()
    new_team = Simulation(document, {}).team
    plan = forks.plan("origin", origin.log, origin.team, new_team, at, edit, START)
    return plan, Simulation(document, origin.scripts, log=plan.entries).run()


def asked(run):
    return {name: len(requests) for name, requests in run.requests.items()}


@pytest.fixture
def origin():
    return Simulation(SHOP, shop_model).say("tea")


def test_an_edited_result_reruns_only_what_it_can_affect(origin):
    plan, run = fork(origin, seq_of(origin, events.CallFinished, "finder"), Edit("result", "SOLD OUT"))
    assert (asked(run), dict(run.tool_runs)) == ({"finder": 1, "lead": 1}, {})
    assert [entry.agent for entry in plan.reused] == ["payer", "payer"]
    assert [entry.agent for entry in plan.rerun] == ["finder", "lead"]
    assert "SOLD OUT" in run.replies[0][1]
    assert "pay result" in run.replies[0][1]
    assert run.state.usage.model_calls == 2


def test_a_sibling_that_had_not_even_started_is_reused(origin):
    _, run = fork(origin, seq_of(origin, events.FrameStarted, "finder"))
    assert (asked(run), list(run.tool_runs)) == ({"finder": 2, "lead": 1}, ["find"])


def test_a_sibling_that_reads_what_the_edit_changed_is_asked_again():
    document = changed(SHOP, "payer", instruction="Stock: {stock?}")

    def run_tool(request):
        return ToolResult("ok", changes={"stock": 3} if request.tool == "find" else {})

    origin = Simulation(document, shop_model, run_tool=run_tool).say("tea")
    _, run = fork(origin, seq_of(origin, events.ToolStarted, "finder"))
    assert asked(run)["payer"] == 1
    assert not run.tool_runs["pay"]


def test_a_siblings_approval_is_reused_with_its_result():
    document = {**SHOP, "tools": [SHOP["tools"][0], {**SHOP["tools"][1], "require_confirmation": True}]}
    origin = Simulation(document, shop_model).say("tea").decide(True)
    _, run = fork(origin, seq_of(origin, events.ModelReplied, "finder"), Edit("text", "None left."))
    assert (run.status, asked(run), dict(run.tool_runs)) == ("idle", {"lead": 1}, {})


def test_a_branch_of_a_parallel_workflow_is_reused():
    document = team(workflow("both", "parallel", "a", "b"), agent("a"), agent("b"))
    origin = Simulation(document, lambda request: say(request.agent)).say("Hi")
    _, run = fork(origin, seq_of(origin, events.ModelReplied, "a"), Edit("text", "changed"))
    assert (run.replies, asked(run)) == ([("a", "changed"), ("b", "b")], {})


@pytest.mark.parametrize(("approve", "runs"), [(True, 1), (False, 0)])
def test_a_side_effect_that_the_origin_caused_asks_before_it_is_repeated(origin, approve, runs):
    plan, run = fork(origin, seq_of(origin, events.MessageReceived))
    assert [effect.tool for effect in plan.repeats] == ["pay"]
    assert [pending.kind for pending in run.state.pending.values()] == ["repeat"]
    assert (run.decide(approve).status, len(run.tool_runs["pay"])) == ("idle", runs)


def test_a_fork_of_a_fork_remembers_what_the_first_session_caused(origin):
    _, first = fork(origin, 2)
    _, second = fork(first.decide(False), 2)
    assert [pending.kind for pending in second.state.pending.values()] == ["repeat"]


def test_an_edited_message_leads_to_another_side_effect_without_asking(origin):
    _, run = fork(origin, seq_of(origin, events.MessageReceived), Edit("text", "coffee"))
    assert (run.status, run.tool_runs["pay"]) == ("idle", [{"item": "coffee"}])


@pytest.mark.parametrize(
    ("at", "edit", "message"),
    [
        (0, None, "cannot be forked at 0"),
        (999, None, "cannot be forked at 999"),
        (1, Edit("text", "x"), "Only a message"),
        (2, Edit("result", "x"), "its edit is a “text”"),
        (2, Edit("text", " "), "empty"),
    ],
)
def test_a_fork_that_makes_no_sense_is_refused(origin, at, edit, message):
    with pytest.raises(Refused, match=message):
        fork(origin, at, edit)


def test_a_newer_version_runs_from_the_fork_on_and_the_past_keeps_its_own(origin):
    newer = {**changed(SHOP, "payer", instruction="In {unit}."), "state": {"unit": "euros"}}
    at = seq_of(origin, events.ModelReplied, "finder")
    _, run = fork(origin, at, document=newer)
    assert run.requests["payer"][0].system.startswith("In euros.")
    assert spec_at(run.state, run.spec, at - 1).document() == origin.spec.document()
    assert spec_at(run.state, run.spec, run.state.seq) is run.spec


def test_a_version_with_another_root_takes_the_first_message(origin):
    _, run = fork(origin, 2, document=team(agent("solo", tools=["find"]), tools=SHOP["tools"]))
    assert run.replies[0][0] == "solo"


@pytest.mark.parametrize(
    ("newer", "message"),
    [
        (team(agent("solo")), "lead is at work, and that version has no such agent"),
        (changed(SHOP, "lead", sub_agents=["payer"]), "lead has called finder"),
        (changed(SHOP, "finder", mode="task"), "changes its kind, mode or tool"),
    ],
)
def test_a_version_that_no_longer_fits_is_refused(origin, newer, message):
    with pytest.raises(Refused, match=message):
        fork(origin, seq_of(origin, events.ModelReplied, "finder"), document=newer)


@pytest.mark.parametrize(
    "document",
    [
        team(workflow("line", "sequential", "clerk"), agent("clerk", "single_turn", output_key="said")),
        team(
            agent(
                "clerk", output_key="said", guards=[{"at": "output", "matches": "Old", "action": "confirm"}]
            )
        ),
    ],
    ids=["the result of a silent step", "a reply that was held"],
)
def test_what_the_user_was_told_after_the_fact_is_edited_as_the_reply_that_it_was(document):
    origin = Simulation(document, lambda _: say("Old")).say("Hi")
    if origin.state.pending:
        origin.decide(True)
    plan, run = fork(origin, origin.state.transcript[-1].seq, Edit("text", "New"))
    assert (run.replies, run.state.values, asked(run)) == ([("clerk", "New")], {"said": "New"}, {})
    assert plan.at == seq_of(origin, events.ModelReplied)


def test_an_edit_of_a_queued_answer_is_made_where_it_was_sent():
    document = team(workflow("flow", "sequential", "booker"), agent("booker", "task"))
    origin = Simulation(document, lambda request: say("Where?")).send("Book").send("Oslo").run()
    at = seq_of(origin, events.MessageDelivered)
    plan = forks.plan("origin", origin.log, origin.team, origin.team, at, Edit("text", "Rome"), START)
    forked = Simulation(document, lambda request: say("Where?"), log=plan.entries).run()
    assert [told.text for told in forked.state.transcript if told.author == "user"] == ["Book", "Rome"]
    assert "Rome" in forked.saw("booker")
