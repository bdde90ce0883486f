"""Finding the teams that use each skill."""

from collections import defaultdict
from dataclasses import dataclass

from agents_app.models import Team
from agents_app.runtime.teams.repository import with_versions_in_use


@dataclass(frozen=True)
class SkillUse:
    team: Team
    agents: list[str]
    hash: str  # empty for a draft that has not pinned it yet
    is_saved: bool  # False if only the draft has it


def by_skill() -> dict[str, list[SkillUse]]:
    """Map each skill's name to the teams whose published version, latest version or draft has it."""
    found = defaultdict(list)
    for team, versions in with_versions_in_use(Team.objects.order_by("name").prefetch_related("agents")):
        draft = {**team.settings, "agents": [{"name": a.name, **a.settings} for a in team.agents.all()]}
        uses: dict[str, SkillUse] = {}
        for document in (draft, *(version.document for version in versions)):
            hashes = {pin["name"]: pin.get("hash", "") for pin in document.get("skills", [])}
            agents_by_skill = defaultdict(list)
            for agent in document.get("agents", []):
                for name in agent.get("skills", []):
                    agents_by_skill[name].append(agent["name"])
            for name, agents in agents_by_skill.items():
                uses[name] = SkillUse(team, agents, hashes.get(name, ""), is_saved=document is not draft)
        for name, use in uses.items():
            found[name].append(use)
    return dict(found)
