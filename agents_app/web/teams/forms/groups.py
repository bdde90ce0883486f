"""A field that is made of small forms, such as a row for each guard. It is saved as a whole."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.datastructures import MultiValueDict

from agents_app.engine.issues import Path
from agents_app.web.teams.issues import Remark


@dataclass(frozen=True)
class Posted:
    """What was posted, as opposed to the value in the draft."""

    data: MultiValueDict[str, str]


@dataclass(frozen=True)
class Input:
    field: forms.BoundField
    notes: list[tuple[str, str]]  # the tone and text of each problem


class Group(forms.Form):
    """Its inputs have no ids, so that a row can be added or removed in the browser."""

    use_required_attribute = False

    def __init__(
        self, title: str, place: Path, prefix: str, *, data: Any = None, initial: Any = None
    ) -> None:
        super().__init__(data, initial=initial, prefix=prefix, auto_id=False)
        self.title, self.place = title, place
        self.remarks: list[Remark] = []

    def values(self) -> dict[str, Any]:
        """Without the empty ones, which leave their defaults."""
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}

    def claims(self, remark: Remark) -> bool:
        within = remark.within
        return within == self.place or (within[:-1] == self.place and within[-1] in self.fields)

    @property
    def own_remarks(self) -> list[Remark]:
        return [remark for remark in self.remarks if remark.within == self.place]

    @property
    def inputs(self) -> dict[str, Input]:
        return {field.name: self._input(field) for field in self}

    def _input(self, field: forms.BoundField) -> Input:
        notes = [("bad", str(error)) for error in field.errors]
        notes += [(each.tone, each.text) for each in self.remarks if each.within == (*self.place, field.name)]
        if any(tone == "bad" for tone, _ in notes):
            field.field.widget.attrs["aria-invalid"] = "true"
        return Input(field, notes)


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
        raise NotImplementedError

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        raise NotImplementedError

    def assemble(self, groups: list[Group]) -> Any:
        """The value that valid groups amount to."""
        raise NotImplementedError

    def to_python(self, value: Any) -> Any:
        groups = [group for group in self.typed_groups(value.data) if group.is_bound]
        for group in groups:
            for field in group:
                if field.errors:
                    raise ValidationError(f"{group.title}, {str(field.label).lower()}: {field.errors[0]}")
        return self.assemble(groups)

    def show(self, value: Any, remarks: list[Remark]) -> list[Remark]:
        """Put each remark beside the input that it is about, and return those that are about none."""
        if isinstance(value, Posted):
            # The draft's problems are about rows that may have moved since.
            self.shown = self.typed_groups(value.data)
            is_explained = any(group.errors for group in self.shown)
            return [] if is_explained else [remark for remark in remarks if not remark.within]
        self.shown = self.stored_groups(value)
        for group in self.shown:
            group.remarks = [remark for remark in remarks if remark.within and group.claims(remark)]
        return [remark for remark in remarks if not any(remark in group.remarks for group in self.shown)]
