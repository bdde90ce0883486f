"""The tools and skills that the builder offers for a draft, and the updates that are available for them."""

from dataclasses import dataclass, replace
from functools import cached_property

from agents_app.engine.team.builtin_tools import BUILTINS, LIST_FILES, READ_FILE, RUN_CODE, WRITE_FILE
from agents_app.engine.team.spec import EXIT_LOOP, AgentSpec, BaseTool, BuiltinTool, PythonTool, TeamSpec
from agents_app.models import Skill, SkillVersion
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import changes, edits
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.tools import catalog
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.web.labels import TOOL_KINDS
from agents_app.web.skills.enforcement import Enforcement

# These tools' own descriptions speak to a model, and do not tell a builder when to choose them.
BUILTIN_SUMMARIES = {
    LIST_FILES.name: "Lists the agent’s files. An agent that has a file gets this tool by itself.",
    READ_FILE.name: "Reads a long file by the page. An agent that has a file gets this tool by itself.",
    WRITE_FILE.name: "Writes a text file for the user to download, such as a report or a CSV table.",
    RUN_CODE.name: "Runs Python on the agent’s files, as for a chart. What it saves comes back as files.",
}


@dataclass(frozen=True)
class ToolChoice:
    name: str
    kind: str
    description: str
    needs_approval: bool = False
    is_used: bool = False
    can_be_edited: bool = False
    error: str | None = None  # why this server cannot run the team's copy
    differences: tuple[changes.Change, ...] = ()  # from the team's copy to the shared tool


@dataclass(frozen=True)
class SkillChoice:
    name: str
    row: Skill | None  # None if the skill is missing or has been deleted
    pinned: str = ""  # the label of the team's version
    has_update: bool = False


class ToolChoices:
    """The tools that a draft has or could have.

    A team keeps its own copy of each shared tool, and the copy can come to differ from it.
    """

    def __init__(self, draft: Draft) -> None:
        self.spec = draft.spec
        self.copies: dict[str, BaseTool] = {tool.name: tool for tool in draft.spec.tools}
        self.used = set(edits.used_tools(draft.document()))
        self.has_loop = any(agent.kind == "loop" for agent in draft.spec.agents)

    @cached_property
    def catalog_tools(self) -> dict[str, BaseTool]:
        return catalog.all_tools()

    @cached_property
    def toolbox(self) -> Toolbox:
        return Toolbox.load(self.spec)

    @cached_property
    def shared(self) -> dict[str, Document]:
        """By name, what a team's copy of each shared tool would hold."""
        return {
            name: catalog.copy_of(tool)
            for name, tool in self.catalog_tools.items()
            if not isinstance(tool, BuiltinTool)
        }

    def offered(self, kind: str) -> list[str]:
        """The names of the tools that this kind of agent can be given, with the team's own first."""
        loop = [EXIT_LOOP] if self.has_loop and kind == "llm" else []
        return list(dict.fromkeys([*sorted(self.copies, key=str.lower), *loop, *self.catalog_tools]))

    def summary(self, name: str) -> ToolChoice:
        """What a tool is, without the slower checks of `choice`."""
        copy, shared = self.copies.get(name), self.catalog_tools.get(name)
        if name == EXIT_LOOP:
            return ToolChoice(name, TOOL_KINDS["builtin"], "Ends the loop that this agent is in.")
        if not (tool := copy or shared):
            return ToolChoice(name, "Missing", "There is no tool with this name.")
        is_same_kind = shared is not None and type(shared) is type(tool)
        return ToolChoice(
            name,
            TOOL_KINDS[catalog.kind_of(tool)],
            (BUILTIN_SUMMARIES.get(name) if isinstance(tool, BuiltinTool) else None)
            or tool.description
            or (shared.description if shared and is_same_kind else ""),
            tool.require_confirmation,
            is_used=name in self.used,
            can_be_edited=is_same_kind or not isinstance(tool, PythonTool),
        )

    def choice(self, name: str) -> ToolChoice:
        summary, copy = self.summary(name), self.copies.get(name)
        if copy is None:
            return summary
        differences = []
        if name in self.shared and catalog.differ(copy, self.catalog_tools[name]):
            differences = changes.between({"tools": [catalog.copy_of(copy)]}, {"tools": [self.shared[name]]})
        return replace(summary, error=self.toolbox.check(name), differences=tuple(differences))


def skill_choices(spec: TeamSpec) -> list[SkillChoice]:
    """Sorted by name, so that ticking one does not move it."""
    rows = {row.name: row for row in Skill.objects.all()}
    hashes = {pin.name: pin.hash for pin in spec.skills if pin.hash and pin.name in spec.used_skills}
    versions = SkillVersion.objects.filter(hash__in=hashes.values(), skill__deleted=None).order_by("pk")
    labels = {version.hash: version.label for version in versions}
    return [
        SkillChoice(
            name,
            rows.get(name),
            labels.get(hashes[name], "own copy") if name in hashes else "",
            name in rows and hashes.get(name, rows[name].hash) != rows[name].hash,
        )
        for name in sorted({*rows, *spec.used_skills})
    ]


def enforced_rules(spec: TeamSpec, agent_name: str) -> list[tuple[str, Skill | None, Enforcement]]:
    """For each of the agent's skills that has rules, what the team's version of it enforces on this agent."""
    agent = spec.agents_by_name.get(agent_name)
    if not (agent and agent.skills):
        return []
    skills = pins.resolve(spec).skills
    rows = {row.name: row for row in Skill.objects.filter(name__in=agent.skills)}
    tools = BUILTINS | {tool.name: tool for tool in spec.tools}
    # A Python tool's arguments are in its code, and not in the team.
    arguments = {
        name: list(tool.parameters.get("properties", ()))
        for name, tool in tools.items()
        if not isinstance(tool, PythonTool)
    }
    own = {name: skills[name].rules for name in agent.skills if name in skills}
    locks = [(tool, name) for name, rules in own.items() for phase in rules.phases for tool in phase.tools]
    described = []
    for name, rules in own.items():
        if rules.document():
            elsewhere = {tool: other for tool, other in locks if other != name}
            described.append(
                (name, rows.get(name), Enforcement(rules, not agent.is_delegate, arguments, elsewhere))
            )
    return described


def repin(document: Document, update: str = "") -> None:
    """Pin newly used skills, and the one named `update`, at their latest version. Drop unused pins."""
    used = {name for agent in document["agents"] for name in agent.get("skills", [])}
    latest = {row.name: {"name": row.name, "hash": row.hash} for row in Skill.objects.filter(name__in=used)}
    entries = latest | {pin["name"]: pin for pin in document.get("skills", []) if pin["name"] != update}
    document["skills"] = [entries[name] for name in sorted(used & entries.keys())]


def tools_of(agent: AgentSpec) -> list[str]:
    return list(dict.fromkeys([*agent.tools, *filter(None, [agent.tool])]))
