"""The sections of an agent's form: which fields each holds, and how a folded one sums itself up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from django.utils.text import get_text_list

from agents_app.engine.issues import Issue
from agents_app.engine.team.checks.references import delegates
from agents_app.engine.team.spec import AgentSpec, Schema, TeamSpec
from agents_app.engine.text import counted
from agents_app.web.teams.forms.base import Control
from agents_app.web.teams.forms.fields import model_label
from agents_app.web.teams.forms.policy import delegators, rule_summary


@dataclass(frozen=True)
class Section:
    fields: tuple[str, ...]
    title: str = ""  # Only a folded section has a title and a summary.
    summary: Callable[[TeamSpec, AgentSpec], Iterator[str]] | None = None
    when_empty: str = "none"


@dataclass(frozen=True)
class Fold:
    """A folded section, ready to render."""

    key: str
    title: str
    summary: str
    controls: list[Control]
    worst_issue: Issue | None


def _data(spec: TeamSpec, agent: AgentSpec) -> Iterator[str]:
    if agent.input_schema:
        yield f"takes {_field_names(agent.input_schema)}"
    if agent.output_schema:
        yield f"returns {_field_names(agent.output_schema)}"
    if agent.output_key:
        yield f"writes {agent.output_key}"
    if agent.include_contents == "none":
        yield "sees only its input"


def _field_names(schema: Schema) -> str:
    names = schema.get("properties")
    return ", ".join(names) if names and isinstance(names, dict) else "JSON"


def _rules(spec: TeamSpec, agent: AgentSpec) -> Iterator[str]:
    for caller in delegators(spec, agent):
        yield from rule_summary(caller.delegation.rule(agent.name))


def _delegation(spec: TeamSpec, agent: AgentSpec) -> Iterator[str]:
    called = delegates(spec, agent)
    if called:
        yield counted(len(called), "delegate")
    if others := set(agent.members).difference(called):
        yield f"hands over to {counted(len(others), 'agent')}"
    if agent.delegation.max_per_turn is not None:
        yield f"at most {agent.delegation.max_per_turn} in a turn"
    if agent.disallow_transfer_to_parent:
        yield "cannot hand back"
    if agent.disallow_transfer_to_peers:
        yield "cannot hand on to siblings"


def _approval(spec: TeamSpec, agent: AgentSpec) -> Iterator[str]:
    if agent.require_confirmation:
        yield "waits for you before it starts"
    for caller in delegators(spec, agent):
        if caller.delegation.rule(agent.name).require_confirmation:
            yield f"by the rule of {caller.name}"


def _guards(spec: TeamSpec, agent: AgentSpec) -> Iterator[str]:
    hooks = agent.hooks.model_dump(exclude_none=True)
    for items, noun in ((agent.guards, "guard"), (spec.guards, "team guard"), (hooks, "hook")):
        if items:
            yield counted(len(items), noun)


def _model(spec: TeamSpec, agent: AgentSpec) -> Iterator[str]:
    if model := spec.model_of(agent):
        yield model_label(model) if agent.model else f"the team’s: {model_label(model)}"
    if agent.compaction:
        yield "summarises" if agent.compaction.enabled else "does not summarise"


def _connection(spec: TeamSpec, agent: AgentSpec) -> Iterator[str]:
    yield from filter(None, [agent.connection])
    yield f"waits up to {agent.timeout:g} s"


def _identity(spec: TeamSpec, agent: AgentSpec) -> Iterator[str]:
    yield from filter(None, [agent.title, agent.kind])


# By the last part of the URL that opens each. A new field needs its name here and a field in AgentForm.
# Which kinds of agent show it follows from AgentKind.fields.
SECTIONS = {
    "name": Section(("name",)),
    "role": Section(
        (
            *("url", "agent_id", "arguments"),
            *("state_key", "cases", "default", "items", "concurrency", "max_items"),
            *("max_iterations", "until", "result", "description", "mode", "instruction"),
        )
    ),
    "tools": Section(("tools", "tool")),
    "skills": Section(("skills",)),
    "data": Section(
        ("input_schema", "output_schema", "output_key", "include_contents"),
        "Input and output",
        _data,
        "plain text",
    ),
    "rule": Section(("rule",), "Rules that {callers} for it", _rules),
    "delegation": Section(
        (
            "sub_agents",
            "delegation",
            "agent_tools",
            "disallow_transfer_to_parent",
            "disallow_transfer_to_peers",
        ),
        "Delegation",
        _delegation,
    ),
    "approval": Section(("require_confirmation",), "Approval", _approval, "not needed"),
    "guards": Section(("guards", "hooks"), "Guards and hooks", _guards),
    "model": Section(("model", "compaction"), "Model", _model, "none yet"),
    "connection": Section(("environment", "connection", "timeout"), "Connection", _connection),
    "more": Section(("title", "kind"), "Display name and kind", _identity),
}


def key_of(field: str) -> str:
    """The key of the section that usually holds a field."""
    return next((key for key, section in SECTIONS.items() if field in section.fields), "role")


def layout(agent: AgentSpec) -> dict[str, list[str]]:
    """The fields of each section. What matters most to a workflow or a tool step is not folded away."""
    raised = ["output_key"] if agent.kind in ("for_each", "tool") else []
    raised += ["sub_agents"] if agent.is_workflow else []
    fields = {key: [name for name in each.fields if name not in raised] for key, each in SECTIONS.items()}
    position = fields["role"].index("description")
    fields["role"][position:position] = raised
    return fields


def fold(key: str, spec: TeamSpec, agent: AgentSpec, controls: list[Control], issues: list[Issue]) -> Fold:
    """`issues` are those of the section's fields."""
    section, callers = SECTIONS[key], [caller.name for caller in delegators(spec, agent)]
    assert section.summary
    sets = f"{get_text_list([*callers], 'and') or 'its caller'} {'set' if len(callers) > 1 else 'sets'}"
    summary = " · ".join(dict.fromkeys(section.summary(spec, agent))) or section.when_empty
    worst = max(issues, key=lambda issue: issue.is_error, default=None)
    return Fold(key, section.title.format(callers=sets), summary, controls, worst)
