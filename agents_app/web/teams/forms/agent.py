"""The form for one agent, and the tabs that it is split into."""

from typing import Any, NamedTuple

from django import forms
from django.core.exceptions import ValidationError
from django.utils.text import capfirst

from agents_app.engine.agents import kinds
from agents_app.engine.team.checks.references import delegates, descendants
from agents_app.engine.team.spec import AgentSpec
from agents_app.engine.team.state_keys import known_paths
from agents_app.models import Agent
from agents_app.runtime.teams import edits
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import Draft
from agents_app.web import labels
from agents_app.web.teams import choices
from agents_app.web.teams.choices import ToolChoices
from agents_app.web.teams.forms import remote, workflow
from agents_app.web.teams.forms.base import DraftForm, set_or_drop
from agents_app.web.teams.forms.fields import NameField, checklist, model_field, model_label
from agents_app.web.teams.forms.policy import SYNTAX, DelegationField, GuardsField, HooksField
from agents_app.web.widgets.fields import ProseField, SchemaField, cards


class Tab(NamedTuple):
    label: str
    fields: list[str]


# A new field needs its name here and a field in AgentForm. `put` stores it under that name unless told
# otherwise. A new tab needs nothing more. Which kinds of agent show a field follows from AgentKind.fields.
TABS = {
    "role": Tab(
        "Role",
        [
            "name",
            "model",
            "url",
            "agent_id",
            "description",
            "mode",
            "instruction",
            "environment",
            "connection",
            "timeout",
            "max_iterations",
            "until",
            "result",
            "items",
            "concurrency",
            "max_items",
            "state_key",
            "cases",
            "default",
            "tool",
            "arguments",
            "kind",
            "title",
        ],
    ),
    "tools": Tab("Tools and skills", ["tools", "skills"]),
    "data": Tab("Input and output", ["input_schema", "output_schema", "output_key", "include_contents"]),
    "delegation": Tab(
        "Delegation",
        [
            "sub_agents",
            "agent_tools",
            "require_confirmation",
            "disallow_transfer_to_parent",
            "disallow_transfer_to_peers",
            "delegation",
        ],
    ),
    "guards": Tab("Guards", ["guards", "hooks"]),
}

KIND_CHOICES = [(name, f"{capfirst(kind.label)} ({name})") for name, kind in kinds.by_name().items()]
SHARED_CHAT = labels.Term("shares the conversation", "Sees what was said before, and speaks to the user.")


class InstructionWidget(forms.Textarea):
    template_name = "teams/widgets/instruction.html"

    def __init__(self, keys: list[str]) -> None:
        super().__init__({"rows": 8})
        self.keys = keys

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        return super().get_context(name, value, attrs) | {"placeholders": [f"{{{key}}}" for key in self.keys]}


class AgentForm(DraftForm):
    name = NameField()
    title = forms.CharField(
        label="Display name", required=False, max_length=200, help_text="Optional, in any script."
    )
    kind = forms.ChoiceField(choices=KIND_CHOICES)
    description = ProseField(label="What does it do?")
    input_schema = SchemaField(
        label="What must it be given?",
        required=False,
        help_text="With no fields it gets a request in plain text.",
    )
    output_schema = SchemaField(
        label="What must it return?", required=False, help_text="With no fields it answers in plain text."
    )
    output_key = forms.CharField(
        label="Keep its answer in state as",
        required=False,
        help_text="Other agents can then write {that_key} in their instructions.",
    )
    include_contents = forms.ChoiceField(
        label="What does it see?",
        choices=[("default", "The conversation so far"), ("none", "Only its input")],
    )
    require_confirmation = forms.BooleanField(label="Wait for my approval before it starts", required=False)
    disallow_transfer_to_parent = forms.BooleanField(
        label="It may not hand the conversation back",
        required=False,
        help_text="It then answers once, and its parent has the conversation again.",
    )
    disallow_transfer_to_peers = forms.BooleanField(
        label="It may not hand the conversation to its siblings", required=False
    )

    def __init__(self, draft: Draft, row: Agent, tool_choices: ToolChoices) -> None:
        self.row, self.tool_choices, self.spec = row, tool_choices, draft.spec
        self.agent = draft.spec.agents_by_name[row.name]
        self.parent = draft.spec.parents.get(row.name)
        shown_differently = {"mode": self.agent.mode or "chat", **workflow.initial(self.agent)}
        super().__init__(draft, row, self.agent.model_dump() | shown_differently)
        self._add_role_fields()
        self._add_tool_fields()
        self._add_agent_fields()
        self.fields.update(workflow.fields(self.spec, self.agent))
        self.fields.update(remote.fields(self.agent))
        self._add_supervision_fields()

    def shown(self, tab: str) -> list[str]:
        """The tab's fields that apply to this agent, plus any that are filled in and may need clearing."""
        filled = {*self.agent.model_dump(exclude_defaults=True), *self.row.unapplied}
        filled |= {"default"} if self.agent.skip_unmatched else set()
        useful = set(kinds.get(self.agent.kind).fields)
        if not self.parent:
            useful -= {"mode"}
        if not self.parent or self.parent.is_workflow or self.agent.is_delegate:
            useful -= {"disallow_transfer_to_parent", "disallow_transfer_to_peers"}
        if not delegates(self.spec, self.agent):
            useful -= {"delegation"}
        return [name for name in TABS[tab].fields if name in useful | filled]

    def put(self, document: Document, name: str, value: Any) -> None:
        entry = edits.entry(document, self.agent.name)
        formerly_used = set(edits.used_tools(document))
        match name:
            case "name":
                self._rename(document, value)
            case "kind":
                self.row.shelved = edits.change_kind(entry, value, self.row.shelved)
            case "mode":
                set_or_drop(entry, name, None if value == "chat" else value)
            case "cases" | "default":
                workflow.put_branches(entry, self.agent, name, value)
            case "sub_agents":
                workflow.put_steps(entry, self.agent, value)
            case "tools" | "skills" | "agent_tools":
                # Items that were already ticked keep their position, which is their order in the prompt.
                entry[name] = [
                    item for item in dict.fromkeys([*entry.get(name, []), *value]) if item in value
                ]
            case "input_schema" | "output_schema":
                set_or_drop(entry, name, value or None)
            case _:
                set_or_drop(entry, name, value)
        if name == "skills":
            choices.repin(document)
        if name in ("tools", "tool"):
            edits.declare_tools(document, self.tool_choices.shared, formerly_used=formerly_used)

    def _rename(self, document: Document, name: str) -> None:
        if name != self.agent.name and (error := edits.check_name(document, name)):
            raise ValidationError(error)
        edits.rename(document, self.agent.name, name)
        self.row.name = name  # Draft.store matches rows by name, and this agent must keep its row.

    def _add_role_fields(self) -> None:
        default = model_label(self.spec.model) or "none yet"
        self.fields["model"] = model_field(f"Team default: {default}")
        self.fields["instruction"] = ProseField(
            widget=InstructionWidget(list(known_paths(self.spec, self.agent)))
        )
        self.fields["kind"].help_text = kinds.get(self.agent.kind).summary
        in_workflow = self.parent and self.parent.is_workflow
        modes = labels.MODES | {"chat": SHARED_CHAT} if in_workflow or not self.parent else labels.MODES
        self.fields["mode"] = cards("How does control come back?", modes)
        if self.parent and not in_workflow:
            self.fields["description"].label = f"When should {self.parent.name} delegate to it?"

    def _add_tool_fields(self) -> None:
        tools = self.tool_choices.choices([*self.agent.tools, *filter(None, [self.agent.tool])])
        self.fields["tools"] = checklist("Which tools may it call?", tools, "teams/widgets/tool.html", "")
        self.skill_choices = choices.skill_choices(self.spec)
        self.fields["skills"] = checklist(
            "Which skills does it have?", self.skill_choices, "teams/widgets/skill.html", ""
        )
        self.fields["tool"] = _one_of(
            "Which tool does it run?", [tool.name for tool in tools], "Choose a tool"
        )

    def _add_agent_fields(self) -> None:
        agent, spec = self.agent, self.spec
        callable_ = [
            other.name
            for other in spec.agents
            if other.name != spec.root and agent not in descendants(spec, other.name)
        ]
        free = [name for name in callable_ if name not in spec.parents and name not in agent.agent_tools]
        others = [n for n in callable_ if n not in agent.members and spec.agents_by_name[n].kind != "tool"]
        self.fields["sub_agents"] = self._agents(
            "Steps" if agent.is_workflow else "Sub-agents",
            [*agent.members, *free],
            "An unticked one stays in the team, unused. To reorder them, open one and use its arrows.",
        )
        self.fields["agent_tools"] = self._agents(
            "Which other agents may it call?",
            [*agent.agent_tools, *others],
            "Wherever they sit in the team, they answer it once, like a tool.",
        )

    def _add_supervision_fields(self) -> None:
        agent, names = self.agent, delegates(self.spec, self.agent)
        shared = " The team’s own guards, in its settings, apply too." if self.spec.guards else ""
        self.fields["delegation"] = DelegationField(names, list(agent.delegation.rules))
        self.fields["guards"] = GuardsField(
            [*agent.tools, *filter(None, [agent.tool]), *names], help_text=SYNTAX + shared
        )
        self.fields["hooks"] = HooksField()

    def _agents(self, label: str, names: list[str], help_text: str) -> forms.Field:
        missing = "There is no agent with this name."
        agents = [
            self.spec.agents_by_name.get(name) or AgentSpec(name=name, description=missing)
            for name in dict.fromkeys([*self.spec.agents_by_name, *names])
            if name in names
        ]
        return checklist(label, agents, "teams/widgets/agent.html", help_text if agents else "")


def _one_of(label: str, names: list[str], unset: str) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label, required=False, choices=[("", unset), *((name, name) for name in names)]
    )
