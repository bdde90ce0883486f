"""The catalog of tools that teams can attach: shared tools, Python functions and built-in tools."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import OuterRef, Subquery
from pydantic import TypeAdapter

from agents_app.adapters.tools.discovery import Discovered, LoadError, discover
from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.checks.references import RESERVED
from agents_app.engine.team.spec import BaseTool, BuiltinTool, PythonTool, TeamSpec, ToolSpec
from agents_app.models import Agent, Team, TeamVersion, Tool

_declared: TypeAdapter[BaseTool] = TypeAdapter(ToolSpec)


def python_functions() -> Discovered:
    return discover(settings.DATA_DIR / "tools")


def parse(definition: dict[str, Any]) -> BaseTool:
    """Parse a shared tool's definition. A built-in tool's holds only its time-out and approval switch."""
    if definition["kind"] != "builtin":
        return _declared.validate_python(definition)
    builtin = BUILTINS[definition["name"]]
    needs_approval = builtin.require_confirmation or definition.get("require_confirmation", False)
    timeout = definition.get("timeout", BuiltinTool.model_fields["timeout"].default)
    return builtin.model_copy(update={"require_confirmation": needs_approval, "timeout": timeout})


def entry(tool: BaseTool) -> dict[str, Any]:
    """Return the tool as a team file holds it."""
    return {"name": tool.name, "kind": kind_of(tool), **tool.model_dump(mode="json", exclude_defaults=True)}


def kind_of(tool: BaseTool) -> str:
    return str(dict(tool)["kind"])


def builtins(names: Collection[str]) -> list[BaseTool]:
    """Return the built-in tools among `names`, with their settings from the Tools page."""
    wanted = [name for name in BUILTINS if name in names]
    saved = Tool.objects.in_bulk(wanted, field_name="name")
    return [parse(saved[name].definition) if name in saved else BUILTINS[name] for name in wanted]


def all_tools() -> dict[str, BaseTool]:
    """Return every tool by name. A function has no row until one of its settings is changed."""
    functions = python_functions().functions
    tools: dict[str, BaseTool] = {name: PythonTool(kind="python", name=name) for name in functions}
    tools |= BUILTINS
    tools |= {tool.name: parse(tool.definition) for tool in Tool.objects.all()}
    for name, function in functions.items():
        if isinstance(tools[name], PythonTool) and function.description:
            tools[name] = tools[name].model_copy(update={"description": function.description})
    return dict(sorted(tools.items(), key=lambda item: item[0].lower()))


def python_errors() -> list[LoadError]:
    """Return the import errors, and one for each operator's function whose name another tool has."""
    found, tools = python_functions(), all_tools()
    hidden = [
        LoadError(function.source, f"{name} is left out: another tool has its name.")
        for name, function in found.functions.items()
        if not isinstance(tools[name], PythonTool) and not function.source.startswith("examples/")
    ]
    return [*found.errors, *hidden]


def taken_names() -> set[str]:
    return {*RESERVED, *all_tools()}


def adopt(spec: TeamSpec) -> None:
    """Share a team's tools whose names are free. A shared tool that differs is left alone."""
    rows = [Tool(name=tool.name, definition=entry(tool)) for tool in spec.tools if tool.name not in BUILTINS]
    Tool.objects.bulk_create(rows, ignore_conflicts=True)


@dataclass(frozen=True)
class ToolUse:
    team: Team
    copy: dict[str, Any] | None  # the team's own entry; None where it names a built-in tool

    def differs_from(self, tool: BaseTool) -> bool:
        return self.copy is not None and differ(parse(self.copy), tool)


def differ(copy: BaseTool, shared: BaseTool) -> bool:
    # A function's interface is read at each run, so a copy of it cannot be out of date.
    unused = {"description", "parameters"} if isinstance(shared, PythonTool) else set()
    return copy.model_dump(exclude=unused) != shared.model_dump(exclude=unused)


def uses() -> dict[str, list[ToolUse]]:
    """Map each tool's name to the teams whose draft or latest version has it."""
    saved = TeamVersion.objects.filter(team=OuterRef("pk")).exclude(number=None).order_by("-number")
    teams = Team.objects.annotate(document=Subquery(saved.values("document")[:1])).order_by("name")
    drafted = defaultdict(list)
    for team_id, fields in Agent.objects.values_list("team", "settings"):
        drafted[team_id].append(fields)
    found = defaultdict(list)
    for team in teams:
        document = team.document or {}
        copies = {
            tool["name"]: tool for tool in [*document.get("tools", []), *team.settings.get("tools", [])]
        }
        agents = [*document.get("agents", []), *drafted[team.pk]]
        named = {name for agent in agents for name in [*agent.get("tools", []), agent.get("tool")]}
        for name in {*copies, *(named & BUILTINS.keys())}:
            found[name].append(ToolUse(team, copies.get(name)))
    return dict(found)
