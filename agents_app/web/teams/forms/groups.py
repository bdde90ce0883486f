"""A field that is made of small forms, such as a row for each guard. It is saved as a whole."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.datastructures import MultiValueDict

from agents_app.engine.issues import Issue, Path
from agents_app.web.teams.issues import path_in_field


@dataclass(frozen=True)
class Posted:
    """Wraps posted data, to tell it apart from a value that is stored in the draft."""

    data: MultiValueDict[str, str]


@dataclass(frozen=True)
class Input:
    field: forms.BoundField
    issues: list[Issue]


class Group(forms.Form):
    """One of the small forms in a GroupsField. `path` locates it within that field's value.

    The inputs have no ids, so that the browser can add or remove a group.
    """

    use_required_attribute = False

    def __init__(self, title: str, path: Path, prefix: str, *, data: Any = None, initial: Any = None) -> None:
        super().__init__(data, initial=initial, prefix=prefix, auto_id=False)
        self.title, self.path = title, path
        self.issues: list[Issue] = []

    def values(self) -> dict[str, Any]:
        """The cleaned values. Empty ones are left out, so that their defaults apply."""
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}

    def owns(self, issue: Issue) -> bool:
        """Whether the issue is about this group or one of its inputs."""
        path = path_in_field(issue)
        return bool(path) and (path == self.path or (path[:-1] == self.path and path[-1] in self.fields))

    @property
    def own_issues(self) -> list[Issue]:
        """The issues that are about the group as a whole."""
        return [issue for issue in self.issues if path_in_field(issue) == self.path]

    @property
    def inputs(self) -> dict[str, Input]:
        return {field.name: self._input(field) for field in self}

    def _input(self, field: forms.BoundField) -> Input:
        issues = [issue for issue in self.issues if path_in_field(issue) == (*self.path, field.name)]
        if field.errors or any(issue.is_error for issue in issues):
            field.field.widget.attrs["aria-invalid"] = "true"
        return Input(field, issues)


class GroupsWidget(forms.Widget):
    use_fieldset = True

    def __init__(self, field: "GroupsField") -> None:
        super().__init__()
        self.field, self.template_name = field, field.template

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Posted:
        return Posted(data)

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        return {"field": self.field, "groups": self.field.shown}


class GroupsField(forms.Field):
    template: str

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(required=False, widget=GroupsWidget(self), **kwargs)
        self.shown: list[Group] = []

    def stored_groups(self, value: Any) -> list[Group]:
        """Unbound groups that show the draft's value."""
        raise NotImplementedError

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        """Groups bound to the posted data."""
        raise NotImplementedError

    def assemble(self, groups: list[Group]) -> Any:
        """Combine valid groups into the field's value."""
        raise NotImplementedError

    def to_python(self, value: Any) -> Any:
        groups = [group for group in self.typed_groups(value.data) if group.is_bound]
        for group in groups:
            for field in group:
                if field.errors:
                    raise ValidationError(f"{group.title}, {str(field.label).lower()}: {field.errors[0]}")
        return self.assemble(groups)

    def show(self, value: Any, issues: list[Issue]) -> list[Issue]:
        """Build the groups to render and give each its issues. Returns the issues that no group owns."""
        if isinstance(value, Posted):
            # The draft's issues refer to the stored rows, and the typed rows may be in another order.
            self.shown = self.typed_groups(value.data)
            is_explained = any(group.errors for group in self.shown)
            return [] if is_explained else [issue for issue in issues if not path_in_field(issue)]
        self.shown = self.stored_groups(value)
        for group in self.shown:
            group.issues = [issue for issue in issues if group.owns(issue)]
        return [issue for issue in issues if not any(issue in group.issues for group in self.shown)]
