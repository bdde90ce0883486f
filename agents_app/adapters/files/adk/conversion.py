"""Walking from an ADK folder's root agent to all that it refers to, making one team of them."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from agents_app.adapters.files.adk import fields
from agents_app.adapters.files.adk.configs import Config, Configs
from agents_app.adapters.files.findings import Finding, FoundTeam, Place
from agents_app.adapters.files.folders import Folder
from agents_app.engine.problems import Path
from agents_app.engine.spec import EXIT_LOOP, TRANSFER
from agents_app.engine.text import as_text, shorten

MAX_AGENTS = 200
MAX_NESTING = 30

# An agent's file, after those of the agents that led to it.
Chain = tuple[Config, ...]

_TOOL_ADVICE = {
    "McpToolset": "Add its server on the Tools page and attach the tools that it needs.",
    "MCPToolset": "Add its server on the Tools page and attach the tools that it needs.",
    "load_web_page": "The built-in fetch_url does the same job.",
    "url_context": "The built-in fetch_url does a similar job.",
    TRANSFER: "An agent gets it by itself when it has someone to transfer to.",
}


def convert(folder: Folder, root_file: str) -> FoundTeam:
    """Raises Refused."""
    return _Conversion(Configs(folder)).team(root_file)


class _Conversion:
    def __init__(self, configs: Configs) -> None:
        self.configs = configs
        self.agents: list[dict[str, Any]] = []
        self.origins: list[Config] = []  # of each agent
        self.called: dict[str, str] = {}  # by file, the agents that AgentTools share
        self.functions: dict[str, tuple[str, Place]] = {}  # by tool name: its import path, and where
        self.notes: list[Finding] = []

    def team(self, root_file: str) -> FoundTeam:
        root = self.configs.root(root_file)
        if (name := self._agent((root,), inherited_model="")) is None:
            message = f"Only these classes can be imported: {', '.join(fields.KINDS)}."
            raise root.refusal(("agent_class",), f"The root agent is a {_class_of(root)}. {message}")
        document = {
            "format": 1,
            "name": name,
            "description": root.fields.get("description", ""),
            "root": name,
            "model": self._lift_model(root),
            "agents": self.agents,
            "tools": [{"name": name, "kind": "python"} for name in self.functions],
        }
        return FoundTeam(document, self._place_of, self.notes)

    def _agent(self, chain: Chain, inherited_model: str) -> str | None:
        """Add the agent and all below it. Gives its name, or None if it is of a class that we lack."""
        config = chain[-1]
        if (kind := fields.KINDS.get(_class_of(config))) is None:
            return None
        if len(self.agents) == MAX_AGENTS or len(chain) > MAX_NESTING:
            raise config.refusal((), f"The limit is {MAX_AGENTS} agents, nested {MAX_NESTING} deep.")
        name = self._free_name(config)
        agent = {"name": name, **fields.carried_over(config.fields, kind)}
        self.agents.append(agent)
        self.origins.append(config)
        for field, remark in fields.losses(config.fields, kind):
            self._note(config, (field,), remark)
        model = fields.model_name(config.fields.get("model")) or inherited_model
        if kind == "llm":
            agent["model"] = model
        members = [
            self._referred(chain, *entry, model) for entry in config.entries("sub_agents", "config_path")
        ]
        agent["sub_agents"] = [member for member in members if member]
        for path, tool in config.entries("tools", "name"):
            self._tool(chain, path, tool, agent)
        return name

    def _referred(self, chain: Chain, path: Path, reference: Any, model: str) -> str | None:
        config, is_tool = chain[-1], path[0] == "tools"
        if not isinstance(reference, dict) or not (reference.get("config_path") or reference.get("code")):
            raise config.refusal(path, "An agent must be given here, by “config_path” or “code”.")
        if not reference.get("config_path"):
            self._note(config, path, f"the agent {_quoted(reference['code'])} is Python and was left out.")
            return None
        child = self.configs.referred_to(config, path, reference["config_path"])
        if child.name in (names := [link.name for link in chain]):
            raise config.refusal(path, f"The files form a cycle: {' → '.join([*names, child.name])}.")
        if is_tool and child.name in self.called:
            return self.called[child.name]
        if (name := self._agent((*chain, child), model)) is None:
            self._note(
                config, path, f"{child.name} is a {_class_of(child)}, which needs ADK. It was left out."
            )
        elif is_tool:
            self.called[child.name] = name
        return name

    def _tool(self, chain: Chain, path: Path, tool: dict[str, Any], agent: dict[str, Any]) -> None:
        config, name, arguments = chain[-1], fields.class_name(tool.get("name") or ""), tool.get("args")
        if not name:
            raise config.refusal(path, "A tool needs a “name”.")
        if name == "AgentTool":
            arguments = arguments if isinstance(arguments, dict) else {}
            if called := self._referred(chain, path, arguments.get("agent"), model=""):
                agent.setdefault("agent_tools", []).append(called)
            if arguments.get("skip_summarization"):
                self._note(config, path, "skip_summarization was left out: it answers after each call.")
        elif name.rpartition(".")[2] == EXIT_LOOP:
            agent.setdefault("tools", []).append(EXIT_LOOP)
            if name != EXIT_LOOP:
                self._note(config, path, f"the built-in {EXIT_LOOP} stands in for {_quoted(name)}.")
        elif "." in name and not arguments:
            agent.setdefault("tools", []).append(self._function(config, path, name))
        else:
            # Its arguments are not repeated: those of an MCP server often hold keys.
            advice = _TOOL_ADVICE.get(name, "It needs ADK or Python.")
            self._note(config, path, f"the tool {_quoted(name)} was left out. {advice}")

    def _function(self, config: Config, path: Path, import_path: str) -> str:
        short = import_path.rpartition(".")[2]
        name = next(
            name for name in _numbered(short) if self.functions.get(name, (import_path,))[0] == import_path
        )
        if name not in self.functions:
            self.functions[name] = (import_path, config.place(*path))
            advice = f"Put it in the server's tools/ folder as a function named {name}."
            self._note(config, path, f"the tool {_quoted(import_path)} needs Python. {advice}")
        return name

    def _free_name(self, config: Config) -> str:
        """ADK makes a new agent each time a file is used, and lets them share a name."""
        wanted, taken = config.fields["name"].strip(), {agent["name"] for agent in self.agents}
        name = next(name for name in _numbered(wanted) if name not in taken)
        if name != wanted:
            self._note(config, ("name",), f"the name is used twice, so the later one is now {_quoted(name)}.")
        return name

    def _lift_model(self, root: Config) -> str:
        """Make the first model the team's, so that one choice switches all agents that share it."""
        model: str = next((agent["model"] for agent in self.agents if agent.get("model")), "")
        for agent in self.agents:
            if agent.get("model") == model:
                del agent["model"]
        if not model:
            self.notes.append(
                Finding(root.place(), "No agent names a model. Choose one for the team.", "note")
            )
        return model

    def _note(self, config: Config, path: Path, remark: str) -> None:
        note = Finding(config.place(*path), f"Agent {_quoted(config.fields['name'])}: {remark}", "note")
        self.notes.append(note)

    def _place_of(self, path: Path) -> Place:
        match path:
            case ("agents", int(index), field, *_):
                return self.origins[index].place("tools" if field == "agent_tools" else field)
            case ("tools", int(index), *_):
                return list(self.functions.values())[index][1]
        return self.origins[0].place(*path)


def _class_of(config: Config) -> str:
    return shorten(fields.class_name(config.fields.get("agent_class") or "LlmAgent"), 100)


def _numbered(name: str) -> Iterator[str]:
    return (name if number == 1 else f"{name}_{number}" for number in count(1))


def _quoted(value: Any) -> str:
    return f"“{shorten(as_text(value), 100)}”"
