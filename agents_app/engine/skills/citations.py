"""What a search of a skill's documents gives a model, and finding the citations of it in an answer.

A citation is plain text, such as `[returns.pdf, page 3]`. Models vary that form, so its brackets and the
word for “page” are free. It counts only if a search in the session has really returned that file and page.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from agents_app.engine import search as text_search
from agents_app.engine.caching import cached_up_to
from agents_app.engine.log.state import FoundPassage, State
from agents_app.engine.skills.package import Skill

HOW_TO_CITE = "After each fact that you take from a passage, copy that passage's `cite` exactly."
NOTHING_FOUND = "No passage has these words. Try other words, or say that the documents do not tell."
MAX_CLAIM_LENGTH = 300  # characters before a citation that tell which passage of its page is meant

_PAGE = r"(?:pages?|pp?\.?|pg\.?|seite|s\.|p[aá]gina|p[aá]g\.|第)"
_PAGE_AFTER = re.compile(
    rf"[`*”\"'》\]]{{0,2}}[ ,，:：#(（\[—–-]{{0,3}}{_PAGE}[ =:]{{0,2}}(\d{{1,6}})(?!\d)(?: ?页)?", re.I
)
_PAGE_BEFORE = re.compile(rf"\b{_PAGE} ?(\d{{1,6}}) (?:of|in) [`*“\"']{{0,2}}$", re.I)


class Passage(NamedTuple):
    file: str
    page: int
    heading: str  # the heading that it comes under, or a table's header row
    text: str


@dataclass(frozen=True)
class Source:
    """One passage that a search returned."""

    seq: int  # the event that brought the search's result
    number: int  # its rank in that search, from 1
    skill: str
    file: str
    page: int
    text: str


class Citation(NamedTuple):
    start: int  # in the answer's text
    end: int
    source: Source


def label(skill: Skill, file: str, page: int) -> str:
    """How to cite a page. The file's folder is left out unless another file has the same name."""
    name = posixpath.basename(file)
    is_unique = sum(path == name or path.endswith(f"/{name}") for path in skill.resources) == 1
    return f"[{name if is_unique else file}, page {page}]"


def search_result(skill: Skill, passages: Sequence[Passage]) -> dict[str, Any]:
    found = [
        {"cite": label(skill, file, page), "file": file, "page": page}
        | ({"under": heading} if heading else {})
        | {"text": text}
        for file, page, heading, text in passages
    ]
    return {"passages": found, "note": HOW_TO_CITE if found else NOTHING_FOUND}


class Sources:
    """All that a session's searches have returned, as their models got it."""

    def __init__(self, state: State) -> None:
        self._searches = state.passages
        self._by_file: defaultdict[str, list[FoundPassage]] = defaultdict(list)
        for passage in state.passages:
            self._by_file[passage.file].append(passage)

    def get(self, seq: int, number: int) -> Source | None:
        found = (passage for passage, searches in self._searches.items() if (seq, number) in searches)
        return next((Source(seq, number, *passage) for passage in found), None)

    def cited_in(self, text: str, seq: int) -> tuple[Source, ...]:
        """The sources that a text cites, if it was written at event `seq`."""
        named = (found for file, found in self._by_file.items() if posixpath.basename(file) in text)
        earlier = filter(None, (self._latest(passage, seq) for found in named for passage in found))
        return tuple(dict.fromkeys(citation.source for citation in find(text, earlier)))

    def _latest(self, passage: FoundPassage, before: int) -> Source | None:
        searches = reversed(self._searches[passage])
        return next((Source(seq, number, *passage) for seq, number in searches if seq < before), None)


def find(text: str, sources: Iterable[Source]) -> list[Citation]:
    """Where a text cites these sources, in order."""
    pages: defaultdict[tuple[str, int], list[Source]] = defaultdict(
        list
    )  # by the file's path and by its name
    for source in sources:
        for name in {source.file, posixpath.basename(source.file)}:
            pages[name, source.page].append(source)
    found: list[Citation] = []
    for start, end, name in _mentions(text, {name for name, _ in pages}):
        free = found[-1].end if found else 0
        if page := _PAGE_AFTER.match(text, end):
            end = page.end()
        elif page := _PAGE_BEFORE.search(text, max(start - 30, free), start):
            start = page.start()
        if page and start >= free and (on_page := pages.get((name, int(page[1])))):
            claim = text[max(start - MAX_CLAIM_LENGTH, free) : start].rstrip("\n [(").rpartition("\n")[2]
            found.append(Citation(start, end, _closest(claim, on_page)))
    return found


def _closest(claim: str, sources: list[Source]) -> Source:
    """The passage with most of the claim's words. Among equals, it is the best of the latest search."""
    words = _terms(claim)
    return max(sources, key=lambda source: (len(words & _terms(source.text)), source.seq, -source.number))


@cached_up_to(10_000_000)
def _terms(text: str) -> frozenset[str]:
    return frozenset(text_search.terms(text))


def _mentions(text: str, names: Iterable[str]) -> Iterator[tuple[int, int, str]]:
    if longest_first := "|".join(map(re.escape, sorted(names, key=len, reverse=True))):
        for found in re.finditer(rf"(?<![A-Za-z0-9_./-])(?:{longest_first})", text):
            yield found.start(), found.end(), found[0]
