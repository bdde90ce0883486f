"""Tools that are limited to certain people. The limit is on the shared tool, out of a team's reach."""

from collections.abc import Hashable, Iterable
from urllib.parse import urlsplit

from agents_app.engine.commands import Forbidden
from agents_app.engine.log.state import Pending
from agents_app.engine.skills import jobs
from agents_app.engine.team.checks.tools import URL_PLACEHOLDER
from agents_app.engine.team.spec import COMPLETE_PHASE, BaseTool, HttpTool, McpTool, TeamSpec
from agents_app.models import Person, Role, Tool
from agents_app.models.secrets import origin
from agents_app.runtime.accounts import identity
from agents_app.runtime.skills import pins
from agents_app.runtime.tools import catalog


def allowed_users(wanted: Iterable[BaseTool]) -> dict[str, frozenset[str]]:
    """For each of these tools that is limited, the names of those who may use it."""
    wanted = list(wanted)
    permits: dict[str, frozenset[str]] = {}
    for row in Tool.objects.filter(is_limited=True).prefetch_related("people") if wanted else ():
        names = frozenset(p.username for p in row.people.all() if p.is_active and p.role >= Role.BUILDER)
        target = _target(catalog.parse(row.definition))
        for tool in wanted:
            if tool.name == row.name or _target(tool) == target:
                permits[tool.name] = names & permits.get(tool.name, names)
    return permits


def may_use(person: Person | None, tool: BaseTool) -> bool:
    names = allowed_users([tool]).get(tool.name)
    return names is None or identity.name_of(person) in names


def check_approver(person: Person | None, spec: TeamSpec, pending: Pending) -> None:
    """Raises Forbidden if approving would let a tool run that this person may not use."""
    for name in _unlocked_by(spec, pending):  # What was called may be no tool at all.
        declared = [tool for tool in spec.tools if tool.name == name]
        if not all(may_use(person, tool) for tool in declared or catalog.builtins([name])):
            raise Forbidden(f"{name} is limited to certain people, and one of them must approve it.")


def may_change(person: Person | None, names: Iterable[str]) -> bool:
    """Renaming, repointing or deleting a limited tool would lift its limit."""
    is_limited = Tool.objects.filter(name__in=list(names), is_limited=True).exists()
    return not is_limited or identity.has_role(person, Role.ADMINISTRATOR)


def _unlocked_by(spec: TeamSpec, pending: Pending) -> list[str]:
    """What an approval lets run: the call itself, and the tools that a checkpoint unlocks."""
    if pending.call is None:
        return []
    if pending.call.name != COMPLETE_PHASE:
        return [pending.call.name]
    skill = pins.load(spec)[(pending.arguments or {})["skill_name"]]
    return jobs.unlocked_by(skill.rules.phases, jobs.phases_done(pending.frame, skill))


def _target(tool: BaseTool) -> Hashable:
    """What a copy still calls once it has another name. Other kinds are found by their name alone."""
    if isinstance(tool, McpTool):
        return tool.server, tool.remote_name
    if isinstance(tool, HttpTool):
        path = urlsplit(URL_PLACEHOLDER.sub("{}", tool.url)).path
        return tool.method, origin(tool.url), path.rstrip("/")
    return tool.name
