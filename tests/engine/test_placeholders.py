import pytest

from agents_app.engine import commands
from agents_app.engine.effects import ToolResult
from agents_app.engine.replay import forks
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from agents_app.engine.team import placeholders
from agents_app.engine.team.checks import check
from tests.support.simulation import START, Simulation
from tests.support.teams import DONE, agent, say, schema, team, tool, use, workflow

VALUES = {
    "ticket": {"kind": "bug", "tags": ["ui", {"deep": 0}], "owner": None},
    "a": {"b": {"c": "nested"}},
    "a.b": {"c": "dotted"},
    "text": '{"verdict": "pass"}',
    "user:home": {"city": "Oslo"},
}


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ("{ticket.kind}", "bug"),
        ("{ticket.tags.0} {ticket.tags.1.deep}", "ui 0"),
        ("{a.b.c}", "dotted"),
        ("{text.verdict}", "pass"),
        ("{user:home.city}", "Oslo"),
        ("[{ticket.size?}{ticket.owner?}{ticket.tags.2?}]", "[]"),
        (
            "{ticket.size} {ticket.tags.-1} {ticket.kind.0} {ticket.}",
            "{ticket.size} {ticket.tags.-1} {ticket.kind.0} {ticket.}",
        ),
        ("{ticket.__class__}", "{ticket.__class__}"),
    ],
)
def test_a_path_reaches_into_a_value(template, filled):
    assert placeholders.fill(template, VALUES) == filled


def test_a_lone_path_keeps_its_type_and_a_missing_one_is_named():
    assert placeholders.fill_value({"tag": "{ticket.tags.1}"}, VALUES) == {"tag": {"deep": 0}}
    with pytest.raises(placeholders.MissingKey, match=r"ticket\.size"):
        placeholders.fill_value("{ticket.size}", VALUES)


def first_line(run, name="lead"):
    return run.requests[name][-1].system.split("\n")[0]


def test_session_placeholders_never_come_from_state():
    document = team(
        agent("lead", instruction="{session.id}|{session.user}|{session.message}", tools=["set"]),
        tools=[tool("set")],
    )
    forged = {
        "session": {"id": "x", "user": "x"},
        "session.user": "admin",
        "session.message": "x",
        "session.id": "x",
    }
    run = Simulation(
        document, {"lead": [use("set"), DONE]}, log=[], run_tool=lambda _: ToolResult("ok", changes=forged)
    )
    run.append(commands.start(run.spec, {}, {}, "abc")).say("Hello {now}")
    assert first_line(run) == "abc||Hello {now}"


def test_a_fork_has_its_own_id_and_a_recording_verifies_with_the_id_that_it_had():
    step = agent("step", kind="tool", tool="note", arguments={"id": "{session.id}"})
    document = team(workflow("line", "sequential", "step"), step, tools=[tool("note", schema(id="string"))])
    origin = Simulation(document, {}, log=[])
    origin.append(commands.start(origin.spec, {}, {}, "first")).say("Go")
    plan = forks.plan(
        "first", origin.log, origin.team, origin.team, len(origin.log) + 1, None, START, session_id="second"
    )
    fork = Simulation(document, {}, log=plan.entries).say("Again")
    assert (origin.tool_runs["note"], fork.tool_runs["note"]) == ([{"id": "first"}], [{"id": "second"}])
    assert verify(Recording("", fork.spec, fork.log), fork.team).divergence is None


@pytest.mark.parametrize(
    ("timezone", "line"),
    [
        ("", "Monday 2030-05-06, Monday 2030-05-06 09:30 UTC"),
        ("Pacific/Pago_Pago", "Sunday 2030-05-05, Sunday 2030-05-05 22:30 SST"),
    ],
)
def test_today_and_now_are_in_the_teams_time_zone(timezone, line):
    document = team(agent("lead", instruction="{today}, {now}"), timezone=timezone)
    assert first_line(Simulation(document, {"lead": [DONE]}).say("Hi")) == line


@pytest.mark.parametrize("timezone", ["Europe/Olso", "../etc/passwd", "Europe"])
def test_an_unknown_time_zone_is_an_error(timezone):
    [error] = check(team(agent("lead"), timezone=timezone)).errors
    assert error.path == ("timezone",)
    assert f"“{timezone}”" in error.message


def warnings(*agents, **fields):
    return [issue.message for issue in check(team(*agents, **fields)).warnings]


def test_paths_and_built_in_placeholders_get_no_warning():
    lead = agent("lead", instruction="{ticket.kind} {session.message} {session.id} {session.user} {today}")
    assert warnings(lead, state={"ticket": {"kind": "bug"}}) == []


def test_a_path_that_the_writers_schema_lacks_gets_a_warning():
    sorter = agent("sorter", output_key="ticket", output_schema=schema(kind="string"))
    [warning] = warnings(
        workflow("line", "sequential", "sorter", "b"), sorter, agent("b", instruction="{ticket.knid}")
    )
    assert "Did you mean “ticket.kind”?" in warning


def test_an_items_keys_are_known_only_inside_it():
    found = warnings(
        workflow("line", "sequential", "each", "after"),
        workflow("each", "for_each", "inside", items="topics"),
        agent("inside", instruction="{item} {item.name} {notes}", output_key="notes"),
        agent("after", instruction="{item} {notes}"),
        state={"topics": []},
    )
    assert [("after" in message, "{item}" in message) for message in found] == [(True, True), (True, False)]


def router(handler, state_key="ticket", **sorter):
    return team(
        workflow("line", "sequential", "sorter", "route"),
        agent("sorter", "single_turn", output_key="ticket", **sorter),
        agent("route", kind="switch", state_key=state_key, cases={"bug": "handler"}),
        handler,
    )


@pytest.mark.parametrize(
    ("state_key", "answer", "request_text"),
    [
        ("ticket", "**Bug.**", "It crashes"),
        ("ticket.kind", '{"kind": "bug"}', "It crashes"),
        (
            "ticket.kind",
            '{"kind": "bug", "os": "mac"}',
            'It crashes\n\n[From agent sorter] {"kind": "bug", "os": "mac"}',
        ),
    ],
)
def test_a_routers_branch_gets_the_message_and_not_just_the_label(state_key, answer, request_text):
    scripts = {"sorter": [say(answer)], "handler": [DONE]}
    run = Simulation(router(agent("handler", "single_turn"), state_key), scripts).say("It crashes")
    assert [message.text for message in run.requests["handler"][0].messages] == [request_text]


def test_a_branch_with_an_input_schema_still_gets_the_classifiers_answer():
    ticket = schema(kind="string", os="string")
    document = router(
        agent("handler", "single_turn", input_schema=ticket), "ticket.kind", output_schema=ticket
    )
    run = Simulation(document, {"sorter": [say('{"kind": "bug", "os": "mac"}')], "handler": [DONE]}).say(
        "It crashes"
    )
    assert run.requests["handler"][0].messages[0].text == '{"kind": "bug", "os": "mac"}'


def quoting_step(action):
    guards = [{"at": "input", "matches": "secret", "action": action}]
    return agent("reader", "single_turn", instruction="Asked: {session.message}", guards=guards)


@pytest.mark.parametrize("action", ["block", "confirm", "redact"])
def test_the_message_does_not_get_past_an_input_guard_as_a_placeholder(action):
    each = workflow("each", "for_each", "reader", items="topics")
    run = Simulation(team(each, quoting_step(action), state={"topics": ["owls"]}), lambda request: DONE)
    assert "secret" not in run.say("My secret").saw("reader")
    assert "Asked: Hello" in run.say("Hello").saw("reader")


def test_a_message_that_the_user_let_through_fills_its_placeholder():
    document = team(workflow("line", "sequential", "reader"), quoting_step("confirm"))
    run = Simulation(document, {"reader": [DONE]}).say("My secret").decide(True)
    assert "Asked: My secret" in run.saw("reader")


def test_a_message_that_one_branch_blocked_is_withheld_from_the_others():
    document = team(
        workflow("both", "parallel", "reader", "other"),
        quoting_step("block"),
        agent("other", instruction="Asked: {session.message}"),
    )
    assert "secret" not in Simulation(document, {"other": [DONE]}).say("My secret").saw("other")


def test_a_label_is_not_the_answer_when_its_switch_runs_nothing():
    document = router(agent("handler"))
    document["agents"][2]["skip_unmatched"] = True
    run = Simulation(document, {"sorter": [say("other")]}).say("Hello")
    assert (run.status, run.replies) == ("idle", [])


def test_a_switch_before_the_step_that_sets_its_key_gets_a_warning_unless_a_loop_repeats_them():
    line, *others = router(agent("handler"))["agents"]
    line["sub_agents"].reverse()
    [warning] = warnings(line, *others)
    assert "“sorter” sets “ticket” only after this has run" in warning
    assert warnings({**line, "kind": "loop", "max_iterations": 2}, *others) == []


@pytest.mark.parametrize(
    ("sorter", "why"),
    [
        ({"instruction": "Say Bug or other."}, "its instruction does not mention “sales”"),
        ({"output_schema": {"type": "string", "enum": ["bug", "other"]}}, "do not allow “sales”"),
        ({"instruction": "Say bug or sales."}, None),
        ({"instruction": "Use the labels in the message."}, None),
    ],
)
def test_a_case_that_the_classifier_will_never_give_gets_a_warning(sorter, why):
    document = router(agent("handler"), **sorter)
    document["agents"][2]["cases"]["sales"] = "handler"
    assert [why in warning for warning in warnings(*document["agents"])] == ([True] if why else [])
