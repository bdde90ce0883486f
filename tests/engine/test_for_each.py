import json

import pytest

from agents_app.engine import commands
from agents_app.engine.effects import ModelFailure, ToolResult
from agents_app.engine.log import events
from agents_app.engine.replay import forks
from agents_app.engine.replay.forks import Edit
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from agents_app.engine.team.checks import check
from tests.support.simulation import START, Simulation, sent, texts
from tests.support.teams import DONE, agent, finish, say, schema, team, tool, use, workflow

TOPICS = ["owls", "bats", "moths"]
PAY = tool("pay", schema(to="string"), idempotent=False)


def each(*agents, topics=TOPICS, limits=None, **fields):
    """A team that runs the first of `agents` for each topic."""
    root = workflow("each", "for_each", agents[0]["name"], items="plan.topics", output_key="found", **fields)
    return team(root, *agents, tools=[PAY], state={"plan": {"topics": topics}}, limits=limits or {})


def item_of(request):
    return request.messages[0].text


def about(request):
    return say(f"About {item_of(request)}.")


def pays_once(request):
    first, *later = texts(request)
    return say(f"Paid {first}: {later[-1]}") if later else use("pay", to=first)


def test_results_keep_the_order_of_the_items_whatever_order_they_finish_in():
    run = Simulation(each(agent("reader")), about).send("Go")
    while run.state.in_flight:
        run.perform(max(run.state.in_flight))
    assert run.state.values["found"] == ["About owls.", "About bats.", "About moths."]
    assert run.replies == [("each", json.dumps(run.state.values["found"]))]


def test_an_item_is_its_steps_input_and_a_placeholder_and_sees_nothing_else():
    topics = [{"name": "owls"}, {"name": "bats"}]
    run = Simulation(
        each(agent("reader", instruction="Read {item.name}."), topics=topics, concurrency=1), about
    )
    run.say("The message")
    assert run.requests["reader"][1].system.startswith("Read bats.")
    assert list(texts(run.requests["reader"][1])) == ['{"name": "bats"}']
    assert "item" not in run.state.values


@pytest.mark.parametrize(("fields", "at_once"), [({}, 4), ({"concurrency": 2}, 2), ({"concurrency": 50}, 9)])
def test_no_more_items_run_at_once_than_allowed(fields, at_once):
    run = Simulation(each(agent("reader"), topics=list("abcdefghi"), **fields), about).send("Go")
    seen = []
    while run.state.in_flight:
        seen.append(len(run.state.in_flight))
        run.perform()
    assert max(seen) == at_once
    assert len(run.state.values["found"]) == 9


def test_a_failed_item_is_an_error_and_the_others_go_on():
    def model(request):
        return ModelFailure("permanent", "No.") if item_of(request) == "bats" else about(request)

    run = Simulation(each(agent("reader"), concurrency=1), model).say("Go")
    error = {"error": "The model of reader failed. No."}
    assert (run.status, run.state.values["found"]) == ("idle", ["About owls.", error, "About moths."])


def test_a_rejected_item_is_an_error_and_the_others_go_on():
    run = Simulation(each(agent("reader", require_confirmation=True)), about).say("Go")
    run.decide(True).decide(False).decide(True)
    assert run.state.values["found"] == [
        "About owls.",
        {"error": "The person rejected this."},
        "About moths.",
    ]


@pytest.mark.parametrize(
    ("state", "error"),
    [
        ({"plan": {}}, "each needs a list in “plan.topics”, which is not set."),
        ({"plan": {"topics": "owls"}}, "each needs a list in “plan.topics”, but that is “owls”."),
        (
            {"plan": {"topics": [1] * 101}},
            "each was given 101 items, and its max_items is 100, so none was started.",
        ),
    ],
)
def test_a_list_that_cannot_be_used_fails_before_any_item_starts(state, error):
    run = Simulation(each(agent("reader")), about, state=state).say("Go")
    assert (run.state.error, dict(run.requests)) == (error, {})


def test_an_empty_list_gives_an_empty_list():
    assert Simulation(each(agent("reader"), topics=[]), {}).say("Go").state.values["found"] == []


def test_a_plan_that_a_model_wrote_as_text_is_read_as_json():
    run = Simulation(each(agent("reader")), about, state={"plan": '```json\n{"topics": ["ants"]}\n```'})
    assert run.say("Go").state.values["found"] == ["About ants."]


def test_the_list_is_read_once():
    run = Simulation(
        each(agent("payer", tools=["pay"]), concurrency=1),
        pays_once,
        run_tool=lambda request: ToolResult("ok", changes={"plan": {"topics": []}}),
    )
    assert len(run.say("Go").state.values["found"]) == 3


def test_an_output_key_inside_an_item_is_that_items_own():
    document = each(
        workflow("line", "sequential", "reader", "writer", "send"),
        agent("reader", output_key="notes"),
        agent("writer", instruction="Notes: {notes}"),
        agent("send", kind="tool", tool="pay", arguments={"to": "{notes}"}),
    )
    states = []
    run = Simulation(
        document, about, run_tool=lambda request: states.append(request.state) or ToolResult("ok")
    )
    run.say("Go")
    expected = [f"About {topic}." for topic in TOPICS]
    assert [request.system.split("\n")[0] for request in run.requests["writer"]] == [
        f"Notes: {e}" for e in expected
    ]
    assert run.tool_runs["pay"] == [{"to": text} for text in expected]
    assert [(state["item"], state["notes"]) for state in states] == list(zip(TOPICS, expected, strict=True))
    assert "notes" not in run.state.values
    assert "owls" not in sent(run.requests["writer"][1])


def test_nested_items_see_the_keys_of_their_outer_item():
    document = each(
        workflow("line", "sequential", "splitter", "inner"),
        agent("splitter", output_key="parts"),
        workflow("inner", "for_each", "reader", items="parts"),
        agent("reader", instruction="{item} of {parts}"),
        topics=["ab", "cd"],
    )
    run = Simulation(
        document, {"splitter": lambda r: say(json.dumps(list(item_of(r)))), "reader": about}
    ).say("Go")
    assert run.state.values["found"] == [["About a.", "About b."], ["About c.", "About d."]]
    assert run.requests["reader"][-1].system.startswith('d of ["c", "d"]')


def test_each_item_has_its_own_allowance_of_model_calls():
    def model(request):
        if item_of(request) == "bats":
            return use("pay", to=str(len(request.messages)))
        return pays_once(request)

    run = Simulation(each(agent("payer", tools=["pay"]), limits={"model_calls": 3}), model).say("Go")
    assert run.status == "idle"
    assert run.state.values["found"] == [
        "Paid owls: pay result",
        {"error": "The item reached its limit of 3 model calls."},
        "Paid moths: pay result",
    ]


def test_an_item_that_repeats_itself_fails_alone():
    def model(request):
        return use("pay", to="x") if item_of(request) == "owls" else about(request)

    run = Simulation(each(agent("payer", tools=["pay"])), model).say("Go")
    first, *others = run.state.values["found"]
    assert "5 times in a row" in first["error"]
    assert others == ["About bats.", "About moths."]


def test_a_required_delegate_must_run_for_every_item():
    def lead(request):
        has_delegated = any(getattr(message, "calls", ()) for message in request.messages)
        return DONE if has_delegated or "Held back" not in sent(request) else use("checker", request="Check.")

    rules = {"rules": {"checker": {"required": True}}, "max_per_turn": 1}
    document = each(
        agent("lead", sub_agents=["checker"], delegation=rules),
        agent("checker", "single_turn"),
        concurrency=1,
    )
    run = Simulation(document, {"lead": lead, "checker": about}).say("Go")
    assert (len(run.requests["checker"]), run.state.values["found"]) == (3, ["Done."] * 3)


def test_an_item_may_be_a_task_that_asks():
    scripts = {"asker": [say("Which owl?"), finish(result="Barn owls.")]}
    run = Simulation(each(agent("asker", "task"), topics=["owls"]), scripts).say("Go")
    assert run.replies == [("asker", "Which owl?")]
    assert run.say("Barn").state.values["found"] == ["Barn owls."]


@pytest.mark.parametrize("mode", [None, "single_turn"])
def test_the_next_step_sees_the_results_once_and_in_order(mode):
    document = team(
        workflow("line", "sequential", "each", "writer"),
        workflow("each", "for_each", "reader", items="topics"),
        agent("reader"),
        agent("writer", mode),
        state={"topics": ["owls", "bats"]},
    )
    run = Simulation(document, {"reader": about, "writer": [DONE]}).say("Go")
    assert run.saw("writer").count("About owls.") == 1
    assert '["About owls.", "About bats."]' in run.saw("writer")
    assert run.replies == [("writer", "Done.")]


def test_after_a_kill_no_finished_item_runs_again():
    run = Simulation(each(agent("reader"), concurrency=2), about).send("Go").perform().crash().run()
    assert [item_of(request) for request in run.requests["reader"]] == TOPICS
    assert run.state.values["found"] == [f"About {topic}." for topic in TOPICS]


def test_stop_starts_no_further_item():
    run = Simulation(each(agent("reader"), concurrency=1), about).send("Go").perform()
    run.append(commands.stop(run.state)).run()
    assert (run.status, len(run.requests["reader"])) == ("stopped", 1)
    assert "found" not in run.state.values


@pytest.mark.parametrize("concurrency", [1, 2, 4])
@pytest.mark.parametrize("position", range(3))
def test_a_fork_inside_one_item_runs_only_that_item_again(concurrency, position):
    document = each(agent("payer", tools=["pay"]), concurrency=concurrency)
    origin = Simulation(document, pays_once).say("Go")
    at = [entry.seq for entry in origin.log if isinstance(entry.event, events.CallFinished)][position]

    plan = forks.plan("origin", origin.log, origin.team, origin.team, at, Edit("result", "declined"), START)
    fork = Simulation(document, pays_once, log=plan.entries).run()

    expected = [f"Paid {topic}: pay result" for topic in TOPICS]
    expected[position] = f"Paid {TOPICS[position]}: declined"
    assert fork.state.values["found"] == expected
    assert ([item_of(request) for request in fork.requests["payer"]], fork.tool_runs) == (
        [TOPICS[position]],
        {},
    )
    assert verify(Recording("", fork.spec, fork.log), fork.team).divergence is None


def test_a_recording_with_equal_items_that_finished_out_of_order_verifies():
    replies = {"reader": [say("One."), say("Two."), say("Three.")]}
    run = Simulation(each(agent("reader"), topics=["owls"] * 3), replies).send("Go")
    while run.state.in_flight:
        run.perform(max(run.state.in_flight))
    assert run.state.values["found"] == ["Three.", "Two.", "One."]
    assert verify(Recording("", run.spec, run.log), run.team).divergence is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"items": ""}, "a for_each needs the path to a list in state."),
        ({"sub_agents": ["a", "b"]}, "a for_each has one step."),
        ({"sub_agents": []}, "a workflow needs at least one step."),
    ],
)
def test_a_for_each_that_cannot_work_is_refused(fields, message):
    root = {**workflow("each", "for_each", "a", items="topics"), **fields}
    assert any(message in issue.message for issue in check(team(root, agent("a"), agent("b"))).errors)


def test_retry_runs_the_failed_items_again_no_faster_than_allowed():
    broken = {"reader": lambda request: ModelFailure("permanent", "No.")}
    texts_only = {"type": "array", "items": {"type": "string"}}
    document = each(agent("reader"), topics=list("abcde"), concurrency=2, output_schema=texts_only)
    run = Simulation(document, broken).say("Go")
    assert run.status == "failed"
    run.scripts["reader"], seen = about, []
    run.append(commands.retry(run.state)).settle()
    while run.state.in_flight:
        seen.append(len(run.state.in_flight))
        run.perform()
    assert (max(seen), run.state.values["found"]) == (2, [f"About {topic}." for topic in "abcde"])


def test_a_tools_write_is_not_hidden_by_a_key_of_an_outer_item():
    document = each(
        workflow("line", "sequential", "splitter", "inner"),
        agent("splitter", output_key="parts"),
        workflow("inner", "for_each", "payer", items="parts"),
        agent("payer", instruction="Parts: {parts}", tools=["pay"]),
        topics=["owls"],
    )
    scripts = {"splitter": [say('["a"]')], "payer": pays_once}
    run = Simulation(document, scripts, run_tool=lambda _: ToolResult("ok", changes={"parts": "none"})).say(
        "Go"
    )
    assert run.requests["payer"][-1].system.startswith("Parts: none")
