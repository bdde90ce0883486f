"""Turning the citations in an answer into links, as its Markdown is rendered."""

from collections.abc import Iterator
from typing import NamedTuple
from uuid import UUID

from django.urls import reverse
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from agents_app.engine.skills import citations
from agents_app.engine.skills.citations import Source


class Cited(NamedTuple):
    """The sources that one answer cites. Give it to the `markdown` filter."""

    route: str  # the name of the URL that opens one
    session_id: UUID
    sources: tuple[Source, ...]


def link_citations(state: StateCore) -> None:
    """A rule for markdown-it. It works on parsed text, so a file's name is never read as markup."""
    if (cited := state.env.get("cited")) and cited.sources:
        for block in state.tokens:
            if block.children:
                block.children = list(_with_links(block.children, cited))


def _with_links(tokens: list[Token], cited: Cited) -> Iterator[Token]:
    """A citation may span several tokens, as when the file's name is in bold. Each part is then a link."""
    texts = list(_linkable_texts(tokens))
    found, offset = citations.find("".join(texts), cited.sources), 0
    for token, text in zip(tokens, texts, strict=True):
        rest = 0
        for start, end, source in found if text == token.content else ():
            start, end = max(start - offset, 0), min(end - offset, len(text))
            if start < end:
                href = reverse(cited.route, args=[cited.session_id, source.seq, source.number])
                yield from [token.copy(content=text[rest:start])] * (rest < start)
                yield Token("link_open", "a", 1, attrs={"href": href, "class": "citation"})
                yield token.copy(content=text[start:end])
                yield Token("link_close", "a", -1)
                rest = end
        if not rest:
            yield token
        elif rest < len(text):
            yield token.copy(content=text[rest:])
        offset += len(text)


def _linkable_texts(tokens: list[Token]) -> Iterator[str]:
    """Each token's text, unless it is inside a link already."""
    depth = 0
    for token in tokens:
        depth += token.nesting if token.tag == "a" else 0
        yield (
            token.content
            if token.type in ("text", "code_inline") and not depth
            else "\n" * (token.tag == "br")
        )
