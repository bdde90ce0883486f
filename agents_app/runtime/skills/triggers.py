"""Trigger tests, which ask a real model which skill or agent it chooses for a message. No call is run."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from agents_app import models
from agents_app.adapters.skills.reading import NO_FILES
from agents_app.engine import prompts
from agents_app.engine.effects import ModelFailure, ModelReply, ModelRequest, UserMessage
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.log.content import Call
from agents_app.engine.log.events import LoggedCall
from agents_app.engine.policy import guards
from agents_app.engine.skills.package import Rules, Skill
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import LOAD_SKILL, TRANSFER, AgentSpec, TeamSpec
from agents_app.engine.text import shorten
from agents_app.runtime.connections import Models
from agents_app.runtime.rate_limits.limiter import RateLimitedModels
from agents_app.runtime.skills import pins, registry, uses
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.tools.toolbox import Toolbox

MAX_MESSAGES = 20  # of each kind: should trigger, and should not
MAX_CONCURRENT_CALLS = 4
REPLY_TIMEOUT = 60
MAX_SKILLS = 200  # in the prompt of the agent that has all of the registry's skills

REGISTRY = "registry"


@dataclass(frozen=True)
class Result:
    message: str
    should: bool
    was_chosen: bool = False
    chosen: tuple[str, ...] = ()  # everything that the model called; empty if it answered by itself
    error: str = ""


def callers(spec: TeamSpec, name: str) -> list[str]:
    """Return the agents whose model chooses the agent `name` by its description."""
    return [a.name for a in spec.agents if a.kind == "llm" and name in (*a.members, *a.agent_tools)]


def choosers(test: models.TriggerTest) -> dict[str, str]:
    """Return a key and a label for each agent that could make the choice."""
    if test.agent:
        names = callers(Draft(test.agent.team).spec, test.agent.name)
        return {f"{test.agent.team_id}:{name}": name for name in names}
    holders = {
        f"{use.team.pk}:{agent}": f"{agent}, in {use.team}"
        for use in uses.by_skill().get(str(test.skill), [])
        for agent in use.agents
    }
    return {REGISTRY: "An agent that has all the skills here", **holders}


def routable_agents(skill: models.Skill) -> list[models.Agent]:
    """Return the agents that have the skill and that a model chooses by their description."""
    drafts = (Draft(use.team) for use in uses.by_skill().get(skill.name, []))
    return [
        agent
        for draft in drafts
        for agent in draft.agents
        if skill.name in agent.settings.get("skills", []) and callers(draft.spec, agent.name)
    ]


@dataclass(frozen=True)
class TriggerRun:
    """One run of a trigger test, prepared up front so that running it needs no database."""

    test: models.TriggerTest
    target: str
    request: ModelRequest
    spec: TeamSpec
    connections: RateLimitedModels

    @classmethod
    def prepare(cls, test: models.TriggerTest) -> Self:
        """Build the request, using the latest version of a skill under test. Raises InvalidTeam."""
        team, agent = _all_skills(test.skill) if test.chooser == REGISTRY else _in_draft(test.chooser)
        if test.skill:
            team = replace(team, skills={**team.skills, test.skill.name: registry.latest(test.skill)})
        system, tools = prompts.preview(team, agent)
        return cls(
            test,
            str(test.skill or test.agent),
            ModelRequest(agent, test.model, system, (), tools),
            team.spec,
            RateLimitedModels(Models.load(_lone_agent([], test.model))),
        )

    async def run(self) -> list[Result]:
        semaphore = asyncio.Semaphore(MAX_CONCURRENT_CALLS)
        cases = [Result(line, True) for line in self.test.should.splitlines()]
        cases += [Result(line, False) for line in self.test.should_not.splitlines()]
        return list(await asyncio.gather(*(self._ask(case, semaphore) for case in cases)))

    async def _ask(self, case: Result, semaphore: asyncio.Semaphore) -> Result:
        input_guards = self.spec.guards_of(self.request.agent, "input")
        system, message = (
            guards.redacted(input_guards, text) for text in (self.request.system, case.message)
        )
        request = replace(self.request, system=system, messages=(UserMessage(message, 0),))
        try:
            async with semaphore, asyncio.timeout(REPLY_TIMEOUT):
                reply = await self.connections.call(request)
                while isinstance(reply, ModelFailure) and reply.can_be_waited_out:
                    reply = await self.connections.call(request)
        except TimeoutError:
            return replace(case, error=f"The model gave no reply in {REPLY_TIMEOUT} s.")
        if isinstance(reply, ModelFailure):
            return replace(case, error=reply.reason)
        chosen = tuple(dict.fromkeys(_choices(reply)))
        return replace(case, was_chosen=self.target in chosen, chosen=chosen)


def _choices(reply: ModelReply) -> Iterator[str]:
    for raw in reply.calls:
        call = Call(LoggedCall(id="", name=raw.name, arguments=raw.arguments))
        key = {LOAD_SKILL: "skill_name", TRANSFER: "agent_name"}.get(call.name)
        yield shorten(str(call.arguments.get(key, call.name)) if key else call.target, 80)


def _all_skills(tested: models.Skill | None) -> tuple[Team, str]:
    rows = models.Skill.objects.exclude(status=models.Skill.Status.DEPRECATED)[:MAX_SKILLS]
    rules = registry.latest_rules(rows)
    loadable = [
        row for row in rows if not rules[row.name].preload
    ]  # A preloaded skill is in no model's list.
    skills = {
        row.name: Skill(row.name, row.description, "", Rules(), NO_FILES, {})
        for row in [*loadable, tested]
        if row
    }
    spec = _lone_agent(list(skills))
    return Team(spec, {}, skills=skills), spec.root


def _lone_agent(skills: list[str], model: str = "") -> TeamSpec:
    agent = AgentSpec(name="assistant", skills=skills)
    return TeamSpec(name="Trigger test", root=agent.name, model=model, agents=[agent])


def _in_draft(chooser: str) -> tuple[Team, str]:
    team_id, _, agent = chooser.partition(":")
    team = models.Team.objects.get(pk=team_id)
    draft, saved = Draft(team), team.latest_version()
    if agent not in draft.spec.agents_by_name and saved:
        spec = saved.spec
    elif (report := draft.report).errors:
        raise InvalidTeam(report.issues)
    else:
        spec = draft.spec
    return Team(spec, Toolbox.load(spec).tools, skills=pins.load(spec)), agent
