import pytest
from django.conf import settings
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dashboard.access.origins import check_local_request

PATHS = ["/sessions/", "/api/v1/teams", f"{settings.STATIC_URL}favicon.svg"]
STRANGERS = [
    ({"Origin": "https://elsewhere.test"}, "other web sites"),
    ({"Origin": "http://127.0.0.1:1"}, "other web sites"),
    ({"Origin": "null"}, "other web sites"),
    ({"X-Forwarded-For": "127.0.0.1"}, "proxy"),
    ({"Forwarded": "for=192.0.2.1"}, "proxy"),
]
REBOUND = ({"Host": "rebound.test", "Origin": "http://rebound.test"}, "localhost")


@pytest.mark.parametrize(("headers", "words"), [*STRANGERS, REBOUND])
def test_pages_files_and_the_api_refuse_other_sites_and_proxies(server, headers, words):
    for path in PATHS:
        assert server.http.get(path, headers={"Origin": server.url}).status_code == 200
        response = server.http.get(path, headers=headers)
        assert response.status_code == 403
        assert words in response.json()["errors"][0]["message"]


@pytest.mark.parametrize("headers", [headers for headers, _ in STRANGERS])
def test_the_socket_refuses_them_too(server, scripted, headers):
    url = f"ws://127.0.0.1:{server.port}{scripted({}).path}/live/"
    with connect(url, origin=server.url, proxy=None) as socket:
        socket.send("")
        assert "clerk" in socket.recv(60)
    with pytest.raises(InvalidStatus, match="403"), connect(url, additional_headers=headers, proxy=None):
        pass


def test_a_form_without_its_token_is_refused_even_with_no_origin(server):
    assert server.http.post("/sessions/start/", data={"team": 1}).status_code == 403


@pytest.mark.parametrize("client", [("192.0.2.1", 50_000), None])
def test_another_machine_is_refused(client):
    scope = {"headers": [(b"host", b"localhost:8000")]}
    assert check_local_request({**scope, "client": ("::1", 50_000)}) is None
    assert "only its own machine" in check_local_request({**scope, "client": client})
