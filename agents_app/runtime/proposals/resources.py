"""What a proposal may use: the tools, skills and models of this server, and those that the draft has."""

from dataclasses import dataclass
from typing import Self

from agents_app.engine.team.spec import BaseTool, BuiltinTool, TeamSpec
from agents_app.models import Skill
from agents_app.runtime import connections
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.tools import catalog
from agents_app.runtime.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Resources:
    tools: dict[str, BaseTool]  # the draft's own copy, where it has one
    skills: dict[str, str]  # descriptions, by name
    models: list[str]

    @classmethod
    def load(cls, draft: TeamSpec | None) -> Self:
        """A shared tool that cannot run here, such as one whose MCP server is missing, is left out."""
        own = {tool.name: tool for tool in draft.tools} if draft else {}
        toolbox = Toolbox((catalog.all_tools() | own).values())
        tools = {name: tool for name, tool in toolbox.tools.items() if name in own or not toolbox.check(name)}
        offered = Skill.objects.exclude(status=Skill.Status.DEPRECATED).values_list("name", "description")
        skills = dict.fromkeys(draft.used_skills if draft else [], "") | dict(offered)
        named = [draft.model, *(agent.model for agent in draft.agents)] if draft else []
        models = [*(name for name, _ in usable_models()), *filter(None, named)]
        return cls(tools, skills, list(dict.fromkeys(models)))

    def declaration(self, name: str) -> Document | None:
        """The entry with which a team declares one of these tools. A built-in tool needs none."""
        tool = self.tools.get(name)
        return None if tool is None or isinstance(tool, BuiltinTool) else catalog.copy_of(tool)


def usable_models() -> list[tuple[str, str]]:
    """A value and a label for each real model that can be called as it is."""
    return [(name, label) for name, label in connections.model_choices() if not connections.check_model(name)]
