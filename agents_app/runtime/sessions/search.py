"""Searching sessions, with SQLite's FTS5 or PostgreSQL's full-text search. `search_index` fills the index."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import BooleanField, Exists, Func, OuterRef, Q, QuerySet, Subquery
from django.db.models.expressions import Col

from agents_app.engine import transcript
from agents_app.engine.log import summary
from agents_app.engine.policy import patterns
from agents_app.engine.search import Query, Term, Word
from agents_app.engine.text import shorten
from agents_app.models import SearchSegment, Session, TeamVersion
from agents_app.runtime.sessions import cache, planning
from agents_app.runtime.sessions.search_index import Passage
from agents_app.runtime.sessions.store import Unreadable

EXCERPT_LENGTH, EXCERPT_LEAD = 200, 30  # characters

_FTS5_MATCHES = "SELECT rowid FROM agents_app_searchsegment_fts(%s)"
_ONE_OF_SEVERAL = Term(SearchSegment.ONE_OF_SEVERAL)
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class _HasTerms(Func):
    """Whether a segment has all of these terms. A migration made the FTS5 table and the tsvector column."""

    output_field = BooleanField()

    def __init__(self, segment_id: str | Func, terms: Sequence[Term]) -> None:
        super().__init__(segment_id)
        self.terms = terms

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, tuple[str]]:
        column, _ = compiler.compile(self.source_expressions[0])
        return f"{column} IN ({_FTS5_MATCHES})", (_fts5_query(self.terms),)

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, tuple[str]]:
        column = next(each for each in self.flatten() if isinstance(each, Col))
        table = compiler.quote_name_unless_alias(column.alias)
        query = " & ".join(f"'{term.text}'{':*' * term.is_prefix}" for term in self.terms)
        return f"{table}.vector @@ %s::tsquery", (query,)


def pasted_session(typed: str) -> UUID | None:
    """The session whose id or address this is. Any other id, such as an order's, is searched for as text."""
    pasted = _SESSION_ID.search(typed)
    return Session.objects.filter(pk=pasted[0]).values_list("pk", flat=True).first() if pasted else None


def matching(typed: str) -> Q:
    """Match the sessions that have every word, each in any of their segments."""
    if not (words := Query.parse(typed).words):
        return Q(pk__in=[])
    if not planning.is_needed():
        return Q(*(_has_segment_with(word.terms) for word in words))

    # SQLite gathers all matches of each condition. So it is asked once for the segments that have every
    # word, and word by word only about the few sessions that have several segments.
    terms = [term for word in words for term in word.terms]
    longest, *others = ([*word.terms, _ONE_OF_SEVERAL] for word in _longest_first(words))
    whole_words = [Term(term.text) for term in terms]  # These are far quicker to count than prefixes.
    if _are_common(whole_words) or (whole_words != terms and _are_common(terms)):
        spread = Q(*map(_has_segment_with, [longest, *others])) if others else Q(pk__in=[])
        return Q(_has_segment_with(terms)) | spread
    found = _segments_with(terms).values("session")
    if others:
        with_others = _segments_with(longest).filter(*(_has_segment_with(each, "session") for each in others))
        found = found.union(with_others.values("session"), all=True)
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


def hits_in_messages(sessions: Iterable[Session], typed: str) -> dict[UUID, Passage]:
    """`hits` for a restricted caller: the sessions in which the user was told every word.

    This reads each log and never the index, which holds prompts and tools' results too. Even the time that a
    search of the index takes would tell whether a word is among them.
    """
    query, found = Query.parse(typed), {}
    for session in sessions if query.words else ():
        with suppress(Session.DoesNotExist, Unreadable):
            told = cache.with_state(session.pk, lambda state: list(transcript.messages(state)))
            if query.count_in("\n".join(message.text for message in told)) == len(query.words):
                best = max(told, key=lambda message: query.count_in(message.text))
                text = patterns.redact(summary.hidden_patterns(session.version.spec), best.text)
                found[session.pk] = Passage(best.seq, best.author, _excerpt(text, query))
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
    longest = _longest_first(query.words)[0]  # Only one segment of a long session is read.
    has_word = Q(*(("terms__contains", f" {t.text}{'' if t.is_prefix else ' '}") for t in longest.terms))
    first = SearchSegment.objects.filter(has_word, session=OuterRef("pk")).order_by("pk").values("passages")
    found = Session.objects.filter(pk__in=session_ids).values_list("pk", Subquery(first[:1]))
    return {
        session_id: max((Passage(*each) for each in passages), key=lambda each: query.count_in(each.text))
        for session_id, passages in found
        if passages
    }


def _longest_first(words: Sequence[Word]) -> list[Word]:
    """A longer word is likely to be rarer, and so to say more about a session."""
    return sorted(words, key=lambda word: -len("".join(word.units).encode()))


def _fts5_query(terms: Sequence[Term]) -> str:
    return " ".join(f'"{term.text}"{"*" * term.is_prefix}' for term in terms)


def _are_common(terms: Sequence[Term]) -> bool:
    """Ask FTS5 itself, which can stop at a limit. As a subquery it would go on to the last match."""
    with connection.cursor() as cursor:
        cursor.execute(f"{_FTS5_MATCHES} LIMIT 1 OFFSET %s", [_fts5_query(terms), planning.MANY_ROWS])
        return cursor.fetchone() is not None


def _segments_with(terms: Sequence[Term]) -> QuerySet[SearchSegment]:
    return SearchSegment.objects.filter(_HasTerms("id", terms))


def _has_segment_with(terms: Sequence[Term], session: str = "pk") -> Exists:
    # If SQLite could look segments up by these ids, it would go through all of them for each session.
    has_terms = _HasTerms(planning.Unindexed("id"), terms)
    return Exists(SearchSegment.objects.filter(has_terms, session=OuterRef(session)))
