"""What accepting a proposal would do to the draft as it is now, which may not be the one the model saw."""

from collections.abc import Iterator
from functools import cached_property

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.issues import Issue
from agents_app.engine.team import checks
from agents_app.engine.team.checks.references import descendants
from agents_app.engine.team.spec import AgentSpec, FixedTool, Guard, Limits, TeamSpec
from agents_app.models import Proposal
from agents_app.runtime.proposals import answers
from agents_app.runtime.teams import changes, repository
from agents_app.runtime.teams.documents import Document, same
from agents_app.runtime.teams.drafts import Draft


class Review:
    """A ready proposal, merged with the edits that were made to the draft since it was asked for."""

    def __init__(self, proposal: Proposal, draft: Draft | None) -> None:
        current = draft.document() if draft else {}
        merged, self.conflicts = proposal.document, _conflicts(proposal.base, proposal.document, current)
        self.is_merged = not same(current, proposal.base)
        if self.is_merged and not self.conflicts:
            merged = changes.merge(proposal.base, proposal.document, current)
            self.conflicts = [
                issue.message for issue in answers.new_issues(current, merged) if issue.is_error
            ]
        # A proposal that no longer fits is shown as it was made.
        self.before: Document = proposal.base if self.conflicts else current
        after = proposal.document if self.conflicts else merged
        if after["name"] != self.before.get("name"):
            after = {**after, "name": repository.free_name(after["name"])}
        self.spec = TeamSpec.model_validate(after)
        self.after = self.spec.document()

    @cached_property
    def changes(self) -> list[changes.Change]:
        return changes.between(self.before, self.after)

    @cached_property
    def warnings(self) -> list[Issue]:
        return answers.new_issues(self.before, self.after)

    @cached_property
    def stand_ins(self) -> list[str]:
        """The stand-ins that some agent is given by this proposal."""
        old = self._old_spec.agents if self._old_spec else []
        had = {(agent.name, tool) for agent in old for tool in answers.tools_of(agent)}
        given = {t for a in self.spec.agents for t in answers.tools_of(a) if (a.name, t) not in had}
        return [tool.name for tool in self.spec.tools if isinstance(tool, FixedTool) and tool.name in given]

    @cached_property
    def scripted_agents(self) -> list[str]:
        """The added or changed agents whose model is an example's script, which ignores instructions."""
        touched = {change.name for change in self.changes if change.noun == "agent"}
        agents = (agent for agent in self.spec.agents if agent.name in touched and agent.kind == "llm")
        return [agent.name for agent in agents if is_scripted(self.spec.model_of(agent))]

    @cached_property
    def lost_safeguards(self) -> list[str]:
        """A sentence for each approval, guard, hook, rule or limit that the proposal drops or alters."""
        return list(_lost_safeguards(self._old_spec, self.spec)) if self._old_spec else []

    @cached_property
    def _old_spec(self) -> TeamSpec | None:
        return checks.check(self.before).spec


def _conflicts(base: Document, proposed: Document, current: Document) -> list[str]:
    """A sentence for each team setting, agent and tool that the two sides changed in different ways."""
    touched, differing = _changed(base, proposed), _changed(proposed, current)
    return [
        f"{subject} has been {'removed' if is_removed else 'edited'} since."
        for subject, is_removed in _changed(base, current).items()
        if subject in touched and subject in differing
    ]


def _changed(before: Document, after: Document) -> dict[str, bool]:
    """Each team setting, agent and tool that differs, with whether it is gone."""
    found = {}
    for change in changes.between(before, after):
        if change.noun != "team":
            found[f"{change.noun.capitalize()} “{change.name}”"] = not change.field and change.after is None
        elif change.field in TeamSpec.model_fields:  # The order of the agents is no setting.
            found[f"The setting “{change.field}”"] = change.after is None
    return found


def _lost_safeguards(before: TeamSpec, after: TeamSpec) -> Iterator[str]:
    for guard in before.guards:
        if guard not in after.guards:
            yield f"The team loses {_guard(guard)}."
    for name in Limits.model_fields:
        old_limit, new_limit = getattr(before.limits, name), getattr(after.limits, name)
        if old_limit is not None and (new_limit is None or new_limit > old_limit):
            change = "is removed" if new_limit is None else f"rises to {new_limit:g}"
            yield f"The team’s limit of {old_limit:g} on {name.replace('_', ' ')} {change}."
    for old in before.agents:
        # A removed agent counts too, since its work may have gone to a new agent that lacks its safeguards.
        new = after.agents_by_name.get(old.name)
        for lost in _lost_by_agent(old, new or AgentSpec(name=old.name)):
            yield f"“{old.name}” loses {lost}." if new else f"“{old.name}” is removed, with {lost}."
    # An approval also covers the agents below it, so moving one or giving it a second caller can lose it.
    gated = {agent.name for agent in descendants(before, before.root)} - set(_run_unasked(before))
    if freed := [f"“{name}”" for name in _run_unasked(after) if name in gated]:
        yield f"{', '.join(freed)} can now be started without anyone’s approval."


def _lost_by_agent(old: AgentSpec, new: AgentSpec) -> Iterator[str]:
    if old.require_confirmation and not new.require_confirmation:
        yield "the approval that it needs to start"
    yield from (_guard(guard) for guard in old.guards if guard not in new.guards)
    yield from (f"the hook {hook}" for point, hook in old.hooks if hook and hook != getattr(new.hooks, point))
    yield from (f"the skill {name} and any rules in it" for name in old.skills if name not in new.skills)
    for delegate, was in old.delegation.rules.items():
        now = new.delegation.rule(delegate)
        if was.require_confirmation and not now.require_confirmation:
            yield f"the approval that it needs to delegate to “{delegate}”"
        if was.required and not now.required:
            yield f"the rule that it must delegate to “{delegate}”"
        if was.deny and not now.deny:
            yield f"the rule that it may not delegate to “{delegate}”"


def _run_unasked(spec: TeamSpec) -> list[str]:
    """The agents that the root reaches without passing an approval. The root itself never waits for one."""
    agents = spec.agents_by_name
    found = [spec.root] if spec.root in agents else []
    for caller in (agents[name] for name in found):
        for name in (*caller.members, *caller.agent_tools):
            if name in agents and name not in found:
                waits = agents[name].require_confirmation or caller.delegation.rule(name).require_confirmation
                found += [] if waits else [name]
    return found


def _guard(guard: Guard) -> str:
    action = {"block": "blocks", "redact": "redacts", "confirm": "asks for approval of"}[guard.action]
    where = f"calls to {guard.tool or 'any tool'}" if guard.at == "tool" else guard.at
    return f"the guard that {action} “{guard.matches}” in {where}"
