"""A team that is ready to run: its file, together with the tools, models and skills that the file names."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from agents_app.engine.effects import ModelTraits
from agents_app.engine.skills.package import ScriptRights, Skill
from agents_app.engine.team.builtin_tools import RUN_CODE
from agents_app.engine.team.spec import RUN_SCRIPT, AgentSpec, BaseTool, BuiltinTool, Compaction, TeamSpec

MAX_TOOLS_AT_ONCE = 16  # in one session


@dataclass(frozen=True)
class Team:
    spec: TeamSpec
    tools: Mapping[str, BaseTool]  # completed with what only the server knows, such as a function's signature
    models: Mapping[str, ModelTraits] = field(default_factory=dict)
    skills: Mapping[str, Skill] = field(default_factory=dict)
    scripts: ScriptRights = field(default_factory=ScriptRights)
    allowed_users: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by tool, if it is restricted
    state_tools: frozenset[str] = frozenset()  # the tools that can write state
    max_tools_at_once: int = MAX_TOOLS_AT_ONCE
    can_summarise: bool = True  # False in an offline replay, which has no model to ask

    def agent(self, name: str) -> AgentSpec:
        return self.spec.agents_by_name[name]

    def skills_of(self, agent: str) -> list[Skill]:
        return [self.skills[name] for name in self.agent(agent).skills]

    def runs_code(self, tool: str) -> bool:
        """Whether this is the built-in `run_code`, and not a team's own tool of that name."""
        return tool == RUN_CODE.name and isinstance(self.tools.get(tool), BuiltinTool)

    def lacks_sandbox(self, tool: str) -> bool:
        """Whether the tool would run a program on the server itself, where it can do anything."""
        return bool(self.scripts.unsandboxed) and (tool == RUN_SCRIPT or self.runs_code(tool))

    def traits(self, model: str) -> ModelTraits:
        return self.models.get(model, ModelTraits())

    def compaction_of(self, agent: str) -> Compaction | None:
        return self.spec.compaction_of(self.agent(agent)) if self.can_summarise else None

    def models_for(self, agent: AgentSpec) -> list[str]:
        return self.with_fallbacks(self.spec.model_of(agent))

    def with_fallbacks(self, model: str) -> list[str]:
        """A model, followed by its chain of fallbacks."""
        chain = [model]
        while (fallback := self.traits(chain[-1]).fallback) and fallback not in chain:
            chain.append(fallback)
        return chain
