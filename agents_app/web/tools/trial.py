"""Trying a tool as the form beside it has it: one real call, outside any session."""

import json
import time
from hashlib import sha256
from typing import Any

from asgiref.sync import sync_to_async
from django import forms
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from agents_app.engine.effects import ToolRequest
from agents_app.engine.files.references import clean_name, size_text
from agents_app.engine.team.builtin_tools import RUN_CODE
from agents_app.engine.team.spec import BuiltinTool
from agents_app.runtime.accounts import identity, tool_permissions
from agents_app.runtime.tools import catalog, code
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.web.tools.forms import FORMS, blank
from agents_app.web.widgets.arguments import ArgumentsForm
from agents_app.web.widgets.controls import TextOrJson
from agents_app.web.widgets.fields import PairRowsField

MAX_SHOWN_LENGTH = 50_000
_DRAWN_SETTINGS = ("parameters", "require_confirmation", "timeout")


class StateForm(forms.Form):
    state = PairRowsField("state key", help_text="What the function finds in the session's state.")

    def clean_state(self) -> dict[str, Any]:
        return {key: TextOrJson().read(text) for key, text in self.cleaned_data["state"].items()}


class Trial:
    """The Try it form of one tool."""

    def __init__(self, toolbox: Toolbox, name: str, url: str, data: Any = None) -> None:
        function = toolbox.function(name)
        self.toolbox, self.url = toolbox, url
        self.mistakes: list[str] = []  # in the tool's settings, which keep it from being run
        self.tool = toolbox.tools[name]
        self.arguments = ArgumentsForm(self.tool.parameters, data)
        self.state = StateForm(data) if function and function.uses_state else None
        runs_code = isinstance(self.tool, BuiltinTool) and name == RUN_CODE.name
        self.needs_approval = self.tool.require_confirmation or (runs_code and code.needs_approval())

    @property
    def schema(self) -> str:
        """The full schema, which shows what the fields cannot, such as the keys of objects in a list."""
        return _pretty(self.tool.parameters)

    @property
    def digest(self) -> str:
        """Changes whenever this form must be drawn again."""
        shown = [self.tool.parameters, self.tool.require_confirmation, float(self.tool.timeout)]
        return sha256(json.dumps(shown).encode()).hexdigest()[:16]

    def is_valid(self) -> bool:
        return (
            not self.mistakes and self.arguments.is_valid() and (self.state is None or self.state.is_valid())
        )

    async def outcome(self, is_approved: bool) -> dict[str, Any]:
        state = self.state.cleaned_data["state"] if self.state else {}
        started = time.monotonic()
        request = ToolRequest(
            "", self.tool.name, self.arguments.arguments, state, needed_approval=is_approved
        )
        result = await self.toolbox.run(request)
        text = _pretty(result.value) if result.error is None else result.error
        return {
            "failed": result.error is not None,
            "milliseconds": round((time.monotonic() - started) * 1000),
            "text": text[:MAX_SHOWN_LENGTH],
            "left_out": max(0, len(text) - MAX_SHOWN_LENGTH),
            "changes": [(key, _pretty(value)) for key, value in result.changes.items()],
            "files": [(clean_name(file.name), size_text(len(file.data))) for file in result.new_files],
        }


@require_POST
async def run(request: HttpRequest, name: str = "", kind: str = "") -> HttpResponse:
    """Run the tool named `name`, or a new one of `kind`. With `redraw`, only fit the form to its settings."""
    trial = await sync_to_async(_trial)(request, name, kind)
    if "redraw" in request.POST:
        return await sync_to_async(_redraw)(request, trial)
    outcome = await trial.outcome("approved" in request.POST) if trial.is_valid() else None
    context = {"trial": trial, "outcome": outcome}
    return await sync_to_async(render)(request, "tools/trial.html", context, status=200 if outcome else 422)


def _trial(request: HttpRequest, name: str, kind: str) -> Trial:
    tool, me = blank(kind) if kind else catalog.all_tools().get(name), identity.person_of(request)
    if tool is None:
        raise Http404("There is no tool with this name.")
    toolbox, mistakes = Toolbox([tool]), []
    if kind or ("has_settings" in request.POST and tool_permissions.may_change(me, [name])):
        # A disabled input is not sent, and that is how a tool that teams use keeps its name.
        form = FORMS[catalog.kind_of(tool)](
            request.POST, tool, me, is_used=bool(name) and "name" not in request.POST
        )
        if form.is_valid():
            toolbox = Toolbox.of_unsaved(form.unsaved())
        else:
            drawn = {key: value for key, value in form.cleaned_data.items() if key in _DRAWN_SETTINGS}
            toolbox = Toolbox([tool.model_copy(update=drawn)])
            mistakes = [f"{field.label}: {field.errors[0]}" for field in form if field.errors]
    (tried,) = toolbox.tools.values()
    if not all(tool_permissions.may_use(me, each) for each in (tool, tried)):
        raise PermissionDenied(f"{tried.name} is limited to certain people.")
    trial = Trial(toolbox, tried.name, request.path, request.POST)
    trial.mistakes = mistakes
    return trial


def _redraw(request: HttpRequest, trial: Trial) -> HttpResponse:
    """Draw the form again if its tool's settings call for it, with what was typed and without errors."""
    if request.POST["redraw"] == trial.digest:
        return HttpResponse(status=204)
    typed = {field.name: field.data for field in trial.arguments if field.data}
    unbound = Trial(trial.toolbox, trial.tool.name, trial.url)
    unbound.arguments.initial = typed
    return render(request, "tools/trial.html", {"trial": unbound})


def _pretty(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
