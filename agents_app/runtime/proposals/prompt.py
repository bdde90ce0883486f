"""What the model is told. The fields and the kinds of agent are read from their definitions."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

from agents_app.engine.agents import kinds
from agents_app.engine.agents.kinds import AgentKind
from agents_app.engine.team import placeholders
from agents_app.engine.team.spec import EXIT_LOOP, BaseTool, FixedTool, Schema, TeamSpec
from agents_app.engine.text import shorten, to_json
from agents_app.runtime.proposals.answers import TEAM_FIELDS, protected_fields
from agents_app.runtime.proposals.resources import Resources
from agents_app.runtime.teams.documents import Document

MAX_LISTED = 200  # tools, and skills
MAX_DESCRIPTION_LENGTH = 200

EXAMPLE = {
    "summary": "A desk that answers customers, and has a delegate look up their orders.",
    "name": "Order desk",
    "root": "desk",
    "agents": [
        {"name": "desk", "instruction": "Help the customer. Delegate orders.", "sub_agents": ["orders"]},
        {
            "name": "orders",
            "mode": "single_turn",
            "description": "Finds the status of an order, given its number.",
            "instruction": "Look the order up, and report its status.",
            "tools": ["find_order"],
        },
    ],
    "tools": [
        {
            "name": "find_order",
            "kind": "fixed",
            "description": "Finds an order by its number.",
            "parameters": {"type": "object", "properties": {"number": {"type": "string"}}},
            "result": {"status": "shipped"},
        }
    ],
}

_SYSTEM = """\
You design teams of LLM agents for Retinue. Do what the user asks with as few agents and changes as will do.

# Your answer
Answer with one JSON object and nothing else. Leave out every field that you do not need.
summary: string. One or two sentences for the user. If you cannot do what is asked, give only this, and \
say why.
agents: [AgentSpec]. Only the agents that you add or replace. One with an existing name replaces that \
agent whole, so repeat the fields that it keeps. Agents that you leave out stay as they are.
remove: [string]. The names of the agents to remove. Also replace each agent that refers to them.
tools: [FixedTool]. Only new stand-ins, for jobs that no tool on this server does.
These fields replace the team's own. A new team needs name and root.
{team_fields}

An example, for a new team:
{example}

# How a team works
- The agents form a tree under root, which has no mode. Every other agent must be in the sub_agents of \
exactly one parent, or in a switch's cases or default, or in some agent's agent_tools.
- Under an llm agent, a sub-agent with mode single_turn answers one request, one with mode task may also \
ask the user questions, and one without a mode takes over the conversation. Each needs a description.
- In a workflow, a step without a mode sees the conversation and talks to the user. A single_turn step \
gets only the previous step's output.
- An instruction reads state as {{key}} or {{key.field}}, and {{key?}} may be unset. output_key writes \
state. To read a field or a list from an agent's answer, give that agent an output_schema.
- Retinue fills these itself: {built_in}, and {{item}} inside a for_each.
- Use only the tools, skills and models that are listed. You cannot change a listed tool. An agent in a \
loop may also have the tool {exit_loop}.
- Write no web address that the user or the team does not give.
- Keep every approval and guard, unless the user asks you to remove it.

# Kinds of agent
Every kind has: {common_fields}.
{kinds}

# Types
{types}
"""


@cache
def system() -> str:
    schema = TeamSpec.model_json_schema()
    team = {name: schema["properties"][name] for name in TEAM_FIELDS}
    return _SYSTEM.format(
        team_fields="\n".join(_field_lines(team)),
        example=to_json(EXAMPLE),
        built_in=", ".join(f"{{{name}}}" for name in placeholders.BUILT_IN),
        exit_loop=EXIT_LOOP,
        common_fields=", ".join(AgentKind.fields),
        kinds="\n".join(_kind_lines()),
        types="\n\n".join(_types(schema["$defs"], team)),
    )


def task(request: str, base: Document, resources: Resources) -> str:
    """The first message: what exists here, the draft if there is one, and the user's words."""
    draft = to_json(_visible(base)) if base else ""
    tools = {name: _tool_line(tool) for name, tool in resources.tools.items()}
    skills = {
        name: f"{name}: {shorten(text, MAX_DESCRIPTION_LENGTH)}" for name, text in resources.skills.items()
    }
    sections = {
        "Tools on this server": _most_relevant(tools, request, draft),
        "Skills on this server": _most_relevant(skills, request, draft),
        "Models on this server": resources.models,
        **({"The team now": [draft]} if base else {}),
        "The change to make" if base else "The new team to design": [request],
    }
    return "\n\n".join("\n".join([f"# {title}", *(lines or ["None."])]) for title, lines in sections.items())


def correction(problems: Iterable[str]) -> str:
    listed = "\n".join(f"- {problem}" for problem in problems)
    return (
        f"Nothing of that answer was applied, because the checks found:\n{listed}\n\n"
        "Give the whole answer again, corrected."
    )


def _visible(base: Document) -> Document:
    """The draft without its tools' definitions, its skills' files, its hooks and its remote addresses."""
    agents = [
        {field: value for field, value in agent.items() if field not in protected_fields(agent)}
        for agent in base["agents"]
    ]
    return {**{field: base[field] for field in TEAM_FIELDS if field in base}, "agents": agents}


def _tool_line(tool: BaseTool) -> str:
    properties = tool.parameters.get("properties")
    arguments = ", ".join(properties) if isinstance(properties, dict) else ""
    marks = " [stand-in]" * isinstance(tool, FixedTool) + " [needs approval]" * tool.require_confirmation
    return f"{tool.name}({arguments}){marks}: {shorten(tool.description, MAX_DESCRIPTION_LENGTH)}"


def _most_relevant(lines: dict[str, str], request: str, draft: str) -> list[str]:
    """At most MAX_LISTED lines: first those that are named, then those that share words with the request."""
    named, wanted = set(re.findall(r"[\w-]+", f"{request} {draft}")), _words(request)
    ranked = sorted(lines, key=lambda name: (name not in named, -len(wanted & _words(lines[name]))))
    return [lines[name] for name in sorted(ranked[:MAX_LISTED])]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{3,}", text.casefold()))


def _kind_lines() -> Iterator[str]:
    for name, kind in kinds.by_name().items():
        if kind.is_remote:
            yield f"{name}: A remote agent. You may keep, move or remove one, but not add or rename one."
        else:
            hidden = {*AgentKind.fields, *protected_fields({"kind": name})}
            own = ", ".join(field for field in kind.fields if field not in hidden)
            yield f"{name}: {kind.summary} It also has: {own}."


def _types(definitions: dict[str, Schema], team: Schema) -> Iterator[str]:
    """Describe each type that an answer can hold."""
    local = [(name, kind) for name, kind in kinds.by_name().items() if not kind.is_remote]
    writable = {f for name, kind in local for f in kind.fields if f not in protected_fields({"kind": name})}
    names = list(dict.fromkeys(["AgentSpec", "FixedTool", *_referenced(team)]))
    for name in names:
        fields = definitions[name]["properties"]
        if name == "AgentSpec":
            fields = {field: schema for field, schema in fields.items() if field in writable}
        names += [other for other in _referenced(fields) if other not in names]
        yield "\n".join([f"## {name}", *_field_lines(fields, definitions[name].get("required", ()))])


def _referenced(schema: Schema) -> list[str]:
    return list(dict.fromkeys(re.findall(r'"#/\$defs/(\w+)"', to_json(schema))))


def _field_lines(fields: dict[str, Schema], required: Collection[str] = ()) -> Iterator[str]:
    for name, schema in fields.items():
        default = schema.get("default")
        note = f" = {to_json(default)}" if default and not isinstance(default, dict) else ""
        note = ", required" if name in required else note
        yield f"{name}: {_type(schema)}{note}. {schema.get('description', '')}".strip()


def _type(schema: Any) -> str:
    match schema:
        case {"$ref": str(reference)}:
            return reference.rpartition("/")[2]
        case {"anyOf": list(options)}:
            return " | ".join(_type(option) for option in options if option.get("type") != "null")
        case {"enum": list(values)}:
            return " | ".join(map(to_json, values))
        case {"const": value}:
            return to_json(value)
        case {"items": items}:
            return f"[{_type(items)}]"
        case {"additionalProperties": dict(values)}:
            return f"{{string: {_type(values)}}}"
        case {"patternProperties": dict(patterns)}:
            return f"{{name: {_type(next(iter(patterns.values())))}}}"
        case {"type": str(name)}:
            return name
    return "any"
