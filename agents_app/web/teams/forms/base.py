from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from agents_app.engine.issues import InvalidTeam
from agents_app.engine.text import clean
from agents_app.models import Agent, Team
from agents_app.runtime.teams.drafts import Document, Draft
from agents_app.web.teams.forms.groups import GroupsField
from agents_app.web.teams.issues import Remark, plain


@dataclass(frozen=True)
class Control:
    field: forms.BoundField
    remarks: list[Remark]


class DraftForm(forms.Form):
    """A form over part of a draft. A value that does not fit its field is kept as typed, beside the draft."""

    use_required_attribute = False

    def __init__(self, draft: Draft, owner: Team | Agent, initial: Document) -> None:
        super().__init__(initial=initial)
        self.draft = draft
        self.owner = owner

    def put(self, document: Document, name: str, value: Any) -> None:
        """Write one cleaned value into the document. May raise ValidationError."""
        raise NotImplementedError

    def apply(self, name: str, posted: QueryDict) -> None:
        typed = clean(dict(posted.lists()))
        self.owner.unapplied.pop(name, None)
        try:
            document = self.draft.document()
            self.put(document, name, clean(self.fields[name].clean(self._as_typed(name, typed).data)))
            self.draft.store(document)
        except ValidationError as error:
            self._keep(name, typed, error.messages[0])
        except InvalidTeam as error:
            self._keep(name, typed, plain(error.issues[0]))
        self.owner.save()

    def controls(self, names: list[str], remarks: list[Remark]) -> Iterator[Control]:
        for name in names:
            kept = self.owner.unapplied.get(name)
            field = self._as_typed(name, kept["typed"]) if kept else self[name]
            field.field.widget.attrs["aria-describedby"] = f"{field.auto_id}_notes"
            own = [remark for remark in remarks if remark.field == name]
            if isinstance(field.field, GroupsField):
                own = field.field.show(field.value(), own)
            if any(remark.is_error for remark in own):
                field.field.widget.attrs["aria-invalid"] = "true"
            yield Control(field, own)

    def _as_typed(self, name: str, typed: dict[str, list[str]]) -> forms.BoundField:
        form = forms.Form(MultiValueDict(typed), use_required_attribute=False)
        form.fields[name] = self.fields[name]
        return form[name]

    def _keep(self, name: str, typed: dict[str, list[str]], message: str) -> None:
        self.owner.unapplied[name] = {"typed": typed, "message": message}
        self.draft.touch()


def set_or_drop(fields: Document, name: str, value: Any) -> None:
    if value is None or value == "":
        fields.pop(name, None)
    else:
        fields[name] = value
