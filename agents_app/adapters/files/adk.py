"""Importing a folder of Google ADK agents, one YAML file each, as a team.

The conversion starts at the root agent and follows each `config_path`. Python that the files name is
reported, and never imported.
"""

from dataclasses import dataclass
from typing import Any

from agents_app.adapters.files import adk_fields, reader
from agents_app.adapters.files.adk_fields import quoted
from agents_app.adapters.files.folders import Folder, resolve_inside
from agents_app.adapters.files.issues import FoundTeam, Refused, refusing_unreadable
from agents_app.adapters.files.text import MAX_BYTES, UnreadableFile
from agents_app.engine.agents.kinds import Kind
from agents_app.engine.issues import Issue, Path, Place, suggestion
from agents_app.engine.team.spec import EXIT_LOOP
from agents_app.engine.text import as_text, shorten

ROOT_FILES = ("root_agent.yaml", "root_agent.yml")

_TEXT_FIELDS = {("name",), ("description",), ("instruction",), ("model",), ("output_key",)}


MAX_AGENTS = 200
MAX_NESTING = 30
USUAL_ROOT_NAME = "root_agent"  # what `adk create` calls every root


@dataclass(frozen=True)
class Config:
    name: str  # the file's path in the folder
    label: str  # the file's path as messages show it
    source: reader.Source
    fields: dict[str, Any]

    def place(self, *path: str | int) -> Place:
        return Place(self.label, self.source.line_of(path))

    def refusal(self, path: Path, message: str) -> Refused:
        return Refused.at(self.place(*path), message)

    def entries(self, field: str, key: str) -> list[tuple[Path, dict[str, Any]]]:
        """The mappings listed under `field`, with their paths. ADK lets plain text stand for {key: text}."""
        listed = self.fields.get(field, [])
        if not isinstance(listed, list) or not all(isinstance(entry, str | dict) for entry in listed):
            raise self.refusal((field,), f"“{field}” must be a list of entries such as “- {key}: …”.")
        return [
            ((field, index), {key: entry} if isinstance(entry, str) else entry)
            for index, entry in enumerate(listed)
        ]


# The files from the root agent down to the current one.
Chain = tuple[Config, ...]


def is_config(filename: str, document: Any) -> bool:
    """Whether a file holds one ADK agent, and not a team."""
    fields = document.keys() if isinstance(document, dict) else set()
    is_team = bool(fields & {"format", "root", "agents"})
    return not is_team and (
        filename in ROOT_FILES or bool(fields & {"agent_class", "instruction", "sub_agents"})
    )


def convert(folder: Folder, root_file: str) -> FoundTeam:
    """Convert the agent in `root_file`, and all that it refers to. Raises Refused."""
    return _Conversion(ConfigReader(folder)).team(root_file)


class ConfigReader:
    """Reads a folder's files, which together may be as large as one team file."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.bytes_left = MAX_BYTES

    def root(self, name: str) -> Config:
        with refusing_unreadable(self.folder.label + name):
            return self._parse(name, self.folder.read(name))

    def referenced_by(self, referrer: Config, path: Path, config_path: Any) -> Config:
        try:
            name = resolve_inside(referrer.name, as_text(config_path))
            return self._parse(name, self.folder.read(name))
        except UnreadableFile as error:
            message = f"“{shorten(as_text(config_path), 200)}” cannot be read. {error.message}"
            raise referrer.refusal(path, message) from None

    def _parse(self, name: str, data: bytes) -> Config:
        label = self.folder.label + name
        self.bytes_left -= len(data)
        if self.bytes_left < 0:
            raise UnreadableFile(
                f"The agents' files are larger than the limit of {MAX_BYTES / 1e6:g} MB in all."
            )
        with refusing_unreadable(label):
            source = reader.read(data, lambda path: str if path in _TEXT_FIELDS else None)
        if not isinstance(source.document, dict) or not isinstance(source.document.get("name"), str):
            message = (
                "This is not in ADK's format, where a file is one agent with its “name” at the top level."
            )
            raise Refused.at(Place(label, 1), message)
        fields = {key: value for key, value in source.document.items() if value is not None}
        return Config(name, label, source, fields)


class _UnsupportedAgent(Exception):
    """An agent cannot be converted. The message continues a sentence that starts with its name."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class _Conversion:
    def __init__(self, configs: ConfigReader) -> None:
        self.configs = configs
        self.agents: list[dict[str, Any]] = []
        self.origins: list[Config] = []  # the file of each of `agents`
        self.names = adk_fields.UniqueNames()
        self.tool_agents: dict[str, str] = {}  # by file, the name of an agent that AgentTools share
        self.functions: dict[str, tuple[str, Place]] = {}  # by import path: the tool's name and place
        self.notes: list[Issue] = []

    def team(self, root_file: str) -> FoundTeam:
        root = self.configs.root(root_file)
        try:
            name = self._agent((root,), inherited_model="")
        except _UnsupportedAgent as reason:
            issue = Issue.in_file(root.place(reason.field), f"The root agent {reason}")
            raise Refused([issue, *self.notes]) from None
        if name == USUAL_ROOT_NAME:
            advice = "Rename the team, or the next import with such a root becomes its next version."
            self._note(root, ("name",), f"the team has this name too, and many ADK roots share it. {advice}")
        document = {
            "format": 1,
            "name": root.fields["name"].strip(),
            "description": root.fields.get("description", ""),
            "root": name,
            "model": self._lift_model(root),
            "agents": self.agents,
            "tools": [{"name": name, "kind": "python"} for name, _ in self.functions.values()],
        }
        return FoundTeam(document, self._place_of, list(dict.fromkeys(self.notes)))

    def _agent(self, chain: Chain, inherited_model: str) -> str:
        """Add the agent and all below it, and return its name. Raises _UnsupportedAgent."""
        config = chain[-1]
        kind = _kind_of(config)
        if len(self.agents) == MAX_AGENTS or len(chain) > MAX_NESTING:
            raise config.refusal((), f"The limit is {MAX_AGENTS} agents, nested {MAX_NESTING} deep.")
        agent = self._name_fields(config) | adk_fields.convert_fields(config.fields, kind)
        self.agents.append(agent)
        self.origins.append(config)
        for field, message in adk_fields.field_notes(config.fields, kind):
            self._note(config, (field,), message)
        model = adk_fields.model_name(adk_fields.usable_fields(config.fields, kind)) or inherited_model
        members = [
            self._referenced_agent(chain, *entry, model)
            for entry in config.entries("sub_agents", "config_path")
        ]
        agent["sub_agents"] = [member for member in members if member]
        if kind == "llm":
            agent["model"] = model
            for path, tool in config.entries("tools", "name"):
                self._tool(chain, path, tool, agent)
        elif not agent["sub_agents"]:
            del self.agents[-1], self.origins[-1]
            raise _UnsupportedAgent("sub_agents", "is a workflow with no step that can be imported.")
        return str(agent["name"])

    def _referenced_agent(self, chain: Chain, path: Path, reference: Any, model: str) -> str | None:
        config, is_tool = chain[-1], path[0] == "tools"
        if not isinstance(reference, dict) or not (reference.get("config_path") or reference.get("code")):
            raise config.refusal(path, "An agent must be given here, by “config_path” or “code”.")
        if not reference.get("config_path"):
            code = adk_fields.code_names(reference["code"])
            self._note(config, path, f"the agent {code} is Python and was left out.")
            return None
        child = self.configs.referenced_by(config, path, reference["config_path"])
        if child.name in (files := [link.name for link in chain]):
            raise config.refusal(path, f"The files form a cycle: {' → '.join([*files, child.name])}.")
        if is_tool and child.name in self.tool_agents:
            return self.tool_agents[child.name]
        try:
            name = self._agent((*chain, child), model)
        except _UnsupportedAgent as reason:
            self._note(config, path, f"{child.name} was left out. It {reason}")
            return None
        if is_tool:
            self.tool_agents[child.name] = name
        return name

    def _tool(self, chain: Chain, path: Path, tool: dict[str, Any], agent: dict[str, Any]) -> None:
        config, name, args = chain[-1], adk_fields.short_name(tool.get("name") or ""), tool.get("args")
        arguments = args if isinstance(args, dict) else {}
        if not name:
            raise config.refusal(path, "A tool needs a “name”.")
        if others := [key for key in tool if key not in ("name", "args")]:
            left_out = adk_fields.code_names(others)
            self._note(config, path, f"the tool {quoted(name)} is without its {left_out}.")
        if name == "AgentTool":
            if callee := self._referenced_agent(chain, path, arguments.get("agent"), model=""):
                _attach(agent, "agent_tools", callee)
            if arguments.get("skip_summarization"):
                self._note(config, path, "skip_summarization was left out: it answers after each call.")
        elif adk_fields.function_name(name) == EXIT_LOOP:
            _attach(agent, "tools", EXIT_LOOP)
            if name != EXIT_LOOP:
                self._note(config, path, f"the built-in {EXIT_LOOP} stands in for {quoted(name)}.")
        elif adk_fields.function_name(name) != name and not args:
            _attach(agent, "tools", self._function(config, path, name))
        else:
            self._note(config, path, adk_fields.omitted_tool_note(name, arguments))

    def _function(self, config: Config, path: Path, import_path: str) -> str:
        if import_path not in self.functions:
            name = self.names.claim(adk_fields.function_name(import_path), "tool")
            self.functions[import_path] = (name, config.place(*path))
            advice = f"Put it in the server's tools/ folder as a function named {name}."
            self._note(config, path, f"the tool {quoted(import_path)} needs Python. {advice}")
        return self.functions[import_path][0]

    def _name_fields(self, config: Config) -> dict[str, Any]:
        wanted = config.fields["name"].strip()
        name = self.names.claim(wanted, "agent")
        if adk_fields.ascii_name(wanted) != wanted:
            reason = f"a name has up to {adk_fields.MAX_NAME_LENGTH} ASCII letters, digits, _ or -"
            self._note(
                config, ("name",), f"{reason}, so it is now {quoted(name)}, with the old one as its title."
            )
            return {"name": name, "title": shorten(wanted, 100)}
        if name != wanted:
            self._note(config, ("name",), f"the name is taken, so this one is now {quoted(name)}.")
        return {"name": name}

    def _lift_model(self, root: Config) -> str:
        """Make the first model the team's, so that one choice switches all agents that share it."""
        model: str = next((agent["model"] for agent in self.agents if agent.get("model")), "")
        for agent, config in zip(self.agents, self.origins, strict=True):
            if agent.get("model") == model:
                del agent["model"]
            elif agent.get("model") == "":
                self._note(config, ("name",), f"it has no model of its own, so it gets the team's, {model}.")
        if not model:
            self.notes.append(Issue.in_file(root.place(), "The team has no model yet. Choose one.", "note"))
        return model

    def _note(self, config: Config, path: Path, message: str) -> None:
        note = Issue.in_file(config.place(*path), f"Agent {quoted(config.fields['name'])}: {message}", "note")
        self.notes.append(note)

    def _place_of(self, path: Path) -> Place:
        match path:
            case ("agents", int(index), field, *_):
                return self.origins[index].place("tools" if field == "agent_tools" else field)
            case ("tools", int(index), *_):
                return list(self.functions.values())[index][1]
        return self.origins[0].place(*path)


def _kind_of(config: Config) -> Kind:
    written = adk_fields.short_name(config.fields.get("agent_class") or "LlmAgent")
    if kind := adk_fields.KINDS.get(written):
        return kind
    if written == "Workflow":
        advice = "Its graph can be rebuilt from sequential, parallel, loop and switch agents."
    else:
        advice = f"Only these can: {', '.join(adk_fields.KINDS)}.{suggestion(written, adk_fields.KINDS)}"
    raise _UnsupportedAgent(
        "agent_class", f"is a {shorten(written, 100)}, which cannot be imported. {advice}"
    )


def _attach(agent: dict[str, Any], field: str, name: str) -> None:
    agent[field] = list(dict.fromkeys([*agent.get(field, []), name]))
