"""For the builder: the skills that a draft has or could have, and the updates on offer."""

from dataclasses import dataclass

from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.spec import PythonTool, TeamSpec
from agents_app.models import Skill, SkillVersion
from agents_app.runtime.skills import pins
from agents_app.runtime.teams.drafts import Document
from agents_app.web.skills.enforcement import Enforcement


@dataclass(frozen=True)
class Offer:
    name: str
    row: Skill | None  # None for one that is missing, or has been deleted
    pinned: str = ""  # the label of the team's version
    has_update: bool = False


def offers(spec: TeamSpec) -> list[Offer]:
    """By name, so that ticking one does not move it."""
    rows = {row.name: row for row in Skill.objects.all()}
    hashes = {pin.name: pin.hash for pin in spec.skills if pin.hash and pin.name in spec.used_skills}
    versions = SkillVersion.objects.filter(hash__in=hashes.values(), skill__deleted=None).order_by("pk")
    labels = {version.hash: version.label for version in versions}
    return [
        Offer(
            name,
            rows.get(name),
            labels.get(hashes[name], "own copy") if name in hashes else "",
            name in rows and hashes.get(name, rows[name].hash) != rows[name].hash,
        )
        for name in sorted({*rows, *spec.used_skills})
    ]


def enforcement(spec: TeamSpec, agent_name: str) -> list[tuple[str, Skill | None, Enforcement]]:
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
    """Pin each skill that agents now name at its latest, unless it is pinned, and drop the other pins."""
    used = {name for agent in document["agents"] for name in agent.get("skills", [])}
    latest = {row.name: {"name": row.name, "hash": row.hash} for row in Skill.objects.filter(name__in=used)}
    entries = latest | {pin["name"]: pin for pin in document.get("skills", []) if pin["name"] != update}
    document["skills"] = [entries[name] for name in sorted(used & entries.keys())]
