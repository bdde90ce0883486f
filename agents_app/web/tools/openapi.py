"""Importing an OpenAPI file. The server keeps nothing between the steps, so the file is sent twice."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.text import capfirst

from agents_app.adapters.files.text import UnreadableFile, check_size
from agents_app.adapters.tools.openapi.api import Api, Key, Operation, Server
from agents_app.adapters.tools.openapi.document import MAX_BYTES
from agents_app.engine.team.checks.tools import check_header, check_url
from agents_app.engine.text import counted
from agents_app.runtime.accounts import identity
from agents_app.runtime.tools import team_copies
from agents_app.runtime.tools.openapi import MAX_AT_ONCE, Answers, Imported, Importer, saved_value
from agents_app.web.tools import picker
from agents_app.web.tools.fields import SecretHeadersField
from agents_app.web.tools.forms import AUTO_ID, NAME_ATTRS
from agents_app.web.widgets.fields import ProseField

KEY_LABELS = {"plain": "Key", "bearer": "Bearer token", "basic": "Password"}


class SourceForm(forms.Form):
    file = forms.FileField(
        label="OpenAPI file",
        required=False,
        allow_empty_file=True,
        widget=forms.FileInput({"accept": ".json,.yaml,.yml"}),
        help_text=f"OpenAPI 3.0 or 3.1, as JSON or YAML, of up to {MAX_BYTES // 1_000_000} MB.",
    )
    text = ProseField(label="Or paste it", rows=7, is_code=True)
    api: Api

    def clean(self) -> None:
        file, text = self.cleaned_data.get("file"), self.cleaned_data.get("text", "")
        if self.errors:
            return
        if not (file or text.strip()):
            self.add_error("file", "Choose a file, or paste its text.")
            return
        try:
            check_size(MAX_BYTES, file.size if file else 0)
            self.api = Api(file.read() if file else text)
        except UnreadableFile as error:
            line = f"Line {error.line}: " if error.line else ""
            self.add_error("file" if file else "text", line + error.message)


class AddressInput(forms.TextInput):
    template_name = "tools/widgets/address.html"

    def __init__(self, suggestions: tuple[str, ...]) -> None:
        super().__init__({**NAME_ATTRS, "inputmode": "url", "placeholder": "https://api.example.com/v1"})
        self.suggestions = suggestions

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        return super().get_context(name, value, attrs) | {"suggestions": self.suggestions}


@dataclass(frozen=True)
class OperationRow:
    operation: Operation
    name: str
    is_imported: bool
    is_ticked: bool


class ImportForm(forms.Form):
    """Which operations to import, with an address for each of the file's servers and a value for each key."""

    operations = forms.MultipleChoiceField(error_messages={"required": "Tick at least one operation."})
    secret_headers = SecretHeadersField(
        label="Other secret headers",
        help_text="For a key that the file does not mention. Every tool sends them.",
    )
    as_new = forms.BooleanField(
        label="Add new tools, and leave those that were imported before as they are", required=False
    )

    def __init__(self, importer: Importer, data: Any = None) -> None:
        super().__init__(data, auto_id=AUTO_ID, use_required_attribute=False)
        self.importer, self.api = importer, importer.api
        self.servers = {f"address-{index}": server for index, server in enumerate(self.api.servers)}
        self.keys = {f"key-{index}": key for index, key in enumerate(self.api.keys)}
        self.fields["operations"].choices = [(each.label, each.label) for each in self.api.usable]  # type: ignore[attr-defined]
        saved: dict[str, str] = {}
        for name, server in self.servers.items():
            self.fields[name] = self._address_field(server)
            saved |= importer.saved_secrets(self.fields[name].initial, with_limited=True)
        for name, key in self.keys.items():
            if key.kind == "basic":
                self.fields[f"{name}-user"] = forms.CharField(
                    label="User name", required=False, widget=forms.TextInput(NAME_ATTRS)
                )
            self.fields[name] = _key_field(key, is_saved=bool(saved_value(key, saved)))
        others = importer.other_secret_headers
        self.initial["secret_headers"] = dict.fromkeys(others, "")
        self.fields["secret_headers"].widget.saved = [name for name in others if name.lower() in saved]

    @property
    def rows(self) -> list[OperationRow]:
        names, earlier = self.importer.names(), self.importer.earlier
        ticked = set(self["operations"].value() or [])
        return [
            OperationRow(each, names.get(each.label, ""), each.label in earlier, each.label in ticked)
            for each in self.api.operations
        ]

    @property
    def address_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.servers]

    @property
    def key_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith("key-")]

    def clean_operations(self) -> set[str]:
        chosen = set(self.cleaned_data["operations"])
        if len(chosen) > MAX_AT_ONCE:
            raise forms.ValidationError(f"{len(chosen):,} are ticked. Import up to {MAX_AT_ONCE} at a time.")
        return chosen

    def clean(self) -> None:
        given = self.cleaned_data
        used = {each.server for each in self.api.usable if each.label in given.get("operations", ())}
        addresses = {server: given.get(name, "") for name, server in self.servers.items() if server in used}
        for name, server in self.servers.items():
            if server in used and (error := _check_address(addresses[server])):
                self.add_error(name, capfirst(error))
        keys = {}
        for name, key in self.keys.items():
            secret, user = given.get(name, ""), given.get(f"{name}-user", "")
            if ":" in user:
                self.add_error(f"{name}-user", "A user name cannot hold a colon.")
            elif secret or user:
                keys[key] = key.header_value(secret, user)
                if error := check_header(key.header, keys[key]):
                    self.add_error(name, capfirst(error))
        self.answers = Answers(addresses, keys, given.get("secret_headers", {}), not given.get("as_new"))

    def save(self) -> list[Imported]:
        return self.importer.run(self.cleaned_data["operations"], self.answers)

    def _address_field(self, server: Server) -> forms.Field:
        address, label = self.importer.address_of(server), "Server address"
        if len(self.servers) > 1:
            first, *others = (each.label for each in self.api.usable if each.server == server)
            label += f" for {first}" + (f" and {len(others):,} more" if others else "")
        notes = ["Requests and keys go here, so check it."]
        if not address:
            notes = ["The file names no server, so enter the API’s address."]
        elif not address.startswith("http"):
            notes = [f"The file gives only “{address}”, so put the scheme and the host before it."]
        elif address not in server.addresses:
            named = f", and the file gives {server.addresses[0]}" if server.addresses[0] else ""
            notes.append(f"It is the address of the tools that are marked “update”{named}.")
        if server.variables:
            notes.append(f"In the file’s address, {'; '.join(server.variables)}.")
        return forms.CharField(
            label=label,
            required=False,
            initial=address,
            widget=AddressInput(server.addresses),
            help_text=" ".join(notes),
        )


def import_(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        template = "tools/openapi_source.html" if picker.is_inside(request) else "tools/openapi.html"
        return render(request, template, {"source": SourceForm(auto_id=AUTO_ID)})
    source = SourceForm(request.POST, request.FILES, auto_id=AUTO_ID)
    if not source.is_valid():
        return render(request, "tools/openapi_operations.html", {"source": source}, status=422)
    importer = Importer(source.api, identity.person_of(request))
    form = ImportForm(importer, request.POST if "is_read" in request.POST else None)
    if not picker.is_inside(request):  # There, a tick also gives the tool to the agent.
        form.initial["operations"] = [
            label for label, row in importer.earlier.items() if row not in importer.outsiders
        ]
    if not form.is_valid():
        return render(
            request, "tools/openapi_operations.html", {"form": form}, status=422 if form.is_bound else 200
        )
    results = form.save()
    names = [result.name for result in results if result.name]
    outdated = team_copies.outdated(names)
    if names and picker.is_inside(request):
        _report(request, results, outdated)
        return picker.saved(names)
    context = {"api": source.api, "results": results, "names": names, "outdated": outdated}
    response = render(request, "tools/openapi_result.html", context)
    response["HX-Retarget"], response["HX-Reswap"] = "#openapi", "outerHTML"
    return response


def _report(request: HttpRequest, results: list[Imported], outdated: list[team_copies.Outdated]) -> None:
    count = sum(not result.error for result in results)
    messages.success(request, f"Imported {counted(count, 'tool')}. {picker.describe(outdated)}".strip())
    for result in results:
        if result.error:
            messages.error(request, f"{result.operation.label} was not imported. {result.error}")


def _key_field(key: Key, *, is_saved: bool) -> forms.Field:
    placeholder = "Saved. Type to replace it" if is_saved else ""
    return forms.CharField(
        label=KEY_LABELS[key.kind] + (f" for {key.header}" if key.kind == "plain" else ""),
        required=False,
        strip=key.kind != "basic",
        # A secret is never sent back, so when the form returns with an error this input must stay as typed.
        widget=forms.PasswordInput(
            {"autocomplete": "new-password", "placeholder": placeholder, "hx-morph-skip": True}
        ),
        help_text=f"Encrypted, and sent as the secret header {key.header}.",
    )


def _check_address(address: str) -> str | None:
    if "{" in address or "}" in address:
        return "replace each {name} with its value."
    return "it cannot hold a “?” or a “#”." if {"?", "#"} & set(address) else check_url(address)
