"""The builder's middle pane: an agent, the team's settings or its YAML. Autosave posts to the same URL."""

from dataclasses import replace
from urllib.parse import quote

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST
from django_htmx.http import push_url

from agents_app.adapters.files.teams import read_team, write_team
from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.issues import InvalidTeam, Issue, Place
from agents_app.models import Agent
from agents_app.runtime.skills import pins, triggers
from agents_app.runtime.teams import edits, readers
from agents_app.runtime.teams.drafts import SOURCE, Draft, storable
from agents_app.runtime.teams.server_checks import check_cost_limit
from agents_app.web import labels
from agents_app.web.teams import choices, issues, preview, remote, sees
from agents_app.web.teams.choices import ToolChoices
from agents_app.web.teams.decorators import with_applied_draft, with_draft
from agents_app.web.teams.forms import suggestions
from agents_app.web.teams.forms.agent import AgentForm
from agents_app.web.teams.forms.base import DraftForm
from agents_app.web.teams.forms.sections import SECTIONS
from agents_app.web.teams.forms.team import TeamForm
from agents_app.web.teams.page import REVISION_HEADER, BuilderPage, agent_url

# With one of these issues, the agents do not form a tree, so no agent has a definite place.
BROKEN_TREE = {"unknown_agent", "cycle", "two_parents", "root_has_parent"}


@with_applied_draft
def builder(request: HttpRequest, draft: Draft) -> HttpResponse:
    return _agent_page(request, draft, draft.agent(draft.spec.root) or draft.agents[0], "role")


@with_applied_draft
def agent(request: HttpRequest, draft: Draft, agent_id: int, tab: str) -> HttpResponse:
    if tab not in SECTIONS:
        raise Http404
    if row := next((row for row in draft.agents if row.pk == agent_id), None):
        return _agent_page(request, draft, row, tab)
    if request.method != "POST":
        return redirect("teams:builder", draft.team.pk)
    removed = get_object_or_404(Agent.with_removed, team=draft.team, pk=agent_id)
    advice = "Copy what you typed, load the other changes, and press Undo to bring it back."
    return _still_in_conflict(draft, f"The other changes removed {removed.name}. {advice}")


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
        renames=readers.likely_renames(draft.spec, draft.spec.state),
        suggestions=_as_pairs(suggestions.for_team()),
        copies=[tools.choice(name) for name in tools.copies],
        save_url=request.path,
    )


@with_draft
def source(request: HttpRequest, draft: Draft) -> HttpResponse:
    if request.method == "POST":
        if SOURCE not in request.POST:
            raise BadRequest("The YAML is missing.")
        typed = request.POST[SOURCE].replace("\r\n", "\n")
        if "base" not in request.POST:
            draft.store_source(typed)
        elif refusal := _merge_source(draft, typed, request.POST["base"]):
            return refusal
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


def open_agent(request: HttpRequest, draft: Draft, row: Agent) -> HttpResponse:
    """Answer an action with an agent's form. htmx gets it at once, which spares it a second request."""
    if "HX-Request" not in request.headers:
        return redirect(agent_url(row))
    return push_url(_render_agent(request, draft, row, "role", is_saving=False), agent_url(row))


def _agent_page(request: HttpRequest, draft: Draft, row: Agent, tab: str) -> HttpResponse:
    if is_saving := request.method == "POST":
        _apply(request, AgentForm(draft, row))
    return _render_agent(request, draft, row, tab, is_saving=is_saving)


def _render_agent(
    request: HttpRequest, draft: Draft, row: Agent, tab: str, *, is_saving: bool
) -> HttpResponse:
    tools = ToolChoices(draft)
    page, form = BuilderPage(draft, row), AgentForm(draft, row)
    spec, spec_agent = draft.spec, form.agent
    own_issues = [*page.issues_of(row), *issues.of_rules_for(draft, row, page.all_issues)]
    parts, folds = form.arrange(own_issues)
    has_place = not any(issue.code in BROKEN_TREE for issue in page.all_issues)
    document = draft.document()
    return page.render(
        request,
        "teams/builder/agent.html",
        is_saving=is_saving,
        agent=row,
        hue=labels.hue(spec, row.name),
        is_root=row.name == spec.root,
        is_workflow=spec_agent.is_workflow,
        requested=tab,
        renames=readers.likely_renames(spec, [spec_agent.output_key]),
        next_slot=form.next_slot,
        parts=parts,
        folds=folds,
        suggestions=_as_pairs(form.suggestions),
        sees=sees.describe(spec, spec_agent) if has_place else [],
        skill_choices=form.skill_choices,
        skill_rules=choices.enforced_rules(spec, row.name),
        is_chosen=bool(triggers.callers(spec, row.name)),
        # The agent's own URL, because the builder's URL shows whichever agent leads at the time.
        save_url=agent_url(row),
        is_first=not edits.can_shift(document, row.name, -1),
        is_last=not edits.can_shift(document, row.name, 1),
        remote=remote.status(draft, row.name),
        preview=preview.preview_prompt(draft, tools.toolbox, row.name),
    )


def _as_pairs(lists: dict[suggestions.ListName, suggestions.Suggestions]) -> list[tuple[str, object]]:
    # In a template, `.items` would find the value of a state key that is named "items".
    return [(name, list(offered.items())) for name, offered in lists.items()]


def _apply(request: HttpRequest, form: DraftForm) -> None:
    """Save the one field that the POST names."""
    name = request.POST.get("field", "")
    if name not in form.fields:
        raise BadRequest("There is no such field.")
    form.apply(name, request.POST)


def _merge_source(draft: Draft, typed: str, base: str) -> HttpResponse | None:
    """Save YAML from a tab that has missed other changes, or refuse it as still in conflict."""
    try:
        draft.merge_source(typed, base)
    except (UnreadableFile, InvalidTeam):
        issue = next(iter(_source_issues(draft, typed)), None)
        cause = issue.message if issue and issue.is_error else "Together, they would not fit in a team."
        return _still_in_conflict(draft, f"Your YAML cannot be merged with the other changes. {cause}")
    return None


def _still_in_conflict(draft: Draft, problem: str) -> HttpResponse:
    headers = {REVISION_HEADER: str(draft.team.revision), "Retinue-Problem": quote(problem)}
    return HttpResponse(status=409, headers=headers)


def _source_issues(draft: Draft, text: str) -> list[Issue]:
    """The issues of the YAML text, each with its line. Errors come first."""
    try:
        file = read_team(text)
    except UnreadableFile as error:
        return [Issue.in_file(Place(line=error.line), error.message)]
    try:
        spec = storable(file.document, draft.team)
        found = [*pins.check(file.document).issues, *check_cost_limit(spec)]
    except InvalidTeam as error:
        found = error.issues
    located = [replace(issue, place=Place(line=file.line_of(issue.path))) for issue in found]
    return sorted(located, key=lambda issue: (not issue.is_error, issue.place.line or 0))
