"""Importing cases: from eval files at once, or from a spreadsheet after its columns are mapped."""

import base64
from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from agents_app.adapters.files import eval_tables, evals, issues
from agents_app.adapters.files.adk_evals import CONFIG_FILE
from agents_app.adapters.files.eval_tables import TARGETS, Table
from agents_app.adapters.files.issues import FoundEvals
from agents_app.adapters.files.text import MAX_BYTES
from agents_app.engine.commands import Refused
from agents_app.engine.evals.cases import Case, EvalFile
from agents_app.engine.evals.warnings import check_cases
from agents_app.engine.issues import Issue, Place
from agents_app.engine.text import clean_text, counted, join_names, shorten
from agents_app.models import Team
from agents_app.runtime.evals import sets
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.evals.forms.destination import NEW, DestinationForm

PREVIEWED_ROWS = 5
MAX_ISSUES_SHOWN = 200

COLUMN_CHOICES = [
    ("", "Leave it out"),
    ("The case", [(key, target.label) for key, target in TARGETS.items() if not target.is_check]),
    ("A check", [(key, target.label) for key, target in TARGETS.items() if target.is_check]),
]


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.Field):
    """Cleans to each file's content, by its name."""

    def to_python(self, value: "list[UploadedFile[bytes]] | None") -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for upload in value or []:
            if (name := clean_text(upload.name or "")) in files:
                raise forms.ValidationError(f"Two files are named {name}. Import them one at a time.")
            if (upload.size or 0) > MAX_BYTES:
                raise forms.ValidationError(f"{name} is larger than the limit of {MAX_BYTES / 1e6:g} MB.")
            files[name] = upload.read()
        return files


class ImportForm(DestinationForm):
    replaces = forms.BooleanField(
        label="Replace the cases that it has", required=False, help_text="Earlier runs keep their own copies."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["name"].widget.attrs["placeholder"] = "By default, the name that the file gives it"


class UploadForm(ImportForm):
    uploads = FilesField(
        label="Files",
        widget=FilesInput({"accept": ".yaml,.yml,.json,.csv,.tsv", "multiple": True}),
        error_messages={"required": "Choose a file."},
    )

    def clean_uploads(self) -> dict[str, bytes]:
        files: dict[str, bytes] = self.cleaned_data["uploads"]
        if len(files) > 1 and any(map(evals.is_table, files)):
            raise forms.ValidationError("Import a CSV file by itself, so that you can map its columns.")
        if files.keys() == {CONFIG_FILE}:
            raise forms.ValidationError(
                f"{CONFIG_FILE} has no cases. Choose its eval files together with it."
            )
        return files


class ColumnsForm(ImportForm):
    """It carries the file from one request to the next, so the server keeps nothing until the import."""

    filename = forms.CharField(widget=forms.HiddenInput)
    content = forms.CharField(widget=forms.HiddenInput)  # in Base64

    def add_columns(self, table: Table) -> None:
        for number, (column, key) in enumerate(
            zip(table.columns, eval_tables.guess_mapping(table), strict=True)
        ):
            self.fields[f"column-{number}"] = forms.ChoiceField(
                label=shorten(column, 60), choices=COLUMN_CHOICES, required=False, initial=key
            )

    @property
    def columns(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith("column-")]


@require_http_methods(["GET", "HEAD", "POST"])
def upload(request: HttpRequest, team_id: int) -> HttpResponse:
    """`?set=` names the set that is chosen at first."""
    team = get_object_or_404(Team, pk=team_id)
    given = (request.POST, request.FILES) if request.method == "POST" else ()
    form = UploadForm(team, *given, initial={"eval_set": request.GET.get("set", NEW)})
    errors: list[Issue] = []
    if form.is_valid():
        files = form.cleaned_data["uploads"]
        try:
            if evals.is_table(filename := next(iter(files))):
                content = base64.b64encode(files[filename]).decode()
                initial = {**form.cleaned_data, "filename": filename, "content": content}
                return _columns_page(request, ColumnsForm(team, initial=initial), filename, files[filename])
            found = [
                evals.from_upload(name, data, files) for name, data in files.items() if name != CONFIG_FILE
            ]
            return _store(request, form, found)
        except issues.Refused as refused:
            errors = refused.issues[:MAX_ISSUES_SHOWN]
    return render(request, "evals/import.html", {"team": team, "form": form, "issues": errors})


def map_columns(request: HttpRequest, team_id: int) -> HttpResponse:
    """Show what a mapping makes of the file. Only the Import button stores it."""
    form = ColumnsForm(get_object_or_404(Team, pk=team_id), request.POST)
    try:
        data = base64.b64decode(request.POST.get("content", ""))
        return _columns_page(request, form, clean_text(request.POST.get("filename", "")), data)
    except (ValueError, issues.Refused):
        messages.error(request, "Choose the file again.")
        return redirect("evals:import", team_id)


def _columns_page(request: HttpRequest, form: ColumnsForm, filename: str, data: bytes) -> HttpResponse:
    """Raises Refused if the file is no table."""
    with issues.refusing_unreadable(filename):
        table = eval_tables.read(data)
    form.add_columns(table)
    mapping = [field.value() or "" for field in form.columns]
    cases: Sequence[Case] = ()
    try:
        found = eval_tables.convert(filename, table, evals.name_from(filename), mapping)
        found.notes.extend(_left_out(filename, table, mapping))
        if "import" in request.POST and form.is_valid():
            return _store(request, form, [found])
        cases = found.check().cases
        reported = found.locate(check_cases(cases, Draft(form.team).spec))
    except issues.Refused as refused:
        reported = refused.issues
    samples = table.rows[:PREVIEWED_ROWS]
    context = {
        "team": form.team,
        "form": form,
        "filename": filename,
        "table": table,
        "columns": [(field, [row.cells[n] for row in samples]) for n, field in enumerate(form.columns)],
        "cases": cases[:PREVIEWED_ROWS],
        "issues": reported[:MAX_ISSUES_SHOWN],
    }
    return render(request, "evals/columns.html", context)


def _left_out(filename: str, table: Table, mapping: Sequence[str]) -> list[Issue]:
    notes, place = [], Place(filename, table.header_row)
    if table.header_row > 1:
        notes.append(f"Row {table.header_row} is the header, and anything above it is left out.")
    if columns := [
        f"“{shorten(name, 40)}”" for name, key in zip(table.columns, mapping, strict=True) if not key
    ]:
        notes.append(f"{counted(len(columns), 'column')} left out: {join_names(columns, 20)}.")
    return [Issue.in_file(place, note, "note") for note in notes]


def _store(request: HttpRequest, form: ImportForm, found: list[FoundEvals]) -> HttpResponse:
    """Store the cases of all the files, or of none. Raises Refused, with the errors of them all."""
    spec, files, reported = Draft(form.team).spec, list[EvalFile](), list[Issue]()
    for each in found:
        try:
            files.append(file := each.check())
            reported += each.locate(check_cases(file.cases, spec))
        except issues.Refused as refused:
            reported += refused.issues
    if len(files) < len(found):
        raise issues.Refused(reported)
    if not (cases := [case for file in files for case in file.cases]):
        raise issues.Refused.at(Place(), "There is no case to import.")
    try:
        with transaction.atomic():
            eval_set = form.chosen or sets.create(form.team, form.cleaned_data["name"] or files[0].name)
            (sets.replace_cases if form.cleaned_data["replaces"] else sets.add_cases)(eval_set, cases)
    except Refused as refusal:
        raise issues.Refused.at(Place(), str(refusal)) from None
    if not reported:
        messages.success(request, f"Imported {counted(len(cases), 'case')}.")
        return redirect("evals:set", eval_set.pk)
    context = {"team": form.team, "eval_set": eval_set, "count": len(cases), "issue_count": len(reported)}
    return render(request, "evals/imported.html", {**context, "issues": reported[:MAX_ISSUES_SHOWN]})
