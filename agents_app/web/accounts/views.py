"""Signing in, the user's own account, and the administrator's People pages."""

import logging
from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.views import LoginView
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from agents_app.models import Person, Role, Team, Token
from agents_app.runtime.accounts import identity, people, private_hosts, tokens
from agents_app.web.accounts.forms import (
    NewPersonForm,
    OwnPasswordForm,
    RoleForm,
    SetPasswordForm,
    SignInForm,
    TokenForm,
)

logger = logging.getLogger(__name__)


class SignInView(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if identity.person_of(request) or not identity.requires_sign_in():
            return redirect(self.get_success_url())
        return super().get(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {**super().get_context_data(**kwargs), "has_accounts": Person.objects.exists()}

    def form_valid(self, form: Any) -> HttpResponse:
        SessionStore.clear_expired()
        logger.info("%s signed in from %s.", form.get_user(), self.request.META["REMOTE_ADDR"])
        return super().form_valid(form)

    def form_invalid(self, form: Any) -> HttpResponse:
        # The name is not logged, because users sometimes type their password there.
        logger.warning("A sign-in from %s was refused.", self.request.META["REMOTE_ADDR"])
        response = super().form_invalid(form)
        response.status_code = 429 if form.throttled else 422
        if form.throttled:
            response["Retry-After"] = form.throttled.seconds
        return response


@require_safe
def own_account(request: HttpRequest) -> HttpResponse:
    """With `?team=SLUG`, the form for a new token starts out limited to that team."""
    team = Team.objects.identified_by(request.GET.get("team", "")).first()
    return _render_own_account(request, token_form=TokenForm(_me(request), for_team=team))


@sensitive_post_parameters()
@require_POST
def change_password(request: HttpRequest) -> HttpResponse:
    form = OwnPasswordForm(_me(request), request, request.POST)
    if not form.is_valid():
        return _render_own_account(request, 422, password_form=form)
    update_session_auth_hash(request, form.save())
    logger.info("%s changed their password.", form.user)
    messages.success(request, "Your password is changed, and your other browsers are signed out.")
    return redirect("accounts:own")


@never_cache
@require_POST
def new_token(request: HttpRequest) -> HttpResponse:
    me = _me(request)
    form = TokenForm(me, request.POST)
    if not form.is_valid():
        return _render_own_account(request, 422, token_form=form)
    logger.info("%s made an API token.", me)
    teams = form.cleaned_data["teams"]
    token = tokens.issue(me, form.cleaned_data["name"], teams)
    return _render_own_account(request, new_token=token, new_token_teams=teams)


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    me = _me(request)
    token = get_object_or_404(
        Token.objects.all() if me.role == Role.ADMINISTRATOR else me.tokens.all(), pk=pk
    )
    token.delete()
    logger.info("%s revoked an API token of %s.", me, token.person)
    messages.success(request, f"Revoked “{token}”.")
    return redirect("accounts:own") if token.person == me else redirect("accounts:person", token.person_id)


@require_safe
def person_list(request: HttpRequest) -> HttpResponse:
    everyone = Person.objects.annotate(token_count=Count("tokens")).order_by("-is_active", "username")
    return render(request, "accounts/people.html", {"people": everyone, "refusals": private_hosts.refusals()})


@sensitive_post_parameters()
@require_http_methods(["GET", "POST"])
def new_person(request: HttpRequest) -> HttpResponse:
    if not identity.person_of(request):
        return redirect("accounts:people")  # The first account is made with `retinue account`.
    form = NewPersonForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "accounts/new.html", {"form": form}, status=422 if form.is_bound else 200)
    person = form.save(commit=False)
    people.add(person)
    _announce(request, f"Added {person}, with the role {Role(person.role).label.lower()}.")
    return redirect("accounts:people")


@require_http_methods(["GET", "POST"])
def person_detail(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(Person, pk=pk)
    if request.method != "POST":
        return _render_person(request, person)
    form = RoleForm(request.POST)
    if not form.is_valid():
        return _render_person(request, person, 422, role_form=form)
    role = form.cleaned_data["role"]
    return _change(request, person, f"{person} now has the role {role.label.lower()}.", role=role)


@sensitive_post_parameters()
@require_POST
def set_password(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(Person, pk=pk)
    if person == request.user:
        return redirect("accounts:own")  # That page asks for the current password.
    form = SetPasswordForm(person, request.POST)
    if not form.is_valid():
        return _render_person(request, person, 422, password_form=form)
    form.save()
    _announce(request, f"{person} has a new password, and is signed out everywhere.")
    return redirect("accounts:person", pk)


@require_POST
def set_active(request: HttpRequest, pk: int, is_active: bool) -> HttpResponse:
    person = get_object_or_404(Person, pk=pk)
    return _change(
        request, person, f"{'Enabled' if is_active else 'Disabled'} {person}.", is_active=is_active
    )


def _me(request: HttpRequest) -> Person:
    if me := identity.person_of(request):
        return me
    raise Http404("There are no accounts yet.")


def _render_own_account(request: HttpRequest, status: int = 200, **context: Any) -> HttpResponse:
    me = _me(request)
    blank = {"password_form": OwnPasswordForm(me, request), "token_form": TokenForm(me)}
    return render(request, "accounts/own.html", {**blank, **context}, status=status)


def _change(request: HttpRequest, person: Person, done: str, **changes: Any) -> HttpResponse:
    try:
        people.change(person, **changes)
    except people.LastAdministrator as refusal:
        messages.error(request, str(refusal))
    else:
        _announce(request, done)
        if person == request.user and person.role != Role.ADMINISTRATOR:
            return redirect("home")
    return redirect("accounts:person", person.pk)


def _announce(request: HttpRequest, done: str) -> None:
    logger.info("%s (by %s)", done, request.user)
    messages.success(request, done)


def _render_person(request: HttpRequest, person: Person, status: int = 200, **context: Any) -> HttpResponse:
    blank = {
        "role_form": RoleForm(initial={"role": person.role}),
        "password_form": SetPasswordForm(person, None),
    }
    return render(request, "accounts/person.html", {"person": person, **blank, **context}, status=status)
