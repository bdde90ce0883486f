"""Reading a YAML or JSON file into plain JSON values, with the line of each.

ruamel.yaml composes the nodes. Its constructor is not used, because it loses the lines, puts no limit on
aliases, and turns text such as `2030-05-06` or `007` into dates and numbers.
"""

import json
import math
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from agents_app.adapters.files.text import JSON_STRING, MAX_BYTES, UnreadableFile, decode, unfenced
from agents_app.engine.issues import Path
from agents_app.engine.text import MAX_DEPTH, clean_text, shorten

MAX_VALUES = 100_000

_TOO_DEEP = f"The file is nested more than {MAX_DEPTH} levels deep."
_TOO_MANY = f"The file holds more than {MAX_VALUES:,} keys and values."
_HINTS = {  # by words in the parser's error
    "mapping values are not allowed": "Check the indentation, and put text that holds “: ” in quotes.",
    "'\\t'": "Indent with spaces, not tabs.",
    "cannot start any token": "Put the text in quotes.",
    "expected <block end>": "Check the indentation, and put text that starts with { [ or a quote in quotes.",
    "more indented follow up line": "Remove the spaces from the blank line at the start of the text.",
    "unknown escape": "Double the backslash, or use single quotes.",
    "undefined alias": "Define its &anchor above it or, if it is text, put it in quotes.",
}
_NO_BREAK_SPACE = re.compile(r"^[ -]*+(\w++:)?\xa0", re.MULTILINE)  # where YAML needs a real space

_JSON_START = re.compile(r'\s*+(//.*+\s*+)*+(\[\s*+)?\{\s*("|//|/\*)')
_JSON_WORD = re.compile(rf"{JSON_STRING}(?P<colon>\s*+:)?|(?P<constant>NaN|-?Infinity)")
_NOT_LITERAL_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")

_UNTAGGED = Tag(suffix="?")
_TAGS = ("?", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq")
_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None), ("~", None), ("", None))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,4299})")  # Python converts no more than 4,300 digits.
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")

# Gives the type of the field at a path, or None if the file's format has no field there.
FieldTypes = Callable[[Path], type | None]


@dataclass(frozen=True)
class Source:
    document: Any
    lines: dict[Path, int]

    def line_of(self, path: Path) -> int:
        """The line of the value at `path` or, if there is none, of its nearest parent."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path, 1)


def read(data: bytes | str, field_types: FieldTypes = lambda path: None) -> Source:
    """Read the file's one document. Raises UnreadableFile."""
    text = unfenced(decode(data))
    root = _compose(_json_as_yaml(text) if _JSON_START.match(text) else text)
    builder = _ValueBuilder(field_types)
    return Source(builder.build(root, ()), builder.lines)


class _ValueBuilder:
    """Turns nodes into JSON values, noting their lines and enforcing the limits on size."""

    def __init__(self, field_types: FieldTypes) -> None:
        self.field_types = field_types
        self.lines: dict[Path, int] = {}
        self._anchored: dict[Node, Any] = {}
        self._values = self._characters = 0

    def build(self, node: Node, path: Path) -> Any:
        line = self.lines.setdefault(path, _line(node))
        if node in self._anchored:  # An alias is the same node as its anchor.
            self._count(self._anchored[node], len(path), line)
            return deepcopy(self._anchored[node])
        if (tag := _tag(node)) not in _TAGS:
            raise UnreadableFile(f"The tag {tag} is not supported. If it is text, put it in quotes.", line)
        self._count(clean_text(node.value) if isinstance(node, ScalarNode) else None, len(path), line)
        value: Any
        if isinstance(node, MappingNode):
            value = self._mapping(node, path)
        elif isinstance(node, SequenceNode):
            value = [self.build(item, (*path, index)) for index, item in enumerate(node.value)]
        elif _is_plain(node) and (self.field_types(path) is not str or plain_value(node.value) is None):
            value = plain_value(node.value)
        else:
            value = clean_text(node.value)
        if node.anchor:
            self._anchored[node] = value
        return value

    def _mapping(self, node: MappingNode, path: Path) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            name = self._key(key, path)
            if name == "<<" and _is_plain(key):
                merged = self._merge(item, (*path, name))
            elif not (_is_blank(item) and self.field_types((*path, name))):
                own[name] = self.build(item, (*path, name))
        return merged | own

    def _key(self, node: Node, path: Path) -> str:
        if not isinstance(node, ScalarNode) or _tag(node) not in _TAGS:
            raise UnreadableFile("A key must be text. Put text that starts with {{ in quotes.", _line(node))
        name = clean_text(node.value)
        if first := self.lines.get((*path, name)):
            message = f"“{shorten(name, 60)}” is given twice, here and on line {first}. Keep one."
            raise UnreadableFile(message, _line(node))
        self.lines[*path, name] = _line(node)
        self._count(name, len(path), _line(node))
        return name

    def _merge(self, node: Node, path: Path) -> dict[str, Any]:
        value = self.build(node, path)
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise UnreadableFile("“<<” takes a mapping, or a list of mappings.", self.lines[path])
        return {name: item for source in reversed(sources) for name, item in source.items()}

    def _count(self, value: Any, depth: int, line: int) -> None:
        """Count a value with all its contents. Otherwise a few lines of aliases could fill the memory."""
        self._values += 1
        self._characters += len(value) if isinstance(value, str) else 0
        if depth >= MAX_DEPTH:
            raise UnreadableFile(_TOO_DEEP, line)
        if self._values > MAX_VALUES:
            raise UnreadableFile(_TOO_MANY, line)
        if self._characters > MAX_BYTES:
            raise UnreadableFile(f"Its aliases make the file larger than {MAX_BYTES / 1e6:g} MB.", line)
        if isinstance(value, dict | list):
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                self._count(item, depth + 1, line)


class _BoundedComposer(Composer):
    """Stops early in a file that has too many values, since a node takes far more memory than its text."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False
        self._nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        node = super().compose_node(parent, index)
        self._nodes += 1
        if self._nodes > 2 * MAX_VALUES:  # A blank field is two nodes, and counts as one value.
            raise UnreadableFile(_TOO_MANY, _line(node))
        return node


class _NoImplicitTags(VersionedResolver):
    """Leaves it to `plain_value` to say what an unquoted word means."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Tag:
        return _UNTAGGED


def _compose(text: str) -> Node:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _BoundedComposer
    yaml.Resolver = _NoImplicitTags
    yaml.max_depth = MAX_DEPTH + 1
    try:
        documents: list[Node] = list(islice((n for n in yaml.compose_all(text) if not _is_blank(n)), 2))
    except MaxDepthExceededError as error:
        raise UnreadableFile(_TOO_DEEP, error.problem_mark.line + 1) from None
    except MarkedYAMLError as error:
        raise _yaml_error(error, text) from None
    except ReaderError as error:
        message = f"The file holds the control character U+{error.character:04X}. Is it a text file?"
        raise UnreadableFile(message, text.count("\n", 0, error.position) + 1) from None
    except (ValueError, OverflowError, AssertionError) as error:
        # The parser raises these for an escape beyond Unicode or an unknown %YAML version.
        raise UnreadableFile(f"This is not valid YAML: {error}.") from None
    if not documents:
        raise UnreadableFile("The file is empty.")
    if len(documents) > 1:
        message = "A second document starts here. Give each a file of its own."
        raise UnreadableFile(message, _line(documents[1]))
    return documents[0]


def _yaml_error(error: MarkedYAMLError, text: str) -> UnreadableFile:
    mark = error.problem_mark or error.context_mark  # Some of the scanner's errors have only a context.
    above = "\n".join(text.split("\n")[: mark.line + 1])
    if found := _NO_BREAK_SPACE.search(above):
        message = (
            "This is not valid YAML: it has a no-break space, as copied from a web page. Retype that space."
        )
        return UnreadableFile(message, above.count("\n", 0, found.start()) + 1)
    problem = shorten(str(error.problem or error.context), 200)
    hint = next((hint for sign, hint in _HINTS.items() if sign in problem), "")
    # The parser notices an unclosed quote or a missing colon only further down.
    noticed_late = "stream" in problem or "could not find expected" in problem
    mark = error.context_mark if noticed_late and error.context_mark else mark
    return UnreadableFile(f"This is not valid YAML: {problem}. {hint}".strip(), mark.line + 1)


def _json_as_yaml(text: str) -> str:
    """Check JSON strictly, then return it as YAML with the same values on the same lines.

    YAML's parser would misread some broken JSON. It also refuses some valid JSON: tabs, a few control
    characters, and a key that is very long or apart from its colon, unless `?` marks it as a key.
    """
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise _json_error(error) from None
    except RecursionError:
        raise UnreadableFile(_TOO_DEEP) from None

    def mark_key(word: re.Match[str]) -> str:
        if word["constant"]:
            message = f"This is not valid JSON: {word[0]} is not a number that it can hold."
            raise UnreadableFile(message, text.count("\n", 0, word.start()) + 1)
        return f"? {word[0]} " if word["colon"] else word[0]

    marked = _JSON_WORD.sub(mark_key, text).replace("\t", " ")
    return _NOT_LITERAL_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", marked)


def _json_error(error: json.JSONDecodeError) -> UnreadableFile:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    message = f"This is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
    if after.startswith(("//", "/*", "#")):
        message += " JSON has no comments. Remove it, or use YAML."
    elif before.endswith(",") and after.startswith(("}", "]")):
        message += " Remove the comma after the last item."
    return UnreadableFile(message, error.lineno)


def plain_value(text: str) -> Any:
    """What an unquoted word means. Dates, times, `no` and numbers such as 007 or +4930 stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


def _is_plain(node: Node) -> bool:
    """Whether the node is a scalar that neither quotes nor a tag mark as text."""
    return isinstance(node, ScalarNode) and (not node.style if _tag(node) == "?" else _tag(node) != "!!str")


def _is_blank(node: Node) -> bool:
    return _is_plain(node) and not node.value and _tag(node) in _TAGS


def _tag(node: Node) -> str:
    return str(node.tag).replace("tag:yaml.org,2002:", "!!")


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1
