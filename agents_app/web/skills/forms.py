"""The forms for creating and importing a skill, and for its Instructions and Files tabs."""

from typing import Any

from django import forms

from agents_app.adapters.files.text import UnreadableFile
from agents_app.adapters.skills import manifest, reading, renaming, sources, trees
from agents_app.adapters.skills.patterns import PATTERNS
from agents_app.engine.issues import Place
from agents_app.engine.skills import package
from agents_app.engine.skills.package import MANIFEST
from agents_app.models import Skill
from agents_app.web.labels import Term
from agents_app.web.widgets.fields import LITERAL, ProseField, cards
from agents_app.web.widgets.uploads import FolderField, FolderInput, ImportForm, UploadField

MAX_EDITED_BYTES = 200_000  # bytes


class DescriptionField(ProseField):
    """Typed on several lines, and stored as one."""

    def to_python(self, value: Any) -> str:
        return " ".join(super().to_python(value).split())


def description_field() -> forms.Field:
    return DescriptionField(
        rows=3,
        required=True,
        label="What does it do, and when is it to be used?",
        max_length=manifest.MAX_DESCRIPTION_LENGTH,
        help_text="Unless the skill is preloaded, a model chooses it by this and the name alone.",
    )


class PathField(forms.CharField):
    widget = forms.TextInput(LITERAL)

    def to_python(self, value: Any) -> str:
        typed = super().to_python(value)
        try:
            return reading.checked_path(typed) if typed else ""
        except UnreadableFile as error:
            raise forms.ValidationError(error.message) from None


class NewSkillForm(forms.Form):
    name = forms.CharField(
        max_length=manifest.MAX_NAME_LENGTH,
        help_text="Such as meeting-notes. Teams and models know the skill by it, so it cannot be changed.",
        widget=forms.TextInput({**LITERAL, "autofocus": True}),
    )
    description = description_field()
    pattern = cards(
        "Start from",
        {key: Term(pattern.words, pattern.meaning) for key, pattern in PATTERNS.items()},
        shows_values=False,
        initial=next(iter(PATTERNS)),
    )

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not manifest.is_standard_name(name):
            raise forms.ValidationError(
                "Use lower-case letters and digits, with single hyphens between them."
            )
        if Skill.objects.filter(name=name).exists():
            raise forms.ValidationError(
                f"Another skill is already named “{name}”. Choose a new name, or update that skill."
            )
        return name


class SkillImportForm(ImportForm):
    file = UploadField(
        label="A file",
        help_text="A SKILL.md, or a zip of one skill or of many.",
        widget=forms.FileInput({"accept": ".md,.zip,.skill"}),
        limit=sources.MAX_ZIP_BYTES,
    )
    folder = FolderField(
        label="Or a folder",
        help_text="One skill, or a tree of them. Only the folders that have a SKILL.md are sent.",
        widget=FolderInput([MANIFEST], limit=trees.MAX_BYTES),
        limit=sources.MAX_ZIP_BYTES,
    )

    def tree(self) -> trees.Tree:
        """Raises Refused."""
        if file := self.cleaned_data["file"]:
            return sources.from_upload(file.name, file)
        folder = self.cleaned_data["folder"]
        tree = sources.from_files(folder.files)
        tree.notes.extend(trees.ignored_note(Place(path)) for path in folder.unsent)
        return tree


class InstructionsForm(forms.Form):
    description = description_field()
    instructions = ProseField(rows=20, is_code=True)


class AboutForm(forms.ModelForm[Skill]):
    class Meta:
        model = Skill
        fields = ["owner", "status"]


class FileForm(forms.Form):
    """Adds a file or, if `opened` names one, edits or renames it."""

    path = PathField(help_text="Such as references/style.md, assets/template.md or scripts/count.py.")
    text = ProseField(label="Content", rows=20, is_code=True)

    def __init__(self, skill: package.Skill, opened: str, data: Any) -> None:
        self.stored_text = reading.text_of(skill, opened, MAX_EDITED_BYTES)
        super().__init__(data, initial={"path": opened, "text": self.stored_text or ""})
        self.skill, self.opened = skill, opened
        if opened in skill.resources:
            self.fields["path"].help_text = "If you rename it, the rules and SKILL.md follow."
        if opened and self.stored_text is None:
            del self.fields["text"]

    def clean_path(self) -> str:
        path: str = self.cleaned_data["path"]
        if path != self.opened and path in self.skill.files:
            raise forms.ValidationError("The skill already has a file of that name.")
        return path

    def changes(self) -> dict[str, bytes | None]:
        text = self.cleaned_data.get("text")
        is_kept = text is None or text == self.stored_text
        content = self.skill.files[self.opened] if is_kept else str(text).encode()
        path = self.cleaned_data["path"]
        if not self.opened:
            return {path: content}
        return {**renaming.follow(self.skill, self.opened, path), self.opened: None, path: content}


class UploadForm(forms.Form):
    file = forms.FileField(label="Upload a file", allow_empty_file=True)
    folder = PathField(label="Into the folder", required=False, initial="references")

    def clean_file(self) -> Any:
        if (file := self.cleaned_data["file"]).size > reading.MAX_BYTES:
            raise forms.ValidationError(f"A skill holds at most {reading.MAX_BYTES // 10**6} MB.")
        return file
