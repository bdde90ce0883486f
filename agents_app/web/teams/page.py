"""What every view of the builder shows around its editor: the header, the outline, the map and the prompt."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents_app.adapters import scripted
from agents_app.models import Agent, TeamVersion
from agents_app.runtime.teams import changes, server_checks
from agents_app.runtime.teams.drafts import SOURCE, Draft
from agents_app.web import words
from agents_app.web.teams import issues, map, tree
from agents_app.web.teams.forms.agent import TABS
from agents_app.web.teams.issues import Remark

REVISION_HEADER = "Draft-Revision"


@dataclass(frozen=True)
class OutlineItem:
    row: Agent
    hue: str
    role: str
    url: str
    remarks: list[Remark]
    has_children: bool
    closes: range  # one for each level that ends with it


class BuilderPage:
    def __init__(self, draft: Draft, selected: Agent | None = None) -> None:
        self.draft, self.team, self.spec = draft, draft.team, draft.spec
        self.selected = selected

    def render(self, request: HttpRequest, editor: str, **context: Any) -> HttpResponse:
        """The whole page or, for htmx and for a draft saving itself, its panes."""
        is_partial = "HX-Request" in request.headers and "HX-History-Restore-Request" not in request.headers
        context |= {"page": self, "team": self.team, "editor": editor, "is_saving": request.method == "POST"}
        response = render(
            request, "teams/builder/panes.html" if is_partial else "teams/builder.html", context
        )
        response[REVISION_HEADER] = self.team.revision
        response["Cache-Control"] = "no-store"  # Going back must not show a draft that has moved on.
        return response

    @cached_property
    def remarks(self) -> list[Remark]:
        return issues.of(self.draft)

    def remarks_on(self, agent: Agent | None) -> list[Remark]:
        return [remark for remark in self.remarks if remark.agent == agent and remark.field != SOURCE]

    @property
    def team_remarks(self) -> list[Remark]:
        return self.remarks_on(None)

    @property
    def errors(self) -> int:
        return sum(remark.is_error for remark in self.remarks)

    @property
    def warnings(self) -> int:
        return len(self.remarks) - self.errors

    @property
    def first_problem_url(self) -> str:
        first = self.remarks[0]
        if first.agent:
            return agent_url(first.agent, first.field)
        return reverse("teams:source" if first.field == SOURCE else "teams:settings", args=[self.team.pk])

    @cached_property
    def latest(self) -> TeamVersion | None:
        return self.team.latest_version()

    @property
    def next_number(self) -> int:
        return ((self.latest and self.latest.number) or 0) + 1

    @property
    def is_saved(self) -> bool:
        return self.draft.equals(self.latest)

    @property
    def is_behind(self) -> bool:
        """Whether a version came from outside while the draft had changes of its own."""
        return self.next_number - 1 > self.team.based_on and not self.is_saved

    @cached_property
    def changes(self) -> int:
        return len(changes.with_renames(self.latest.document, self.draft.document())) if self.latest else 0

    @cached_property
    def readiness(self) -> server_checks.Readiness:
        return server_checks.check_readiness(self.spec)

    @property
    def suggestions(self) -> list[str]:
        """First messages that a scripted lead has an answer to."""
        root = self.spec.agents_by_name.get(self.spec.root)
        return scripted.suggestions(self.spec.model_of(root), root.name) if root else []

    @property
    def outline(self) -> list[OutlineItem]:
        """Flat, since a template that included itself would run out of stack in a deep team."""
        return [branch for node in tree.forest(self.spec) for branch in self._branches(node, 0)]

    @cached_property
    def map(self) -> map.Map:
        urls = {agent.name: agent_url(agent) for agent in self.draft.agents}
        return map.draw(self.spec, [self.selected.name] if self.selected else [], urls)

    def _branches(self, node: tree.Node, closes: int) -> Iterator[OutlineItem]:
        row = next(row for row in self.draft.agents if row.name == node.agent.name)
        yield OutlineItem(
            row,
            words.hue(self.spec, row.name),
            words.role(self.spec, node.agent),
            agent_url(row),
            self.remarks_on(row),
            bool(node.children),
            range(closes),
        )
        for child in node.children:
            yield from self._branches(child, closes + 1 if child is node.children[-1] else 0)


def dialog(request: HttpRequest, template: str, /, **context: object) -> HttpResponse:
    response = render(request, f"teams/dialogs/{template}.html", context)
    response["HX-Push-Url"] = "false"
    return response


def agent_url(agent: Agent, field: str = "name") -> str:
    """Where one of an agent's fields is edited."""
    tab = next((key for key, tab in TABS.items() if field in tab.fields.split()), "role")
    return reverse("teams:agent", args=[agent.team_id, agent.pk, tab])
