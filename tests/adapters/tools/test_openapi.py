import json
from urllib.parse import parse_qsl

import pytest

from agents_app.adapters.files.text import UnreadableFile
from agents_app.adapters.tools import http
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.openapi import document
from agents_app.adapters.tools.openapi.api import Api, Key
from agents_app.engine.media import FORM, MULTIPART
from agents_app.engine.team.checks.tools import check_tool
from agents_app.engine.team.schemas import validation_error
from agents_app.engine.team.spec import HttpTool
from tests.support.openapi import TEXT, body, file, parameter, record, ref

NUMBERS = {"type": "array", "items": {"type": "integer"}}
YAML = """\
openapi: 3.0
info: {title: Café}
x-shared: &shared {in: query, schema: {type: string, enum: [no, 1, 2030-01-01]}}
paths:
  /menu:
    get:
      parameters:
        - {<<: *shared, name: day}
      responses:
        200: {description: ok}
"""


def operation(method="post", path="/things", root=None, **fields):
    (found,) = Api(file({path: {method: fields}}, **root or {})).operations
    return found


def tool_of(found, address="https://api.test"):
    tool = found.tool("act", address, [])
    assert not list(check_tool(tool))
    return tool


async def call(site, found, arguments):
    tool = tool_of(found, site.url)
    assert validation_error(tool.parameters, arguments) is None
    await http.call(tool, arguments, {"X-Key": "open-sesame"}, AddressRules())
    return site.visits[-1]


async def test_one_operation_mixes_every_kind_of_parameter_even_under_one_name(site):
    own = [parameter("id"), parameter("id", "header"), parameter("$top"), parameter("page", schema=NUMBERS)]
    item = {
        "parameters": [parameter("id", "path"), parameter("page")],
        "post": {"parameters": own, "requestBody": body(record(id=TEXT, **{"@type": TEXT}))},
    }
    (found,) = Api(file({"/things/{id}": item})).operations
    arguments = {"id_in_path": "a/b", "id_in_query": "q", "id_in_header": "h", "id": "f"}
    visit = await call(site, found, {**arguments, "top": "5", "page": [1, 2], "type": "T"})
    assert (visit.target, visit.headers["id"]) == ("/things/a%2Fb?id=q&%24top=5&page=1&page=2", "h")
    assert json.loads(visit.body) == {"id": "f", "@type": "T"}


@pytest.mark.parametrize(
    ("how", "value", "query"),
    [
        ({"schema": NUMBERS}, [1, 2], "f=1&f=2"),
        ({"schema": NUMBERS, "explode": False}, [1, 2], "f=1,2"),
        ({"schema": {"type": "array"}, "explode": False}, ["a,b", "c&d"], "f=a%2Cb,c%26d"),
        ({"schema": NUMBERS, "style": "pipeDelimited"}, [1, 2], "f=1%7C2"),
        ({"schema": NUMBERS, "style": "spaceDelimited"}, [1, 2], "f=1%202"),
        ({"schema": record(a=TEXT)}, {"a": "x"}, "a=x"),
        ({"schema": record(a=TEXT), "explode": False}, {"a": "x"}, "f=a,x"),
        ({"schema": record(a=TEXT), "style": "deepObject"}, {"a": "x"}, "f%5Ba%5D=x"),
        ({"content": {"application/json": {"schema": NUMBERS}}}, [1], "f=%5B1%5D"),
    ],
)
async def test_a_query_is_written_in_its_style(site, how, value, query):
    found = operation("get", parameters=[{"name": "f", "in": "query", **how}])
    assert (await call(site, found, {"f": value})).target == f"/things?{query}"


async def test_a_list_in_a_path_or_a_header_is_joined_with_commas(site):
    listed = [parameter("ids", "path", NUMBERS), parameter("X-Ids", "header", NUMBERS)]
    visit = await call(site, operation("get", "/{ids}", parameters=listed), {"ids": [1, 2], "X-Ids": [3, 4]})
    assert (visit.target, visit.headers["X-Ids"]) == ("/1%2C2", "3,4")


@pytest.mark.parametrize(
    ("schema", "value"),
    [(NUMBERS, [1, 2]), (TEXT, "hi"), ({"type": "object", "additionalProperties": TEXT}, {"any": "x"})],
)
async def test_a_body_without_fixed_fields_is_one_parameter(site, schema, value):
    found = operation(parameters=[parameter("body")], requestBody=body(schema))
    visit = await call(site, found, {"body": "q", "request_body": value})
    assert (visit.target, json.loads(visit.body)) == ("/things?body=q", value)
    assert (await call(site, found, {})).body == b""


async def test_forms_and_text_are_sent_in_their_formats(site):
    form = body(record(tags=NUMBERS, ids=NUMBERS, note=TEXT), FORM)
    form["content"][FORM]["encoding"] = {"ids": {"explode": False}}
    visit = await call(site, operation(requestBody=form), {"tags": [1, 2], "ids": [3, 4], "note": "a&b"})
    assert parse_qsl(visit.body.decode()) == [("tags", "1"), ("tags", "2"), ("ids", "3,4"), ("note", "a&b")]

    visit = await call(site, operation(requestBody=body(record(note=TEXT), MULTIPART)), {"note": "hi"})
    assert b'name="note"\r\n\r\nhi' in visit.body
    visit = await call(site, operation(requestBody=body(record(a=TEXT), "text/xml")), {"body": "<a/>"})
    assert (visit.headers["Content-Type"], visit.body) == ("text/xml", b"<a/>")


async def test_an_argument_cannot_add_a_header_or_replace_the_secret(site):
    with pytest.raises(ToolError, match="one line of ASCII"):
        await call(site, operation(parameters=[parameter("X-Note", "header")]), {"X-Note": "a\r\nX-Key: b"})
    with pytest.raises(ToolError, match="cannot be set by an argument"):
        await call(site, operation(parameters=[parameter("x-key", "header")]), {"x-key": "mine"})
    assert not site.visits


def test_a_path_cannot_become_part_of_the_host():
    assert tool_of(operation("get", ".other.test/x")).url == "https://api.test/.other.test/x"


@pytest.mark.parametrize(
    ("send", "message"),
    [
        ({"a": {"to": "header", "name": "x-key"}}, "may not fill in"),
        ({"a": {"to": "header", "name": "Host"}}, "may not fill in"),
        ({"a": {"to": "header", "name": "Authorization"}}, "may not fill in"),
        ({"c": {"to": "query"}}, "not one of its parameters"),
        ({"a": {"to": "path"}}, "has no {a}"),
        ({"a": {"to": "body"}}, "no place for “b”"),
        ({"a": {"to": "field", "name": "b"}}, "both sent as “b”"),
    ],
)
def test_a_placement_that_cannot_work_is_refused(send, message):
    fields = {"parameters": record(a=TEXT, b=TEXT), "secret_headers": ["X-Key"], "send": send}
    tool = HttpTool(kind="http", name="act", method="POST", url="https://api.test", **fields)
    assert message in dict(check_tool(tool))["send"]


def test_all_of_nullable_and_read_only_describe_the_request():
    schemas = {
        "Base": record(id={**TEXT, "readOnly": True}, size={"minimum": 0, "exclusiveMinimum": True}),
        "Colour": {"type": "string", "enum": ["red"]},
    }
    own = {**record(colour={"allOf": [ref("Colour")], "nullable": True}), "required": ["id", "colour"]}
    found = operation(
        requestBody=body({"allOf": [ref("Base"), own]}), root={"components": {"schemas": schemas}}
    )
    parameters = tool_of(found).parameters
    assert (list(parameters["properties"]), parameters["required"]) == (["size", "colour"], ["colour"])
    assert validation_error(parameters, {"colour": None, "size": 1}) is None
    assert "size" in validation_error(parameters, {"colour": "red", "size": 0})


def test_a_recursive_schema_is_checked_at_every_depth():
    schemas = {"Node": record(name=TEXT, children={"type": "array", "items": ref("Node")})}
    found = operation(requestBody=body(ref("Node")), root={"components": {"schemas": schemas}})
    deep = {"children": [{"children": [{"children": [{"name": 5}]}]}]}
    assert "5 is not of type 'string'" in validation_error(tool_of(found).parameters, deep)


def test_references_that_multiply_are_cut_and_that_is_reported():
    names = [f"S{number}" for number in range(12)]
    schemas = {name: record(**{other: ref(other) for other in names}) for name in names}
    found = operation(requestBody=body(ref("S0")), root={"components": {"schemas": schemas}})
    assert len(json.dumps(tool_of(found).parameters)) < 50_000
    assert "very large" in found.left_out[0]


def test_a_file_whose_references_multiply_in_every_operation_is_refused(monkeypatch):
    monkeypatch.setattr(document, "MAX_VALUES", 5000)
    wide = record(**{f"field{number}": TEXT for number in range(200)})
    paths = {f"/{number}": {"post": {"requestBody": body(ref("Wide"))}} for number in range(50)}
    with pytest.raises(UnreadableFile, match="expand to more than"):
        Api(file(paths, components={"schemas": {"Wide": wide}}))


SCHEMES = {
    "query": {"type": "apiKey", "in": "query", "name": "k"},
    "oauth": {"type": "oauth2", "flows": {}},
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
}
SECURED = {"components": {"securitySchemes": SCHEMES, "schemas": {"A": ref("A")}}, "security": []}
BINARY = {"type": "string", "format": "binary"}


@pytest.mark.parametrize(
    ("fields", "reason", "is_usable"),
    [
        ({"requestBody": body({"$ref": "https://other.test/a.json"})}, "another file", False),
        ({"parameters": [{"$ref": "#/nowhere"}]}, "not in the file", False),
        ({"parameters": [parameter("p", schema={"$ref": "a.yaml"})]}, "another file", True),
        ({"parameters": [parameter("id", "cookie")]}, "Cookies", True),
        ({"parameters": [parameter("id", "cookie", required=True)]}, "Cookies", False),
        ({"requestBody": body(BINARY, "image/png")}, "Uploads", False),
        ({"requestBody": body(record(photo=BINARY, note=TEXT), MULTIPART)}, "Uploads", True),
        ({"security": [{"query": []}]}, "in the query", False),
        ({"security": [{"query": []}, {"header": []}]}, "in the query", True),
        ({"security": [{"oauth": []}]}, "OAuth", True),
        ({"callbacks": {"done": {}}}, "callbacks", True),
        ({"method": "head"}, "HEAD", False),
        ({"requestBody": body(ref("A"))}, "circle", False),
    ],
)
def test_what_is_left_out_is_reported_with_its_reason(fields, reason, is_usable):
    found = operation(root=SECURED, **fields)
    assert reason in (" ".join(found.left_out) if is_usable else found.error)
    assert is_usable == (not found.error)


def test_a_header_that_holds_a_key_is_never_a_parameter():
    listed = [parameter("x-key", "header"), parameter("Authorization", "header", required=True)]
    found = operation(parameters=listed, security=[{"header": []}], root=SECURED)
    assert found.security == [(Key("X-Key"), Key("Authorization"))]
    assert tool_of(found).parameters["properties"] == {}


@pytest.mark.parametrize(
    "data",
    [YAML, YAML.replace("\n", "\r\n").encode("utf-8-sig"), YAML.encode("utf-16"), f"```yaml\n{YAML}```"],
)
def test_yaml_reads_the_same_however_it_was_saved(data):
    api = Api(data)
    assert (api.title, api.operations[0].name) == ("Café", "get_menu")
    assert tool_of(api.operations[0]).parameters["properties"]["day"]["enum"] == ["no", "1", "2030-01-01"]


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "empty"),
        ('{"swagger": "2.0"}', "Swagger"),
        ("openapi: 3.2.0", "only 3.0 and 3.1"),
        ("name: A team", "not an OpenAPI file"),
        ("openapi: 3.1.0", "no operations"),
        ("https://api.test/openapi.json", "nothing is fetched"),
        ('{"openapi": "3.1.0",}', "not valid JSON"),
        ('// Ours\n{"openapi": "3.1.0"}', "no comments"),
        ("a: [", "not valid YAML"),
        ("a:\n\tb: 1", "not tabs"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("a: 1\na: 2", "given twice"),
        pytest.param("[" * 200 + "]" * 200, "nested more than", id="deep"),
        pytest.param(ALIASES, "more than 1,000,000 values", id="aliases"),
        pytest.param(b" " * (document.MAX_BYTES + 1), "limit of 20 MB", id="large"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(data, message):
    with pytest.raises(UnreadableFile, match=message):
        Api(data)
