"""YAML and JSON as one stream of tokens that know their lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from agents_app.adapters.files.text import UnreadableFile, unfenced

# `bare` is a scalar without quotes, whose type depends on how it reads.
Kind = Literal["mapping", "list", "end", "text", "bare", "alias"]

_JSON_START = re.compile(r'\s*+(//.*+\s*+)*+\{\s*("|//|/\*)')
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_JSON_BRACKETS: dict[str, Kind] = {"{": "mapping", "[": "list", "}": "end", "]": "end"}

_NO_BREAK_SPACE = re.compile(r"^[ -]*+(\w++:)?\xa0", re.MULTILINE)  # where YAML needs a real one

_STANDARD_TAG = "tag:yaml.org,2002:"
_HINTS = {
    "mapping values are not allowed": "Check the indentation, and put text that holds “: ” in quotes.",
    "'\\t'": "Indent with spaces, not tabs.",
    "cannot start any token": "Put the text in quotes.",
    "expected <block end>": "Check the indentation, and put text that starts with { [ or a quote in quotes.",
    "unknown escape": "Double the backslash, or use single quotes.",
}


@dataclass(frozen=True, slots=True)
class Token:
    kind: Kind
    line: int
    text: str = ""
    anchor: str | None = None


def tokenize(text: str) -> Iterator[Token]:
    text = unfenced(text)
    # YAML's parser stumbles over some valid JSON (tabs, long keys) and misreads some broken JSON.
    return _json_tokens(text) if _JSON_START.match(text) else _yaml_tokens(text)


def _json_tokens(text: str) -> Iterator[Token]:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        reason = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise UnreadableFile(f"This is not valid JSON: {reason}.{_json_hint(error)}", error.lineno) from None
    except RecursionError:
        raise UnreadableFile("The file is nested too deeply.") from None
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        word = match[0]
        if word == "\n":
            line += 1
        elif word.startswith('"'):
            yield Token("text", line, json.loads(word))
        elif word in ("NaN", "Infinity", "-Infinity"):
            raise UnreadableFile(f"This is not valid JSON: {word} is not a number that it can hold.", line)
        else:
            yield Token(_JSON_BRACKETS.get(word, "bare"), line, word)


def _json_hint(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return " JSON has no comments. Remove it, or use YAML."
    if before.endswith(",") and after.startswith(("}", "]")):
        return " Remove the comma after the last item."
    return ""


def _yaml_tokens(text: str) -> Iterator[Token]:
    for event in _yaml_events(text):
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            yield Token("alias", line, event.anchor)
        elif isinstance(event, events.NodeEvent):
            yield Token(_kind(event, line), line, getattr(event, "value", ""), event.anchor)
        elif isinstance(event, events.CollectionEndEvent):
            yield Token("end", line)


def _yaml_events(text: str) -> Iterator[events.Event]:
    try:
        yield from YAML(typ="safe", pure=True).parse(text)
    except MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except ReaderError as error:
        message = f"The file holds the control character U+{error.character:04X}. Is it a text file?"
        raise UnreadableFile(message, text.count("\n", 0, error.position) + 1) from None
    except (ValueError, OverflowError, AssertionError) as error:
        # What the parser raises for an escape beyond Unicode or an unknown %YAML version.
        raise UnreadableFile(f"This is not valid YAML: {error}.") from None


def _kind(event: events.NodeEvent, line: int) -> Kind:
    tag = (getattr(event, "tag", None) or "").replace(_STANDARD_TAG, "!!")
    if tag not in ("", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"):
        raise UnreadableFile(f"The tag {tag} is not supported. If it is text, put it in quotes.", line)
    if isinstance(event, events.ScalarEvent):
        return "text" if tag == "!!str" or (event.style and not tag) else "bare"
    return "mapping" if isinstance(event, events.MappingStartEvent) else "list"


def _syntax_error(error: MarkedYAMLError, text: str) -> UnreadableFile:
    above = "\n".join(text.split("\n")[: error.problem_mark.line + 1])
    if found := _NO_BREAK_SPACE.search(above):
        message = (
            "This is not valid YAML: it has a no-break space, as copied from a web page. Retype that space."
        )
        return UnreadableFile(message, above.count("\n", 0, found.start()) + 1)
    problem = str(error.problem)
    hint = next((hint for sign, hint in _HINTS.items() if sign in problem), "")
    # An unclosed quote or a missing colon is noticed further down than it is made.
    noticed_late = "stream" in problem or "could not find expected" in problem
    mark = error.context_mark if noticed_late and error.context_mark else error.problem_mark
    return UnreadableFile(f"This is not valid YAML: {problem}. {hint}".strip(), mark.line + 1)
