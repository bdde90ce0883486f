"""A real server, as it goes from local mode to accounts, and behind a TLS proxy."""

import re
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from websockets.exceptions import ConnectionClosed, InvalidStatus

from agents_app.models import Role
from dashboard.access.origins import check_shared_request
from dashboard.access.sockets import ROLE_CHANGED
from dashboard.settings import variables
from tests.support.accounts import PASSWORD, Colleague, open_socket, retinue
from tests.support.server import Server
from tests.support.teams import agent, team

SITE = "https://retinue.example.com"
PROXIED = {"Host": "retinue.example.com", "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.7"}


def close_code(socket):
    try:
        while True:
            socket.recv(60)
    except ConnectionClosed as closed:
        return closed.rcvd.code


def test_sockets_close_when_accounts_begin_a_role_changes_or_an_account_is_disabled(tmp_path):
    with Server(tmp_path) as server:
        live = server.start_session(team(agent("clerk"), model="openai/unused")).path + "/live/"
        with open_socket(server, "/activity/") as socket:
            ada = Colleague.first(server, "ada")
            assert close_code(socket) == ROLE_CHANGED
        assert server.http.get("/teams/", headers={"X-Forwarded-For": "192.0.2.7"}).status_code == 302
        for refused in (
            lambda: open_socket(server, live),
            lambda: ada.socket(live, Origin="https://elsewhere.test"),
        ):
            with pytest.raises(InvalidStatus, match="403"), refused():
                pass
        assert ada.pages.post("/people/new/").status_code == 403  # It lacks the CSRF token.

        bo = ada.add("bo", Role.BUILDER)
        with ada.socket(live) as hers:
            with bo.socket(live) as socket:
                socket.send("")
                assert "/messages/" in socket.recv(60)
                ada.post(f"/people/{bo.pk}/", role=Role.VIEWER)
                assert close_code(socket) == ROLE_CHANGED
            with bo.socket(live) as socket, bo.socket("/activity/") as other:
                socket.send("may_act=1")
                assert "/messages/" not in socket.recv(60)
                ada.post(f"/people/{bo.pk}/disable/")
                assert close_code(socket) == close_code(other) == ROLE_CHANGED
            hers.send("")
            assert "clerk" in hers.recv(60)
        with pytest.raises(InvalidStatus, match="403"), bo.socket(live):
            pass
        assert "Disabled bo. (by ada)" in server.log
        assert not [word for word in ("Traceback", PASSWORD, ada.token) if word in server.log]


def test_behind_a_tls_proxy_cookies_are_secure_and_djangos_deployment_check_is_clean(tmp_path):
    with Server(tmp_path, env={"RETINUE_URL": SITE}) as server:
        assert "retinue account NAME" in server.log
        assert "retinue account NAME" in server.http.get("/sign-in/", headers=PROXIED).text
        plain = server.http.get("/teams/", headers={**PROXIED, "X-Forwarded-Proto": "http"})
        assert plain.headers["Location"] == f"{SITE}/teams/"
        # As nginx sends it by default. A redirect would lead back here for ever.
        unnamed = server.http.get("/teams/", headers={"Accept": "text/html"})
        assert (unnamed.status_code, "X-Forwarded-Proto" in unnamed.text) == (403, True)
        assert server.http.get(re.search(r'href="(\S+css)"', unnamed.text)[1]).status_code == 200
        assert "RETINUE_HOSTS" in server.http.get("/", headers={**PROXIED, "Host": "other.test"}).text

        retinue(server, "account", "ada")
        form = server.http.get("/sign-in/", headers=PROXIED)
        token = re.search(r"csrftoken=(\w+)", form.headers["Set-Cookie"])[1]
        fields = {"username": "ada", "password": PASSWORD, "csrfmiddlewaretoken": token}
        headers = {**PROXIED, "Cookie": f"csrftoken={token}", "Origin": SITE}
        assert (
            server.http.post(
                "/sign-in/", data=fields, headers={**headers, "Origin": SITE.replace("s:", ":")}
            ).status_code
            == 403
        )
        response = server.http.post("/sign-in/", data=fields, headers=headers)
        cookies = {cookie.partition("=")[0]: cookie for cookie in response.headers.get_list("Set-Cookie")}
        assert "Secure" in cookies["csrftoken"]
        assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(cookies["retinue_sign_in"].split("; "))
        assert response.headers["Strict-Transport-Security"] == "max-age=31536000"
        assert "ada signed in from 192.0.2.7" in server.log

        checked = retinue(server, "check", "--deploy", "--fail-level", "WARNING")
        assert checked.returncode == 0, checked.stderr


def test_a_proxy_that_is_not_listed_is_told_so_in_place_of_endless_redirects():
    scope = {
        "type": "http",
        "scheme": "http",
        "headers": [(b"host", b"localhost"), (b"x-forwarded-proto", b"https")],
    }
    assert "RETINUE_PROXIES" in check_shared_request(scope)
    assert check_shared_request({**scope, "scheme": "https"}) is None


@pytest.mark.parametrize(
    ("host", "is_shared"), [("127.0.0.1", False), ("0.0.0.0", True), ("192.0.2.7", True)]
)
def test_serving_on_any_address_but_loopback_requires_sign_in(
    db, settings, monkeypatch, capsys, host, is_shared
):
    """Nothing listens here: the listener and the server are stand-ins."""
    settings.IS_SHARED, settings.ALLOWED_HOSTS = False, []
    command = "dashboard.management.commands.serve"
    monkeypatch.setattr("dashboard.management.base.migrate", lambda: None)
    monkeypatch.setattr(f"{command}.listen", lambda *address: SimpleNamespace(getsockname=lambda: address))
    for name in ("Server.run", "examples.load_once", "connection.close"):
        monkeypatch.setattr(f"{command}.{name}", lambda *arguments: None)
    call_command("serve", host=host, no_browser=True)
    assert is_shared == settings.IS_SHARED
    assert ("retinue account NAME" in capsys.readouterr().out) == is_shared


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (variables.site, " HTTPS://Retinue.Example.com:443/ ", SITE),
        (variables.site, "retinue.example.com", None),
        (variables.site, f"{SITE}/retinue", None),
        (variables.hosts, "A.test, 10.0.0.7 ::1,", ["a.test", "10.0.0.7", "::1"]),
        (variables.hosts, "*", None),
        (variables.hosts, "a.test:8000", None),
        (variables.networks, "10.0.0.0/8", ["10.0.0.0/8"]),
        (variables.networks, "proxy", None),
    ],
)
def test_a_setting_is_read_as_people_write_it_or_refused_by_name(monkeypatch, read, text, value):
    monkeypatch.setenv("SETTING", text)
    if value:
        assert read("SETTING") == value
    else:
        with pytest.raises(ImproperlyConfigured, match="SETTING"):
            read("SETTING")
