"""Ratings and tags, which anyone who can read a session may give it.

They are rows beside the log, and not events. They change nothing about a run, they can be withdrawn, and a
recording, whose log is closed, takes them too. Each function raises `Session.DoesNotExist` or a `Refused`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar
from uuid import UUID

from django.utils import timezone

from agents_app.engine import transcript
from agents_app.engine.commands import Refused, TooLarge
from agents_app.engine.log import problems
from agents_app.engine.log.state import TranscriptMessage
from agents_app.engine.text import clean_text, shorten
from agents_app.models import LOCAL, Caller, Problem, Rating, Session, Tag
from agents_app.runtime import database
from agents_app.runtime.sessions import cache, stream

T = TypeVar("T")

MAX_NOTE_LENGTH = 2_000
MAX_TAG_LENGTH = 64
MAX_TAGS = 20  # on one session


def rate(session: Session, seq: int, is_up: bool, note: str = "", by: Caller = LOCAL) -> Rating:
    """Rate the answer at `seq`. This replaces the same user's earlier rating of that answer."""
    if len(note := clean_text(note).strip()) > MAX_NOTE_LENGTH:
        raise TooLarge(
            f"The note has {len(note):,} characters, and the limit is {MAX_NOTE_LENGTH:,}.", "note"
        )
    fields = {"agent": _author_of_answer(session, seq, by), "is_up": is_up, "note": note}

    def save() -> Rating:
        rating, _ = session.ratings.update_or_create(seq=seq, by=by.rater, defaults=fields)
        _index_ratings(session, seq)
        return rating

    return _change(session.pk, save)


def withdraw(session: Session, seq: int, by: Caller = LOCAL) -> None:
    def delete() -> None:
        session.ratings.filter(seq=seq, by=by.rater).delete()
        _index_ratings(session, seq)

    _change(session.pk, delete)


def rated_down(ratings: Iterable[Rating]) -> list[problems.Problem]:
    """One problem for each answer that someone has rated down, with the latest of their notes."""
    oldest_first = sorted(ratings, key=lambda rating: (bool(rating.note), rating.updated))
    latest = {rating.seq: rating for rating in oldest_first if not rating.is_up}
    return [
        problems.Problem(
            "rated_down",
            rating.agent,
            seq,
            rating.updated,
            "An answer was rated down.",
            shorten(rating.note, problems.MAX_DETAIL_LENGTH),
        )
        for seq, rating in sorted(latest.items())
    ]


def add_tags(session: Session, names: Sequence[str]) -> None:
    def save() -> None:
        stored = session.tags.values_list("name", flat=True)
        Tag.objects.bulk_create(new_tags(session, [*stored, *names]), ignore_conflicts=True)

    _change(session.pk, save)


def new_tags(session: Session, names: Iterable[str]) -> list[Tag]:
    """The rows for all of a session's tags, not stored yet."""
    if len(distinct := dict.fromkeys(map(tag_name, names))) > MAX_TAGS:
        raise Refused(f"A session can have {MAX_TAGS} tags at most.", "tags")
    return [Tag(session=session, name=name) for name in distinct]


def remove_tag(session: Session, name: str) -> None:
    _change(session.pk, lambda: session.tags.filter(name=tag_name(name)).delete())


def tag_name(text: str) -> str:
    """A tag as it is stored: on one line, without stray spaces."""
    name = " ".join(clean_text(text).split())
    if not name:
        raise Refused("A tag cannot be empty.", "tags")
    if len(name) > MAX_TAG_LENGTH:
        raise Refused(f"The tag has {len(name):,} characters, and the limit is {MAX_TAG_LENGTH}.", "tags")
    return name


def _author_of_answer(session: Session, seq: int, by: Caller) -> str:
    def find(loaded: cache.LoadedSession) -> TranscriptMessage | None:
        state = loaded.latest.state
        return next(transcript.messages(state, seq - 1, with_internal=not by.is_restricted), None)

    message = cache.attempt(session, find)
    if message is None or message.seq != seq:
        raise Refused(f"Event {seq} is not a message of this session.", "seq")
    if message.author == "user":
        raise Refused(f"Message {seq} is the user’s own. Only the team’s answers can be rated.", "seq")
    return message.author


def _index_ratings(session: Session, seq: int) -> None:
    session.problems.filter(kind="rated_down", seq=seq).delete()
    Problem.objects.bulk_create(
        Problem.of(session, problem) for problem in rated_down(session.ratings.filter(seq=seq))
    )
    Session.objects.filter(pk=session.pk).update(search_due=timezone.now())


def _change(session_id: UUID, job: Callable[[], T]) -> T:
    """Write under the session's lock, so that it is not deleted meanwhile, and tell its open pages."""

    def locked() -> T:
        Session.objects.select_for_update().values("pk").get(pk=session_id)
        return job()

    result = database.write(locked, session_id)
    stream.publish_edit(session_id)
    return result
