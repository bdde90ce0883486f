"""Every page, API route and socket, for each role and for a stranger."""

import re

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.http import HttpResponse
from django.test import Client
from django.urls import get_resolver, resolve
from django.utils.deprecation import MiddlewareMixin

from agents_app.models import Role
from agents_app.runtime.accounts import tokens
from agents_app.web import sockets
from dashboard.access import rules
from dashboard.access.sockets import with_role_checks

REACHED = 299
METHODS = ["GET", "POST", "DELETE"]

# Said again here, apart from the table, so that a slip in it cannot pass.
FOR_STRANGERS = r"/(healthz|sign-in/|sign-out/)"
VIEWERS_MAY_WRITE = r"/account/.*|/inbox/news/|/api/v1/nowhere|(/api/v1)?/sessions/[\w-]+/(feedback|tags).*"
FOR_ADMINISTRATORS = (
    r"/people/.*|(/api/v1)?/webhooks.*|/tools/\w+/limit/|/models/(new/.*|\d+/(try/|delete/)?)"
)


class InPlaceOfEveryView(MiddlewareMixin):
    def process_view(self, *arguments):
        return HttpResponse(status=REACHED)


@pytest.fixture(autouse=True)
def no_view_runs(settings):
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.InPlaceOfEveryView"]


def example(route):
    route = re.sub(r"\(\?P<\w+>(\w+)[^)]*\)|[$^]", lambda match: match[1] or "", route)
    route = re.sub(r"<uuid\w*:\w+>", "00000000-0000-4000-8000-000000000000", route)
    return "/" + re.sub(r"<.*?>", "x", re.sub(r"<int:\w+>", "1", route))


def routes(patterns=None, prefix="", namespace=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(each, "url_patterns"):
            inner = f"{namespace}{each.namespace}:" if each.namespace else namespace
            yield from routes(each.url_patterns, prefix + str(each.pattern), inner)
        else:
            path = example(prefix + str(each.pattern)) + ("nowhere" if each.name == "no_such_route" else "")
            yield f"{namespace}{each.name}", path


def visitor(person):
    if person is None:
        return Client()
    client = Client(headers={"Authorization": f"Bearer {tokens.issue(person, 'Walk')}"})
    client.force_login(person)
    return client


async def socket_opens(route, client):
    async def consumer(scope, receive, send):
        await send({"type": "websocket.accept"})

    (guard,) = with_role_checks([type(route)(route.pattern, consumer)])
    cookies = "; ".join(f"{name}={morsel.value}" for name, morsel in client.cookies.items())
    socket = ApplicationCommunicator(guard.callback, {"headers": [(b"cookie", cookies.encode())]})
    return (await socket.receive_output(60))["type"] == "websocket.accept"


def test_every_route_has_a_rule_and_every_rule_a_route():
    advice = "Bring dashboard/access/rules.py up to date."
    assert {name for name, _ in routes()} == set(rules.ROUTES), advice
    assert {str(route.pattern) for route in sockets.urlpatterns} == set(rules.SOCKETS), advice


@pytest.mark.parametrize("role", [None, *Role])
def test_each_route_lets_in_those_whom_its_rule_names(transactional_db, ada, add, role):
    client = visitor(role and add("someone", role))
    for path in dict.fromkeys(path for _, path in routes()):
        rule = rules.ROUTES[resolve(path).view_name]
        for method in METHODS:
            response, needed = client.generic(method, path), rule.needs(method)
            is_in = response.status_code == REACHED
            assert is_in == (needed is None or role in needed.and_above()), (method, path)
            if role is None:
                assert is_in == bool(re.fullmatch(FOR_STRANGERS, path)), (method, path)
                assert is_in or response.status_code == 401 or response.url.startswith("/sign-in/")
            elif role == Role.VIEWER and method != "GET":
                assert is_in == bool(re.fullmatch(f"{FOR_STRANGERS}|{VIEWERS_MAY_WRITE}", path)), (
                    method,
                    path,
                )
            elif role == Role.BUILDER:
                assert is_in != bool(re.fullmatch(FOR_ADMINISTRATORS, path)), (method, path)
    for route in sockets.urlpatterns:
        assert async_to_sync(socket_opens)(route, client) == (role not in (None, Role.CHAT)), route


def test_what_has_no_rule_is_closed_even_to_an_administrator(transactional_db, ada, monkeypatch):
    monkeypatch.delitem(rules.ROUTES, "teams:list")
    monkeypatch.setattr(rules, "SOCKETS", {})
    client = visitor(ada)
    assert "no rule" in client.get("/teams/").text
    assert not async_to_sync(socket_opens)(sockets.urlpatterns[0], client)


def test_local_mode_needs_no_sign_in_and_no_rule(db, monkeypatch):
    monkeypatch.setattr(rules, "ROUTES", {})
    assert {Client().get(path).status_code for _, path in routes()} == {REACHED}


def test_a_server_that_others_can_reach_is_closed_before_it_has_an_account(db, settings):
    settings.IS_SHARED = True
    assert Client().get("/teams/").url == "/sign-in/?next=/teams/"
    assert Client().get("/api/v1/teams").status_code == 401


def test_a_cookie_does_not_open_the_api_nor_a_token_a_page(ada, browser_of):
    assert browser_of(ada).get("/api/v1/teams").status_code == 401
    assert browser_of(ada).get("/api/v1/docs").status_code == REACHED
    with_token = Client(headers={"Authorization": f"Bearer {tokens.issue(ada, 'Script')}"})
    assert with_token.get("/account/").status_code == 302


def test_a_script_that_is_signed_out_gets_no_redirect_to_mistake_for_success(ada):
    response = Client().post("/teams/1/settings/", headers={"Referer": "http://testserver/teams/1/?a=b"})
    assert response.status_code == 401
    assert response["HX-Redirect"] == "/sign-in/?next=%2Fteams%2F1%2F%3Fa%3Db"


def test_a_viewer_who_follows_a_link_to_the_builder_is_shown_the_versions(vi, browser_of):
    assert browser_of(vi).get("/teams/7/").url == "/teams/7/versions/"
