"""The catalog of tools that teams can attach: shared tools, Python functions and built-in tools."""

import json
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from pydantic import TypeAdapter

from agents_app.adapters.files.teams import read_team
from agents_app.adapters.scripted import EXAMPLES
from agents_app.adapters.tools.discovery import Discovered, LoadError, discover
from agents_app.engine.team.builtin_tools import BUILTINS, FILE_TOOLS
from agents_app.engine.team.checks.references import RESERVED
from agents_app.engine.team.spec import BaseTool, BuiltinTool, FixedTool, PythonTool, TeamSpec, ToolSpec
from agents_app.models import Tool
from agents_app.runtime import statements

_declared: TypeAdapter[BaseTool] = TypeAdapter(ToolSpec)


def python_functions() -> Discovered:
    return discover(settings.DATA_DIR / "tools")


def parse(definition: dict[str, Any]) -> BaseTool:
    """Parse a shared tool's definition. A built-in tool's holds only its settings from the Tools page."""
    if definition["kind"] != "builtin":
        return _declared.validate_python(definition)
    builtin = BUILTINS[definition["name"]]
    needs_approval = builtin.require_confirmation or definition.get("require_confirmation", False)
    timeout = definition.get("timeout", BuiltinTool.model_fields["timeout"].default)
    changed = {"require_confirmation": needs_approval, "timeout": timeout, "bind": definition.get("bind", {})}
    return builtin.model_copy(update=changed)


def entry(tool: BaseTool) -> dict[str, Any]:
    """Return the tool as a team file holds it."""
    return {"name": tool.name, "kind": kind_of(tool), **tool.model_dump(mode="json", exclude_defaults=True)}


def kind_of(tool: BaseTool) -> str:
    return str(dict(tool)["kind"])


def builtins(names: Collection[str]) -> list[BaseTool]:
    """Return the built-in tools among `names`, with their settings from the Tools page."""
    wanted = [name for name in BUILTINS if name in names]
    saved = dict(_saved_builtins() if wanted else ())
    tools = (parse(json.loads(saved[name])) if name in saved else BUILTINS[name] for name in wanted)
    # A shared tool may have had the name first. A team that uses that one has its own copy.
    return [tool if isinstance(tool, BuiltinTool) else BUILTINS[tool.name] for tool in tools]


@statements.compiled
def _saved_builtins() -> QuerySet[Tool, Any]:
    return Tool.objects.filter(name__in=list(BUILTINS)).values_list("name", "definition")


def all_tools() -> dict[str, BaseTool]:
    """Return every tool by name. A function has no row until one of its settings is changed."""
    functions = python_functions().functions
    tools: dict[str, BaseTool] = {name: PythonTool(kind="python", name=name) for name in functions}
    tools |= {name: tool for name, tool in BUILTINS.items() if not (name in FILE_TOOLS and name in tools)}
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
    """The names that a new tool cannot have. An example's tool gives its name up, unless it is limited."""
    limited = set(Tool.objects.filter(is_limited=True).values_list("name", flat=True))
    return {
        *RESERVED,
        *(name for name, tool in all_tools().items() if name in limited or not is_example(tool)),
    }


def row_for(name: str) -> Tool:
    """The row for a new tool with a free name, which an example's tool may have had."""
    return Tool.objects.filter(name=name).first() or Tool(definition={})


def adopt(spec: TeamSpec) -> None:
    """Share a team's tools whose names are free. A shared tool that differs is left alone."""
    replace_examples(spec.tools)
    rows = [Tool(name=tool.name, definition=entry(tool)) for tool in spec.tools if tool.name not in BUILTINS]
    Tool.objects.bulk_create(rows, ignore_conflicts=True)


def replace_examples(tools: Iterable[BaseTool]) -> None:
    """Share each of these tools whose name only an example's tool holds."""
    by_name = {tool.name: tool for tool in tools}
    for row in Tool.objects.filter(name__in=by_name, is_limited=False):
        tool = by_name[row.name]
        if are_unrelated(tool, parse(row.definition)) and not is_example(tool):
            row.definition = entry(tool)
            row.save()


def copy_of(tool: BaseTool) -> dict[str, Any]:
    """What a team's copy holds. A function's interface is read at each run, so it is left out."""
    unused = {"description", "parameters"} if isinstance(tool, PythonTool) else set()
    return tool.model_dump(mode="json", exclude_defaults=True, exclude=unused)


def differ(copy: BaseTool, shared: BaseTool) -> bool:
    """Whether the shared tool is an update for a team's copy. No team has a copy of a built-in tool."""
    if isinstance(shared, BuiltinTool):
        return False
    return copy_of(copy) != copy_of(shared) and not are_unrelated(copy, shared)


def are_unrelated(one: BaseTool, other: BaseTool) -> bool:
    """Whether two tools only have the same name, one being an example's. Its team runs it without a row."""
    return type(one) is not type(other) and (is_example(one) or is_example(other))


def is_example(tool: BaseTool) -> bool:
    if isinstance(tool, PythonTool):
        function = python_functions().functions.get(tool.name)
        return function is not None and function.source.startswith("examples/")
    return isinstance(tool, FixedTool) and tool in _example_tools()


@cache
def _example_tools() -> list[BaseTool]:
    documents = (read_team(path.read_bytes()).document for path in EXAMPLES.glob("*/team.yaml"))
    return [parse(definition) for document in documents for definition in document.get("tools", [])]
