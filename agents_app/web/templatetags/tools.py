"""Tags and filters for tools."""

from collections.abc import Iterable
from typing import Any

from django import template

from agents_app.models import Agent
from agents_app.runtime.teams.changes import Change
from agents_app.runtime.tools.team_copies import Outdated
from agents_app.web import diffs
from agents_app.web.teams import issues
from agents_app.web.teams.choices import ToolChoices, tools_of
from agents_app.web.teams.page import BuilderPage

register = template.Library()
register.filter("diff_rows", diffs.rows)

_FIELD_NAMES = {
    "require_confirmation": "approval",
    "read_only": "whether it only reads",
    "url": "address",
    "send": "where parameters are sent",
}


@register.filter
def changed_fields(changes: Iterable[Change]) -> str:
    fields = dict.fromkeys(change.field.partition(".")[0] for change in changes)
    return ", ".join(_FIELD_NAMES.get(field, field.replace("_", " ")) for field in fields)


@register.inclusion_tag("teams/builder/tools.html")
def tools_box(page: BuilderPage, row: Agent, requested: str) -> dict[str, Any]:
    """The tools of an LLM agent, or the one tool of a tool step."""
    agent, choices = page.spec.agents_by_name[row.name], ToolChoices(page.draft)
    guarded = {guard.tool for guard in page.spec.guards_of(agent.name, "tool")}
    return {
        "team": page.team,
        "agent": row,
        "requested": requested,
        "is_step": agent.kind == "tool",
        "tools": [(choices.choice(name), bool(guarded & {name, None})) for name in tools_of(agent)],
        "issues": [issue for issue in page.issues_of(row) if issues.field_of(issue) in ("tool", "tools")],
    }


@register.filter
def updatable(outdated: list[Outdated]) -> list[Outdated]:
    return [each for each in outdated if each.can_update]
