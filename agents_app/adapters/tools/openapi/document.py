"""Parsing an OpenAPI file, and following its local references.

The reader of team files keeps the line of every value, and is too slow for a file of several megabytes. This
one gives YAML's unquoted words the same meanings, and takes its events from libyaml.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import yaml

from agents_app.adapters.files.reader import plain_value
from agents_app.adapters.files.text import UnreadableFile, decode, has_more_json_values, unfenced
from agents_app.engine.text import clean_text, shorten, without_repeats

MAX_BYTES = 20_000_000
MAX_VALUES = 1_000_000
MAX_DEPTH = 100

Node = dict[str, Any]

_TOO_MANY = f"The file holds more than {MAX_VALUES:,} values."
_TOO_DEEP = f"The file is nested more than {MAX_DEPTH} levels deep."
_JSON_START = re.compile(r'\s*+(//|/\*|\{\s*+["/])')
_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "It has a no-break space, as copied from a web page. Retype that space.",
}
_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Unsupported(Exception):
    """A part of the file cannot be used. The message is a sentence for the user."""


class Document:
    def __init__(self, data: bytes | str) -> None:
        """Raises UnreadableFile."""
        text = unfenced(decode(data, MAX_BYTES))
        if re.fullmatch(r"\s*https?://\S+\s*", text):
            raise UnreadableFile(
                "This is an address, and nothing is fetched. Download the file and choose it."
            )
        root = _parse_json(text) if _JSON_START.match(text) else _parse_yaml(text)
        _check_version(root)
        self.root: Node = root
        self._schemas = 0

    def count_schemas(self, count: int) -> None:
        """Limit the work of writing out references, which multiply. Raises UnreadableFile."""
        self._schemas += count
        if self._schemas > MAX_VALUES:
            raise UnreadableFile(f"Its references expand to more than {MAX_VALUES:,} schemas.")

    def lookup(self, reference: str) -> Any:
        """The value that a `$ref` points to. Raises Unsupported."""
        if not reference.startswith("#"):
            raise Unsupported(f"It refers to another file, {text_of(reference, 120)}, which is not fetched.")
        value: Any = self.root
        start, *steps = unquote(reference).split("/")
        try:
            for step in steps:
                key = step.replace("~1", "/").replace("~0", "~")
                value = value[int(key) if isinstance(value, list) else key]
        except (LookupError, TypeError, ValueError):
            value = None
        if value is None or start != "#":
            raise Unsupported(f"It refers to {text_of(reference, 120)}, which is not in the file.")
        return value

    def resolve(self, value: Any) -> Node:
        """The object that `value` is or refers to. Raises Unsupported."""
        node = mapping(value)
        for _ in range(MAX_DEPTH):
            if not isinstance(reference := node.get("$ref"), str):
                return node
            beside = {key: item for key, item in node.items() if key != "$ref"}
            node = mapping(self.lookup(reference)) | beside
        raise Unsupported("Its references lead in a circle.")


def mapping(value: Any) -> Node:
    """Real files break the specification in many ways, so a part of the wrong type counts as empty."""
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text_of(value: Any, length: int = 2000) -> str:
    """A scalar as one line of text."""
    return (
        ""
        if value is None or isinstance(value, dict | list)
        else shorten(clean_text(str(value)[: length * 8]), length)
    )


def _check_version(root: Any) -> None:
    if "swagger" in mapping(root) or "swaggerVersion" in mapping(root):
        raise UnreadableFile(
            "This is a Swagger file, and only OpenAPI 3.0 and 3.1 are read. "
            "Convert it first, for example with swagger2openapi."
        )
    if not (version := text_of(mapping(root).get("openapi"), 40)):
        raise UnreadableFile("This is not an OpenAPI file: it has no “openapi” field with a version.")
    if not re.match(r"3(\.[01](\D|$)|$)", version):
        raise UnreadableFile(f"This is OpenAPI {version}, and only 3.0 and 3.1 are read.")


def _parse_json(text: str) -> Any:
    if has_more_json_values(text, MAX_VALUES):
        raise UnreadableFile(_TOO_MANY)
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        if text.startswith(("//", "/*"), error.pos):
            problem = "JSON has no comments"
        raise UnreadableFile(f"This is not valid JSON: {problem}.", error.lineno) from None
    except ValueError as error:
        raise UnreadableFile(f"This JSON cannot be read: {text_of(error, 200)}.") from None
    except RecursionError:
        raise UnreadableFile(_TOO_DEEP) from None


def _parse_yaml(text: str) -> Any:
    builder = _YamlBuilder()
    try:
        for event in yaml.parse(text, _Parser):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        nearby = "".join(text.split("\n", line)[max(0, line - 2) : line])
        hint = next((hint for character, hint in _HINTS.items() if character in nearby), "")
        raise UnreadableFile(f"This is not valid YAML: {error.problem}. {hint}".strip(), line) from None
    except (yaml.YAMLError, UnicodeError):
        raise UnreadableFile("The file holds a control character. Is it a text file?") from None
    documents = [document for document in builder.documents if document is not None]
    if len(documents) != 1:
        raise UnreadableFile("The file holds more than one document." if documents else "The file is empty.")
    return documents[0]


@dataclass
class _Collection:
    """A mapping or a list whose end has not been read yet."""

    value: Any
    anchor: str | None = None
    values_before: int = 0
    key: str | None = None  # the key that waits for its value
    merged: Node = field(default_factory=dict)


class _YamlBuilder:
    """Builds JSON values from a parser's events. An alias counts for all that it repeats."""

    def __init__(self) -> None:
        self.documents: list[Any] = []
        self._open = [_Collection(self.documents)]
        self._anchors: dict[str | None, tuple[Any, int]] = {}
        self._values = self._line = 0

    def take(self, event: Any) -> None:
        self._line = event.start_mark.line + 1
        inside = self._open[-1]
        if isinstance(event, yaml.ScalarEvent):
            is_key = isinstance(inside.value, dict) and inside.key is None
            is_text = is_key or event.style or event.tag == "tag:yaml.org,2002:str"
            value = event.value if is_text else plain_value(event.value)
            self._anchors[event.anchor] = (value, 1)
            self._add(value, 0 if is_key else 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) > MAX_DEPTH:
                raise UnreadableFile(_TOO_DEEP, self._line)
            empty: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            self._open.append(_Collection(empty, event.anchor, self._values))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._open.pop()
            value = inside.merged | inside.value if inside.merged else inside.value
            self._anchors[inside.anchor] = (value, self._values - inside.values_before + 1)
            self._add(value, 1)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise UnreadableFile(
                    f"The alias *{event.anchor} has no anchor that ends above it.", self._line
                )
            self._add(*self._anchors[event.anchor])

    def _add(self, value: Any, size: int) -> None:
        self._values += size
        if self._values > MAX_VALUES:
            raise UnreadableFile(_TOO_MANY, self._line)
        inside = self._open[-1]
        if isinstance(inside.value, list):
            inside.value.append(value)
        elif inside.key is None:
            if isinstance(value, dict | list):
                raise UnreadableFile("A key must be text. Put text that starts with { in quotes.", self._line)
            inside.key = str(value)
            if inside.key in inside.value:
                raise UnreadableFile(f"“{text_of(value, 60)}” is given twice. Keep one.", self._line)
        else:
            if inside.key == "<<":
                for source in sequence(value) or [value]:
                    inside.merged = mapping(source) | inside.merged
            else:
                inside.value[inside.key] = value
            inside.key = None
