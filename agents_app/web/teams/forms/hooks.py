"""An agent's hooks, chosen by name from those that this server has."""

from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict

from agents_app.runtime.tools.catalog import python_functions
from agents_app.web.teams.forms.groups import Group, GroupsField
from agents_app.web.words import HOOK_POINTS


class HooksField(GroupsField):
    template = "teams/widgets/hooks.html"

    def stored_groups(self, value: Any) -> list[Group]:
        return [_choices(initial=value)]

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        return [_choices(data=data)]

    def assemble(self, groups: list[Group]) -> dict[str, Any]:
        return groups[0].values()


def _choices(**source: Any) -> Group:
    """A point with nothing to choose from is left out. A name that this server lacks stays chosen."""
    group, hooks = Group("Hooks", (), "hooks", **source), python_functions().hooks
    for point, label in HOOK_POINTS.items():
        chosen = group.data.get(group.add_prefix(point)) or group.initial.get(point)
        offered = sorted(name for name, hook in hooks.items() if hook.point == point)
        if names := dict.fromkeys(filter(None, [*offered, chosen])):
            group.fields[point] = forms.ChoiceField(
                label=label,
                required=False,
                choices=[("", "None"), *((name, name) for name in names)],
                help_text=hooks[chosen].description.partition("\n")[0] if chosen in offered else "",
            )
    return group
