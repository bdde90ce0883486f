"""Marking the words that differ between two pieces of rendered HTML, such as two replies or two results."""

from collections.abc import Iterator
from html import escape
from html.parser import HTMLParser

from django.utils.safestring import SafeString, mark_safe

from agents_app.web import diffs


def mark_differences(before: SafeString, after: SafeString) -> tuple[SafeString, SafeString] | None:
    """The two with <del> and <ins> around the words that differ, or None if they read the same."""
    old, new = _Document(before), _Document(after)
    if old.text.split() == new.text.split():
        return None
    pieces = diffs.pieces(old.text, new.text)
    return (
        old.marked([piece for piece in pieces if piece[0] != "ins"]),
        new.marked([piece for piece in pieces if piece[0] != "del"]),
    )


class _Document(HTMLParser):
    """HTML split into its text, and its tags by their position in that text."""

    def __init__(self, html: SafeString) -> None:
        super().__init__()
        self.text = ""
        self._tags: list[tuple[int, str]] = []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._tags.append((len(self.text), self.get_starttag_text() or ""))

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag: str) -> None:
        self._tags.append((len(self.text), f"</{tag}>"))

    def handle_data(self, data: str) -> None:
        self.text += data

    def marked(self, pieces: list[diffs.Piece]) -> SafeString:
        """The HTML again. `pieces` add up to its text."""
        return mark_safe("".join(self._marked(pieces)))

    def _marked(self, pieces: list[diffs.Piece]) -> Iterator[str]:
        """A mark is closed before each tag and opened again after it, so that the elements still nest."""
        tags, position, end = self._tags[::-1], 0, 0
        for kind, text in pieces:
            end += len(text)
            while position < end:
                while tags and tags[-1][0] == position:
                    yield tags.pop()[1]
                stop = min(end, tags[-1][0]) if tags else end
                run, position = escape(self.text[position:stop], quote=False), stop
                yield f"<{kind}>{run}</{kind}>" if kind != "same" and run.strip() else run
        yield from (tag for _, tag in reversed(tags))
