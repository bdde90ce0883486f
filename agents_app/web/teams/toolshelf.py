"""The tools that a draft has or could have, and where its copies differ from the shared ones."""

from dataclasses import dataclass
from functools import cached_property

from agents_app.engine.team.spec import EXIT_LOOP, BaseTool, BuiltinTool, PythonTool
from agents_app.runtime.teams import changes, edits
from agents_app.runtime.teams.drafts import Document, Draft
from agents_app.runtime.tools import catalog
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.web.words import TOOL_KINDS


@dataclass(frozen=True)
class Offer:
    name: str
    kind: str
    description: str
    needs_approval: bool = False
    is_used: bool = False
    fault: str | None = None  # what this server lacks to run the team's copy
    differences: tuple[changes.Change, ...] = ()  # from the team's copy to the shared tool


class Shelf:
    def __init__(self, draft: Draft) -> None:
        self.spec = draft.spec
        self.copies: dict[str, BaseTool] = {tool.name: tool for tool in draft.spec.tools}
        self.used = set(edits.used_tools(draft.document()))
        self.has_loop = any(agent.kind == "loop" for agent in draft.spec.agents)

    @cached_property
    def catalogue(self) -> dict[str, BaseTool]:
        return catalog.all_tools()

    @cached_property
    def toolbox(self) -> Toolbox:
        return Toolbox.load(self.spec)

    @cached_property
    def shared(self) -> dict[str, Document]:
        """By name, what a team's copy of each shared tool would hold."""
        return {
            name: _entry(tool) for name, tool in self.catalogue.items() if not isinstance(tool, BuiltinTool)
        }

    def offers(self, attached: list[str]) -> list[Offer]:
        """By name, so that ticking one does not move it."""
        names = {*attached, *([EXIT_LOOP] if self.has_loop else []), *self.copies, *self.catalogue}
        return [self.offer(name) for name in sorted(names, key=lambda name: (name.lower(), name))]

    def offer(self, name: str) -> Offer:
        copy, shared = self.copies.get(name), self.catalogue.get(name)
        if name == EXIT_LOOP:
            return Offer(name, TOOL_KINDS["builtin"], "Ends the loop that this agent is in.")
        if not (tool := copy or shared):
            return Offer(name, "Missing", "There is no tool with this name.")
        differences = []
        if copy and name in self.shared:
            differences = changes.between({"tools": [_entry(copy)]}, {"tools": [self.shared[name]]})
        return Offer(
            name,
            TOOL_KINDS[catalog.kind_of(tool)],
            tool.description or (shared.description if shared else ""),
            tool.require_confirmation,
            is_used=name in self.used,
            fault=self.toolbox.fault(name) if copy else None,
            differences=tuple(differences),
        )


def _entry(tool: BaseTool) -> Document:
    # A Python tool's interface is read from its function at each run, so no copy of it can fall behind.
    from_function = {"description", "parameters"} if isinstance(tool, PythonTool) else set()
    return tool.model_dump(mode="json", exclude_defaults=True, exclude=from_function)
