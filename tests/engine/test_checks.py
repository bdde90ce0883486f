import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from tests.support.teams import agent, schema, team, tool, workflow


def boss(*members, **fields):
    return agent("boss", sub_agents=list(members), **fields)


def http(url, **fields):
    return tool("fetch", kind="http", url=url, **fields)


# Each case: the team, the issue's path, and what the message must say besides its subject.
REFUSED = {
    "a mode on the root": (team(agent("boss", "task")), "agents.0.mode", "root cannot have a mode"),
    "sub-agents under a task": (
        team(boss("a"), agent("a", "task", sub_agents=["b"]), agent("b", "single_turn")),
        "agents.1.sub_agents",
        "agent_tools",
    ),
    "a chat agent under a single_turn one": (
        team(boss("a"), agent("a", "single_turn", sub_agents=["b"]), agent("b")),
        "agents.2.mode",
        "cannot take over the conversation from “a”",
    ),
    "a cycle of agent tools": (
        team(boss(agent_tools=["a"]), agent("a", agent_tools=["b"]), agent("b", agent_tools=["a"])),
        "agents.2.agent_tools",
        "cycle: a → b → a",
    ),
    "a cycle of sub-agents": (
        team(boss(), agent("a", sub_agents=["b"]), agent("b", sub_agents=["a"])),
        "agents.1.sub_agents",
        "cycle",
    ),
    "an agent that calls itself": (team(boss(agent_tools=["boss"])), "agents.0.agent_tools", "boss → boss"),
    "the root as a sub-agent": (
        team(boss("a"), agent("a", sub_agents=["boss"])),
        "agents.1.sub_agents",
        "is the root",
    ),
    "an unknown sub-agent": (team(boss("helpr"), agent("helper")), "agents.0.sub_agents", "mean “helper”"),
    "an unknown agent tool": (team(boss(agent_tools=["x"])), "agents.0.agent_tools", "no agent named “x”"),
    "an unknown tool": (team(boss(tools=["LOOK"]), tools=[tool("look")]), "agents.0.tools", "mean “look”"),
    "an unknown case": (
        team(workflow("boss", "switch", state_key="k", cases={"1": "x"})),
        "agents.0.cases",
        "no agent named “x”",
    ),
    "an unknown tool in a step": (
        team(workflow("boss", "sequential", "a"), agent("a", kind="tool", tool="x")),
        "agents.1.tool",
        "no tool named “x”",
    ),
    "an agent's name twice": (team(boss("a"), agent("a"), agent("a")), "agents.2.name", "another agent"),
    "a tool's name twice": (team(boss(), tools=[tool("t"), tool("t")]), "tools.1.name", "name of a tool"),
    "a sub-agent listed twice": (team(boss("a", "a"), agent("a")), "agents.0.sub_agents", "listed twice"),
    "two parents": (
        team(boss("a", "b"), agent("a", sub_agents=["b"]), agent("b")),
        "agents.1.sub_agents",
        "already a sub-agent of “boss”",
    ),
    "an agent named as a tool": (
        team(boss("t"), agent("t"), tools=[tool("t")]),
        "agents.1.name",
        "of a tool",
    ),
    "an agent named as a built-in": (team(boss(), agent("finish_task")), "agents.1.name", "built-in"),
    "an agent named user": (team(agent("user")), "agents.0.name", "stands for the person"),
    "an invalid input schema": (
        team(boss("a"), agent("a", "task", input_schema=schema(x="strng"))),
        "agents.1.input_schema",
        "not a valid JSON Schema",
    ),
    "an invalid output schema": (
        team(boss(output_schema={"required": "x"})),
        "agents.0.output_schema",
        "not a valid JSON Schema",
    ),
    "a schema that refers outside itself": (
        team(boss(output_schema={"$ref": "other.json"})),
        "agents.0.output_schema",
        "points to nothing",
    ),
    "parameters that are no object": (
        team(boss(), tools=[tool("t", {"type": "string"})]),
        "tools.0.parameters",
        "must be “object”",
    ),
    "branches that share an output_key": (
        team(workflow("boss", "parallel", "a", "b"), agent("a", output_key="k"), agent("b", output_key="k")),
        "agents.2.output_key",
        "“a” writes “k”",
    ),
    "branches that share it further down": (
        team(
            workflow("boss", "parallel", "a", "steps"),
            agent("a", output_key="k"),
            workflow("steps", "sequential", "b"),
            agent("b", output_key="k"),
        ),
        "agents.3.output_key",
        "another branch of “boss”",
    ),
    "a loop with no limit": (
        team(workflow("boss", "loop", "a"), agent("a")),
        "agents.0.max_iterations",
        "limit",
    ),
    "a loop of no rounds": (
        team(workflow("boss", "loop", "a", max_iterations=0), agent("a")),
        "agents.0.max_iterations",
        "greater than or equal to 1",
    ),
    "a workflow with no steps": (team(workflow("boss", "sequential")), "agents.0.sub_agents", "one step"),
    "a field of another kind": (team(boss(max_iterations=2)), "agents.0.max_iterations", "no use for this"),
    "a misspelt field": (team(boss(instructions="x")), "agents.0.instructions", "mean “instruction”"),
    "a misspelt field of a tool": (
        team(boss(), tools=[tool("t", reslt=1)]),
        "tools.0.reslt",
        "mean “result”",
    ),
    "an unknown mode": (team(boss("a"), agent("a", "single")), "agents.1.mode", "'single_turn'"),
    "an unknown kind of tool": (team(boss(), tools=[tool("t", kind="shell")]), "tools.0.kind", "fixed, http"),
    "a key in a header": (
        team(boss(), tools=[http("https://api.test/", headers={"Authorization": "x"})]),
        "tools.0.headers",
        "secret headers",
    ),
    "a password in an address": (
        team(boss(), tools=[http("https://a:b@api.test/")]),
        "tools.0.url",
        "password",
    ),
}

WARNED = {
    "a chat agent under one that is only called": (
        team(boss(agent_tools=["a"]), agent("a", sub_agents=["b"]), agent("b")),
        "agents.2.mode",
        "cannot hand over",
    ),
    "an approval of the root": (
        team(boss(require_confirmation=True)),
        "agents.0.require_confirmation",
        "never waits",
    ),
    "an unreachable agent": (team(boss(), agent("a")), "agents.1.name", "never runs"),
    "a missing description": (
        team(boss("a"), agent("a", description=" ")),
        "agents.1.description",
        "when to",
    ),
    "a placeholder that nothing sets": (
        team(boss(instruction="In {units}."), state={"unit": "C"}),
        "agents.0.instruction",
        "sets {units}. Did you mean “unit”?",
    ),
    "exit_loop outside a loop": (team(boss(tools=["exit_loop"])), "agents.0.tools", "not inside a loop"),
    "a key in a query": (
        team(boss(), tools=[http("https://api.test/?api_key=1")]),
        "tools.0.url",
        "exported",
    ),
}

SOUND = {
    "a task that calls agents as tools": team(boss("a"), agent("a", "task", agent_tools=["b"]), agent("b")),
    "delegates under a single_turn agent": team(
        boss("a"),
        agent("a", "single_turn", sub_agents=["b", "c"]),
        agent("b", "task"),
        agent("c", "single_turn"),
    ),
    "an agent with two callers": team(
        boss("a", agent_tools=["b"]), agent("a", agent_tools=["b"]), agent("b")
    ),
    "steps in order that share an output_key": team(
        workflow("boss", "sequential", "a", "b"), agent("a", output_key="k"), agent("b", output_key="k")
    ),
    "placeholders that are set or optional": team(
        boss(instruction='{unit} {k} {now} {maybe?} {"json": 1}', output_key="k"), state={"unit": "C"}
    ),
}


def assert_reported(issues, document, path, words):
    [message] = [issue.message for issue in issues if issue.dotted_path == path and words in issue.message]
    group, index, field = path.split(".")
    assert f"“{document[group][int(index)]['name']}”" in message
    assert field in message


@pytest.mark.parametrize(("document", "path", "words"), REFUSED.values(), ids=REFUSED)
def test_a_team_is_refused_with_the_culprit_and_the_field(document, path, words):
    assert_reported(check(document).errors, document, path, words)


@pytest.mark.parametrize(("document", "path", "words"), WARNED.values(), ids=WARNED)
def test_a_doubtful_team_is_accepted_with_a_warning(document, path, words):
    report = check(document)
    assert not report.errors
    assert_reported(report.warnings, document, path, words)


@pytest.mark.parametrize("document", SOUND.values(), ids=SOUND)
def test_a_sound_team_has_no_issues(document):
    assert check(document).issues == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"root": "Boss"}, "The team, root: there is no agent named “Boss”. Did you mean “boss”?"),
        ({"format": "1"}, "The team: “format” must be 1, without quotes."),
        (
            {"limits": {"model_call": 1}},
            "The team: “limits.model_call” is not a field. Did you mean “model_calls”?",
        ),
        ({"agents": []}, "The team: “agents” cannot be empty."),
    ],
)
def test_an_error_in_the_team_itself_names_its_field(fields, message):
    assert [issue.message for issue in check({**team(boss()), **fields}).errors] == [message]


words = st.sampled_from(["boss", "a", "task", "loop", "parallel", "http", "object", "type", "$ref", "#", ""])
junk = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=200)
@given(
    st.dictionaries(st.sampled_from(list(AgentSpec.model_fields)), junk, max_size=2),
    st.dictionaries(st.sampled_from(list(TeamSpec.model_fields)), junk, max_size=1),
)
def test_any_value_in_any_field_gives_a_team_or_a_reason(of_agent, of_team):
    report = check({**team(boss("a"), {**agent("a"), **of_agent}), **of_team})
    assert report.errors or check(report.valid_spec().document()).spec == report.spec


def test_a_tool_with_too_many_parameters_for_a_text_body_still_opens_with_a_warning():
    headers = {"Content-Type": "text/xml"}
    post = tool(
        "post",
        schema(a="string", b="string"),
        kind="http",
        method="POST",
        url="https://x.test/",
        headers=headers,
    )
    [issue] = check(team(agent("clerk", tools=["post"]), tools=[post])).issues
    assert (issue.is_error, "2 are left for it: a, b" in issue.message) == (False, True)


def test_stray_spaces_around_a_fixed_word_are_ignored():
    def written(pad):
        guard = {"at": pad("input"), "matches": "x", "action": pad("redact")}
        return team(
            workflow("again", pad("loop"), "writer", "far", max_iterations=2),
            agent("writer", pad("single_turn"), tools=["look"], guards=[guard]),
            agent("far", kind=pad("a2a"), url="https://far.test"),
            tools=[{"name": "look", "kind": pad("http"), "method": pad("POST"), "url": "https://shop.test"}],
        )

    assert check(written(" {} ".format)).valid_spec() == check(written(str)).valid_spec()
