"""A person's own account: their password and their API tokens."""

import logging
from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from agents_app.models import Person, Role, Token
from agents_app.runtime.accounts import identity, tokens
from agents_app.web.accounts.forms import OwnPasswordForm, TokenForm

logger = logging.getLogger(__name__)


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    return _show(request)


@sensitive_post_parameters()
@require_POST
def password(request: HttpRequest) -> HttpResponse:
    form = OwnPasswordForm(_me(request), request, request.POST)
    if not form.is_valid():
        return _show(request, 422, password_form=form)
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
        return _show(request, 422, token_form=form)
    logger.info("%s made an API token.", me)
    return _show(request, new_token=tokens.issue(me, form.cleaned_data["name"]))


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


def _me(request: HttpRequest) -> Person:
    if me := identity.person_of(request):
        return me
    raise Http404("There are no accounts yet.")


def _show(request: HttpRequest, status: int = 200, **context: Any) -> HttpResponse:
    me = _me(request)
    blank = {"password_form": OwnPasswordForm(me, request), "token_form": TokenForm(me)}
    return render(request, "accounts/own.html", {**blank, **context}, status=status)
