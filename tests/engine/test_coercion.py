"""What a model plainly meant is accepted, and what could mean two things is not."""

import pytest

from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, call, calls, finish, say, schema, team, tool, use, workflow

CASES = {
    "bug": "engineer",
    "feature_request": "planner",
    "C": "engineer",
    "C++": "planner",
    "退款": "planner",
}


def routed(label, **sorter):
    document = team(
        workflow("flow", "sequential", "sorter", "route"),
        agent("sorter", "single_turn", output_key="sort", **sorter),
        agent("route", kind="switch", state_key="sort", cases=CASES, default="guide"),
        *map(agent, ("engineer", "planner", "guide")),
    )
    run = Simulation(document, lambda request: say(label) if request.agent == "sorter" else DONE)
    return run.say("It crashes").replies[-1][0]


@pytest.mark.parametrize(
    "label",
    [
        *("Bug.", "**Bug**", '"bug"', "`bug`", "[BUG]", "- bug", "## Bug", "<label>bug</label>", "ｂｕｇ。"),
        *("```\nbug\n```", '{"category": "bug"}', '["bug"]', "Category: bug", "**Label:** Bug", "c"),
        *(
            "The category is **bug**.",
            "This is a bug.",
            "Bug. It crashes.",
            "Bug: it crashes on start.",
            "Bug, because it crashes",
            "bug - it crashes",
        ),
        *("bug\n\nThe app crashes at its start.", "The app crashes at its start.\n\nAnswer: bug"),
    ],
)
def test_a_switch_reads_a_label_through_its_wrapping(label):
    assert routed(label) == "engineer"


@pytest.mark.parametrize("label", ["Feature request.", "feature-request", "c++.", "「退款」", "类别：退款。"])
def test_separators_and_scripts_do_not_hide_a_label(label):
    assert routed(label) == "planner"


@pytest.mark.parametrize(
    "label",
    [
        *(
            "debug",
            "not a bug",
            "This is not a bug.",
            "Bug? No.",
            "Ruled out: bug",
            "I doubt it is a bug.",
            "Nothing is bug",
            "Bug (NO)",
            "Bug: not at all",
            "bug, or something else",
            "!bug",
            "bug: no",
            "bug or feature_request",
            "...",
        ),
        *("bug\nfeature_request", '{"bug": false}', '{"a": "bug", "b": "C++"}', "C#"),
    ],
)
def test_an_answer_that_does_not_plainly_give_one_label_takes_the_default(label):
    assert routed(label) == "guide"


def test_an_answer_whose_schema_lists_its_choices_is_stored_as_the_choice():
    document = team(agent("sorter", output_key="sort", output_schema={"enum": ["bug", "question"]}))
    assert Simulation(document, {"sorter": [say("**Bug.**")]}).say("Go").state.values == {"sort": "bug"}


def arguments_of(parameters, made):
    document = team(agent("clerk", tools=["act"]), tools=[tool("act", parameters)])
    runs = Simulation(document, {"clerk": [calls(made), DONE]}).say("Go").tool_runs["act"]
    return runs[0] if runs else None


@pytest.mark.parametrize(
    ("field", "given", "meant"),
    [
        ("integer", "10", 10),
        ("integer", " -3 ", -3),
        ("number", "2.5", 2.5),
        ("boolean", "true", True),
        ("boolean", "False", False),
        ("string", "01234", "01234"),
        ("string", "true", "true"),
        ({"type": ["string", "integer"]}, "10", "10"),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "null", None),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": "string", "enum": ["celsius", "kelvin"]}, "Celsius", "celsius"),
        ({"type": "array", "items": {"type": "integer"}}, '["1", 2]', [1, 2]),
        ({"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}]}, ["1", "2"], ["1", 2]),
        ({"type": "object", "additionalProperties": {"type": "boolean"}}, "{'a': 'true'}", {"a": True}),
        ({"anyOf": [schema(id="string"), schema(id="integer")]}, {"id": "7"}, {"id": "7"}),
        ({"type": "array", "items": [{"type": "number"}, {"type": "string"}]}, ["1", "2"], [1, "2"]),
        ({"type": "number", "multipleOf": 0.01}, "19.99", 19.99),
        ({"type": "string", "pattern": "^[^]{1,9}[a-z]*$"}, "a", "a"),
        ({}, "10", "10"),
    ],
)
def test_a_quoted_argument_reaches_the_tool_with_its_type(field, given, meant):
    got = arguments_of(schema(value=field), call("act", value=given))
    assert (got, type(got["value"])) == ({"value": meant}, type(meant))


@pytest.mark.parametrize(
    ("field", "given"),
    [
        *(("integer", text) for text in ("2.5", "1,000", "ten", "", "٣", "1_0")),
        *(("number", text) for text in ("NaN", "Infinity", "1e999")),
        *(({"enum": ["=", "<", "18", "5"]}, text) for text in ("!=", "<=", ">=", "<18", ".5", "-5")),
        ({"type": "number", "multipleOf": 0.01}, 19.999),
        ("boolean", "1"),
        ("array", "a, b"),
        ("string", None),
        ({"enum": ["ab", "AB"]}, "Ab"),
    ],
)
def test_an_argument_that_could_mean_something_else_is_refused(field, given):
    assert arguments_of(schema(value=field), call("act", value=given)) is None


def test_an_optional_argument_that_is_sent_as_nothing_is_left_out():
    parameters = {**schema(city="string", days="integer", hours="integer", note="string"), "required": []}
    made = call("act", city=None, days="", hours="null", note="")
    assert arguments_of(parameters, made) == {"note": ""}


@pytest.mark.parametrize(
    "written",
    [
        '{"text": "a\nb"}',
        "{'text': 'a\\nb'}",
        '{"text": "a\\nb",}',
        '```json\n{"text": "a\\nb"}\n```',
        '{"arguments": {"text": "a\\nb"}}',
    ],
)
def test_arguments_are_read_through_their_wrapping(written):
    assert arguments_of(schema(text="string"), {"name": "act", "raw_arguments": written}) == {"text": "a\nb"}


@pytest.mark.parametrize(
    "name", ["functions.act", "default_api.act", " act", "Act", "act<|channel|>commentary"]
)
def test_a_tool_is_found_under_what_a_provider_adds_to_its_name(name):
    assert arguments_of(schema(), call(name)) == {}


def test_an_agent_is_found_in_another_letter_case():
    document = team(agent("lead", sub_agents=["help_desk"]), agent("help_desk"))
    scripts = {"lead": [use("transfer_to_agent", agent_name="Help Desk")], "help_desk": [DONE]}
    assert Simulation(document, scripts).say("Go").replies == [("help_desk", "Done.")]


def stored(text, wanted=None):
    wanted = wanted or schema(kind="string", count="integer")
    document = team(agent("clerk", output_key="ticket", output_schema=wanted))
    return Simulation(document, lambda _: say(text)).say("Go").state.values.get("ticket")


TICKET = '{"kind": "bug", "count": 2}'


@pytest.mark.parametrize(
    "text",
    [
        f"Here it is:\n```json\n{TICKET}\n```\nAnything else?",
        f"Weighing {{both}} labels [1], I get {TICKET}.",
        f"<answer>{TICKET}</answer>",
        f"[{TICKET}]",
        f'{{"ticket": {TICKET}}}',
        f"{TICKET}\n{TICKET}",
        '{"kind": "bug", "count": "2"}',
        "{'kind': 'bug', 'count': 2}",
    ],
)
def test_the_json_in_an_answer_is_read_through_the_words_around_it(text):
    assert stored(text) == {"kind": "bug", "count": 2}


@pytest.mark.parametrize(
    "text",
    [
        f'Either {TICKET} or {{"kind": "question", "count": 1}}.',
        f'{{"first": oops, "second": {TICKET}}}',
        f'{{"tickets": [{TICKET}, ',
        "{" * 100_000,
    ],
    ids=["two", "broken", "cut", "endless"],
)
def test_an_answer_with_no_single_whole_value_is_sent_back(text):
    assert stored(text) is None


def test_text_that_looks_like_a_number_stays_text_where_text_is_wanted():
    assert stored("1042", {"type": "string"}) == "1042"


def test_a_task_hands_over_typed_fields():
    document = team(
        agent("lead", sub_agents=["clerk"]),
        agent("clerk", "task", output_schema=schema(paid="boolean"), output_key="bill"),
    )
    run = Simulation(document, {"lead": [use("clerk", request="Pay"), DONE], "clerk": [finish(paid="true")]})
    assert run.say("Go").state.values == {"bill": {"paid": True}}
