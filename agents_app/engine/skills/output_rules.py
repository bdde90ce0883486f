"""Checking an answer against a skill's `output` rules, ignoring case, emphasis and punctuation."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import Any

from agents_app.engine import coercion
from agents_app.engine.skills import package
from agents_app.engine.skills.package import Skill
from agents_app.engine.text import as_text, shorten

_PLACEHOLDER = re.compile(r"\{[^{}]*\}|\[[^\[\]]*\]|<[^<>]*>")
_LABEL = re.compile(r"\*\*(.+?)\*\*|(.+?)(?::\s|：)")
_ITEM_KEYS = ("item", "check", "criterion", "name", "title")
_MARKS = {"✓": "pass", "✔": "pass", "✅": "pass", "✗": "fail", "✘": "fail", "❌": "fail"}
_VERDICT = re.compile(r" (pass(e[sd])?|fail(s|ed)?|n a|not applicable|ok|yes|no|true|false|通 过|不 适 用) ")
# In scripts without spaces, each character counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+|[✓✔✅✗✘❌]")


def validation_error(skill: Skill, answer: Any) -> str | None:
    """Describe what a text, or a task's result, lacks. Return None if it meets the rules."""
    value, schema = answer, skill.rules.output.answer_schema
    if isinstance(answer, str):
        with suppress(ValueError):
            value = coercion.parse_json(answer)
    if schema and isinstance(value, str):
        value, _ = coercion.read_answer([schema], value)
    errors = [_check_template(skill, value), _check_checklist(skill, value), _check_schema(skill, value)]
    return "; ".join(filter(None, errors)) or None


def _check_schema(skill: Skill, value: Any) -> str | None:
    schema = skill.rules.output.answer_schema
    if schema is None or not (found := coercion.fit([schema], value)[1]):
        return None
    return "it must be JSON alone, fitting the schema" if isinstance(value, str) else found


def _check_template(skill: Skill, value: Any) -> str | None:
    given = [_words(heading) for text in _texts(value) for heading in package.markdown_headings(text)]
    missing, misplaced, cursor = [], [], 0
    for heading in skill.headings:
        matches = [index for index, words in enumerate(given) if _matches_heading(heading, words)]
        if later := [index for index in matches if index >= cursor]:
            cursor = later[0] + 1
        elif matches:
            misplaced.append(heading)
        else:
            missing.append(heading)
    if missing:
        return f"these Markdown headings of {skill.rules.output.template} are missing: {_quoted(missing)}"
    return f"its headings must be, in this order: {_quoted(skill.headings)}" if misplaced else None


def _matches_heading(heading: str, words: str) -> bool:
    """An answer's heading may be numbered or say more, and a {placeholder} matches anything."""
    position = 0
    for part in map(_words, _PLACEHOLDER.split(heading)):
        if (position := words.find(part, position)) < 0:
            return False
        position += len(part) - 1
    return True


def _check_checklist(skill: Skill, value: Any) -> str | None:
    if not skill.items:
        return None
    names, judged, subject = _item_names(skill.items), set[str](), None
    for line in filter(str.strip, map(_words, _lines(value))):
        named, gaps = _split(line, names)
        verdicts = [bool(_VERDICT.search(gap)) for gap in gaps]
        if len(named) > 1:  # Each verdict follows its item, unless the line puts verdicts first.
            is_in_front = verdicts[0] and not verdicts[-1]
            judged.update(compress(named, verdicts if is_in_front else verdicts[1:]))
        elif any(verdicts):  # An item's verdict is on its own line, or on the next.
            judged.update(named or filter(None, [subject]))
        subject = named[-1] if named else None
    missing = [item for item in skill.items if _words(item) not in judged]
    message = f"these items of {skill.rules.output.checklist} have no verdict (pass, fail or n/a)"
    return f"{message}: {_quoted(missing)}" if missing else None


def _split(line: str, names: dict[str, str]) -> tuple[list[str], list[str]]:
    """Return the items that a line names, and the words before, between and after them."""
    # Try the longest first, because one item's name may be part of another's.
    found = sorted((name.strip() for name in names if name in line), key=len, reverse=True)
    parts = re.split(f"(?<= )({'|'.join(map(re.escape, found))})(?= )", line) if found else [line]
    return [names[f" {name} "] for name in parts[1::2]], parts[::2]


def _item_names(items: list[str]) -> dict[str, str]:
    """Map names to items. An item's text names it, and so does a unique `**Label** …` or `Label: …`."""
    labels = [_words(found[1] or found[2]) if (found := _LABEL.match(item)) else " " for item in items]
    texts = [_words(item) for item in items]
    unique = {label: text for label, text in zip(labels, texts, strict=True) if labels.count(label) == 1}
    return {name: text for name, text in (unique | {text: text for text in texts}).items() if name.strip()}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _lines(value: Any) -> Iterator[str]:
    """Flatten JSON into lines that each hold an item and its verdict, whether it is a map or a list."""
    if isinstance(value, list):
        for item in value:
            yield from _lines(item)
    elif not isinstance(value, dict):
        yield from as_text(value).splitlines()
    elif "verdict" in value:
        item = next((value[key] for key in _ITEM_KEYS if key in value), "")
        yield f"{item} {value['verdict']}"
        # This may be an overall verdict, with the items' verdicts nested beside it.
        yield from _lines({key: each for key, each in value.items() if isinstance(each, dict | list)})
    else:
        for key, item in value.items():
            lines = list(_lines(item)) or [""]
            yield from (f"{key} {lines[0]}", *lines[1:])


def _words(text: str) -> str:
    """Normalise text to words with a space on either side of each, so that `in` finds whole words."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return " ".join(["", *(_MARKS.get(word, word) for word in words), ""])


def _quoted(texts: list[str]) -> str:
    return ", ".join(f"“{shorten(text, 200)}”" for text in texts)
