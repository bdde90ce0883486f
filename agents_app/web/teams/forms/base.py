"""The base of the forms that save a draft one field at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from agents_app.engine.issues import InvalidTeam, Issue
from agents_app.engine.text import clean
from agents_app.models import Agent, Team
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.teams import issues
from agents_app.web.teams.forms.groups import GroupsField


@dataclass(frozen=True)
class Control:
    """A field to render, with the issues to show under it."""

    field: forms.BoundField
    issues: list[Issue]


class DraftForm(forms.Form):
    """A form over part of a draft. An invalid value is kept as typed, in the owner's `unapplied`."""

    use_required_attribute = False

    def __init__(self, draft: Draft, owner: Team | Agent, initial: Document) -> None:
        super().__init__(initial=initial)
        self.draft = draft
        self.owner = owner

    def put(self, document: Document, name: str, value: Any) -> None:
        """Write one cleaned value into the document. May raise ValidationError."""
        raise NotImplementedError

    def apply(self, name: str, posted: QueryDict) -> None:
        """Store the posted value of one field in the draft."""
        typed = clean(dict(posted.lists()))
        self.owner.unapplied.pop(name, None)
        try:
            document = self.draft.document()
            self.put(document, name, clean(self.fields[name].clean(self._as_typed(name, typed).data)))
            self._store(document, name)
        except ValidationError as error:
            self._keep_unapplied(name, typed, error.messages[0])
        except InvalidTeam as error:
            self._keep_unapplied(name, typed, issues.text(error.issues[0]))

    def controls(self, names: list[str], found: list[Issue]) -> Iterator[Control]:
        for name in names:
            kept = self.owner.unapplied.get(name)
            field = self._as_typed(name, kept["typed"]) if kept else self[name]
            field.field.widget.attrs["aria-describedby"] = f"{field.auto_id}_notes"
            own = [issue for issue in found if issues.field_of(issue) == name]
            if isinstance(field.field, GroupsField):
                own = field.field.show(field.value(), own)
            if any(issue.is_error for issue in own):
                field.field.widget.attrs["aria-invalid"] = "true"
            yield Control(field, own)

    def _as_typed(self, name: str, typed: dict[str, list[str]]) -> forms.BoundField:
        """Bind only this field, so that the others keep showing the draft."""
        form = forms.Form(MultiValueDict(typed), use_required_attribute=False)
        form.fields[name] = self.fields[name]
        return form[name]

    def _keep_unapplied(self, name: str, typed: dict[str, list[str]], message: str) -> None:
        self.owner.unapplied[name] = {"typed": typed, "message": message}
        self._store(self.draft.document(), name)

    def _store(self, document: Document, name: str) -> None:
        """Consecutive saves of one field are undone together."""
        whose = f"{self.owner.name}’s" if isinstance(self.owner, Agent) else "the team’s"
        merge_key = f"{self.owner._meta.model_name}:{self.owner.pk}:{name}"
        self.draft.store(document, f"change {whose} {name.replace('_', ' ')}", merge_key=merge_key)


def set_or_drop(fields: Document, name: str, value: Any) -> None:
    if value is None or value == "":
        fields.pop(name, None)
    else:
        fields[name] = value
