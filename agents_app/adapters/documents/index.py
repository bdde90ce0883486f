"""A search index of documents: an SQLite file of passages, which FTS5 ranks by BM25.

`engine.search` splits the text into terms, because FTS5 cannot split Chinese. FTS5 then stems English words.
"""

import posixpath
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Self

from agents_app.adapters.documents.pages import spans
from agents_app.engine import search as text_search
from agents_app.engine.skills.citations import Passage
from agents_app.engine.text import clean_text, shorten

FORMAT = 1  # Raise it when an index would be built differently, so that each is built again.
PASSAGE_LENGTH = 1000  # characters
MAX_RESULTS = 5
MAX_QUERY_LENGTH = 2000  # characters. The rest is ignored.
MAX_TERMS = 32  # of a query. The rarest are used.

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE passage (id INTEGER PRIMARY KEY, file TEXT, page INTEGER, heading TEXT, text TEXT);
CREATE VIRTUAL TABLE terms USING fts5(body, title, content = '', tokenize = "porter ascii tokenchars '_'");
"""
_COUNT = "SELECT count(*) FROM (SELECT 1 FROM terms WHERE terms MATCH ? LIMIT ?)"
_BEST = """
SELECT file, page, heading, text FROM passage JOIN (
    SELECT rowid, bm25(terms, 1.0, 0.7) AS score FROM terms WHERE terms MATCH ? ORDER BY score, rowid LIMIT ?
) AS best ON best.rowid = passage.id ORDER BY score, id
"""
# A search takes time for each passage that it scores, and for each passage that has one of its terms.
_MAX_SCORED = 1500  # passages
_COMMON = 4000  # passages. A term that so many have adds little to a score.
_MAX_COMMON_TERMS = 3

_HEADING = re.compile(r"^#{1,6} +(\S.*)", re.MULTILINE)
_MIN_SECTION_LENGTH = 80  # A shorter section is little more than its heading, and joins the next.
_HYPHEN_AT_LINE_END = re.compile(r"(?<=[a-z])-\n(?=[a-z])")
_STOP_WORDS = frozenset(
    """
    a about am an and any are as at be been but by can could did do does for from had has have how i if in is
    it its may me my of on or our please s should so t tell that the their them there these they this to us
    was we were what when where which who why will with would you your
    的 了 吗 呢 吧 啊 是 在 有 和 我 你 们 这 那 个 请 问 什 么 怎 多 少 什_么 怎_么 多_少 请_问 如_何
    """.split()  # noqa: SIM905
)


class Writer:
    """Builds an index in a new file, which is complete once `finish` has returned.

    `while_working` is called often, so that a caller can show that it is alive.
    """

    def __init__(self, path: Path, while_working: Callable[[], None] = lambda: None) -> None:
        self._while_working = while_working
        self._database = sqlite3.connect(path)
        self._database.executescript(_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._database.close()

    def add(self, file: str, pages: Sequence[str]) -> None:
        name = posixpath.splitext(file.removeprefix("references/"))[0].replace("/", " ")
        for number, passages in enumerate(_passages(file, pages), 1):
            for heading, text in passages:
                row = (file, number, heading, text)
                added = self._database.execute("INSERT INTO passage VALUES (NULL, ?, ?, ?, ?)", row)
                body, title = (" ".join(_terms(each)) for each in (text, f"{name} {heading}"))
                insert = "INSERT INTO terms (rowid, body, title) VALUES (?, ?, ?)"
                self._database.execute(insert, (added.lastrowid, body, title))
            self._while_working()

    def finish(self) -> None:
        """Merge FTS5's segments into one, which is quicker to search. A step that merges nothing ends it."""
        before = -2
        while self._database.total_changes - before >= 2:
            before = self._database.total_changes
            self._database.execute("INSERT INTO terms (terms, rank) VALUES ('merge', -1000)")
            self._while_working()
        self._database.commit()


def search(path: Path, query: str) -> list[Passage]:
    """The best passages, best first. All of the query is text: no character or word in it is an operator."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        counts = {each: database.execute(_COUNT, (each, _COMMON)).fetchone()[0] for each in _phrases(query)}
        if not (found := sorted(filter(counts.__getitem__, counts), key=counts.__getitem__)[:MAX_TERMS]):
            return []
        if counts[found[0]] == _COMMON:
            # The first decides which passages are scored, so it must not be one that nearly all of them have.
            found.sort(key=lambda each: database.execute(_COUNT, (each, -1)).fetchone()[0])
        return [Passage(*row) for row in database.execute(_BEST, (_expression(found, counts), MAX_RESULTS))]


def _expression(rarest_first: list[str], counts: dict[str, int]) -> str:
    """Match any of the phrases or, if that is too many passages to score, only those with a rarer one."""
    uncommon = sum(counts[phrase] < _COMMON for phrase in rarest_first)
    rarest_first = rarest_first[: uncommon + _MAX_COMMON_TERMS]
    rarer, matches = list[str](), 0
    for phrase in rarest_first:
        if matches >= MAX_RESULTS and matches + counts[phrase] > _MAX_SCORED:
            # Common phrases still add to a passage's score. The rarer ones count twice.
            return f"({' OR '.join(rarer)}) AND ({' OR '.join(rarest_first)})"
        rarer.append(phrase)
        matches += counts[phrase]
    return " OR ".join(rarer)


def _passages(file: str, pages: Sequence[str]) -> Iterator[list[tuple[str, str]]]:
    """For each page, its passages with the heading that they come under. A table's is its header row."""
    is_table = file.lower().endswith((".csv", ".tsv"))
    heading = _header_row(pages[0]) if is_table else ""
    for page in pages:
        found = []
        for section in [page] if is_table else _sections(page):
            for start, end in spans(section, PASSAGE_LENGTH):
                if text := section[start:end].strip():
                    has_own = heading in text if is_table else text.startswith("#")
                    found.append(("" if has_own else heading, text))
                if not is_table and (headings := _HEADING.findall(text)):
                    heading = shorten(headings[-1], 200)
        yield found


def _header_row(page: str) -> str:
    """The first line with several cells. A spreadsheet may put a title or notes above it."""
    lines = page.strip().split("\n", 10)[:10]
    rows = (line for line in lines if len(re.findall(r"[^,;\t]+", line)) > 1 and not line.startswith("#"))
    return shorten(next(rows, lines[0]), 300)


def _sections(page: str) -> Iterator[str]:
    start = 0
    for heading in _HEADING.finditer(page):
        if heading.start() - start >= _MIN_SECTION_LENGTH:
            yield page[start : heading.start()]
            start = heading.start()
    yield page[start:]


def _terms(text: str) -> Iterator[str]:
    """Single units and pairs. Runs of three would make the index larger and rank no better."""
    return (term for term in text_search.terms(_HYPHEN_AT_LINE_END.sub("", text)) if term.count("_") < 2)


def _phrases(query: str) -> Iterator[str]:
    """The query's terms as FTS5 phrases. No term holds a quote."""
    terms = list(dict.fromkeys(_terms(clean_text(query[:MAX_QUERY_LENGTH]))))
    for term in ([term for term in terms if term not in _STOP_WORDS] or terms)[: 4 * MAX_TERMS]:
        yield f'"{term}"'
        # The stemmer knows only English, and even there keeps “delivery” and “delivered” apart.
        if term.isalpha() and len(term) > 5:
            yield f'"{term[: max(5, len(term) - 3)]}"*'
