"""The builder's middle pane: an agent, the team's settings or its YAML. Each saves itself by POST."""

from dataclasses import dataclass

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from agents_app.adapters.files.teams import read_team, write_team
from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.issues import InvalidTeam
from agents_app.models import Agent
from agents_app.runtime.skills import pins, triggers
from agents_app.runtime.teams import edits
from agents_app.runtime.teams.drafts import SOURCE, Draft, storable
from agents_app.runtime.teams.server_checks import check_on_server
from agents_app.web.teams import choices, preview, remote
from agents_app.web.teams.choices import ToolChoices
from agents_app.web.teams.decorators import agent_or_404, with_applied_draft, with_draft
from agents_app.web.teams.forms.agent import TABS, AgentForm
from agents_app.web.teams.forms.base import DraftForm
from agents_app.web.teams.forms.team import TeamForm
from agents_app.web.teams.page import BuilderPage, agent_url


@dataclass(frozen=True)
class TabLink:
    key: str
    label: str
    url: str
    is_current: bool
    tone: str  # of its worst problem


@dataclass(frozen=True)
class Finding:
    line: int | None
    text: str
    is_error: bool = True


@with_applied_draft
def builder(request: HttpRequest, draft: Draft) -> HttpResponse:
    return _agent_page(request, draft, draft.agent(draft.spec.root) or draft.agents[0], "role")


@with_applied_draft
def agent(request: HttpRequest, draft: Draft, agent_id: int, tab: str) -> HttpResponse:
    if tab not in TABS:
        raise Http404
    if request.method == "GET" and all(row.pk != agent_id for row in draft.agents):
        return redirect("teams:builder", draft.team.pk)
    return _agent_page(request, draft, agent_or_404(draft, agent_id), tab)


def _agent_page(request: HttpRequest, draft: Draft, row: Agent, tab: str) -> HttpResponse:
    if request.method == "POST":
        _apply(request, AgentForm(draft, row, ToolChoices(draft)))
    shelf = ToolChoices(draft)
    page, form = BuilderPage(draft, row), AgentForm(draft, row, shelf)
    remarks = page.remarks_on(row)
    siblings = edits.siblings(draft.document(), row.name)
    tabs = [
        TabLink(
            key,
            TABS[key].label,
            reverse("teams:agent", args=[draft.team.pk, row.pk, key]),
            key == tab,
            next((remark.tone for remark in remarks if remark.field in shown), ""),
        )
        for key in TABS
        if (shown := form.shown(key))
    ]
    return page.render(
        request,
        "teams/builder/agent.html",
        agent=row,
        is_root=row.name == draft.spec.root,
        tab=tab,
        tabs=tabs,
        skill_offers=form.skill_offers,
        skill_rules=choices.enforced_rules(draft.spec, row.name) if tab == "tools" else [],
        is_chosen=bool(triggers.callers(draft.spec, row.name)),
        controls=list(form.controls(form.shown(tab), remarks)),
        # Where it is, by the row: the address of the builder itself follows whichever agent leads.
        save_url=agent_url(row, TABS[tab].fields.split()[0]),
        is_first=siblings[0] == row.name,
        is_last=siblings[-1] == row.name,
        remote=remote.status(draft, row.name),
        sent=preview.preview_prompt(draft, shelf.toolbox, row.name),
    )


@with_applied_draft
def settings(request: HttpRequest, draft: Draft) -> HttpResponse:
    if request.method == "POST":
        _apply(request, TeamForm(draft))
    page, form, shelf = BuilderPage(draft), TeamForm(draft), ToolChoices(draft)
    return page.render(
        request,
        "teams/builder/settings.html",
        controls=list(form.controls(list(form.fields), page.team_remarks)),
        is_settings=True,
        copies=[shelf.offer(name) for name in shelf.copies],
        save_url=request.path,
    )


@with_draft
def source(request: HttpRequest, draft: Draft) -> HttpResponse:
    if request.method == "POST":
        if SOURCE not in request.POST:
            raise BadRequest("The YAML is missing.")
        draft.store_source(request.POST[SOURCE].replace("\r\n", "\n"))
    text = draft.team.source if draft.has_broken_source else draft.team.source or write_team(draft.document())
    return BuilderPage(draft).render(
        request,
        "teams/builder/source.html",
        is_source=True,
        source=text,
        findings=_findings(draft, text),
        save_url=request.path,
    )


@require_POST
@with_draft
def discard_source(request: HttpRequest, draft: Draft) -> HttpResponse:
    draft.discard_source()
    return redirect("teams:source", draft.team.pk)


def _apply(request: HttpRequest, form: DraftForm) -> None:
    name = request.POST.get("field", "")
    if name not in form.fields:
        raise BadRequest("There is no such field.")
    form.apply(name, request.POST)


def _findings(draft: Draft, text: str) -> list[Finding]:
    try:
        file = read_team(text)
    except UnreadableFile as fault:
        return [Finding(fault.line, fault.message)]
    try:
        spec = storable(file.document, draft.team)
        problems = [*pins.check(file.document).issues, *check_on_server(spec)]
    except InvalidTeam as error:
        problems = error.issues
    findings = [
        Finding(file.line_of(problem.path), problem.message, problem.is_error) for problem in problems
    ]
    return sorted(findings, key=lambda finding: (not finding.is_error, finding.line or 0))
