"""Describe it: asking a model for a team or a change, and the page on which its proposal is reviewed.

Each route exists under a team, for a change, and also without one, for a new team.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, wraps

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from agents_app.engine.issues import InvalidTeam
from agents_app.engine.text import counted
from agents_app.models import Proposal, Team
from agents_app.runtime.accounts.identity import person_of
from agents_app.runtime.proposals import commands
from agents_app.runtime.proposals.asking import MAX_ATTEMPTS
from agents_app.runtime.proposals.review import Review
from agents_app.runtime.teams.changes import Change
from agents_app.runtime.teams.drafts import Draft, StaleDraft, editing
from agents_app.web import canvas, diffs, figures
from agents_app.web.teams.forms.describe import DescribeForm, proposal_url

GONE = "That proposal has already been accepted, discarded or replaced."
STALE = "Nothing was done: the draft changed while this page was open. This is how the proposal fits it now."


@dataclass
class ProposalPage:
    """The `page` variable of the proposal's templates."""

    team: Team | None
    proposal: Proposal | None

    max_attempts = MAX_ATTEMPTS

    def render(self, request: HttpRequest, form: DescribeForm) -> HttpResponse:
        context = {"page": self, "team": self.team, "proposal": self.proposal, "form": form}
        return render(request, "teams/proposals/page.html", context)

    @cached_property
    def draft(self) -> Draft | None:
        return Draft(self.team) if self.team else None

    @cached_property
    def review(self) -> Review | None:
        if self.proposal and self.proposal.status == Proposal.Status.READY:
            return Review(self.proposal, self.draft)
        return None

    @property
    def can_accept(self) -> bool:
        is_blocked = self.draft and self.draft.has_broken_source
        return bool(self.review and self.review.changes and not self.review.conflicts and not is_blocked)

    @property
    def rows(self) -> list[diffs.Row]:
        changes = self.review.changes if self.review else []
        return diffs.rows(each for change in changes for each in _by_field(change))

    @cached_property
    def drawing(self) -> canvas.Drawing | None:
        """The proposed team or, until there is one, the draft."""
        if not self.review:
            return canvas.draw(self.draft.spec) if self.draft else None
        marks = {change.name: _mark(change) for change in self.review.changes if change.noun == "agent"}
        return canvas.draw(self.review.spec, changes=marks)

    @property
    def urls(self) -> dict[str, str]:
        names = ("progress", "cancel", "accept", "discard")
        return {name: proposal_url(self.proposal, f"proposal_{name}") for name in names if self.proposal}

    @property
    def spent(self) -> str:
        if not (self.proposal and self.proposal.tokens):
            return ""
        cost = "cost unknown" if self.proposal.cost is None else figures.dollars(self.proposal.cost)
        return f"{counted(self.proposal.tokens, 'token')} · {cost}"


def _mark(change: Change) -> canvas.Change:
    return "changed" if change.field else "added" if change.before is None else "removed"


def _by_field(change: Change) -> Iterator[Change]:
    """Split the addition or removal of a whole agent or tool, so that it reads like the other changes."""
    if change.field:
        yield change
        return
    before, after = change.before or {}, change.after or {}
    entry = before | after
    name = f"{change.name} ({_mark(change)}{', a stand-in' if entry.get('kind') == 'fixed' else ''})"
    for field in [field for field in entry if field != "name"] or ["name"]:
        yield Change(change.noun, name, field, before.get(field), after.get(field))


def with_proposal(view: Callable[[HttpRequest, Proposal], HttpResponse]) -> Callable[..., HttpResponse]:
    """Give a view the user's own proposal. One that is gone leads back to where it was asked for."""

    @wraps(view)
    def wrapper(request: HttpRequest, pk: int, team_id: int | None = None) -> HttpResponse:
        proposal = commands.owned_by(person_of(request)).filter(pk=pk, team=team_id).first()
        if proposal:
            commands.fail_if_abandoned(proposal)
            return view(request, proposal)
        if "HX-Request" in request.headers:
            return HttpResponseClientRefresh()
        messages.info(request, GONE)
        return redirect("teams:builder", team_id) if team_id else redirect("teams:list")

    return never_cache(wrapper)


def describe(request: HttpRequest, team_id: int | None = None) -> HttpResponse:
    team = get_object_or_404(Team, pk=team_id) if team_id is not None else None
    form = DescribeForm(request, team, data=request.POST if request.method == "POST" else None)
    page = ProposalPage(team, None)
    if form.is_valid() and page.draft and page.draft.has_broken_source:
        form.add_error("request", "The draft’s YAML has a mistake. Fix that first.")
    if not form.is_valid():
        return page.render(request, form)
    proposal = commands.start(
        form.owner, page.draft, form.cleaned_data["request"], form.cleaned_data["model"]
    )
    return redirect(proposal_url(proposal))


@require_safe
@with_proposal
def detail(request: HttpRequest, proposal: Proposal) -> HttpResponse:
    form = DescribeForm(
        request, proposal.team, initial={"request": proposal.request, "model": proposal.model}
    )
    return ProposalPage(proposal.team, proposal).render(request, form)


@require_safe
@with_proposal
def progress(request: HttpRequest, proposal: Proposal) -> HttpResponse:
    if proposal.status != Proposal.Status.WORKING:
        return HttpResponseClientRefresh()
    context = {"page": ProposalPage(None, proposal), "proposal": proposal}
    return render(request, "teams/proposals/progress.html", context)


@require_POST
@with_proposal
def cancel(request: HttpRequest, proposal: Proposal) -> HttpResponse:
    commands.cancel(proposal)
    return redirect(proposal_url(proposal))


@require_POST
@with_proposal
def discard(request: HttpRequest, proposal: Proposal) -> HttpResponse:
    commands.discard(proposal)
    return redirect("teams:builder", proposal.team_id) if proposal.team_id else redirect("teams:new")


@require_POST
@with_proposal
def accept(request: HttpRequest, proposal: Proposal) -> HttpResponse:
    seen = request.POST.get("revision", "")
    revision = int(seen[:18]) if seen.isdecimal() else None
    try:
        with editing(proposal.team_id, revision) if proposal.team_id else nullcontext() as draft:
            team = commands.accept(proposal, draft)
    except (StaleDraft, commands.CannotAccept, InvalidTeam) as error:
        messages.error(request, STALE if isinstance(error, StaleDraft) else str(error))
        return redirect(proposal_url(proposal))
    done = (
        "The change is in the draft. Undo takes it back." if draft else f"Created “{team.name}” as a draft."
    )
    messages.success(request, done)
    return redirect("teams:builder", team.pk)
