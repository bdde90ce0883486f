"""What a remote member must have, and where it cannot stand."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from agents_app.engine.issues import Issue, field_issue
from agents_app.engine.team.checks.tools import check_url
from agents_app.engine.team.spec import AgentSpec, TeamSpec

HOSTED_TOOLS = {
    "google_search": "Searches the web.",
    "code_execution": "Runs code in the provider's sandbox.",
    "url_context": "Reads web pages.",
}


def problems(spec: TeamSpec) -> Iterator[Issue]:
    for agent in spec.agents:
        if agent.is_remote:
            for field, complaint in _complaints(spec, agent):
                yield field_issue(spec, agent, field, complaint)


def _complaints(spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
    if agent.name == spec.root:
        yield "kind", "a remote agent cannot lead. Make it a delegate, or the step of a workflow."
    elif agent.mode == "chat":
        yield "mode", "a remote agent cannot take over the conversation. Make it single_turn or task."
    if agent.kind == "managed":
        yield from _managed(agent)
    elif not agent.url:
        yield "url", "an a2a agent needs its address."
    elif fault := check_url(agent.url):
        yield "url", fault
    elif urlsplit(agent.url).query or urlsplit(agent.url).fragment:
        yield "url", "it may hold nothing after a ? or #. A key is entered in the builder, and kept secret."


def _managed(agent: AgentSpec) -> Iterator[tuple[str, str]]:
    if not agent.agent_id:
        yield "agent_id", "a managed agent needs the provider's id for it."
    for position, name in enumerate(agent.tools):
        if name not in HOSTED_TOOLS:
            hosted = ", ".join(HOSTED_TOOLS)
            yield "tools", f"it runs at its provider, where “{name}” is out of reach. It can have: {hosted}."
        elif name in agent.tools[:position]:
            yield "tools", f"“{name}” is listed twice."
