"""The People page, and the page of one person."""

import logging
from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from agents_app.models import Person, Role
from agents_app.runtime.accounts import identity, people
from agents_app.web.accounts.forms import NewPersonForm, RoleForm, SetPasswordForm

logger = logging.getLogger(__name__)


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    everyone = Person.objects.annotate(token_count=Count("tokens")).order_by("-is_active", "username")
    return render(request, "accounts/people.html", {"people": everyone})


@sensitive_post_parameters()
@require_http_methods(["GET", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    if not identity.person_of(request):
        return redirect("accounts:people")  # The first account takes a shell on the server.
    form = NewPersonForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "accounts/new.html", {"form": form}, status=422 if form.is_bound else 200)
    person = form.save(commit=False)
    people.add(person)
    _report(request, f"Added {person}, with the role {Role(person.role).label.lower()}.")
    return redirect("accounts:people")


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(Person, pk=pk)
    if request.method != "POST":
        return _show(request, person)
    form = RoleForm(request.POST)
    if not form.is_valid():
        return _show(request, person, 422, role_form=form)
    role = form.cleaned_data["role"]
    return _change(request, person, f"{person} now has the role {role.label.lower()}.", role=role)


@sensitive_post_parameters()
@require_POST
def set_password(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(Person, pk=pk)
    if person == request.user:
        return redirect("accounts:own")  # which asks for the current one
    form = SetPasswordForm(person, request.POST)
    if not form.is_valid():
        return _show(request, person, 422, password_form=form)
    form.save()
    _report(request, f"{person} has a new password, and is signed out everywhere.")
    return redirect("accounts:person", pk)


@require_POST
def set_active(request: HttpRequest, pk: int, is_active: bool) -> HttpResponse:
    person = get_object_or_404(Person, pk=pk)
    return _change(
        request, person, f"{'Enabled' if is_active else 'Disabled'} {person}.", is_active=is_active
    )


def _change(request: HttpRequest, person: Person, done: str, **changes: Any) -> HttpResponse:
    try:
        people.change(person, **changes)
    except people.LastAdministrator as refusal:
        messages.error(request, str(refusal))
    else:
        _report(request, done)
        if person == request.user and person.role != Role.ADMINISTRATOR:
            return redirect("home")
    return redirect("accounts:person", person.pk)


def _report(request: HttpRequest, done: str) -> None:
    logger.info("%s (by %s)", done, request.user)
    messages.success(request, done)


def _show(request: HttpRequest, person: Person, status: int = 200, **context: Any) -> HttpResponse:
    blank = {
        "role_form": RoleForm(initial={"role": person.role}),
        "password_form": SetPasswordForm(person, None),
    }
    return render(request, "accounts/person.html", {"person": person, **blank, **context}, status=status)
