"""The form for one agent, which sections.py lays out."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.text import capfirst

from agents_app.engine.agents import kinds
from agents_app.engine.issues import Issue
from agents_app.engine.team.checks.references import delegates
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.engine.text import to_json
from agents_app.models import Agent
from agents_app.runtime.teams import edits, positions
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.teams.positions import Slot
from agents_app.web import labels
from agents_app.web.teams import choices, issues
from agents_app.web.teams.choices import ToolChoices
from agents_app.web.teams.forms import remote, sections, suggestions, workflow
from agents_app.web.teams.forms.base import Control, DraftForm, set_or_drop
from agents_app.web.teams.forms.compaction import CompactionField
from agents_app.web.teams.forms.fields import NameField, checklist, model_field, model_label
from agents_app.web.teams.forms.policy import (
    SYNTAX,
    DelegationField,
    GuardsField,
    HooksField,
    RuleField,
    delegators,
    put_rules,
)
from agents_app.web.widgets.fields import ProseField, SchemaField, cards

KIND_CHOICES = [(name, f"{capfirst(kind.label)} ({name})") for name, kind in kinds.by_name().items()]


class InstructionWidget(forms.Textarea):
    template_name = "teams/widgets/instruction.html"

    def __init__(self, paths: Iterable[str]) -> None:
        super().__init__({"rows": 4, **suggestions.PLACEHOLDER_PICKER})
        self.paths = paths

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        return super().get_context(name, value, attrs) | {"paths": to_json(list(self.paths))}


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
        label="What is it shown?",
        choices=[("default", "What was said before it starts"), ("none", "Only its input")],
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

    def __init__(self, draft: Draft, row: Agent) -> None:
        self.row, self.spec = row, draft.spec
        self.agent = draft.spec.agents_by_name[row.name]
        self.parent = draft.spec.parents.get(row.name)
        shown_differently = {"mode": self.agent.mode or "chat", **workflow.initial(self.agent)}
        super().__init__(draft, row, self.agent.model_dump() | shown_differently)
        self._add_role_fields()
        self._add_skill_fields()
        self._add_agent_fields()
        self.fields.update(workflow.fields(self.spec, self.agent))
        self.fields.update(remote.fields(self.agent))
        self._add_supervision_fields()

    def arrange(self, found: list[Issue]) -> tuple[dict[str, list[Control]], list[sections.Fold]]:
        """The controls of each section that is always open, by its key, and then the folded sections.

        A field that this agent has no use for is shown only while it is filled in, so that it can be cleared.
        """
        shown = {*self._useful_fields(), *self.agent.model_dump(exclude_defaults=True), *self.row.unapplied}
        shown |= {"default"} if self.agent.skip_unmatched else set()
        parts, folds = {}, []
        for key, fields in sections.layout(self.agent).items():
            names = [name for name in fields if name in shown and name in self.fields]
            inside = [issue for issue in found if issues.field_of(issue) in names]
            controls = list(self.controls(names, inside))
            if not sections.SECTIONS[key].title:
                parts[key] = controls
            elif controls:
                folds.append(sections.fold(key, self.spec, self.agent, controls, inside))
        return parts, folds

    def _useful_fields(self) -> set[str]:
        agent, parent = self.agent, self.parent
        useful = set(kinds.get(agent.kind).fields)
        is_item = parent is not None and parent.kind == "for_each"
        if not parent or (is_item and agent.is_workflow):
            useful -= {"mode"}
        if not parent or parent.is_workflow or agent.is_delegate:
            useful -= {"disallow_transfer_to_parent", "disallow_transfer_to_peers"}
        if agent.is_delegate or is_item:
            useful -= {"include_contents"}
        if agent.name == self.spec.root:
            useful -= {"require_confirmation"}
        if not delegates(self.spec, agent):
            useful -= {"delegation"}
        if not self.fields["agent_tools"].choices:  # type: ignore[attr-defined]
            useful -= {"agent_tools"}
        if agent.mode == "task":
            useful -= {"sub_agents"}
        return useful | ({"rule"} if delegators(self.spec, agent) else set())

    @property
    def next_slot(self) -> Slot | None:
        """Where to add a step or a sub-agent. A for_each's one step then becomes a sequence."""
        slots = [Slot(self.agent.name, "inside")]
        slots += [Slot(step, "after") for step in self.agent.members if self.agent.kind == "for_each"]
        return next((slot for slot in slots if positions.can_take(self.spec, slot)), None)

    def put(self, document: Document, name: str, value: Any) -> None:
        formerly_used = set(edits.used_tools(document))
        self._put_value(document, name, value)
        if name == "skills":
            choices.repin(document)
        if name == "tools":  # Only a remote agent has this field. Others have the Tools box.
            edits.declare_tools(document, ToolChoices(self.draft).shared, formerly_used=formerly_used)

    def _put_value(self, document: Document, name: str, value: Any) -> None:
        entry = edits.entry(document, self.agent.name)
        match name:
            case "name":
                self._rename(document, value)
            case "kind":
                self.row.shelved = edits.change_kind(entry, value, self.row.shelved)
            case "mode":
                set_or_drop(entry, name, None if value == "chat" else value)
            case "rule":
                put_rules(document, self.agent.name, value)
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

    def _rename(self, document: Document, name: str) -> None:
        if name != self.agent.name and (error := edits.check_name(document, name)):
            raise ValidationError(error)
        edits.rename(document, self.agent.name, name)
        self.row.name = name  # Draft.store matches rows by name, and this agent must keep its row.

    def _add_role_fields(self) -> None:
        default = model_label(self.spec.model) or "none yet"
        self.fields["model"] = model_field(f"Team default: {default}")
        self.fields["compaction"] = CompactionField(self.spec)
        tested = workflow.tested_path(self.agent, self.row.unapplied)
        self.suggestions = suggestions.for_agent(self.spec, self.agent, tested)
        self.fields["instruction"] = ProseField(widget=InstructionWidget(self.suggestions["paths"]))
        self.fields["kind"].help_text = kinds.get(self.agent.kind).summary
        modes = self._modes()
        self.fields["mode"] = cards("How does control come back?", modes, shows_values=False)
        if self.initial["mode"] not in modes:
            self.initial["mode"] = "single_turn"  # That is how a for_each runs a step that has no mode.
        if self.parent and not self.parent.is_workflow and not self.agent.is_delegate:
            self.fields["description"].label = f"When should {self.parent.name} hand over to it?"
        elif callers := delegators(self.spec, self.agent):
            who = callers[0].name if len(callers) == 1 else "other agents"
            self.fields["description"].label = f"When should {who} delegate to it?"

    def _modes(self) -> dict[str, labels.Term]:
        modes = dict(labels.STEP_MODES if self.parent and self.parent.is_workflow else labels.MODES)
        if self.agent.is_workflow and self.agent.mode != "task":
            del modes["task"]  # A task cannot have sub-agents.
        if self.parent and self.parent.kind == "for_each":
            del modes["chat"]
        return modes

    def _add_skill_fields(self) -> None:
        self.skill_choices = choices.skill_choices(self.spec)
        self.fields["skills"] = checklist(
            "Which skills does it have?", self.skill_choices, "teams/widgets/skill.html", ""
        )

    def _add_agent_fields(self) -> None:
        agent, spec = self.agent, self.spec
        above = _leading_to(spec, agent)
        callable_ = [name for name in spec.agents_by_name if name != spec.root and name not in above]
        free = [name for name in callable_ if name not in spec.parents and name not in agent.agent_tools]
        members = set(agent.members)
        others = [n for n in callable_ if n not in members and spec.agents_by_name[n].kind != "tool"]
        self.fields["sub_agents"] = self._agents(
            "Steps" if agent.is_workflow else "Sub-agents",
            [*agent.members, *free],
            "An unticked one stays in the team, unused.",
        )
        self.fields["agent_tools"] = self._agents(
            "Which other agents may it call?",
            [*others, *agent.agent_tools],
            "Wherever they sit in the team, they answer it once, like a tool.",
        )

    def _add_supervision_fields(self) -> None:
        agent, names = self.agent, delegates(self.spec, self.agent)
        shared = " The team’s own guards, in its settings, apply too." if self.spec.guards else ""
        rows = {row.name: row for row in self.draft.agents}
        urls = {
            name: reverse("teams:agent", args=[self.row.team_id, rows[name].pk, "rule"])
            for name in names
            if name in rows
        }
        self.fields["rule"] = RuleField(self.spec, agent)
        self.fields["delegation"] = DelegationField(agent, urls)
        self.fields["guards"] = GuardsField(
            [*agent.tools, *filter(None, [agent.tool]), *names], help_text=SYNTAX + shared
        )
        self.fields["hooks"] = HooksField()

    def _agents(self, label: str, names: list[str], help_text: str) -> forms.Field:
        missing = "There is no agent with this name."
        agents = [
            self.spec.agents_by_name.get(name) or AgentSpec(name=name, description=missing)
            for name in dict.fromkeys(names)
        ]
        return checklist(label, agents, "teams/widgets/agent.html", help_text if agents else "")


def _leading_to(spec: TeamSpec, agent: AgentSpec) -> set[str]:
    """The agent and all that can run it. If it called one of them, the team would have a cycle."""
    callers = defaultdict(list)
    for other in spec.agents:
        for name in (*other.members, *other.agent_tools):
            callers[name].append(other.name)
    found, queue = set(), [agent.name]
    while queue:
        found.add(name := queue.pop())
        queue += callers.pop(name, [])
    return found
