"""Schemas as servers in other languages publish them: each can be chosen, saved in a team and called."""

import json

import pytest

from agents_app.engine.team import schemas
from agents_app.engine.team.checks.tools import check_json_schema
from tests.support.mcp_stub import McpStub

DRAFT_4, DRAFT_7 = "http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#"
POSITIVE = {"type": "number", "minimum": 0, "exclusiveMinimum": True}
PAIR = {"type": "array", "items": [{"type": "string"}, {"type": "integer"}], "additionalItems": False}
LETTERS = {"type": "string", "pattern": r"^\p{L}+$"}


def of(a, **keywords):
    return {"type": "object", "properties": {"a": a}, **keywords}


# Each is a schema, a value of the argument `a` that fits, and one that does not.
CASES = {
    "draft_4": (of(POSITIVE, **{"$schema": DRAFT_4}), 1, 0),
    "unnamed_draft_4": (of(POSITIVE), 1, 0),
    "unnamed_draft_7": (of(PAIR), ["x", 1], ["x", "y"]),
    "unknown_draft": (of({"type": "integer"}, **{"$schema": "https://json-schema.org/schema"}), 1, "x"),
    "fragment_as_id": (of({"$id": "#/properties/a", "type": "integer"}), 1, "x"),
    "boolean": (of({"properties": {"yes": True, "no": False}}), {"yes": 1}, {"no": 1}),
    "any_items": (of({"type": "array", "items": True}), [1, "x"], 1),
    "definitions": (of({"$ref": "#/definitions/A b"}, definitions={"A b": {"enum": [1]}}), 1, 2),
    "root_reference": ({"$ref": "#/$defs/A", "$defs": {"A": of({"enum": [1]})}}, 1, 2),
    "anchor": (of({"$ref": "#n"}, **{"$defs": {"N": {"$anchor": "n", "enum": [1]}}}), 1, 2),
    "own_id": (of({"$id": "urn:a", "items": {"$ref": "#/$defs/N"}, "$defs": {"N": {"enum": [1]}}}), [1], [2]),
    "recursive": (of({"anyOf": [LETTERS, {"$ref": "#"}]}, **{"$schema": DRAFT_7}), {"a": "é"}, {"a": "1"}),
    "ref_as_data": (of({"type": "object", "default": {"$ref": "#/x"}}), {"$ref": "y"}, 1),
    "other_document": (of({"type": "object", "allOf": [{"$ref": "urn:geo:point"}]}), {}, 1),
    "draft_4_other_document": (
        of(
            {"type": "object", "allOf": [{"$ref": "urn:geo"}]},
            additionalProperties=False,
            **{"$schema": DRAFT_4},
        ),
        {},
        1,
    ),
    "unicode_class": (of(LETTERS), "Zoë", "R2"),
    "named_group": (of({"pattern": r"^(?<year>\d{4})[\w-.]*\z"}), "2026-a", "x"),
    "javascript_only": (of({"type": "string", "pattern": r"^[^]\u{1F600}$"}), "a😀", [1]),
    "pattern_names": (
        of({"patternProperties": {r"^\p{Lu}": {"enum": [1]}}, "additionalProperties": False}),
        {"É": 1},
        {"é": 1},
    ),
    "no_type": ({"properties": {"a": {"enum": [1]}}}, 1, 2),
    "no_properties": ({"type": "object", "additionalProperties": {"enum": [1]}}, 1, 2),
    "nullable": (of({"type": ["integer", "null"]}, type=["object", "null"]), None, "x"),
}


@pytest.mark.parametrize(("schema", "good", "bad"), CASES.values(), ids=CASES)
def test_arguments_are_checked_as_the_schemas_author_meant(schema, good, bad):
    assert check_json_schema(schema, of_arguments=True, checked_elsewhere=True) is None
    assert schemas.validation_error(schema, {"a": good}) is None
    assert schemas.validation_error(schema, {"a": bad})


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (of({"pattern": "("}), "is not a 'regex'"),
        (of({"$ref": "urn:geo:point"}), "points to nothing"),
        (of({"$ref": "#/$defs/A"}, **{"$defs": {"A": {"type": "strng"}}}), "strng"),
    ],
)
def test_a_schema_that_nobody_else_checks_must_be_enforceable(schema, cause):
    assert cause in schemas.check_schema(schema)


@pytest.fixture
def stub():
    with McpStub() as running:
        tools = [{"name": f"get/{name}", "inputSchema": schema} for name, (schema, _, _) in CASES.items()]
        running.pages = {None: {"tools": tools}}
        yield running


@pytest.mark.django_db
def test_each_can_be_chosen_and_has_a_page(client, data_dir, stub):
    (data_dir / "mcp.json").write_text(json.dumps({"mcpServers": {"odd": {"url": stub.url}}}))
    chosen = client.post("/tools/mcp/offers/odd/", {"tool": [f"get/{name}" for name in CASES]})
    assert f"Added {len(CASES)} tools" in chosen.text
    for name in CASES:
        assert "Approve and run" in client.get(f"/tools/get_{name}/").text


def test_each_can_be_saved_in_a_team_and_called(server, provider, stub):
    path = server.data_dir / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {"odd": {"url": stub.url}}}))
    calls = [{"name": f"odd_{name}", "arguments": {"a": good}} for name, (_, good, _) in CASES.items()]
    provider.scripts["odd-schemas"] = [{"tool_calls": calls}, {"text": "Done."}]
    tools = [
        {"name": f"odd_{name}", "kind": "mcp", "server": "odd", "tool": name, "parameters": schema}
        for name, (schema, _, _) in CASES.items()
    ]
    agents = [{"name": "clerk", "tools": [tool["name"] for tool in tools]}]
    team = {"name": "Odd", "root": "clerk", "model": "openai/odd-schemas", "tools": tools, "agents": agents}
    assert server.start_session(team).say("Go.")["status"] == "idle"
    path.unlink()
    assert {tool: arguments["a"] for _, tool, arguments in stub.calls} == {
        name: good for name, (_, good, _) in CASES.items()
    }
