"""Limiting a tool to certain people."""

import logging
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from agents_app.engine.team.spec import BaseTool
from agents_app.models import Person, Role, Tool
from agents_app.runtime.tools import catalog

logger = logging.getLogger(__name__)

ONLY_ADMINISTRATORS = "Only an administrator can change or remove a tool that is limited to certain people."


class LimitForm(forms.Form):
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
        field.queryset = Person.objects.filter(Q(is_active=True, role__gte=Role.BUILDER) | Q(pk__in=chosen))

    @transaction.atomic
    def save(self) -> None:
        self.row.is_limited = self.cleaned_data["is_limited"]
        self.row.save()
        self.row.people.set(self.cleaned_data["people"] if self.row.is_limited else [])


@require_POST
def limit(request: HttpRequest, name: str) -> HttpResponse:
    tool = catalog.all_tools().get(name)
    if tool is None or not Person.objects.exists():
        raise Http404("There is no such tool, or there are no accounts to limit it to.")
    form = LimitForm(tool, request.POST)
    if form.is_valid():
        form.save()
        names = ", ".join(map(str, form.row.people.all())) or "nobody"
        done = f"{name} is limited to {names}." if form.row.is_limited else f"Every builder may use {name}."
        logger.info("%s (by %s)", done, request.user)
        messages.success(request, done)
    else:
        messages.error(request, "Not saved: one of those people can no longer run tools.")
    return redirect("tools:detail", name)
