"""The copies of shared tools that teams hold: who has one, which are out of date, and updating them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from django.utils.text import capfirst

from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.spec import BaseTool, HttpTool, McpTool
from agents_app.models import Agent, Team, TeamVersion
from agents_app.models.secrets import origin
from agents_app.runtime.teams import changes, repository
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import editing
from agents_app.runtime.tools import catalog


class CannotUpdate(Exception):
    """The message is for the user."""


@dataclass(frozen=True)
class Outdated:
    """A team whose copies differ from the shared tools."""

    team: Team
    version: TeamVersion | None  # its latest version, if that is out of date
    changes: list[changes.Change]
    is_elsewhere: bool  # a copy calls another host or server, so it may only share the tool's name
    can_update: bool  # False if only the published version is out of date, which no update may change
    affects_sessions: bool  # the version that new sessions get is out of date


def users(tools: dict[str, BaseTool]) -> dict[str, list[Team]]:
    """Map the name of each of these tools to the teams whose draft, latest or published version has it."""
    drafted = defaultdict(list)
    for team_id, fields in Agent.objects.values_list("team", "settings"):
        drafted[team_id].append(fields)
    found = defaultdict(list)
    for team, versions in repository.with_versions_in_use(Team.objects.order_by("name")):
        documents = [version.document for version in versions]
        copies = [copy for each in (*documents, team.settings) for copy in each.get("tools", [])]
        held = {copy["name"] for copy in copies if _is_copy(copy, tools)}
        agents = [*(agent for each in documents for agent in each["agents"]), *drafted[team.pk]]
        named = {name for agent in agents for name in [*agent.get("tools", []), agent.get("tool")]}
        for name in held | (named & BUILTINS.keys()):
            found[name].append(team)
    return dict(found)


def outdated(names: Collection[str]) -> list[Outdated]:
    """The teams whose draft, latest or published version has another definition of one of these tools."""
    tools, found = _shared(names), []
    for team, version in repository.with_latest(Team.objects.select_related("published").order_by("name")):
        saved, drafted = _stale(version.document, tools) if version else [], _stale(team.settings, tools)
        running = _stale(team.published.document, tools) if team.published else saved
        if stale := saved or drafted or running:
            before = [catalog.copy_of(catalog.parse(copy)) for copy in stale]
            after = [catalog.copy_of(tools[copy["name"]]) for copy in stale]
            differences = changes.between({"tools": before}, {"tools": after})
            copies = map(catalog.parse, [*saved, *drafted])
            is_elsewhere = any(_home(copy) != _home(tools[copy.name]) for copy in copies)
            latest, can_update = version if saved else None, bool(saved or drafted)
            found.append(Outdated(team, latest, differences, is_elsewhere, can_update, bool(running)))
    return found


def update(team: Team, names: Collection[str]) -> TeamVersion | None:
    """Give a team the shared tools, in its draft and as a new version. Raises InvalidTeam and CannotUpdate.

    The version is made from the latest one, so the draft's other changes stay unsaved.
    """
    tools = _shared(names)
    label = f"update the tool {next(iter(tools))}" if len(tools) == 1 else "update its tools"
    with editing(team.pk) as draft:
        if draft.has_broken_source:
            raise CannotUpdate("Its YAML has a mistake. Fix that first, or go back to the last valid one.")
        latest, version = draft.team.latest_version(), None
        if latest and _stale(latest.document, tools):
            version = repository.amend(draft, _updated(latest.document, tools), capfirst(label))
        if _stale(draft.document(), tools):
            draft.store(_updated(draft.document(), tools), label)
        return version


def _shared(names: Collection[str]) -> dict[str, BaseTool]:
    return {name: tool for name, tool in catalog.all_tools().items() if name in names}


def _home(tool: BaseTool) -> tuple[str, str]:
    """The tool's kind, and the host or MCP server that its calls go to."""
    if isinstance(tool, HttpTool):
        return tool.kind, origin(tool.url)
    return catalog.kind_of(tool), tool.server if isinstance(tool, McpTool) else ""


def _is_copy(copy: Document, tools: dict[str, BaseTool]) -> bool:
    tool = tools.get(copy["name"])
    return tool is not None and not catalog.are_unrelated(catalog.parse(copy), tool)


def _stale(document: Document, tools: dict[str, BaseTool]) -> list[Document]:
    copies = (copy for copy in document.get("tools", []) if copy["name"] in tools)
    return [copy for copy in copies if catalog.differ(catalog.parse(copy), tools[copy["name"]])]


def _updated(document: Document, tools: dict[str, BaseTool]) -> Document:
    new = {copy["name"]: catalog.copy_of(tools[copy["name"]]) for copy in _stale(document, tools)}
    return {**document, "tools": [new.get(copy["name"], copy) for copy in document["tools"]]}
