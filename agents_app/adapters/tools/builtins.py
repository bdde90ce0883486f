"""The built-in tools `fetch_url` and `set_state`."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urljoin

from agents_app.adapters.tools import http_client, threads
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.effects import ToolResult
from agents_app.engine.team import placeholders
from agents_app.engine.text import as_text, shorten

_HIDDEN_TAGS = {"script", "style", "template", "svg", "noscript"}
_BLOCK_TAGS = re.compile(
    r"h[1-6r]|p|br|div|li|d[dt]|tr|pre|title|blockquote|section|article|header|footer|nav"
)


MAX_KEY_LENGTH = 200


async def fetch_url(address: str, rules: AddressRules) -> dict[str, Any]:
    response = await http_client.get(http_client.parse_url(address), rules)
    content = await threads.on_thread(lambda: _content(response))  # A large page takes seconds to parse.
    if not response.is_success:
        raise ToolError(f"{response.status_line}: {shorten(as_text(content), 1000)}".removesuffix(": "))
    return {"url": str(response.url), "content": content}


def set_state(key: str, value: Any) -> ToolResult:
    key = key.strip()
    if key.startswith("app:"):
        return ToolResult(
            error="A key that starts with app: is read in everyone's sessions and cannot be set."
        )
    if len(key.rpartition(":")[2]) > MAX_KEY_LENGTH or not placeholders.is_name(key):
        return ToolResult(
            error=f"A key is up to {MAX_KEY_LENGTH} letters, digits, _, - or dots, and may start with user:."
        )
    return ToolResult({"stored": key}, changes={key: value})


def _content(response: http_client.Response) -> Any:
    if not response.media.is_html:
        return response.value()
    page = _TextExtractor(str(response.url))
    page.feed(response.media.decode(response.body))
    page.close()
    return page.text()


class _TextExtractor(HTMLParser):
    """Collects a page's visible text, with each link's address after its words.

    It streams, so time and memory are linear for any page. The HTML-to-text libraries build a tree or lay out
    tables, which a hostile page of a few kilobytes can blow up quadratically.
    """

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self._pieces: list[str] = []
        self._open = dict.fromkeys([*_HIDDEN_TAGS, "pre"], 0)
        self._link = ""

    def text(self) -> str:
        return "\n".join(line.rstrip() for line in "".join(self._pieces).splitlines() if line.strip())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self._open:
            self._open[tag] += 1
        if tag == "a":
            self._link = dict(attrs).get("href") or ""
        self._separate(tag)

    def handle_endtag(self, tag: str) -> None:
        if self._open.get(tag):
            self._open[tag] -= 1
        if tag == "a" and self._link and not self._link.startswith(("#", "javascript:", "data:")):
            with suppress(ValueError):
                self.handle_data(f" ({urljoin(self._url, self._link)})")
        self._separate(tag)

    def handle_data(self, data: str) -> None:
        if any(self._open[tag] for tag in _HIDDEN_TAGS):
            return
        if not self._open["pre"]:
            data = re.sub(r"\s+", " ", data)
            if not self._pieces or self._pieces[-1][-1].isspace():
                data = data.lstrip()
        if data:
            self._pieces.append(data)

    def _separate(self, tag: str) -> None:
        if _BLOCK_TAGS.fullmatch(tag):
            self._pieces.append("\n")
        elif tag in ("td", "th"):
            self.handle_data(" ")
