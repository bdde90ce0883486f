"""Trials: sessions on a snapshot of a draft. Each user has at most one for each team."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from django.db.models import QuerySet

from agents_app.engine.commands import MAX_QUEUED_MESSAGES, Refused
from agents_app.engine.files.references import NewFile
from agents_app.engine.log.events import MessageReceived
from agents_app.engine.text import to_json
from agents_app.models import Caller, Person, Session, Team, Trial
from agents_app.runtime.sessions import commands, files, store
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import edits, repository
from agents_app.runtime.teams.checklist import checklist_of
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import Draft


class Message(NamedTuple):
    text: str
    files: Sequence[NewFile] = ()


def current(team: Team, person: Person | None) -> Trial | None:
    return _trials(team, person).order_by("pk").last()


def start(draft: Draft, agent: str, messages: list[Message], by: Caller, end_user: str = "") -> Trial:
    """Try the whole team or, if `agent` names one, only that agent and its descendants.

    With `end_user` the user plays that end user, whose stored state and memory are neither read nor changed.
    The user's earlier trial ends. Raises InvalidTeam or Refused, and then it goes on.
    """
    if agent and not draft.agent(agent):
        raise Refused(f"There is no longer an agent named “{agent}”.")
    document = _tried(draft, agent)
    if blocker := checklist_of(pins.check(document).valid_spec()).blocker:
        raise Refused(blocker.detail)
    version, (first, *later) = repository.snapshot(draft.team, document), (each.files for each in messages)
    texts = [each.text for each in messages]
    session = commands.start(
        version,
        by=by,
        messages=texts,
        files=first,
        later_files=later,
        end_user=end_user or None,
        is_anonymous=bool(end_user),
    )
    end(draft.team, by)
    return Trial.objects.create(session=session, agent=agent, digest=_digest(document))


def end(team: Team, by: Caller) -> None:
    """Stop the user's trial, which closes its approvals and questions. Its session stays readable."""
    for trial in _trials(team, by.person):
        with suppress(Refused, Session.DoesNotExist):
            commands.stop_all(trial.session_id, by)
        trial.delete()


def is_outdated(trial: Trial, draft: Draft) -> bool:
    """Whether what is being tried has changed in the draft since the trial began."""
    if draft.has_broken_source or (trial.agent and not draft.agent(trial.agent)):
        return True
    return _digest(_tried(draft, trial.agent)) != trial.digest


def messages_of(trial: Trial) -> list[MessageReceived]:
    """What the user sent, without reasons for rejecting an approval, and no more than a session can queue."""
    events = (entry.event for entry in store.read(trial.session_id))
    sent = (event for event in events if type(event) is MessageReceived and not event.rejects)
    return list(islice(sent, MAX_QUEUED_MESSAGES))


def to_send_again(trial: Trial) -> list[Message]:
    return [
        Message(sent.text, [NewFile(file.name, files.content_of(file)) for file in sent.files])
        for sent in messages_of(trial)
    ]


def _trials(team: Team, person: Person | None) -> QuerySet[Trial]:
    return Trial.objects.filter(session__version__team=team, session__owner=person)


def _tried(draft: Draft, agent: str) -> Document:
    return edits.alone(draft.document(), agent) if agent else draft.document()


def _digest(document: Document) -> str:
    return sha256(to_json(document).encode()).hexdigest()
