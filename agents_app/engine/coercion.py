"""Reading a model's malformed output, where only one meaning is possible.

Some of these mistakes cannot be corrected by telling the model, because its server makes them. Anything that
could mean two things is left as it is, so that validation sends it back.
"""

import ast
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from agents_app.engine.team import schemas
from agents_app.engine.team.spec import Schema
from agents_app.engine.text import as_text, clean, from_json

# Bounds on the work spent on one text, which may be a million characters of anything.
MAX_JSON_STARTS = 50
MAX_PYTHON_LITERAL = 20_000
MAX_LABEL_TEXT = 5_000

_FENCE = re.compile(r"```(?:[\w-]*[ \t]*\r?\n|json)?(.*)```", re.DOTALL | re.IGNORECASE)
_JSON_START = re.compile(r"[{\[]")
_LOOKS_LIKE_JSON = re.compile(r'\{\s*"|\[\s*[{"]')
_NUMBER = re.compile(r"[+-]?[0-9]{1,100}(\.[0-9]{1,100})?([eE][+-]?[0-9]{1,2})?")
_CONSTANTS = {"true": ("boolean", True), "false": ("boolean", False), "null": ("null", None)}
_CONSTANTS["none"] = _CONSTANTS["null"]
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
# Models that copy the shape of a call or of its schema put the real arguments under one of these keys.
_ENVELOPES = ("arguments", "parameters", "properties", "input", "args")
# Providers show tools to their models under these prefixes, and gpt-oss leaks its own tokens after a name.
_AROUND_TOOL_NAME = re.compile(r"^(?:functions|tools|default_api)[.:]|<\|.*|\(\)$", re.DOTALL)

# Only pairs are taken off a label, since a sign on one side may be part of it, as in `!=` or `<18`.
_PAIRS = ("**", "__", "``", '""', "''", "“”", "‘’", "«»", "「」", "[]", "()", "{}", "<>")
_MARKUP = re.compile(r"^(?:[-•]|#+)\s+|\*\*|</?\w+>(?=.)|(?<=.)</\w+>")
_LEAD_IN = re.compile(
    r"(?:(?:the|my|final|best|correct) ){0,2}(?:answer|category|class|classification|decision|intent|kind"
    r"|label|output|result|route|topic|type|verdict|this|it|类别|分类|类型|标签|答案)"
    r"(?::| is:? (?:an? )?)(.+)",
    re.IGNORECASE,
)
_END_OF_SENTENCE = re.compile(r"[.!]\s|。|\s[-–—]\s")
# “Bug: it crashes” and “Bug, because it crashes”, but not “Bug: no” or “Bug, or a question”.
_BEFORE_A_REASON = re.compile(
    r"(.+?)(?::(?!\s*(?:no|not|false)\b)(?:\s+\S+){2}|, (?:because|since|as)\b)", re.IGNORECASE
)

_decoder = json.JSONDecoder(strict=False)


def parse_json(text: str) -> Any:
    """Parse a text that is one value: JSON, fenced JSON or a Python literal. Raises ValueError."""
    fenced = _FENCE.fullmatch(text.strip())
    text = fenced[1] if fenced else text
    try:
        return from_json(text, strict=False)
    except ValueError:
        if len(text) <= MAX_PYTHON_LITERAL and text.lstrip().startswith(("{", "[")):
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                if isinstance(value := ast.literal_eval(text.strip()), dict | list):
                    return from_json(json.dumps(value))
        raise


def read_answer(wanted: list[Schema], text: str) -> tuple[Any, str | None]:
    """The value in a model's answer, and how it fails to fit the schemas, if it does."""
    try:
        value, validation_error = fit(wanted, parse_json(text))
    except ValueError as error:
        embedded = [found for each in _embedded_json(text) if not (found := fit(wanted, each))[1]]
        if embedded and all(found == embedded[0] for found in embedded):
            return embedded[0]
        value, validation_error = text, f"it is not valid JSON: {error}"
    if validation_error is None:
        return value, None
    if isinstance(value, dict | list) and len(value) == 1:  # such as {"ticket": {…}}
        [inner] = value.values() if isinstance(value, dict) else value
        if isinstance(inner, dict | list) and not (unwrapped := fit(wanted, inner))[1]:
            return unwrapped
    choices = _choices(schemas.alternatives(wanted[0], wanted[0]))
    as_plain_text = fit(wanted, match_label(text, choices) or text)
    return (value, validation_error) if as_plain_text[1] else as_plain_text


def fit(wanted: list[Schema], value: Any) -> tuple[Any, str | None]:
    """`value` as the schemas want it, and the first way in which it still fails them."""
    for schema in wanted:
        value = coerce(schema, value)
    return value, next(filter(None, (schemas.validation_error(schema, value) for schema in wanted)), None)


def coerce(schema: Schema, value: Any) -> Any:
    """`value` with the types and spellings that the schema asks for. A value that fits is never changed."""
    coerced = _coerce(schema, value, schema)
    return value if coerced != value and not schemas.validation_error(schema, value) else coerced


def read_arguments(parameters: Schema, given: dict[str, Any]) -> dict[str, Any]:
    if len(given) == 1:
        [(key, inner)] = given.items()
        fields = _fields(schemas.alternatives(parameters, parameters))
        inner = _coerce({"type": "object"}, inner, {}) if key in _ENVELOPES and key not in fields else None
        if isinstance(inner, dict) and inner and inner.keys() <= fields.keys():
            given = inner
    arguments: dict[str, Any] = coerce(parameters, given)
    return arguments


def match_tool(name: str, available: Collection[str]) -> str:
    """The available tool that a call names. Any other name is returned as it is."""
    if name in available:
        return name
    bare = _AROUND_TOOL_NAME.sub("", name.strip())
    return bare if bare in available else _same_label(bare, available) or name


def match_label(answer: Any, labels: Collection[str]) -> str | None:
    """The one label that an answer gives, such as `bug` in “**Bug.**”, “Label: bug” or {"kind": "bug"}.

    A label inside a longer sentence does not count, because that sentence may be “This is not a bug”.
    """
    if (label := _same_label(as_text(answer)[:MAX_LABEL_TEXT], labels)) is not None:
        return label
    if isinstance(answer, str):
        with suppress(ValueError):
            answer = parse_json(answer)
    if isinstance(answer, dict | list):
        values = list(answer.values() if isinstance(answer, dict) else answer)
        return match_label(values[0], labels) if len(values) == 1 else None
    found = {_same_label(part, labels) for part in _places_for_a_label(as_text(answer))} - {None}
    return found.pop() if len(found) == 1 else None


def _places_for_a_label(text: str) -> Iterator[str]:
    lines = [line[:MAX_LABEL_TEXT] for line in text.strip().splitlines()]
    for line in (*lines[:1], *lines[-1:]):
        line = unicodedata.normalize("NFKC", line).replace("**", "").strip()
        sentence = _END_OF_SENTENCE.split(line, maxsplit=1)[0]
        yield from (line, sentence)
        for found in filter(None, [_LEAD_IN.fullmatch(sentence), _BEFORE_A_REASON.match(sentence)]):
            yield found[1]


def _same_label(text: str, labels: Collection[str]) -> str | None:
    """Each comparison is looser than the one before, and counts only if it leaves one label."""
    for simplify in (str, _folded, _bare):
        wanted = simplify(text)
        if same := [label for label in labels if simplify(label) == wanted]:
            return same[0] if len(same) == 1 and (wanted or not text.strip()) else None
    return None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _bare(text: str) -> str:
    words, before = _MARKUP.sub("", _folded(text)), ""
    while words != before:
        before, words = words, words.strip().rstrip(".,;!。、")
        if len(words) > 2 and words[0] + words[-1] in _PAIRS:
            words = words[1:-1]
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", words)


def _embedded_json(text: str) -> list[Any]:
    """The objects and lists in a text that also has other words."""
    found: list[Any] = []
    position = 0
    for _ in range(MAX_JSON_STARTS):
        if not (start := _JSON_START.search(text, position)):
            return found
        try:
            _, position = _decoder.raw_decode(text, start.start())
            found.append(from_json(text[start.start() : position], strict=False))
        except (ValueError, RecursionError):
            if _LOOKS_LIKE_JSON.match(text, start.start()):
                break  # A part of a broken value must not be taken for the whole.
            position = start.end()
    return []


def _coerce(schema: Any, value: Any, root: Schema) -> Any:
    options = schemas.alternatives(schema, root)
    if isinstance(value, str):
        value = _from_string(options, value)
    if isinstance(value, dict):
        fields = _fields(options)
        required = [option["required"] for option in options if isinstance(option.get("required"), list)]
        others: Any = next((o["additionalProperties"] for o in options if "additionalProperties" in o), {})
        return {
            name: _coerce(fields.get(name, others), item, root)
            for name, item in value.items()
            if any(name in names for names in required) or not _means_absent(fields.get(name), item, root)
        }
    if isinstance(value, list):
        # Before draft 2020-12, a list under `items` meant what `prefixItems` does.
        tuples = (option.get("prefixItems") or option.get("items") for option in options)
        leading: list[Any] = next((each for each in tuples if isinstance(each, list)), [])
        rest: Any = next((option["items"] for option in options if "items" in option), {})
        return [_coerce(leading[n] if n < len(leading) else rest, item, root) for n, item in enumerate(value)]
    return value


def _from_string(options: list[Schema], text: str) -> Any:
    if len(text) <= MAX_LABEL_TEXT and (label := _same_label(text, _choices(options))):
        return label
    types = _types(options)
    if "string" in types:
        return text
    word = text.strip().casefold()
    if word in _CONSTANTS and _CONSTANTS[word][0] in types:
        return _CONSTANTS[word][1]
    if types & {"integer", "number"} and (number := _NUMBER.fullmatch(word)):
        return clean(float(word) if number[1] or number[2] else int(word))
    if types & {"array", "object"}:
        with suppress(ValueError):
            if isinstance(value := parse_json(text), dict | list):
                return value
    return text


def _means_absent(field: Any, value: Any, root: Schema) -> bool:
    """Models that were trained to give every argument send null or nothing for one that they leave out."""
    if not (value is None or (isinstance(value, str) and value.strip().casefold() in ("", "null", "none"))):
        return False
    types = _types(schemas.alternatives(field, root))
    if value is None:
        return bool(types) and "null" not in types
    return bool(types) and "string" not in types and not (value.strip() and "null" in types)


def _fields(options: list[Schema]) -> dict[str, Any]:
    """By name, every schema that one of the options gives a field."""
    fields: dict[str, Any] = {}
    for option in options:
        for name, field in option.get("properties", {}).items():
            fields[name] = {"anyOf": [fields[name], field]} if name in fields else field
    return fields


def _types(options: list[Schema]) -> set[str]:
    types = set[str]()
    for option in options:
        declared = option.get("type", [])
        types.update([declared] if isinstance(declared, str) else declared)
        types.update(_JSON_TYPES.get(type(value), "null") for value in _listed_values(option))
    return types


def _choices(options: list[Schema]) -> list[str]:
    """The only texts that are allowed, or none where any text is."""
    if any("string" in _types([option]) and not _listed_values(option) for option in options):
        return []
    return list(
        {value: 0 for option in options for value in _listed_values(option) if isinstance(value, str)}
    )


def _listed_values(option: Schema) -> list[Any]:
    return [option["const"]] if "const" in option else option.get("enum", [])
