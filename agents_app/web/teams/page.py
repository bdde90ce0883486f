"""The parts of the builder that surround its editor: the header, canvas, outline and trial pane."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents_app.adapters import scripted
from agents_app.engine.issues import Issue
from agents_app.engine.text import to_json
from agents_app.models import Agent, Person, TeamVersion, Trial
from agents_app.runtime.accounts.identity import person_of
from agents_app.runtime.teams import changes, positions, server_checks, trials
from agents_app.runtime.teams.drafts import SOURCE, Draft
from agents_app.runtime.teams.positions import Slot
from agents_app.web import canvas, labels
from agents_app.web.canvas import captions, tree
from agents_app.web.teams import issues
from agents_app.web.teams.checklist import ChecklistPanel
from agents_app.web.teams.forms import sections
from agents_app.web.teams.forms.describe import DescribeForm

REVISION_HEADER = "Draft-Revision"


@dataclass(frozen=True)
class OutlineItem:
    id: str
    name: str
    hue: str
    role: str
    cases: str  # the values that lead a switch to it
    note: str
    links: canvas.Links
    issue: Issue | None
    is_selected: bool
    has_children: bool
    closed_levels: range  # one for each nested list that ends with this item


class BuilderPage:
    """The `page` variable of the builder's templates."""

    def __init__(self, draft: Draft, selected: Agent | None = None) -> None:
        self.draft, self.team, self.spec = draft, draft.team, draft.spec
        self.selected = selected
        self.person: Person | None = None  # whose trial is shown

    def render(self, request: HttpRequest, editor: str, **context: Any) -> HttpResponse:
        """Render the page around the template `editor`. htmx and autosave get only the panes."""
        self.person = person_of(request)
        is_partial = "HX-Request" in request.headers and "HX-History-Restore-Request" not in request.headers
        context |= {"page": self, "team": self.team, "editor": editor}
        context.setdefault("is_saving", request.method == "POST")
        context["side_editor"] = "teams/builder/beside_yaml.html" if context.get("is_source") else editor
        context["describe_form"] = partial(DescribeForm, request, self.team)  # built only if it is shown
        response = render(
            request, "teams/builder/panes.html" if is_partial else "teams/builder.html", context
        )
        response[REVISION_HEADER] = self.team.revision
        response["Cache-Control"] = "no-store"  # The Back button must not show an outdated draft.
        return response

    @cached_property
    def all_issues(self) -> list[Issue]:
        """The draft's issues, errors first."""
        found = [*self.draft.issues(), *server_checks.check_cost_limit(self.spec)]
        return sorted(found, key=lambda issue: not issue.is_error)

    def issues_of(self, agent: Agent | None) -> list[Issue]:
        """The issues of one agent or, given None, of the team's settings."""
        return self._issues_by_agent.get(agent, [])

    @property
    def team_issues(self) -> list[Issue]:
        return self.issues_of(None)

    @property
    def error_count(self) -> int:
        return sum(issue.is_error for issue in self.all_issues)

    @property
    def warning_count(self) -> int:
        return len(self.all_issues) - self.error_count

    @property
    def first_issue_url(self) -> str:
        first = self.all_issues[0]
        field = issues.field_of(first)
        if agent := issues.agent_of(self.draft, first):
            return agent_url(agent, field)
        return reverse("teams:source" if field == SOURCE else "teams:settings", args=[self.team.pk])

    @cached_property
    def latest(self) -> TeamVersion | None:
        return self.team.latest_version()

    @property
    def next_number(self) -> int:
        return ((self.latest and self.latest.number) or 0) + 1

    @cached_property
    def is_saved(self) -> bool:
        return self.draft.equals(self.latest)

    @property
    def is_behind(self) -> bool:
        """Whether an import or the API added a version while the draft had changes of its own."""
        return self.next_number - 1 > self.team.based_on and not self.is_saved

    @cached_property
    def change_count(self) -> int:
        return len(changes.with_renames(self.latest.document, self.draft.document())) if self.latest else 0

    @cached_property
    def checklist(self) -> ChecklistPanel:
        return ChecklistPanel(self.draft, self.spec, agent_url)

    @cached_property
    def trial(self) -> Trial | None:
        return trials.current(self.team, self.person)

    @property
    def reads_end_user(self) -> bool:
        """Whether a placeholder names the end user, so that a trial may need one."""
        return "{session.user" in to_json(self.spec.document())

    @property
    def is_trial_outdated(self) -> bool:
        return self.trial is not None and trials.is_outdated(self.trial, self.draft)

    @property
    def suggestions(self) -> list[str]:
        """The first messages that a scripted lead can answer."""
        return scripted.suggestions_for(self.spec, self.spec.root)

    @property
    def outline(self) -> Iterator[OutlineItem]:
        """The tree as a flat list, since a recursive template would run out of stack in a deep team."""
        rows, hues = {row.name: row for row in self.draft.agents}, labels.hues(self.spec)
        nodes = [node for top in tree.forest(self.spec) for node in top.walk()]
        words = captions.captions(self.spec, nodes)
        for node, next_depth in zip(nodes, [*(node.depth for node in nodes[1:]), 0], strict=True):
            name, role = node.agent.name, labels.role(self.spec, node.agent)
            yield OutlineItem(
                id=f"agent-{rows[name].pk}",
                name=name,
                hue=hues[name],
                role=role,
                cases=captions.cases(node.above, name) if node.above else "",
                note=words[name].beside(role),
                links=self._links[name],
                issue=next(iter(self.issues_of(rows[name])), None),
                is_selected=rows[name] == self.selected,
                has_children=bool(node.children),
                closed_levels=range(node.depth - next_depth),
            )

    @property
    def slots_around_selection(self) -> list[Slot]:
        return self._slots(self.selected.name) if self.selected else []

    @property
    def drawing(self) -> canvas.Drawing:
        slots = {str(slot) for name in self.spec.agents_by_name for slot in self._slots(name)}
        return canvas.draw(
            self.spec,
            selected=self.selected.name if self.selected else "",
            issues=self.all_issues,
            editing=canvas.Editing(self._links, slots, reverse("teams:add", args=[self.team.pk])),
        )

    @property
    def plain_drawing(self) -> canvas.Drawing:
        return canvas.draw(self.spec, issues=self.all_issues)

    def _slots(self, name: str) -> list[Slot]:
        """A full team has these too: its agents can still be moved, and the Add dialog gives the limit."""
        around = (Slot(name, where) for where in positions.WHERE)
        return [slot for slot in around if positions.can_take(self.spec, slot)]

    @cached_property
    def _links(self) -> dict[str, canvas.Links]:
        """Each URL is reversed once, for the id 0, because a large team has 800 of them."""
        urls = [agent_url(Agent(pk=0, team=self.team))]
        urls += [
            reverse(f"teams:{view}", args=[self.team.pk, 0]) for view in ("move", "move_targets", "remove")
        ]
        around = [url.rpartition("/0/") for url in urls]
        return {
            agent.name: canvas.Links(*(f"{start}/{agent.pk}/{end}" for start, _, end in around))
            for agent in self.draft.agents
        }

    @cached_property
    def _issues_by_agent(self) -> dict[Agent | None, list[Issue]]:
        found = defaultdict(list)
        for issue in self.all_issues:
            if issues.field_of(issue) != SOURCE:
                found[issues.agent_of(self.draft, issue)].append(issue)
        return found


def dialog(request: HttpRequest, template: str, /, **context: object) -> HttpResponse:
    """Open one of the builder's dialogs, without changing the address bar."""
    response = render(request, f"teams/dialogs/{template}.html", context)
    response["HX-Push-Url"] = "false"
    return response


def agent_url(agent: Agent, field: str = "") -> str:
    """The URL of an agent's form, with the section open that holds `field`."""
    return reverse("teams:agent", args=[agent.team_id, agent.pk, sections.key_of(field)])
