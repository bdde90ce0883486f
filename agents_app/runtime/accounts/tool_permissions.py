"""Tools that are limited to certain users. The limit is on the shared tool, so a team cannot lift it."""

from collections.abc import Hashable, Iterable
from typing import Any
from urllib.parse import urlsplit

from django.db.models import QuerySet

from agents_app.engine.commands import Forbidden
from agents_app.engine.log.state import Pending
from agents_app.engine.skills import jobs
from agents_app.engine.team.checks.tools import URL_PLACEHOLDER
from agents_app.engine.team.spec import COMPLETE_PHASE, BaseTool, HttpTool, McpTool, TeamSpec
from agents_app.models import Person, Role, Tool
from agents_app.models.secrets import origin
from agents_app.runtime import statements
from agents_app.runtime.accounts import identity
from agents_app.runtime.skills import pins
from agents_app.runtime.tools import catalog


def allowed_users(wanted: Iterable[BaseTool]) -> dict[str, frozenset[str]]:
    """Map each of these tools that is limited to the names of the users who may use it."""
    wanted = list(wanted)
    allowed: dict[str, frozenset[str]] = {}
    if not (wanted and _any_limited()):
        return allowed
    for row in Tool.objects.filter(is_limited=True).prefetch_related("people"):
        names = frozenset(p.username for p in row.people.all() if p.is_active)
        target = _target(catalog.parse(row.definition))
        for tool in wanted:
            if tool.name == row.name or _target(tool) == target:
                allowed[tool.name] = names & allowed.get(tool.name, names)
    return allowed


@statements.compiled
def _any_limited() -> QuerySet[Tool, Any]:
    return Tool.objects.filter(is_limited=True).values_list("pk")[:1]


def may_use(person: Person | None, tool: BaseTool) -> bool:
    names = allowed_users([tool]).get(tool.name)
    return names is None or identity.name_of(person) in names


def check_approver(person: Person | None, spec: TeamSpec, pending: Pending) -> None:
    """Raise Forbidden if approving would run a tool that this user may not use."""
    for name in _unlocked_by(spec, pending):  # The name may be a delegate's, and not a tool's.
        declared = [tool for tool in spec.tools if tool.name == name]
        if not all(may_use(person, tool) for tool in declared or catalog.builtins([name])):
            raise Forbidden(f"{name} is limited to certain people, and one of them must approve it.")


def may_change(person: Person | None, names: Iterable[str]) -> bool:
    """Only administrators may change a limited tool: renaming, repointing or deleting it lifts the limit."""
    is_limited = Tool.objects.filter(name__in=list(names), is_limited=True).exists()
    return not is_limited or identity.has_role(person, Role.ADMINISTRATOR)


def _unlocked_by(spec: TeamSpec, pending: Pending) -> list[str]:
    """Return the names that an approval lets run: the call's own, or those that a checkpoint unlocks."""
    if pending.call is None:
        return []
    if pending.call.name != COMPLETE_PHASE:
        return [pending.call.name]
    skill = pins.load(spec)[(pending.arguments or {})["skill_name"]]
    return jobs.unlocked_by(skill.rules.phases, jobs.phases_done(pending.frame, skill))


def _target(tool: BaseTool) -> Hashable:
    """Identify what a tool calls, so that a renamed copy stays limited. Other kinds are matched by name."""
    if isinstance(tool, McpTool):
        return tool.server, tool.remote_name
    if isinstance(tool, HttpTool):
        path = urlsplit(URL_PLACEHOLDER.sub("{}", tool.url)).path
        return tool.method, origin(tool.url), path.rstrip("/")
    return tool.name
