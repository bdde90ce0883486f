"""Every page, API route and socket, for each role and for a stranger."""

import re

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.http import HttpResponse
from django.test import Client
from django.urls import resolve
from django.utils.deprecation import MiddlewareMixin

from agents_app.models import Role, Session, Token
from agents_app.runtime.accounts import tokens
from agents_app.runtime.teams import publishing, repository
from agents_app.web import sockets
from dashboard.access import rules
from dashboard.access.sockets import with_role_checks
from tests.accounts.walk import ANY_SESSION, routes
from tests.support.teams import agent, team

REACHED = 299
METHODS = ["GET", "POST", "DELETE"]

# Said again here, apart from the table, so that a slip in it cannot pass.
FOR_STRANGERS = r"/(healthz|sign-in/|sign-out/)"
FOR_CHAT_USERS = r"/chat/.*|/account/(password/|tokens/1/revoke/)?"
APPROVERS_MAY_WRITE = r"/sessions/[\w-]+/pending/x/\w+/|/api/v1/sessions/[\w-]+/approvals/x"
FOR_RUN_ONLY_TOKENS = (
    r"(GET|POST) /(v1|mcp|a2a)(/.*)?|\w+ /api/v1/nowhere|(GET|POST) /api/v1/(sessions|pending)"
    r"|(GET|POST|DELETE) /api/v1/sessions/[\w-]+/feedback(/1)?"
    r"|(GET|POST) /api/v1/sessions/[\w-]+(/(messages|events|stream|files|files/x|stop|retry))?"
)
VIEWERS_MAY_WRITE = (
    r"/chat/.*|/account/.*|/inbox/news/|/api/v1/nowhere|(/api/v1)?/sessions/[\w-]+/(feedback|tags).*"
)
FOR_ADMINISTRATORS = (
    r"/people/.*|(/api/v1)?/webhooks.*|/tools/\w+/limit/|/models/(new/.*|\d+/(try/|delete/)?)"
)


class InPlaceOfEveryView(MiddlewareMixin):
    def process_view(self, *arguments):
        return HttpResponse(status=REACHED)


@pytest.fixture(autouse=True)
def no_view_runs(settings):
    """Only the middleware that decides on access is kept, since the rest makes each request slower."""
    deciding = [name for name in settings.MIDDLEWARE if re.search(r"\.(sessions|auth|access)\.", name)]
    settings.MIDDLEWARE = [*deciding, f"{__name__}.InPlaceOfEveryView"]


def start_session(person):
    """The session that every path names, on a published team. It is that person's, from the chat page."""
    version = repository.store(team(agent("lead"), model="openai/unused"))
    publishing.publish(version)
    return Session.objects.create(pk=ANY_SESSION, version=version, owner=person, is_chat=True)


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
    named = dict.fromkeys(route.pattern.converters, ANY_SESSION)
    scope = {"headers": [(b"cookie", cookies.encode())], "url_route": {"kwargs": named}}
    socket = ApplicationCommunicator(guard.callback, scope)
    return (await socket.receive_output(60))["type"] == "websocket.accept"


def test_every_route_has_a_rule_and_every_rule_a_route():
    advice = "Bring dashboard/access/rules.py up to date."
    assert {name for name, _ in routes()} == set(rules.ROUTES), advice
    assert {str(route.pattern) for route in sockets.urlpatterns} == set(rules.SOCKETS), advice


@pytest.mark.parametrize("role", [None, *Role])
def test_each_route_lets_in_those_whom_its_rule_names(transactional_db, ada, add, role):
    person = role and add("someone", role)
    client = visitor(person)
    start_session(person)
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
            elif role == Role.APPROVER and method != "GET":
                allowed = f"{FOR_STRANGERS}|{VIEWERS_MAY_WRITE}|{APPROVERS_MAY_WRITE}"
                assert is_in == bool(re.fullmatch(allowed, path)), (method, path)
            elif role == Role.CHAT:
                assert is_in == bool(re.fullmatch(f"{FOR_STRANGERS}|{FOR_CHAT_USERS}", path)), (method, path)
            elif role == Role.BUILDER:
                assert is_in != bool(re.fullmatch(FOR_ADMINISTRATORS, path)), (method, path)
    for route in sockets.urlpatterns:
        is_open = role is not None and (role != Role.CHAT or str(route.pattern).startswith("chat/"))
        assert async_to_sync(socket_opens)(route, client) == is_open, route


def test_a_run_only_token_reaches_only_the_routes_that_run_a_team(bo):
    session = start_session(bo)
    client = Client(headers={"Authorization": f"Bearer {tokens.issue(bo, 'Shop', [session.version.team])}"})
    Session.objects.update(token=Token.objects.get())
    for path in dict.fromkeys(path for _, path in routes() if not re.fullmatch(FOR_STRANGERS, path)):
        for method in METHODS:
            is_in = client.generic(method, path).status_code == REACHED
            assert is_in == bool(re.fullmatch(FOR_RUN_ONLY_TOKENS, f"{method} {path}")), (method, path)


@pytest.mark.parametrize("who", ["a chat user", "a builder in the chat", "a run-only token"])
def test_no_route_or_socket_lets_a_restricted_caller_into_another_persons_session(
    transactional_db, ada, bo, add, who
):
    desk = start_session(ada).version.team
    client = visitor(add("cy", Role.CHAT) if who == "a chat user" else bo)
    if who == "a run-only token":
        client = Client(headers={"Authorization": f"Bearer {tokens.issue(bo, 'Shop', [desk])}"})
    within = "chat/" if who == "a builder in the chat" else ""
    paths = [path for _, path in routes() if ANY_SESSION in path and path.startswith(f"/{within}")]
    assert len(paths) > 5
    for path in paths:
        assert REACHED not in {client.generic(method, path).status_code for method in METHODS}, path
    for route in sockets.urlpatterns:
        assert not (str(route.pattern).startswith(within) and async_to_sync(socket_opens)(route, client)), (
            route
        )


def test_what_has_no_rule_is_closed_even_to_an_administrator(transactional_db, ada, monkeypatch):
    monkeypatch.delitem(rules.ROUTES, "teams:list")
    monkeypatch.setattr(rules, "SOCKETS", {})
    client = visitor(ada)
    assert "no rule" in client.get("/teams/").text
    assert not async_to_sync(socket_opens)(sockets.urlpatterns[0], client)


def test_local_mode_needs_no_sign_in_and_no_rule(db, monkeypatch):
    monkeypatch.setattr(rules, "ROUTES", {})
    start_session(None)
    client = Client()
    assert {client.get(path).status_code for _, path in routes()} == {REACHED}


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
