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

Said = tuple[str, str]  # a role, and a text


def digest_of(end_user: str, said: Iterable[Said]) -> str:
    """System messages do not count. The team's messages in a row count as one, since a reply joins them."""
    hashed = ""
    for role, text in said:
        if role != "system":
            hashed = transcript.extend_hash(hashed, role == "user", text)
    return _digest(end_user, hashed)


def write(session: Session, state: State, entries: Sequence[Entry]) -> None:
    """Bring the session's digests up to date, inside an append's transaction."""
    if not session.end_user:
        return
    rows = TranscriptDigest.objects.filter(session=session.pk)
    if any(isinstance(each.event, MessageReceived) and each.seq in state.replies for each in entries):
        rows.delete()
    if state.status != "running" and state.transcript:
        digest = _digest(session.end_user, state.transcript_hash)
        rows.filter(is_logged=True).delete()
        rows.create(session_id=session.pk, digest=digest, seq=state.seq, is_logged=True)


def matching(sessions: QuerySet[Session], end_user: str, said: Iterable[Said]) -> list[TranscriptDigest]:
    """The digests that equal this transcript's, the latest last, if they all belong to one of `sessions`."""
    rows = TranscriptDigest.objects.filter(digest=digest_of(end_user, said))
    found = list(rows.filter(session__in=sessions.filter(pk__in=rows.values("session"))).order_by("seq")[:3])
    return found if len({row.session_id for row in found}) == 1 else []


def _digest(end_user: str, transcript_hash: str) -> str:
    return sha256(f"{transcript_hash} {end_user}".encode()).hexdigest()
