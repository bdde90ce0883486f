"""Turning a model's answer into a team, and finding what is wrong with it.

An answer holds only what changes. It is always applied to the draft that the model was shown, and never to an
earlier answer.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agents_app.engine import coercion
from agents_app.engine.agents import kinds
from agents_app.engine.issues import Issue
from agents_app.engine.team import checks
from agents_app.engine.team.spec import EXIT_LOOP, AgentSpec, Schema, TeamSpec
from agents_app.engine.text import shorten, to_json
from agents_app.runtime.proposals.resources import Resources
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import edits
from agents_app.runtime.teams.documents import Document

MAX_SUMMARY_LENGTH = 600

TEAM_FIELDS = tuple(
    name for name in TeamSpec.model_fields if name not in ("format", "agents", "tools", "skills")
)

_NAMED: Schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
_ANSWER: Schema = {
    "type": "object",
    "properties": {
        "summary": {"type": ["string", "null"]},
        "agents": {"type": ["array", "null"], "items": _NAMED},
        "remove": {"type": ["array", "null"], "items": {"type": "string"}},
        "tools": {"type": ["array", "null"], "items": _NAMED},
    },
    # Without this, any object in the words around the answer could be taken for the answer.
    "anyOf": [{"required": [name]} for name in ("summary", "agents", "remove")],
}
# ASCII only, because Chinese and Japanese put no space between an address and the next word.
_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)*"


@dataclass(frozen=True)
class Answer:
    summary: str = ""
    document: Document = field(default_factory=dict)  # the whole team; empty if the answer gives no valid one
    problems: list[str] = field(default_factory=list)


def protected_fields(agent: Document) -> set[str]:
    """The fields that reach outside the team. They are hidden from the model, and stay as they are."""
    every = kinds.by_name().values()
    local = {name for kind in every if not kind.is_remote for name in kind.fields}
    only_remote = {name for kind in every if kind.is_remote for name in kind.fields} - local
    # A managed agent's tools are its provider's, and not this server's.
    return {"hooks", *only_remote, *(["tools"] if _is_remote(agent) else [])}


def read(text: str, request: str, base: Document, resources: Resources, model: str) -> Answer:
    """Apply an answer to `base`, which is empty for a new team. A new team runs on `model` by default."""
    given, error = coercion.read_answer([_ANSWER], text)
    if error:
        return Answer(problems=[f"The answer must be one JSON object with a summary and agents, but {error}"])
    given = _without_nulls(given)
    summary = shorten(given.pop("summary", ""), MAX_SUMMARY_LENGTH)
    if not base and not given.get("agents"):
        return Answer(summary)
    problems = list(_check_answer(given, base, resources))
    document = _apply(given, base, resources)
    if not base:
        document = edits.with_new_team_settings({**document, "model": document.get("model") or model})
    report = checks.check(document)
    if report.spec is None:
        return Answer(summary, problems=[*problems, *(issue.message for issue in report.issues)])
    document = _with_declarations(report.spec, base, resources)
    problems += _check_inventions(report.spec, f"{request} {to_json(base)}", resources)
    problems += [issue.message for issue in new_issues(base, document) if _must_be_fixed(issue)]
    if problems:
        return Answer(summary, problems=problems)
    return Answer(summary, TeamSpec.model_validate(document).document())


def new_issues(before: Document, after: Document) -> list[Issue]:
    """The errors and warnings that `after` has and `before` does not."""
    known = {_identity(issue) for issue in pins.check(before).issues} if before else set()
    return [issue for issue in pins.check(after).issues if _identity(issue) not in known]


def tools_of(agent: AgentSpec) -> list[str]:
    return [] if agent.is_remote else [*agent.tools, *filter(None, [agent.tool])]


def _identity(issue: Issue) -> tuple[str, str, str]:
    # The path shifts when agents come and go, and so does the suggestion that follows the first sentence.
    return issue.code, issue.subject, issue.detail.partition(". ")[0].rstrip(".")


def _must_be_fixed(issue: Issue) -> bool:
    """An agent that never runs is only a warning for a user, who may be half way through an edit."""
    return issue.is_error or issue.code == "unreachable"


def _check_answer(given: Document, base: Document, resources: Resources) -> Iterator[str]:
    existing = {agent["name"]: agent for agent in base.get("agents", [])}
    for name in given.get("remove", []):
        if name not in existing:
            yield f"remove: there is no agent named “{name}”."
    for name, times in Counter(agent["name"] for agent in given.get("agents", [])).items():
        if times > 1:
            yield f"Agent “{name}” is given more than once."
    for agent in given.get("agents", []):
        yield from _check_protected_fields(agent, existing.get(agent["name"], {}))
    for tool in _new_tools(given, resources):
        if tool["kind"] != "fixed":
            yield f"Tool “{tool['name']}” does not exist here, so it can only be a stand-in, of kind fixed."
    if given.get("skills"):
        yield "The team, skills: leave this out, and name each skill in the agent that has it."


def _check_protected_fields(agent: Document, old: Document) -> Iterator[str]:
    if _is_remote(agent) and agent["kind"] != old.get("kind"):
        yield f"Agent “{agent['name']}”: only the user can add a remote agent."
        return
    for name in sorted(protected_fields(agent)):
        if agent.get(name) and agent[name] != old.get(name):
            yield f"Agent “{agent['name']}”, {name}: only the user can set this. Leave it out."


def _is_remote(agent: Document) -> bool:
    return any(agent.get("kind") == name and kind.is_remote for name, kind in kinds.by_name().items())


def _new_tools(given: Document, resources: Resources) -> list[Document]:
    """The tools that the answer defines. One that exists here keeps this server's definition."""
    defined = (_without_nulls(tool) for tool in given.get("tools", []))
    return [
        {"kind": "fixed", **tool} for tool in defined if tool["name"] not in (*resources.tools, EXIT_LOOP)
    ]


def _apply(given: Document, base: Document, resources: Resources) -> Document:
    existing = {agent["name"]: agent for agent in base.get("agents", [])}
    agents = {name: agent for name, agent in existing.items() if name not in given.get("remove", [])}
    for agent in map(_without_nulls, given.get("agents", [])):
        name = agent["name"].strip()
        agents[name] = _with_protected_fields(agent, existing.get(name, {}))
    stand_ins = [tool for tool in _new_tools(given, resources) if tool["kind"] == "fixed"]
    # Unknown fields are kept, so that the checks name them.
    settings = {name: value for name, value in given.items() if name not in ("remove", "skills")}
    return {
        **base,
        **settings,
        "agents": list(agents.values()),
        "tools": [*base.get("tools", []), *stand_ins],
    }


def _with_protected_fields(agent: Document, old: Document) -> Document:
    protected = protected_fields(agent)
    same_kind = agent.get("kind", "llm") == old.get("kind", "llm")
    kept = {name: value for name, value in old.items() if name in protected and same_kind}
    return {name: value for name, value in agent.items() if name not in protected} | kept


def _without_nulls(fields: Document) -> Document:
    return {name: value for name, value in fields.items() if value is not None}


def _with_declarations(spec: TeamSpec, base: Document, resources: Resources) -> Document:
    """Declare the shared tools that agents now name, and drop the new stand-ins that none names."""
    document = spec.document()
    own = {tool["name"] for tool in base.get("tools", [])}
    used = dict.fromkeys(name for agent in spec.agents for name in tools_of(agent))
    tools = {tool["name"]: tool for tool in document.get("tools", []) if tool["name"] in own | used.keys()}
    for name in used:
        if name not in tools and (declaration := resources.declaration(name)):
            tools[name] = declaration
    return {**document, "tools": list(tools.values())}


def _check_inventions(spec: TeamSpec, known_text: str, resources: Resources) -> Iterator[str]:
    """Find models that this server lacks, and addresses that neither the user nor the draft gave."""
    words = re.findall(_HOST, re.sub(r"\\[nrt]", " ", known_text.casefold()))  # JSON escapes its line breaks.
    known_hosts = {word.removeprefix("www.") for word in words}
    owners: list[tuple[str, str, Any]] = [("The team", spec.model, spec.state)]
    owners += [("The team’s compaction", spec.compaction.model, "")] if spec.compaction else []
    owners += [(f"Agent “{a.name}”, compaction", a.compaction.model, "") for a in spec.agents if a.compaction]
    owners += [(f"Agent “{a.name}”", a.model, [a.instruction, a.arguments]) for a in spec.agents]
    for owner, model, texts in owners:
        if model and model not in resources.models:
            yield f"{owner}, model: there is no model “{model}” on this server."
        for host in dict.fromkeys(re.findall(rf"https?://({_HOST})", to_json(texts).casefold())):
            if host.removeprefix("www.") not in known_hosts:
                yield f"{owner}: the user gave no address at {host}. Leave it out."
