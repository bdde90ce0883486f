"""Turning HTML into text."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

_HIDDEN_TAGS = {"script", "style", "template", "svg", "noscript"}
_BLOCK_TAGS = re.compile(
    r"h[1-6r]|p|br|div|li|d[dt]|tr|pre|title|blockquote|section|article|header|footer|nav"
)


class VisibleText(HTMLParser):
    """Collects a page's visible text, with each link's address after its words.

    It streams, so time and memory are linear for any page. The HTML-to-text libraries build a tree or lay out
    tables, which a hostile page of a few kilobytes can blow up quadratically.
    """

    def __init__(self, url: str = "") -> None:
        super().__init__()
        self._url = url
        self._pieces: list[str] = []
        self._open = dict.fromkeys([*_HIDDEN_TAGS, "pre"], 0)
        self._link = ""

    def of(self, html: str) -> str:
        self.feed(html)
        self.close()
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


class DocumentText(VisibleText):
    """Also keeps headings and lists, as Markdown writes them, and each row of a table on one line."""

    def __init__(self) -> None:
        super().__init__()
        self._lists: list[int | None] = []  # for each open list, its latest number, or None if it has bullets
        self._tables: list[int] = []  # for each open table, the cells so far in its current row
        self._columns_before = 1  # how many the previous cell spans
        self._marker = ""  # goes before the next text, which may be in a paragraph of its own

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self._separate("p")
            self._tables.append(0)
        elif tag == "tr" and self._tables:
            self._tables[-1] = 0
        elif tag in ("td", "th") and self._tables:
            self._start_cell(dict(attrs).get("colspan") or "")
        elif tag in ("ol", "ul"):
            self._lists.append(0 if tag == "ol" else None)
        elif tag == "li":
            self._start_item()
        elif re.fullmatch("h[1-6]", tag) and not self._is_in_cell:
            self._marker = "#" * int(tag[1]) + " "
        super().handle_starttag(tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        if tag == "table" and self._tables:
            self._tables.pop()
            self._separate("p")
        elif tag in ("ol", "ul") and self._lists:
            self._lists.pop()
        elif re.fullmatch("li|h[1-6]", tag):
            self._marker = ""
        super().handle_endtag(tag)

    def handle_data(self, data: str) -> None:
        if data.strip():
            data, self._marker = self._marker + data, ""
        super().handle_data(data)

    @property
    def _is_in_cell(self) -> bool:
        return any(self._tables[-2:])

    def _start_cell(self, colspan: str) -> None:
        if self._tables[-1]:
            self.handle_data(" |" * self._columns_before + " ")
        self._tables[-1] += 1
        self._columns_before = int(colspan) if re.fullmatch("[1-9][0-9]?", colspan) else 1

    def _start_item(self) -> None:
        number = self._lists[-1] if self._lists else None
        if number is None:
            self._marker = "- "
        else:
            self._lists[-1] = number + 1
            self._marker = f"{number + 1}. "

    def _separate(self, tag: str) -> None:
        if self._is_in_cell and tag != "tr" and _BLOCK_TAGS.fullmatch(tag):
            self.handle_data(" ")
        else:
            super()._separate(tag)
