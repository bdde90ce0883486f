"""Enforces the access rules on pages and the API."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import ResolverMatch, reverse
from django.utils.deprecation import MiddlewareMixin

from agents_app.adapters import call_depth
from agents_app.api import errors
from agents_app.models import LOCAL, Caller, Role, Session
from agents_app.runtime import database
from agents_app.runtime.accounts import identity
from agents_app.runtime.sessions.store import Unreadable
from dashboard import error_pages
from dashboard.access import rules

logger = logging.getLogger(__name__)


class AccessMiddleware(MiddlewareMixin):
    def process_view(
        self, request: HttpRequest, view: Any, args: Any, kwargs: Mapping[str, Any]
    ) -> HttpResponse | None:
        route = request.resolver_match
        assert route
        if route.view_name == "healthz":
            return None  # The health check must answer even when the database is down.
        if "\x00" in request.path:  # No name holds one, and PostgreSQL would refuse to look for it.
            return error_pages.NOT_FOUND.answer(request)
        try:
            return _check_access(request, route)
        except database.UNAVAILABLE as error:
            if _is_api(request):
                return errors.handle(request, error)
            raise
        finally:
            database.release()  # The view may wait for minutes without needing a connection.

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """Answer errors about the object that was asked for, which no route's rule can foresee."""
        if isinstance(error, Unreadable):
            return error_pages.unreadable(str(error)).answer(request)
        if isinstance(error, Session.DoesNotExist):  # It was deleted while the view ran.
            return error_pages.NOT_FOUND.answer(request)
        return _forbid(request, str(error)) if isinstance(error, PermissionDenied) else None


def _check_access(request: HttpRequest, route: ResolverMatch) -> HttpResponse | None:
    rule, caller = rules.ROUTES.get(route.view_name), _authenticate(request, route)
    if caller is None:
        is_open = rule and rule.needs(request.method) is None
        return None if is_open else _ask_to_sign_in(request, route)
    depth = call_depth.read(request.headers.get(call_depth.HEADER, ""))
    caller = replace(caller, is_chatting=bool(rule and rule.is_chat), depth=depth)
    identity.admit(request, caller)
    if caller.person and (refusal := _check_rule(request, route, rule, caller)):
        return refusal
    return None if rules.may_see(caller, route.kwargs) else error_pages.NOT_FOUND.answer(request)


def _check_rule(
    request: HttpRequest, route: ResolverMatch, rule: rules.Rule | None, caller: Caller
) -> HttpResponse | None:
    if rule is None:
        logger.error("%s has no rule in dashboard/access/rules.py, so it is closed.", route.view_name)
        return _forbid(request, "This address is closed, because no rule says who may use it.")
    if (needed := rule.needs(request.method)) is None:
        return None
    if caller.is_run_only and request.method not in rule.for_running:
        return _forbid(request, "This token can only run teams, and read what their users are told.")
    if caller.has_role(needed):
        return None
    if rule.instead and request.method == "GET":
        return redirect(reverse(rule.instead, kwargs=route.kwargs))
    own = f"{'an' if caller.role is Role.APPROVER else 'a'} {caller.role.label.lower()}"
    reason = f"This is for {needed.label.lower()}s, and {caller.name} is {own}."
    return _forbid(request, f"{reason} An administrator can change that.")


def _authenticate(request: HttpRequest, route: ResolverMatch) -> Caller | None:
    header = request.headers.get("Authorization")
    if _is_api(request) and (header is not None or route.view_name not in rules.API_PAGES):
        return identity.authenticate(header or "")
    if not identity.requires_sign_in():
        return LOCAL  # Ignore any cookie that another server on this host has set.
    person = identity.person_of(request)
    return Caller(person) if person else None


def _ask_to_sign_in(request: HttpRequest, route: ResolverMatch) -> HttpResponse:
    if _is_api(request) and route.view_name != "api:openapi-view":
        reason = (
            "That token is not valid. It may have been revoked."
            if "Authorization" in request.headers
            else f"Send the header Authorization: Bearer TOKEN. Make a token at {reverse('accounts:own')}."
        )
        response = errors.respond(request.path, 401, reason)
        response["WWW-Authenticate"] = "Bearer"
        return response
    if request.method in ("GET", "HEAD") and "HX-Request" not in request.headers:
        return redirect_to_login(request.get_full_path())
    # A script would follow a redirect, and take the sign-in page for success.
    sign_in = f"{reverse('accounts:sign_in')}?{urlencode({'next': _referring_page(request)})}"
    response = render(request, "accounts/signed_out.html", {"sign_in": sign_in}, status=401)
    response["HX-Redirect"] = sign_in
    return response


def _referring_page(request: HttpRequest) -> str:
    try:
        return urlsplit(request.headers.get("Referer", ""))._replace(scheme="", netloc="").geturl() or "/"
    except ValueError:
        return "/"


def _forbid(request: HttpRequest, reason: str) -> HttpResponse:
    if _is_api(request):
        return errors.respond(request.path, 403, reason)
    response = render(request, "accounts/forbidden.html", {"reason": reason}, status=403)
    response["Retinue-Problem"] = quote(reason)  # for a page's script, which shows it as a toast
    return response


def _is_api(request: HttpRequest) -> bool:
    return errors.is_api(request.path)
