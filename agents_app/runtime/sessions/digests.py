"""Finding an end user's session by its transcript, for protocols whose callers send the history each time.

A session at rest has the digest of the transcript in its log. It may have a second, of the transcript as its
caller was given it, which differs if a reply had a notice or came before staff decided an approval. The end
user's next message deletes both.
"""

from collections.abc import Iterable, Sequence
from hashlib import sha256

from django.db.models import QuerySet

from agents_app.engine import transcript
from agents_app.engine.log.events import Entry, MessageReceived
from agents_app.engine.log.state import State
from agents_app.models import Session, TranscriptDigest
from agents_app.runtime import statements

Said = tuple[str, str]  # a role, and a text


def digest_of(end_user: str, said: Iterable[Said]) -> str:
    """System messages do not count. The team's messages in a row count as one, since a reply joins them."""
    hashed = ""
    for role, text in said:
        if role != "system":
            hashed = transcript.extend_hash(hashed, role == "user", text)
    return _digest(end_user, hashed)


def of_log(session: Session, state: State) -> TranscriptDigest | None:
    """The digest that a session at rest has."""
    if not _is_kept(session) or state.status == "running" or not state.transcript:
        return None
    digest = _digest(session.end_user, state.transcript_hash)
    return TranscriptDigest(session_id=session.pk, digest=digest, seq=state.seq, is_logged=True)


def write(session: Session, state: State, entries: Sequence[Entry], new: TranscriptDigest | None) -> None:
    """Bring the session's digests up to date, inside an append's transaction. `new` comes from `of_log`."""
    if not _is_kept(session):
        return
    rows = TranscriptDigest.objects.filter(session=session.pk)
    if any(isinstance(each.event, MessageReceived) and each.seq in state.replies for each in entries):
        rows.delete()
    if new:
        rows.filter(is_logged=True).delete()
        statements.insert([new])


def _is_kept(session: Session) -> bool:
    return bool(session.end_user) and session.policy.shares_data


def matching(sessions: QuerySet[Session], end_user: str, said: Iterable[Said]) -> list[TranscriptDigest]:
    """The digests that equal this transcript's, the latest last, if they all belong to one of `sessions`."""
    rows = TranscriptDigest.objects.filter(digest=digest_of(end_user, said))
    found = list(rows.filter(session__in=sessions.filter(pk__in=rows.values("session"))).order_by("seq")[:3])
    return found if len({row.session_id for row in found}) == 1 else []


def _digest(end_user: str, transcript_hash: str) -> str:
    return sha256(f"{transcript_hash} {end_user}".encode()).hexdigest()
