"""Searching sessions, with SQLite's FTS5 or PostgreSQL's full-text search. `search_index` fills the index."""

import re
from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from django.db.models import BooleanField, Exists, F, Func, OuterRef, Q, QuerySet, Subquery

from agents_app.engine.log import summary
from agents_app.engine.policy import patterns
from agents_app.engine.search import Query, Term
from agents_app.engine.text import shorten
from agents_app.models import SearchSegment, Session, TeamVersion
from agents_app.runtime.sessions.search_index import Passage

MANY_MATCHES = 5_000  # segments
EXCERPT_LENGTH, EXCERPT_LEAD = 200, 30  # characters

_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class _HasTerms(Func):
    """Whether a segment has all of these terms. A migration made the FTS5 table and the tsvector column."""

    output_field = BooleanField()

    def __init__(self, terms: Sequence[Term], *, for_each_row: bool = False) -> None:
        super().__init__(F("id"))
        self.terms, self.for_each_row = terms, for_each_row

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, list[Any]]:
        column, _ = compiler.compile(self.source_expressions[0])
        if self.for_each_row:
            column = f"+{column}"  # Without the plus, SQLite would go through all matches for each session.
        index = f"{SearchSegment._meta.db_table}_fts"
        query = " ".join(f'"{term.text}"{"*" * term.is_prefix}' for term in self.terms)
        return f"{column} IN (SELECT rowid FROM {index} WHERE {index} MATCH %s)", [query]

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, list[Any]]:
        table = compiler.quote_name_unless_alias(self.source_expressions[0].alias)
        query = " & ".join(f"'{term.text}'{':*' * term.is_prefix}" for term in self.terms)
        return f"{table}.vector @@ %s::tsquery", [query]


def matching(typed: str) -> Q:
    """Match the sessions that have every word, or else the one session whose id or address was pasted."""
    if (pasted := _SESSION_ID.search(typed)) and Session.objects.filter(pk=pasted[0]).exists():
        return Q(pk=pasted[0])
    query = Query.parse(typed)
    if not (terms := [term for word in query.words for term in word.terms]):
        return Q(pk__in=[])
    # Few matches are quickest fetched and sorted. With many, going through the sessions in order soon fills
    # a page. SQLite has no statistics about terms to choose by, so the choice is made here.
    if SearchSegment.objects.filter(_HasTerms(terms))[MANY_MATCHES:].exists():
        own = SearchSegment.objects.filter(_HasTerms(terms, for_each_row=True), session=OuterRef("pk"))
        return Q(Exists(own)) | Q(pk__in=_in_several_segments(query) if query.words[1:] else [])
    found = _sessions_with(terms)
    if query.words[1:]:
        found = found.union(_in_several_segments(query), all=True)
    return Q(pk__in=found)


def hits(sessions: Collection[Session], typed: str) -> dict[UUID, Passage]:
    """The text that shows why each of these sessions matches.

    Like a title, it is shown outside its session, so it leaves out what any input guard matches.
    """
    query = Query.parse(typed)
    if not (sessions and query.words):
        return {}
    passages = _best_passages([session.pk for session in sessions], query)
    versions = TeamVersion.objects.in_bulk({session.version_id for session in sessions})
    hidden = {pk: summary.hidden_patterns(version.spec) for pk, version in versions.items()}
    found = {}
    for session in sessions:
        if passage := passages.get(session.pk):
            text = _excerpt(patterns.redact(hidden[session.version_id], passage.text), query)
            found[session.pk] = passage._replace(text=text)
    return found


def _excerpt(text: str, query: Query) -> str:
    """One line of a text, which starts a little before the first match."""
    text = " ".join(text.split())
    start = next((start for start, _ in query.spans(text)), 0)
    if start <= EXCERPT_LEAD:
        return shorten(text, EXCERPT_LENGTH)
    after_space = text.find(" ", start - EXCERPT_LEAD, start) + 1
    return shorten(f"…{text[after_space or start - EXCERPT_LEAD // 2 :]}", EXCERPT_LENGTH)


def _best_passages(session_ids: Collection[UUID], query: Query) -> dict[UUID, Passage]:
    """For each session, the first of the passages that have the most words."""
    # Only one segment of a long session is read. The longest word is likely to be the most telling.
    longest = max(query.words, key=lambda word: len("".join(word.units).encode()))
    has_word = Q(*(("terms__contains", f" {t.text}{'' if t.is_prefix else ' '}") for t in longest.terms))
    first = SearchSegment.objects.filter(has_word, session=OuterRef("pk")).order_by("pk").values("passages")
    found = Session.objects.filter(pk__in=session_ids).values_list("pk", Subquery(first[:1]))
    return {
        session_id: max((Passage(*each) for each in passages), key=lambda each: query.count_in(each.text))
        for session_id, passages in found
        if passages
    }


def _sessions_with(terms: Sequence[Term]) -> QuerySet[SearchSegment, Any]:
    return SearchSegment.objects.filter(_HasTerms(terms)).values("session")


def _in_several_segments(query: Query) -> QuerySet[SearchSegment, Any]:
    """The long sessions that have every word, each in any of their segments."""
    first, *others = (
        _sessions_with([*word.terms, Term(SearchSegment.ONE_OF_SEVERAL)]) for word in query.words
    )
    return first.intersection(*others)
