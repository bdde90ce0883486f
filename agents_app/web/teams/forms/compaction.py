"""The field for a team's or an agent's compaction."""

from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict

from agents_app.engine.team.spec import Compaction, TeamSpec
from agents_app.runtime.connections import model_choices
from agents_app.web.teams.forms.fields import number
from agents_app.web.teams.forms.groups import Group, GroupsField

ON, OFF, INHERIT = "on", "off", "inherit"
WAYS = {ON: "Summarise older messages", OFF: "Leave older messages out"}


class CompactionGroup(Group):
    keep_turns = number(forms.IntegerField, label="Earlier turns kept word for word")
    model = forms.CharField(label="Model that summarises", required=False)


class CompactionField(GroupsField):
    """For an agent, `team` is the team whose setting it has unless it chooses its own."""

    template = "teams/widgets/compaction.html"

    def __init__(self, team: TeamSpec | None = None) -> None:
        super().__init__(label="When a conversation outgrows the model")
        self._ways = WAYS
        if team:
            inherited = WAYS[ON if team.compaction and team.compaction.enabled else OFF]
            self._ways = {INHERIT: f"Team default: {inherited.lower()}", **WAYS}

    def stored_groups(self, value: Any) -> list[Group]:
        settings = Compaction.model_validate(value or {})
        unset = INHERIT if INHERIT in self._ways else OFF
        way = unset if value is None else ON if settings.enabled else OFF
        return [self._group(settings.model, initial={**dict(settings), "way": way})]

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        return [self._group(data.get("compaction-model", ""), data=data)]

    def to_python(self, value: Any) -> Any:
        # The other inputs are hidden unless it is on, so an error in them must not keep it from going off.
        way = value.data.get("compaction-way")
        if way == OFF:
            return {"enabled": False} if INHERIT in self._ways else None
        return None if way == INHERIT else super().to_python(value)

    def assemble(self, groups: list[Group]) -> dict[str, Any]:
        chosen = {name: value for name, value in groups[0].values().items() if name != "way"}
        return {"keep_turns": Compaction().keep_turns, **chosen}

    def _group(self, model: str, **values: Any) -> Group:
        group = CompactionGroup("Compaction", (), "compaction", **values)
        models = {"": "The agent’s own", **dict(model_choices())}
        group.fields["way"] = forms.ChoiceField(label="What happens", choices=self._ways)
        models.setdefault(model, model)  # A team file may name any model.
        group.fields["model"].widget = forms.Select(choices=[*models.items()])
        return group
