"""The builder's middle pane: an agent, the team's settings or its YAML. Autosave posts to the same URL."""

from dataclasses import dataclass, replace

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from agents_app.adapters.files.teams import read_team, write_team
from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.issues import InvalidTeam, Issue, Place
from agents_app.models import Agent
from agents_app.runtime.skills import pins, triggers
from agents_app.runtime.teams import edits
from agents_app.runtime.teams.drafts import SOURCE, Draft, storable
from agents_app.runtime.teams.server_checks import check_on_server
from agents_app.web.teams import choices, issues, preview, remote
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
    worst_issue: Issue | None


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


@with_applied_draft
def settings(request: HttpRequest, draft: Draft) -> HttpResponse:
    if request.method == "POST":
        _apply(request, TeamForm(draft))
    page, form, tools = BuilderPage(draft), TeamForm(draft), ToolChoices(draft)
    return page.render(
        request,
        "teams/builder/settings.html",
        controls=list(form.controls(list(form.fields), page.team_issues)),
        is_settings=True,
        copies=[tools.choice(name) for name in tools.copies],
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
        issues=_source_issues(draft, text),
        save_url=request.path,
    )


@require_POST
@with_draft
def discard_source(request: HttpRequest, draft: Draft) -> HttpResponse:
    draft.discard_source()
    return redirect("teams:source", draft.team.pk)


def _agent_page(request: HttpRequest, draft: Draft, row: Agent, tab: str) -> HttpResponse:
    if request.method == "POST":
        _apply(request, AgentForm(draft, row, ToolChoices(draft)))
    tools = ToolChoices(draft)
    page, form = BuilderPage(draft, row), AgentForm(draft, row, tools)
    own_issues = page.issues_of(row)
    siblings = edits.siblings(draft.document(), row.name)
    tabs = [
        TabLink(
            key,
            TABS[key].label,
            reverse("teams:agent", args=[draft.team.pk, row.pk, key]),
            key == tab,
            next((issue for issue in own_issues if issues.field_of(issue) in shown), None),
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
        skill_choices=form.skill_choices,
        skill_rules=choices.enforced_rules(draft.spec, row.name) if tab == "tools" else [],
        is_chosen=bool(triggers.callers(draft.spec, row.name)),
        controls=list(form.controls(form.shown(tab), own_issues)),
        # The agent's own URL, because the builder's URL shows whichever agent leads at the time.
        save_url=agent_url(row, TABS[tab].fields[0]),
        is_first=siblings[0] == row.name,
        is_last=siblings[-1] == row.name,
        remote=remote.status(draft, row.name),
        preview=preview.preview_prompt(draft, tools.toolbox, row.name),
    )


def _apply(request: HttpRequest, form: DraftForm) -> None:
    """Save the one field that the POST names."""
    name = request.POST.get("field", "")
    if name not in form.fields:
        raise BadRequest("There is no such field.")
    form.apply(name, request.POST)


def _source_issues(draft: Draft, text: str) -> list[Issue]:
    """The issues of the YAML text, each with its line. Errors come first."""
    try:
        file = read_team(text)
    except UnreadableFile as error:
        return [Issue.in_file(Place(line=error.line), error.message)]
    try:
        spec = storable(file.document, draft.team)
        found = [*pins.check(file.document).issues, *check_on_server(spec)]
    except InvalidTeam as error:
        found = error.issues
    located = [replace(issue, place=Place(line=file.line_of(issue.path))) for issue in found]
    return sorted(located, key=lambda issue: (not issue.is_error, issue.place.line or 0))
