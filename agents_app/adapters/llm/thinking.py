"""Reasoning that a server leaves in a reply's text, between tags, instead of sending it in a field."""

import re
from dataclasses import dataclass

# Each opening tag with its closing tag.
TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}
# Some chat templates end the prompt with one of these, so the reply holds only the closing tag.
OPENED_BY_TEMPLATES = ("<think>", "<seed:think>")

_OPENING = re.compile(rf"\s*({'|'.join(map(re.escape, TAGS))})")
# A closing tag between quotation marks or asterisks is being talked about.
_CLOSING = {
    opening: re.compile(rf"""{re.escape(tag)}(?!(?<=[`"'“*]{re.escape(tag)})[`"'”*])""")
    for opening, tag in TAGS.items()
}
# The words between the tags in an answer that names them, as in "<think> and </think> mark…".
_PLACEHOLDERS = ("and", "/", "...", "…")


_PARTIAL_TAGS = {tag[:length] for pair in TAGS.items() for tag in pair for length in range(1, len(tag))}
_MAX_TAG_LENGTH = max(map(len, _PARTIAL_TAGS))
_TAG_START = re.compile("|".join({re.escape(tag[0]) for tag in _PARTIAL_TAGS}))


@dataclass(frozen=True, slots=True)
class Split:
    answer: str
    reasoning: str = ""
    tag: str = ""  # the opening tag, if there was reasoning


def split(text: str, *, is_whole: bool, may_start_inside: bool) -> Split:
    """Split reasoning from the answer. Only tags at the start count, so an answer may mention one.

    `is_whole` is false while the text is arriving, and if it was cut for length or gave way to a tool call.
    `may_start_inside` says that the chat template may have opened the tag.
    """
    thoughts, tag, start = [], "", 0
    if may_start_inside and (opened := _opened_by_template(text)):
        tag, closing = opened
        thoughts, start = [text[: closing.start()]], closing.end()
    while opening := _OPENING.match(text, start):
        if end := _CLOSING[opening[1]].search(text, opening.end()):
            thought = text[opening.end() : end.start()]
            if thought.strip() in _PLACEHOLDERS and text.startswith(" ", end.end()):
                break
            start = end.end()
        elif is_whole and text.startswith(" ", opening.end()):  # As in "<think> is the tag that…".
            break
        else:
            thought, start = text[opening.end() :], len(text)
        thoughts.append(thought)
        tag = opening[1]
    if not tag:
        return Split(text)
    return Split(text[start:].lstrip(), "\n\n".join(filter(None, map(str.strip, thoughts))), tag)


def without_partial_tag(text: str) -> str:
    """Drop an ending that may be the first half of a tag, from text that is still arriving."""
    for start in _TAG_START.finditer(text, max(0, len(text) - _MAX_TAG_LENGTH)):
        if text[start.start() :] in _PARTIAL_TAGS:
            return text[: start.start()]
    return text


def _opened_by_template(text: str) -> tuple[str, re.Match[str]] | None:
    """A closing tag that has no opening tag, unless it is part of a sentence, of code or of a JSON value."""
    for tag in OPENED_BY_TEMPLATES:
        if not (closing := _CLOSING[tag].search(text)):
            continue
        before, after = text[: closing.start()], text[closing.end() :]
        line = before.rpartition("\n")[2]
        is_code = before.count("```") % 2 or line.count("`") % 2 or line.count('"') % 2
        follows_a_word = re.search(r"[^.!?\s] $|\($", line[-2:])
        is_in_sentence = follows_a_word or after.startswith((".", ",", ")") if before else " ")
        if not (tag in before or is_code or is_in_sentence):
            return tag, closing
    return None
