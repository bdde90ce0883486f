"""Trying a tool: one real call, outside any session."""

import json
import time
from typing import Any

from asgiref.sync import sync_to_async
from django import forms
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from agents_app.engine.effects import ToolRequest
from agents_app.runtime.accounts import identity, tool_permissions
from agents_app.runtime.tools import catalog
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.web.widgets.arguments import ArgumentsForm
from agents_app.web.widgets.controls import TextOrJson
from agents_app.web.widgets.fields import PairRowsField

MAX_SHOWN_LENGTH = 50_000


class StateForm(forms.Form):
    state = PairRowsField("state key", help_text="What the function finds in the session's state.")

    def clean_state(self) -> dict[str, Any]:
        return {key: TextOrJson().read(text) for key, text in self.cleaned_data["state"].items()}


class Trial:
    """The Try it form of one tool."""

    def __init__(self, toolbox: Toolbox, name: str, data: Any = None) -> None:
        function = toolbox.function(name)
        self.toolbox = toolbox
        self.tool = toolbox.tools[name]
        self.arguments = ArgumentsForm(self.tool.parameters, data)
        self.state = StateForm(data) if function and function.uses_state else None

    @property
    def schema(self) -> str:
        """The full schema, which shows what the fields cannot, such as the keys of objects in a list."""
        return _pretty(self.tool.parameters)

    def is_valid(self) -> bool:
        return self.arguments.is_valid() and (self.state is None or self.state.is_valid())

    async def outcome(self) -> dict[str, Any]:
        state = self.state.cleaned_data["state"] if self.state else {}
        started = time.monotonic()
        result = await self.toolbox.run(ToolRequest("", self.tool.name, self.arguments.arguments, state))
        text = _pretty(result.value) if result.error is None else result.error
        return {
            "failed": result.error is not None,
            "milliseconds": round((time.monotonic() - started) * 1000),
            "text": text[:MAX_SHOWN_LENGTH],
            "left_out": max(0, len(text) - MAX_SHOWN_LENGTH),
            "changes": [(key, _pretty(value)) for key, value in result.changes.items()],
        }


@require_POST
async def run(request: HttpRequest, name: str) -> HttpResponse:
    trial = await sync_to_async(_trial)(request, name)
    outcome = await trial.outcome() if trial.is_valid() else None
    context = {"trial": trial, "outcome": outcome}
    return await sync_to_async(render)(request, "tools/trial.html", context, status=200 if outcome else 422)


def _trial(request: HttpRequest, name: str) -> Trial:
    tool = catalog.all_tools().get(name)
    if tool is None:
        raise Http404("There is no tool with this name.")
    if not tool_permissions.may_use(identity.person_of(request), tool):
        raise PermissionDenied(f"{name} is limited to certain people.")
    return Trial(Toolbox([tool]), name, request.POST)


def _pretty(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
