"""The builder's fields for remote agents."""

from typing import NamedTuple

from django import forms

from agents_app.engine.agents.remote import HOSTED_TOOLS
from agents_app.engine.team.spec import AgentSpec
from agents_app.runtime import remote_agents
from agents_app.web import labels
from agents_app.web.teams.forms.fields import checklist, number
from agents_app.web.widgets.fields import LITERAL, cards

MANAGED_TASK = labels.Term(
    "waits its turn", "Answers once too, after its caller’s other calls. It cannot ask."
)
UNREACHABLE_TOOL = "It cannot reach this tool from its provider. Untick it."


class HostedTool(NamedTuple):
    name: str
    kind: str
    description: str = ""
    error: str = ""


def fields(agent: AgentSpec) -> dict[str, forms.Field]:
    """The fields that only remote agents use and, for a remote agent, its own `mode` and `tools`."""
    own = {
        "url": _text("Address", "https://agents.example.com", "Where its agent card is, or the card itself."),
        "agent_id": _text(
            "Agent id", "antigravity-preview-05-2026", "One of Google’s agents, or one that you made there."
        ),
        "environment": _text(
            "Environment", "remote", "“remote” for a new sandbox, the id of one to reuse, or empty for none."
        ),
        "connection": _connection(agent),
        "timeout": number(forms.FloatField, label="Give a request up after", help_text="In seconds."),
    }
    if not agent.is_remote:
        return own
    modes = {mode: term for mode, term in labels.MODES.items() if mode != "chat"}
    if agent.kind == "managed":
        modes["task"] = MANAGED_TASK
    tools = [HostedTool(name, "hosted", description) for name, description in HOSTED_TOOLS.items()]
    tools += [
        HostedTool(name, "local", error=UNREACHABLE_TOOL) for name in agent.tools if name not in HOSTED_TOOLS
    ]
    return own | {
        "mode": cards("How does control come back?", modes, shows_values=False),
        "tools": checklist(
            "Which of its provider’s tools may it use?",
            tools,
            "teams/widgets/tool.html",
            "With none ticked, it has those that the provider gives it.",
        ),
    }


def _text(label: str, example: str, help_text: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": example, **LITERAL})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


def _connection(agent: AgentSpec) -> forms.ChoiceField:
    known = remote_agents.gemini_connections() if agent.kind == "managed" else []
    names = dict.fromkeys(filter(None, [*known, agent.connection]))
    unset = "The team’s Gemini connection, or GEMINI_API_KEY"
    return forms.ChoiceField(
        label="Whose key does it use?",
        required=False,
        choices=[("", unset), *((name, name) for name in names)],
    )
