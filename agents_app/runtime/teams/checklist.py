"""The checklist: all that a team lacks on this server, and the updates that it could take.

The builder computes it after every edit, so it asks no other server and makes few queries.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar, cast

from django.conf import settings
from django.template.defaultfilters import pluralize

from agents_app.adapters import scripted
from agents_app.adapters.llm.providers import HOSTED
from agents_app.adapters.tools import hooks
from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp.servers import is_server_name
from agents_app.engine.issues import Issue, Path
from agents_app.engine.team.builtin_tools import RUN_CODE
from agents_app.engine.team.checks.references import uses_builtin
from agents_app.engine.team.spec import HookPoint, HttpTool, McpTool, PythonTool, TeamSpec
from agents_app.models import Connection, McpListing, RemoteKey, Skill, Tool, secrets
from agents_app.runtime import connections, remote_agents
from agents_app.runtime.skills import pins, scripts
from agents_app.runtime.tools import catalog, code, mail, mcp
from agents_app.runtime.tools.toolbox import Toolbox

K = TypeVar("K")
V = TypeVar("V")

Code = Literal[
    "model",
    "hook",
    "mcp_server",
    "mcp_tool",
    "secret_header",
    "python_tool",
    "gemini_connection",
    "remote_key",
    "mail",
    "scripts",
    "code",
    "tool_update",
    "skill_update",
]
BLOCKING = ("model", "hook")  # Without one of these a turn fails. Without any other, only some calls do.
UPDATES = ("tool_update", "skill_update")
RESTART = "and restart the server and its workers:"


@dataclass(frozen=True)
class Item:
    code: Code
    name: str  # of the model, server, tool, hook, connection or skill
    title: str
    detail: str
    path: Path  # where the team first asks for it
    agents: tuple[str, ...] = ()
    advice: str = ""  # what the operator must do, where no page can
    snippet: str = ""  # the line of code or the setting that `advice` ends with

    @property
    def is_blocking(self) -> bool:
        return self.code in BLOCKING

    @property
    def is_update(self) -> bool:
        return self.code in UPDATES

    @property
    def phrase(self) -> str:
        return self.title[0].lower() + self.title[1:]

    @property
    def issue(self) -> Issue:
        """Never an error, since the team may be meant for another server."""
        message = "\n    ".join([f"{self.detail} {self.advice}".strip(), *self.snippet.splitlines()])
        return Issue(self.code, self.path, message, "note" if self.is_update else "warning")


@dataclass(frozen=True)
class Checklist:
    items: list[Item]  # what blocks the team first, and updates last

    @property
    def missing(self) -> list[Item]:
        return [item for item in self.items if not item.is_update]

    @property
    def updates(self) -> list[Item]:
        return [item for item in self.items if item.is_update]

    @property
    def blocker(self) -> Item | None:
        return next((item for item in self.items if item.is_blocking), None)


class Inventory:
    """What this server has. Each part is read when it is first needed, and can serve many teams."""

    @cached_property
    def connections(self) -> dict[str, Connection]:
        return {each.name: each for each in Connection.objects.all()}

    @cached_property
    def ready_models(self) -> list[str]:
        """The connections that can be used as they are, then a model for each key in the environment."""
        names = [
            name for name, each in self.connections.items() if not connections.check_endpoint(name, each)
        ]
        return names + [provider.default_model for provider in HOSTED.values() if provider.key_variable]

    @cached_property
    def mcp_servers(self) -> mcp.Servers:
        return mcp.Servers()

    @cached_property
    def mcp_listings(self) -> dict[str, set[str]]:
        return {listing.server: set(listing.tools) for listing in McpListing.objects.all()}

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in Tool.objects.all()}

    @cached_property
    def skills(self) -> dict[str, Skill]:
        return {skill.name: skill for skill in Skill.objects.all()}

    @cached_property
    def remote_keys(self) -> dict[str, str]:
        return dict(RemoteKey.objects.values_list("address", "sealed"))


def checklist_of(spec: TeamSpec, inventory: Inventory | None = None) -> Checklist:
    """The team may be a draft with errors."""
    inventory = inventory or Inventory()
    checks = (_check_models, _check_hooks, _check_tools, _check_code, _check_remote_agents, _check_skills)
    items = [item for check in checks for item in check(spec, inventory)]
    return Checklist(sorted(items, key=lambda item: item.is_update))


def _check_models(spec: TeamSpec, inventory: Inventory) -> Iterator[Item]:
    users = _group((spec.model_of(a), index) for index, a in enumerate(spec.agents) if a.kind == "llm")
    paths: dict[str, Path] = {
        name: ("agents", indexes[0], "model") if spec.agents[indexes[0]].model else ("model",)
        for name, indexes in users.items()
    }
    for index, agent in enumerate(spec.agents):
        if (own := spec.compaction_of(agent)) and own.model and index not in users.setdefault(own.model, []):
            users[own.model].append(index)
            paths.setdefault(
                own.model, ("agents", index, "compaction") if agent.compaction else ("compaction",)
            )
    for name, indexes in users.items():
        if not name:
            error: str | None = "No model has been chosen yet."
        elif scripted.is_scripted(name):
            error = scripted.check_model(name)
        else:
            error = connections.check_endpoint(name, inventory.connections.get(name))
        if error:
            title = f"The model “{name}”" if name else "A model"
            yield Item("model", name, title, error, paths[name], _names(spec, indexes))


def _check_hooks(spec: TeamSpec, inventory: Inventory) -> Iterator[Item]:
    if not spec.has_hooks:
        return
    known = catalog.python_functions().hooks
    users = _group(
        ((point, name), index)
        for index, agent in enumerate(spec.agents)
        for point, name in agent.hooks
        if name
    )
    for (point, name), indexes in users.items():
        if error := hooks.check_hook(known, name, cast(HookPoint, point)):
            yield Item(
                "hook",
                name,
                f"The hook “{name}”",
                error,
                ("agents", indexes[0], "hooks", point),
                _names(spec, indexes),
                _how_to_add_function(),
                f'from agents_app.toolkit import hook\n@hook("{point}")\ndef {name}(context):',
            )


def _check_tools(spec: TeamSpec, inventory: Inventory) -> Iterator[Item]:
    users = _group(
        (name, index) for index, a in enumerate(spec.agents) for name in [*a.tools, a.tool] if name
    )
    used = [(index, tool) for index, tool in enumerate(spec.tools) if tool.name in users]
    toolbox = Toolbox(
        tool
        for _, tool in used
        if isinstance(tool, PythonTool) or (isinstance(tool, HttpTool) and tool.secret_headers)
    )
    served = _group((tool.server, (index, tool)) for index, tool in used if isinstance(tool, McpTool))
    for server, tools in served.items():
        agents = _names(spec, [index for _, tool in tools for index in users[tool.name]])
        yield from _check_mcp_server(server, tools, agents, inventory)
    for index, tool in used:
        name, path, agents = tool.name, ("tools", index), _names(spec, users[tool.name])
        if name in toolbox.tools and (error := toolbox.check(name)):
            if isinstance(tool, HttpTool):
                title = f"The secret of “{name}”"
                yield Item("secret_header", name, title, error, (*path, "secret_headers"), agents)
            else:
                title, arguments = (
                    f"The Python tool “{name}”",
                    ", ".join(tool.parameters.get("properties", ())),
                )
                snippet = f"def {name}({arguments or '…'}):"
                yield Item("python_tool", name, title, error, path, agents, _how_to_add_function(), snippet)
        if (shared := inventory.tools.get(name)) and catalog.differ(tool, catalog.parse(shared.definition)):
            detail = f"The team's copy of “{name}” differs from the one on the Tools page."
            yield Item("tool_update", name, f"The tool “{name}”", detail, path, agents)
    if "send_email" in users and mail.goes_to_folder() and all(t.name != "send_email" for t in spec.tools):
        yield Item(
            "mail",
            "send_email",
            "A mail server",
            "No mail server is set up, so send_email saves each email to a folder and delivers none.",
            ("agents", users["send_email"][0]),
            _names(spec, users["send_email"]),
            f"Set these variables, {RESTART}",
            "RETINUE_EMAIL_URL=smtp+tls://USER:PASSWORD@HOST:587\nRETINUE_EMAIL_FROM=ADDRESS",
        )


def _check_code(spec: TeamSpec, inventory: Inventory) -> Iterator[Item]:
    users = [index for index, agent in enumerate(spec.agents) if uses_builtin(spec, agent, RUN_CODE.name)]
    if users and (error := code.check()):
        yield Item(
            "code",
            RUN_CODE.name,
            "An interpreter for run_code",
            error,
            ("agents", users[0]),
            _names(spec, users),
            f"Name a Python that has the packages which the code may use, {RESTART}",
            "RETINUE_CODE_PYTHON=/path/to/venv/bin/python",
        )


def _check_mcp_server(
    name: str, tools: list[tuple[int, McpTool]], agents: tuple[str, ...], inventory: Inventory
) -> Iterator[Item]:
    servers, path = inventory.mcp_servers, ("tools", tools[0][0], "server")
    try:
        servers.find(name)
    except ToolError as error:
        is_in_file = name in servers.file.errors or ("" in servers.file.errors and name not in servers.added)
        is_for_file = (
            is_in_file or "/" in name or not is_server_name(name)
        )  # The Tools page refuses such names.
        advice = f"Give it a correct entry in {settings.DATA_DIR / 'mcp.json'}." if is_for_file else ""
        yield Item("mcp_server", name, f"The MCP server “{name}”", str(error), path, agents, advice)
        return
    if name not in servers.file.servers:
        added = servers.added[name]
        saved = {header.lower() for header in added.secrets_for(added.url)}
        if empty := ", ".join(header for header in added.secret_headers if header.lower() not in saved):
            detail = f"The MCP server “{name}” has no value for the secret header {empty}."
            yield Item("mcp_server", name, f"The secret of “{name}”", detail, path, agents)
    listed = inventory.mcp_listings.get(name)
    if listed is not None and (gone := [(i, tool) for i, tool in tools if tool.remote_name not in listed]):
        names = ", ".join(tool.remote_name for _, tool in gone)
        detail = f"When it was last asked, the MCP server “{name}” did not offer {names}."
        yield Item(
            "mcp_tool", name, f"The tool{pluralize(gone)} {names}", detail, ("tools", gone[0][0]), agents
        )


def _check_remote_agents(spec: TeamSpec, inventory: Inventory) -> Iterator[Item]:
    managed = _group((a.connection, index) for index, a in enumerate(spec.agents) if a.kind == "managed")
    for name, indexes in managed.items():
        if error := remote_agents.check_connection(spec, spec.agents[indexes[0]]):
            title = f"The Gemini connection “{name}”" if name else "A key for Gemini"
            path = ("agents", indexes[0], "connection")
            yield Item("gemini_connection", name, title, error, path, _names(spec, indexes))
    addresses = _group((a.url, index) for index, a in enumerate(spec.agents) if a.kind == "a2a")
    for address, indexes in addresses.items():
        try:
            secrets.unseal(inventory.remote_keys.get(address, ""), address)
        except secrets.UnreadableSecret as unreadable:
            agents, path = _names(spec, indexes), ("agents", indexes[0], "url")
            yield Item("remote_key", address, f"The key for “{agents[0]}”", str(unreadable), path, agents)


def _check_skills(spec: TeamSpec, inventory: Inventory) -> Iterator[Item]:
    users = _group((name, index) for index, agent in enumerate(spec.agents) for name in agent.skills)
    skills = pins.resolve(spec).skills
    for name, indexes in users.items():
        skill, path, agents = skills.get(name), ("agents", indexes[0], "skills"), _names(spec, indexes)
        if skill and skill.scripts and not scripts.is_allowed(skill):
            allowed = ",".join([*settings.SKILL_SCRIPTS, f"{name}@{skill.hash}"])
            yield Item(
                "scripts",
                name,
                f"The scripts of “{name}”",
                f"Agents can read the scripts of the skill “{name}” but may not run them.",
                path,
                agents,
                f"To allow this version's, set this variable, {RESTART}",
                f"RETINUE_SKILL_SCRIPTS={allowed}",
            )
        if (latest := inventory.skills.get(name)) and not (skill and skill.hash == latest.hash):
            detail = f"The team's copy of the skill “{name}” differs from the latest, v{latest.number}."
            yield Item("skill_update", name, f"The skill “{name}”", detail, path, agents)


def _how_to_add_function() -> str:
    return f"Save a Python file in {settings.DATA_DIR / 'tools'} that defines it:"


def _group(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)


def _names(spec: TeamSpec, indexes: Iterable[int]) -> tuple[str, ...]:
    return tuple(spec.agents[index].name for index in sorted(set(indexes)))
