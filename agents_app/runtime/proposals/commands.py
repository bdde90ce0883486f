"""What a user can do with proposals. Each user has at most one for each team, and one for a new team."""

import asyncio
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from agents_app.models import Person, Proposal, Team
from agents_app.runtime.proposals.asking import Job
from agents_app.runtime.proposals.review import Review
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.worker import worker

MAX_REQUEST_LENGTH = 4000
MAX_SILENCE = timedelta(seconds=30)
INTERRUPTED = "The server stopped while the model was working."


class CannotAccept(Exception):
    """The message says why."""


def owned_by(owner: Person | None) -> QuerySet[Proposal]:
    return Proposal.objects.filter(Q(team=None) | Q(team__deleted=None), owner=owner)


@transaction.atomic
def start(owner: Person | None, draft: Draft | None, request: str, model: str) -> Proposal:
    """Ask `model` for a change to the draft, or for a new team. This replaces the user's earlier proposal."""
    team = draft.team if draft else None
    owned_by(owner).filter(team=team).delete()
    base = draft.document() if draft else {}
    proposal = Proposal.objects.create(owner=owner, team=team, request=request, model=model, base=base)
    # The job runs beside this process's sessions, where it outlasts the request and delays no page.
    loop = worker.process_worker().loop
    transaction.on_commit(lambda: asyncio.run_coroutine_threadsafe(Job(proposal).run(), loop))
    return proposal


def fail_if_abandoned(proposal: Proposal) -> None:
    """Mark the proposal as failed if the process that was working on it has died."""
    silent = _working(proposal).filter(heartbeat__lt=Now() - MAX_SILENCE)
    # Asking first keeps a page that polls from taking SQLite's write lock each time.
    if silent.exists() and silent.update(status=Proposal.Status.FAILED, error=INTERRUPTED):
        proposal.status, proposal.error = Proposal.Status.FAILED, INTERRUPTED


def cancel(proposal: Proposal) -> None:
    """End the model call, but keep the request so that it can be edited and sent again."""
    _working(proposal).update(status=Proposal.Status.CANCELLED, problems=[])


def discard(proposal: Proposal) -> None:
    Proposal.objects.filter(pk=proposal.pk).delete()


@transaction.atomic
def accept(proposal: Proposal, draft: Draft | None) -> Team:
    """Apply the proposal to its team's locked draft, or create its team. Raises CannotAccept, InvalidTeam."""
    # Deleting first makes a second click find nothing, instead of creating a second team.
    if not Proposal.objects.filter(pk=proposal.pk, status=Proposal.Status.READY).delete()[0]:
        raise CannotAccept("There is no finished proposal to accept.")
    if draft and draft.has_broken_source:
        raise CannotAccept("The draft’s YAML has a mistake. Fix that first.")
    review = Review(proposal, draft)
    if review.conflicts:
        raise CannotAccept("The proposal no longer fits the draft, so nothing was changed.")
    if draft is None:
        return repository.create(review.after)
    draft.store(review.after, "accept the proposed change")
    return draft.team


def _working(proposal: Proposal) -> QuerySet[Proposal]:
    return Proposal.objects.filter(pk=proposal.pk, status=Proposal.Status.WORKING)
