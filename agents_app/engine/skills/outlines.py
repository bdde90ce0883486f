"""The headings and list items of a Markdown text. What stands in a code block is neither."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt

# Blocks only: inline markup is left as it was typed, and costs no time.
_blocks = MarkdownIt("commonmark", {"html": False}).disable("inline")
_CHECKBOX = re.compile(r"^\[[ xX]\]\s*")
_WRAPPED = re.compile(r"```(?:markdown|md)\n(.*)\n```", re.DOTALL)


def headings(text: str) -> list[str]:
    wrapped = _WRAPPED.fullmatch(text.strip())
    pairs = pairwise(_blocks.parse(wrapped[1] if wrapped else text))
    return [_line(inline.content) for tag, inline in pairs if tag.type == "heading_open" and inline.content]


def items(text: str) -> list[str]:
    """Of the outermost lists. What is nested under an item explains it."""
    found = _blocks.parse(text)
    lines = (
        _CHECKBOX.sub("", _line(inline.content))
        for item, inline in zip(found, found[2:], strict=False)
        if item.type == "list_item_open" and item.level == 1 and inline.type == "inline"
    )
    return list(dict.fromkeys(filter(None, lines)))


def _line(text: str) -> str:
    return " ".join(text.split())
