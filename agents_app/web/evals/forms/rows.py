"""A form field that holds a list of small forms, which form-rows.js adds, removes and changes the kind of.

A row's controls are named after a key of its own, so removing a row renames no other. Rows may hold rows.
"""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from django import forms

from agents_app.engine.evals.cases import InvalidEvals
from agents_app.engine.text import as_text
from agents_app.web.teams.forms.fields import as_row_text
from agents_app.web.widgets.controls import TextOrJson
from agents_app.web.widgets.fields import ProseField

PREFIX = "__row__"  # In a template of a row, the script replaces this with the new row's prefix.

Document = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    """One kind of row. Its fields are named as in an eval file, and the first is the main one."""

    label: str
    fields: Mapping[str, forms.Field]
    group: str = ""
    is_skipped_if_blank: bool = True


@dataclass(frozen=True)
class RowType:
    """The rows of one list, such as checks."""

    noun: str
    kinds: Mapping[str, Kind]
    kind_of: Callable[[Document], str | None] = lambda document: None  # None is the first kind
    validate: Callable[[Document], object] = lambda document: None  # raises InvalidEvals or ValidationError

    @property
    def key(self) -> str:
        return self.noun.replace(" ", "-")

    @property
    def first_kind(self) -> str:
        return next(iter(self.kinds))

    @property
    def templates(self) -> list["Row"]:
        return [Row(self, kind, PREFIX) for kind in self.kinds]


class DocumentForm(forms.Form):
    """A form whose fields are those of a part of an eval file. A field that is left blank is left out."""

    use_required_attribute = False

    def fill(self, document: Document) -> None:
        for name in self.fields.keys() & document.keys():
            is_value = isinstance(self.fields[name], ValueField)
            self.initial[name] = ValueField.write(document[name]) if is_value else document[name]

    def document(self) -> Document:
        return {name: value for name, value in self.cleaned_data.items() if self._keeps(name)}

    def _keeps(self, name: str) -> bool:
        return _is_given(self[name].data)

    def add_issues(self, error: InvalidEvals) -> None:
        """Show each of the engine's errors at the innermost field of its path that this form has."""
        for issue in error.issues:
            name = next((str(part) for part in reversed(issue.path) if part in self.fields), None)
            self.add_error(name, f"This {issue.detail}" if issue.subject else issue.message)


class Row(DocumentForm):
    template_name = "evals/forms/row.html"

    def __init__(
        self, type: RowType, kind: str | None, prefix: str, data: Any = None, files: Any = None
    ) -> None:
        super().__init__(data, files, prefix=prefix, empty_permitted=True)
        self.type, self.kind = type, kind if kind and kind in type.kinds else type.first_kind
        self.fields.update(deepcopy(dict(type.kinds[self.kind].fields)))

    @property
    def list_name(self) -> str:
        """The name under which the list's rows submit their prefixes, in their order."""
        return str(self.prefix).rpartition("-")[0]

    @property
    def is_skipped(self) -> bool:
        typed = (each for each in self if not isinstance(each.field, forms.BooleanField | forms.ChoiceField))
        return self.type.kinds[self.kind].is_skipped_if_blank and not any(_is_given(e.data) for e in typed)

    def has_changed(self) -> bool:
        """Django does not validate a form that may be empty and has not changed."""
        return not self.is_skipped

    def _keeps(self, name: str) -> bool:
        """The main field names the row's kind, so it stays even if it is an empty list."""
        return name == next(iter(self.fields)) or super()._keeps(name)

    def clean(self) -> None:
        if not self.errors:
            try:
                self.type.validate(self.document())
            except InvalidEvals as error:
                self.add_issues(error)


class Rows(forms.Widget):
    """Only reads the rows. The field's template draws them."""

    def __init__(self, type: RowType) -> None:
        super().__init__()
        self.type = type

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Row]:
        prefixes = dict.fromkeys(each for each in data.getlist(name) if each.startswith(f"{name}-"))
        return [Row(self.type, data.get(f"{prefix}-kind"), prefix, data, files) for prefix in prefixes]


class BoundRows(forms.BoundField):
    field: "RowsField"

    def rows(self) -> list[Row]:
        if self.form.is_bound:
            return list(self.data)
        rows, type = [], self.field.type
        for number, document in enumerate(self.field.as_documents(self.initial or ())):
            rows.append(row := Row(type, type.kind_of(document), f"{self.html_name}-{number}"))
            row.fill(document)
        return rows

    def own_errors(self) -> list[str]:
        """Each row shows its errors itself."""
        return [text for error in self.errors.as_data() if error.code != "in_row" for text in error.messages]


class RowsField(forms.Field):
    """Cleans to a list of documents. Its form must include evals/forms/row_templates.html once."""

    bound_field_class = BoundRows

    def __init__(self, type: RowType, *, at_most: int | None = None, **kwargs: Any) -> None:
        defaults: dict[str, Any] = {"required": False, "template_name": "evals/forms/rows.html"}
        super().__init__(widget=Rows(type), **defaults | kwargs)
        self.type, self.at_most = type, at_most

    def as_documents(self, initial: Any) -> Iterable[Document]:
        return list(initial)

    def to_python(self, value: list[Row] | None) -> Any:
        rows = [row for row in value or [] if not row.is_skipped]
        if not all(row.is_valid() for row in rows):
            raise forms.ValidationError(f"A {self.type.noun} has an error.", code="in_row")
        if self.at_most and len(rows) > self.at_most:
            raise forms.ValidationError(
                f"There are {len(rows):,} of these, and the limit is {self.at_most:,}."
            )
        return [row.document() for row in rows]


class TextField(ProseField):
    """Text that is kept as typed, but counts as missing if it is only spaces."""

    def validate(self, value: str) -> None:
        super().validate(value.strip())


class ValueField(ProseField):
    """Text, or any JSON value."""

    @staticmethod
    def write(value: Any) -> str:
        is_text = isinstance(value, str) and value and value == value.strip()
        return TextOrJson().write(value) if is_text else as_row_text(value) or '""'

    def clean(self, value: Any) -> Any:
        return TextOrJson().read(super().clean(as_text(value or "").strip()))


def _is_given(data: Any) -> bool:
    if isinstance(data, list):
        return any(not (isinstance(item, Row) and item.is_skipped) for item in data)
    return bool(data.strip()) if isinstance(data, str) else data is not None
