"""Turning an operation's parameters and request body into the parameters of one HTTP tool."""

import re
from dataclasses import dataclass
from typing import Any

from agents_app.adapters.tools.openapi.document import Document, Node, Unsupported, mapping, text_of
from agents_app.adapters.tools.openapi.schemas import (
    MAX_DESCRIPTION,
    Converter,
    TooManySchemas,
    is_file,
    types_of,
)
from agents_app.engine.media import JSON, MediaType
from agents_app.engine.team.checks.tools import URL_PLACEHOLDER, is_credential, may_be_an_argument
from agents_app.engine.team.spec import Location, Placement, Schema, Style

DEPTHS = (12, 5, 3, 2, 1, 0)  # The first at which the schemas are few enough is taken.

_STYLES: dict[str, Style] = {"spaceDelimited": "space", "pipeDelimited": "pipe", "deepObject": "brackets"}
_LOCATIONS: dict[str, Location] = {"path": "path", "query": "query", "header": "header"}
_BEST_FORMATS = ("json", "form", "multipart", "text")
_IGNORED_HEADERS = ("accept", "content-type", "content-length", "host")


@dataclass(frozen=True)
class _Input:
    to: Location
    name: str
    schema: Schema
    is_required: bool
    style: Style = "repeat"


class Inputs:
    """What one operation takes. `read_inputs` builds it."""

    def __init__(self, converter: Converter, method: str, path: str) -> None:
        self.path = path
        self.parameters: Schema = {}
        self.send: dict[str, Placement] = {}
        self.content_type = ""  # empty for JSON
        self.key_headers: dict[
            str, bool
        ] = {}  # header parameters that hold a key, and whether each is required
        self.left_out: list[str] = []
        self._converter, self._document = converter, converter.document
        self._method = method
        self._inputs: list[_Input] = []

    def read(self, parameters: list[Any], body: Any, keys: set[tuple[str, str]]) -> None:
        resolved = map(self._document.resolve, parameters)
        # An operation's parameter replaces its path's, and a header's name has no case.
        by_place = {_place(parameter): parameter for parameter in resolved}
        for name in URL_PLACEHOLDER.findall(self.path):
            by_place.setdefault(("path", name), {"name": name, "schema": {"type": "string"}})
        for place, parameter in by_place.items():
            if place not in keys or place[0] != "header":
                self._add_parameter(place[0], parameter, is_key=place in keys)
        if body:
            self._add_body(self._document.resolve(body))
        self._name_parameters()

    def _leave_out(self, what: str, reason: str, is_required: bool) -> None:
        if is_required:
            raise Unsupported(f"It needs {what}. {reason}")
        self.left_out.append(f"{what[0].upper()}{what[1:]} is left out. {reason}")

    def _add_parameter(self, location: str, parameter: Node, *, is_key: bool) -> None:
        name = text_of(parameter.get("name"), 200)
        is_required = location == "path" or parameter.get("required") is True
        if location == "cookie":
            self._leave_out(f"the cookie “{name}”", "Cookies are not supported.", is_required)
        elif location == "query" and (
            is_key or re.fullmatch(r"api[_-]?key|access_token", name, re.IGNORECASE)
        ):
            self._leave_out(f"the key “{name}”", "A key in the query is not supported.", is_required)
        elif location == "header" and name.lower() in _IGNORED_HEADERS:
            return
        elif location == "header" and is_credential(name):
            self.key_headers[name] = is_required
        elif location == "header" and not may_be_an_argument(name):
            self._leave_out(f"the header “{name}”", "A model may not set it.", is_required)
        elif location == "path" and f"{{{name}}}" not in self.path:
            self._leave_out(f"the parameter “{name}”", "The path has no place for it.", False)
        elif location == "path" and parameter.get("style") in ("matrix", "label"):
            self._leave_out(f"“{name}” in the {parameter['style']} style", "That is not supported.", True)
        elif name and location in _LOCATIONS:
            self._add_plain_parameter(_LOCATIONS[location], name, parameter, is_required)
        else:
            reason = "It has no name, or is not in the path, the query or a header."
            self._leave_out(f"the parameter “{name}”", reason, is_required)

    def _add_plain_parameter(self, to: Location, name: str, parameter: Node, is_required: bool) -> None:
        media, content = next(iter(mapping(parameter.get("content")).items()), ("", parameter))
        try:
            schema = self._converter.convert(mapping(content).get("schema"))
        except Unsupported as problem:
            self._leave_out(f"the parameter “{name}”", str(problem), is_required)
            return
        if description := text_of(parameter.get("description"), MAX_DESCRIPTION):
            schema = schema | {"description": description}
        style = "json" if "json" in media else _style(parameter, schema, to)
        self._inputs.append(_Input(to, name, schema, is_required, style))

    def _add_body(self, body: Node) -> None:
        content, is_required = mapping(body.get("content")), body.get("required") is True
        if not content:
            return
        if self._method == "GET":
            self._leave_out("a request body", "A GET is sent without one.", is_required)
            return
        content_type = min(content, key=_preference)
        media, described = MediaType.parse(_concrete(content_type)), mapping(content[content_type])
        schema = self._converter.convert(described.get("schema"))
        is_text = media.name.startswith("text/") or media.name.endswith(("xml", "yaml", "graphql", "sql"))
        if is_file(schema) or (media.body_format == "text" and not is_text):
            raise Unsupported(f"Its body is a file ({text_of(content_type, 80)}). Uploads are not supported.")
        self.content_type = "" if media.name == JSON else text_of(_concrete(content_type))
        if media.body_format == "text":
            schema = {"type": "string", "description": f"The request's body, as {media.name}."}
        if _is_record(schema):
            self._add_fields(schema, media, mapping(described.get("encoding")))
        else:
            description = text_of(body.get("description"), MAX_DESCRIPTION) or "The request's body."
            self._inputs.append(_Input("body", "body", {"description": description} | schema, is_required))

    def _add_fields(self, schema: Schema, media: MediaType, encodings: Node) -> None:
        required, properties = schema.get("required", []), schema["properties"]
        fields = properties | {name: {} for name in required if name not in properties}
        files = [name for name, field in fields.items() if media.body_format != "json" and is_file(field)]
        for name, field in fields.items():
            encoding = mapping(encodings.get(name))
            if name in files:
                is_needed = name in required or len(files) == len(fields)
                self._leave_out(f"the file “{text_of(name, 80)}”", "Uploads are not supported.", is_needed)
                continue
            style: Style = "repeat" if media.body_format == "json" else _style(encoding, field, "field")
            is_json_part = media.body_format == "multipart" and "object" in types_of(field)
            if media.body_format != "json" and (
                is_json_part or "json" in text_of(encoding.get("contentType"))
            ):
                style = "json"
            self._inputs.append(_Input("field", name, field, name in required, style))

    def _name_parameters(self) -> None:
        """Give each input a name of its own that every provider accepts. The body's fields choose first."""
        names: dict[int, str] = {}
        taken: set[str] = set()
        for index, each in sorted(enumerate(self._inputs), key=lambda pair: pair[1].to != "field"):
            names[index] = _free_name(each, taken)
            taken.add(names[index])
        named = {names[index]: each for index, each in enumerate(self._inputs)}
        usual = "query" if self._method == "GET" else "field"
        for name, each in named.items():
            is_renamed = name != each.name and each.to not in ("path", "body")
            is_plain = each.style == "repeat" and not (
                each.to == "query" and "object" in types_of(each.schema)
            )
            if is_renamed or not is_plain or each.to not in (usual, "path"):
                sent_as = text_of(each.name, 200) if is_renamed else ""
                self.send[name] = Placement(to=each.to, name=sent_as, style=each.style)
        in_path = {each.name: name for name, each in named.items() if each.to == "path"}
        self.path = URL_PLACEHOLDER.sub(lambda found: f"{{{in_path.get(found[1], found[1])}}}", self.path)
        self.parameters = {
            "type": "object",
            "properties": {name: each.schema for name, each in named.items()},
        }
        if required := [name for name, each in named.items() if each.is_required]:
            self.parameters["required"] = required
        self.parameters["additionalProperties"] = False
        if self._converter.definitions:
            self.parameters["$defs"] = self._converter.definitions


def read_inputs(
    document: Document, method: str, path: str, parameters: list[Any], body: Any, keys: set[tuple[str, str]]
) -> Inputs:
    """`keys` holds the places of the API's keys, such as ("header", "x-key"). Raises Unsupported."""
    for depth in DEPTHS:
        converter = Converter(document, depth)
        inputs = Inputs(converter, method, path)
        try:
            inputs.read(parameters, body, keys)
        except TooManySchemas:
            continue
        if converter.is_cut:
            inputs.left_out.append(
                "Its schemas are very large, so the most deeply nested values are not described."
            )
        return inputs
    raise Unsupported("Its parameters are too many to describe to a model.")


def _place(parameter: Node) -> tuple[str, str]:
    location, name = text_of(parameter.get("in")), text_of(parameter.get("name"), 200)
    return location, name.lower() if location == "header" else name


def _style(parameter: Node, schema: Schema, to: Location) -> Style:
    options = [schema, *schema.get("anyOf", [])]
    if not any({"array", "object"} & set(types_of(option)) for option in options):
        return "repeat"
    if to in ("path", "header"):
        return "comma"
    style = _STYLES.get(text_of(parameter.get("style")))
    is_exploded = parameter.get("explode", style is None) is True
    return "repeat" if is_exploded and style != "brackets" else style or "comma"


def _concrete(content_type: str) -> str:
    if content_type.startswith("text/*"):
        return "text/plain"
    return JSON if content_type.startswith(("*/*", "application/*")) else content_type


def _preference(content_type: str) -> tuple[int, bool]:
    media = MediaType.parse(_concrete(content_type))
    return _BEST_FORMATS.index(media.body_format), media.name != JSON


def _is_record(schema: Schema) -> bool:
    """Whether a body is a fixed set of fields, each of which can be a parameter."""
    is_open = schema.keys() & {"anyOf", "$ref", "additionalProperties"}
    return "properties" in schema and not is_open and set(types_of(schema)) <= {"object", "null"}


def _free_name(each: _Input, taken: set[str]) -> str:
    name = each.name
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_")[:64] or "value"
    wanted, number = f"{name[:48]}_in_{each.to}" if each.to != "body" else "request_body", 1
    while name in taken:
        name, number = wanted if number == 1 else f"{wanted}_{number}", number + 1
    return name
