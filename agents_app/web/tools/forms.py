"""A form for each kind of tool, one for an MCP server, and one for who may use a tool."""

import json
import re
from contextlib import suppress
from typing import Any, get_args

from django import forms
from django.db import transaction
from django.db.models import Q
from django.utils.text import capfirst

from agents_app.adapters.tools.mcp.servers import is_server_name
from agents_app.engine.media import FORM, MULTIPART, MediaType, content_type_in
from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.checks.tools import check_bind, check_body, check_headers, check_tool, check_url
from agents_app.engine.team.spec import NAME_PATTERN, BaseTool, FixedTool, HttpTool, McpTool, no_parameters
from agents_app.engine.text import counted, shorten
from agents_app.models import McpServer, Person, Tool
from agents_app.models.secrets import UnreadableSecret, origin
from agents_app.models.tools import HoldsSecretHeaders
from agents_app.runtime.tools import catalog, mcp, shared_keys
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.web.tools.fields import BindField, PlacementsField, SecretHeadersField
from agents_app.web.widgets.controls import TextOrJson
from agents_app.web.widgets.fields import LITERAL, JsonField, PairRowsField, ProseField, SchemaField

AUTO_ID = "tool_%s"  # In the builder, an agent's form has fields of the same names.
NAME_ATTRS = {**LITERAL, "autocomplete": "off"}
BODY_CHOICES = [("", "JSON"), (FORM, "A form (URL-encoded)"), (MULTIPART, "A multipart form")]


def address_field(placeholder: str, help_text: str) -> forms.Field:
    widget = forms.TextInput(attrs={"placeholder": placeholder, **LITERAL, "inputmode": "url"})
    return forms.CharField(label="Address", max_length=2000, widget=widget, help_text=help_text)


class HeadersForm(forms.Form):
    """The headers that an HTTP tool and an MCP server both have."""

    headers = PairRowsField("header", help_text="Anyone who can open this page can read these.")
    secret_headers = SecretHeadersField(
        help_text="For keys, such as Authorization with “Bearer KEY”. Values are encrypted and never "
        "shown again. Changing the address's host or port clears them.",
    )

    def load_secrets(self, row: HoldsSecretHeaders) -> None:
        """Show which of the secret headers in `initial` have a value in `row`."""
        self._saved: dict[str, str] = {}
        with suppress(UnreadableSecret):  # The page says so, and the values can be entered again.
            self._saved = row.secrets_for(self.initial.get("url", ""))
        self.initial["secret_headers"] = dict.fromkeys(self.initial.get("secret_headers", []), "")
        self.fields["secret_headers"].widget.saved = list(self._saved)
        self.lost_secrets = False

    def save_secrets(self, row: HoldsSecretHeaders) -> None:
        """Encrypt the values into `row`. An empty one keeps its saved value, unless the origin changed."""
        address, typed = self.cleaned_data["url"], self.cleaned_data["secret_headers"]
        saved = {name.lower(): value for name, value in self._saved.items()}
        kept = {n: saved[n.lower()] for n in typed if not typed[n] and n.lower() in saved}
        self.lost_secrets = bool(kept) and origin(address) != origin(self.initial["url"])
        entered = {name: value for name, value in typed.items() if value}
        row.keep_secrets(entered if self.lost_secrets else kept | entered, address)


class ToolForm(forms.Form):
    """The settings that every tool has. Each field is named after its key in the tool's definition."""

    timeout = forms.FloatField(
        label="Time-out, in seconds",
        min_value=0.01,
        max_value=3600,
        help_text="A call that takes longer gives the agent an error.",
    )
    require_confirmation = forms.BooleanField(
        label="Ask for approval before each call",
        required=False,
        help_text="The session waits until a user approves, edits or rejects the call.",
    )
    bind = BindField(
        label="Bound arguments",
        help_text="A parameter, and the value that fills it: {session.user} for the end user, a state key in "
        "braces, or a constant. The model is not shown it, and the call fails if the value is empty.",
    )
    lost_secrets = False
    rekeyed = 0  # how many other tools got a new key when this one was saved

    def __init__(self, data: Any, tool: BaseTool, person: Person | None, *, is_used: bool = False) -> None:
        """A new tool has an empty name."""
        self.tool = tool
        self.person = person
        self.is_used = is_used
        self.row = Tool.objects.filter(name=tool.name).first() or Tool(definition={})
        initial = {**dict(tool), "timeout": f"{tool.timeout:g}"}
        super().__init__(data, initial=initial, auto_id=AUTO_ID, use_required_attribute=False)
        self.prepare()

    def prepare(self) -> None:
        """Adjust the fields for this tool. Subclasses override it."""

    def clean(self) -> None:
        if not self.errors and (bind := self.cleaned_data["bind"]):
            (saved,) = Toolbox([self.tool]).tools.values()  # A function's parameters are not in its row.
            parameters = self.cleaned_data.get("parameters", saved.parameters)
            if error := check_bind(saved.model_copy(update={"parameters": parameters, "bind": bind})):
                self.add_error("bind", capfirst(error))

    def changes(self) -> dict[str, Any]:
        return dict(self.cleaned_data)

    def definition(self) -> dict[str, Any]:
        identity = {"name": self.tool.name, "kind": catalog.kind_of(self.tool)}
        return {**identity, **self.row.definition, **self.changes()}

    def unsaved(self) -> Tool:
        """The tool's row as saving would leave it."""
        self.row.definition = self.definition()
        return self.row

    @transaction.atomic
    def save(self) -> Tool:
        row = self.unsaved()
        if row.definition["name"] != self.tool.name:
            Tool.objects.filter(name=row.definition["name"]).delete()  # An example's tool gives its name up.
        row.save()
        return row


class BuiltinForm(ToolForm):
    def prepare(self) -> None:
        if BUILTINS[self.tool.name].require_confirmation:
            self.fields["require_confirmation"].disabled = True
            self.fields["require_confirmation"].help_text = "This tool always needs approval."


class DeclaredForm(ToolForm):
    """For a tool that teams copy into their documents, which is every kind but the built-in ones."""

    idempotent = forms.NullBooleanField(
        label="After a crash in mid-call", help_text="Run it again only if a second call can do no harm."
    )
    read_only = forms.BooleanField(
        label="It only reads",
        required=False,
        help_text="A call changes nothing outside the session, so an eval may run it for real.",
    )
    default_after_crash = "repeat it if it only reads"

    def prepare(self) -> None:
        self.fields["idempotent"].widget.choices = [
            ("unknown", f"The default: {self.default_after_crash}"),
            ("true", "Run it again"),
            ("false", "Ask the user"),
        ]

    def definition(self) -> dict[str, Any]:
        return catalog.entry(catalog.parse(super().definition()))


class NamedForm(DeclaredForm):
    """For a tool whose name and description can be edited."""

    name = forms.CharField(
        widget=forms.TextInput(attrs=NAME_ATTRS), help_text="Models call the tool by this name."
    )
    description = ProseField(
        rows=2,
        strip=False,  # Trimming a YAML block's last line break would make every team's copy differ.
        help_text="Tells a model what the tool does and when to call it.",
    )

    def prepare(self) -> None:
        super().prepare()
        if self.is_used:
            self.fields["name"].disabled = True
            self.fields["name"].help_text = "It cannot be renamed while a team uses it."

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not re.fullmatch(NAME_PATTERN, name):
            raise forms.ValidationError("Use up to 64 letters (a–z), digits, _ or -.")
        if name != self.tool.name and name in catalog.taken_names():
            raise forms.ValidationError(f"There is already a tool named “{name}”.")
        return name


class McpForm(NamedForm):
    def changes(self) -> dict[str, Any]:
        assert isinstance(self.tool, McpTool)
        remote_name = self.tool.remote_name
        return {**self.cleaned_data, "tool": "" if remote_name == self.cleaned_data["name"] else remote_name}


class ParametersForm(NamedForm):
    """For a tool whose parameters are edited on this page."""

    parameters = SchemaField(of_arguments=True, help_text="What a model fills in when it calls the tool.")

    def clean_parameters(self) -> dict[str, Any]:
        return self.cleaned_data["parameters"] or no_parameters()


class FixedForm(ParametersForm):
    result = ProseField(
        rows=5,
        is_code=True,
        strip=True,
        help_text="What every call returns: text, or JSON.",
    )
    default_after_crash = "run it again"

    def prepare(self) -> None:
        super().prepare()
        del self.fields["read_only"]  # A stand-in never does anything.
        result = self.initial["result"]
        if isinstance(result, dict | list):
            self.initial["result"] = json.dumps(result, ensure_ascii=False, indent=2)
        elif result is not None:
            text = TextOrJson().write(result)
            is_plain = text and text == text.strip() and not text.startswith(("{", "["))
            self.initial["result"] = text if is_plain else json.dumps(result, ensure_ascii=False)

    def clean_result(self) -> Any:
        text = self.cleaned_data["result"]
        if text.startswith(("{", "[")):
            return JsonField().clean(text)  # Mistyped JSON must not be accepted as text.
        return TextOrJson().read(text) if text else None


class HttpForm(HeadersForm, ParametersForm):
    method = forms.ChoiceField(choices=[(m, m) for m in get_args(HttpTool.model_fields["method"].annotation)])
    url = address_field(
        "https://api.example.com/weather/{city}",
        "A {name} is filled from that parameter.",
    )
    send = PlacementsField(
        label="Where parameters are sent",
        required=False,
        help_text="Any other that is not in the address goes in the query of a GET, or in the body.",
    )
    content_type = forms.ChoiceField(
        label="Send the body as",
        required=False,
        choices=BODY_CHOICES,
        help_text="For another format, such as XML, add a Content-Type header and one text parameter.",
    )

    def prepare(self) -> None:
        super().prepare()
        self.fields["read_only"].help_text += " A GET need not say so."
        self.load_secrets(self.row)
        self._sharing = shared_keys.sharing_with(self.row, self.person)
        if count := len(self._sharing):
            self.fields["share_keys"] = forms.BooleanField(
                label=f"Also change the key of the {counted(count, 'other tool')} with this key",
                required=False,
                initial=True,
                help_text=shorten(", ".join(row.name for row in self._sharing), 200),
            )
        # The choice is stored as the Content-Type header, so that header is not listed a second time.
        headers = dict(self.initial["headers"])
        if headers.get("Content-Type") in (FORM, MULTIPART):
            self.initial.update(content_type=headers.pop("Content-Type"), headers=headers)
        elif typed := content_type_in(headers):
            self._show_typed(typed)

    def _show_typed(self, content_type: str) -> None:
        """While a typed header sets the format, the empty choice says so in place of “JSON”."""
        field = self.fields["content_type"]
        assert isinstance(field, forms.ChoiceField)
        label = f"As the header below says: {MediaType.parse(content_type).name}"
        field.choices = [("", label), *BODY_CHOICES[1:]]

    def changes(self) -> dict[str, Any]:
        changes = {**self.cleaned_data, "secret_headers": list(self.cleaned_data["secret_headers"])}
        changes.pop("share_keys", None)
        if (chosen := changes.pop("content_type")) and content_type_in(changes["headers"]) is None:
            changes["headers"] = {**changes["headers"], "Content-Type": chosen}
        return changes

    def clean(self) -> None:
        chosen, typed = (
            self.cleaned_data.get("content_type"),
            content_type_in(self.cleaned_data.get("headers", {})),
        )
        if chosen and typed is not None and MediaType.parse(typed).name != chosen:
            self.add_error(
                "content_type", "The Content-Type header below names another format. Remove that header."
            )
        if not self.errors:
            tool = catalog.parse(self.definition())
            for field, error in check_tool(tool):
                self.add_error(field, capfirst(error))
            if isinstance(tool, HttpTool) and (body_error := check_body(tool)):
                self.add_error("headers", capfirst(body_error))

    def unsaved(self) -> Tool:
        self.save_secrets(self.row)
        return super().unsaved()

    @transaction.atomic
    def save(self) -> Tool:
        given = self.cleaned_data
        # A value that was typed for a new host must not reach the tools that stay on the old one.
        if given.get("share_keys") and origin(given["url"]) == origin(self.initial["url"]):
            changed = (
                shared_keys.store(row, given["secret_headers"], names) for row, names in self._sharing.items()
            )
            self.rekeyed = sum(changed)
        return super().save()


FORMS: dict[str, type[ToolForm]] = {
    "builtin": BuiltinForm,
    "python": DeclaredForm,
    "mcp": McpForm,
    "fixed": FixedForm,
    "http": HttpForm,
}


def blank(kind: str) -> BaseTool:
    """What the form of a new tool starts from."""
    if kind == "http":
        return HttpTool.model_construct(kind="http", name="", url="")
    return FixedTool.model_construct(kind="fixed", name="")


class ServerForm(HeadersForm):
    name = forms.CharField(
        widget=forms.TextInput(attrs=NAME_ATTRS), help_text="Teams refer to it by this name."
    )
    url = address_field("https://example.com/mcp", "Its streamable HTTP address, which often ends in /mcp.")

    def __init__(self, data: Any, row: McpServer) -> None:
        initial = {field: getattr(row, field) for field in self.declared_fields}
        super().__init__(data, initial=initial, auto_id=AUTO_ID, use_required_attribute=False)
        self.row = row
        self.fields["name"].disabled = row.pk is not None
        self.load_secrets(row)

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not is_server_name(name) or "/" in name:
            raise forms.ValidationError("Use up to 100 characters, with a letter among them and no slash.")
        if self.row.pk is None and name in mcp.Servers().names:
            raise forms.ValidationError(f"There is already a server named “{name}”.")
        return name

    def clean_url(self) -> str:
        if error := check_url(self.cleaned_data["url"]):
            raise forms.ValidationError(capfirst(error))
        return str(self.cleaned_data["url"])

    def clean(self) -> None:
        given = self.cleaned_data
        for field, error in check_headers(given.get("headers", {}), given.get("secret_headers", {})):
            self.add_error(field, capfirst(error))

    def save(self) -> McpServer:
        row, given = self.row, self.cleaned_data
        self.save_secrets(row)
        row.name, row.url, row.headers = given["name"], given["url"], given["headers"]
        row.secret_headers = list(given["secret_headers"])
        row.save()
        return row


class LimitForm(forms.Form):
    """Limits a tool to certain users."""

    is_limited = forms.BooleanField(label="Only certain people", required=False)
    people = forms.ModelMultipleChoiceField(
        Person.objects.none(), label="These people", required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, tool: BaseTool, data: Any = None) -> None:
        # A function or a built-in tool has no row until one of its settings is changed.
        blank = Tool(definition={"name": tool.name, "kind": catalog.kind_of(tool)})
        self.row = Tool.objects.filter(name=tool.name).first() or blank
        chosen = list(self.row.people.values_list("pk", flat=True)) if self.row.pk else []
        super().__init__(data, initial={"is_limited": self.row.is_limited, "people": chosen})
        field = self.fields["people"]
        assert isinstance(field, forms.ModelMultipleChoiceField)
        field.queryset = Person.objects.filter(Q(is_active=True) | Q(pk__in=chosen))

    @transaction.atomic
    def save(self) -> None:
        self.row.is_limited = self.cleaned_data["is_limited"]
        self.row.save()
        self.row.people.set(self.cleaned_data["people"] if self.row.is_limited else [])
