"""A server with accounts, as a product's run-only token meets it. The last test stops the server."""

import re
import threading
from contextlib import ExitStack

import httpx2
import pytest

from agents_app.runtime.conversations import FAILED
from tests.support.accounts import Colleague
from tests.support.guide import ANNS_CONVERSATION, Guide, support_desk
from tests.support.server import Server, provider_env
from tests.support.streams import open_stream, until_delta, whole_stream
from tests.support.teams import agent, say, team


@pytest.fixture(scope="module")
def ada(tmp_path_factory, provider):
    env = {**provider_env(provider), "RETINUE_PRIVATE_HOSTS": "127.0.0.1"}
    with Server(tmp_path_factory.mktemp("product"), env=env) as server:
        yield Colleague.first(server, "ada")


def run_only_token(ada, team_id):
    return re.search(
        r"rtn_[\w-]+", ada.post("/account/tokens/", name="Shop", scope="run", teams=team_id).text
    )[0]


class Product:
    """A published team whose model pauses in its first reply, and a client that may only run it."""

    def __init__(self, ada, provider):
        self.ada, self.slug, self.hold = ada, provider.fresh("product"), threading.Event()
        self.script = provider.scripts[self.slug] = [say("Half of an answer.", hold=self.hold)]
        self.team_id = ada.api("/teams", team(agent("clerk"), name=self.slug, model=f"openai/{self.slug}"))[
            "id"
        ]
        ada.api(f"/teams/{self.team_id}/publish", {"version": 1})
        self.http = self.another_client()

    def another_client(self):
        bearer = {"Authorization": f"Bearer {run_only_token(self.ada, self.team_id)}"}
        return httpx2.Client(base_url=self.ada.server.url, trust_env=False, timeout=90, headers=bearer)

    def body(self, *texts):
        roles = ["user", "assistant"] * len(texts)
        messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
        return {"model": self.slug, "user": "cy", "messages": messages}

    def begin_turn(self):
        session = self.http.post("/api/v1/sessions", json={"team": self.slug}).json()["id"]
        self.http.post(f"/api/v1/sessions/{session}/messages", json={"text": "Hi"}).raise_for_status()
        return session


@pytest.fixture
def product(ada, provider):
    made = Product(ada, provider)
    yield made
    made.hold.set()


def test_the_guide_does_what_it_says(ada, tmp_path):
    shop_token = run_only_token(ada, support_desk(ada))
    with Guide(tmp_path, ada.server.url, ada, ada.token, shop_token) as guide:
        assert guide.try_it() == ANNS_CONVERSATION


def test_a_token_has_its_own_models_and_sessions(ada, product):
    product.script[:] = [say("One."), say("Two."), {"status": 400, "text": "SECRET"}]
    path, other = "/v1/chat/completions", product.another_client()
    assert [model["id"] for model in product.http.get("/v1/models").json()["data"]] == [product.slug]
    refused = ada.server.http.get("/v1/models")
    assert (refused.status_code, refused.json()["error"]["code"]) == (401, "invalid_api_key")
    session = product.http.post(path, json=product.body("1")).headers["Retinue-Session"]
    for client in (other, ada.http):
        assert (
            client.post(path, json=product.body("2"), headers={"Retinue-Session": session}).status_code == 404
        )
    assert other.get(f"/api/v1/sessions/{session}/stream").status_code == 404
    assert other.post(path, json=product.body("1", "One.", "2")).headers["Retinue-Session"] != session
    failed = product.http.post(path, json=product.body("1", "One.", "2"))
    assert (failed.headers["Retinue-Session"], failed.json()["error"]["message"]) == (session, FAILED)
    events = whole_stream(product.http, session, "view=log")
    assert {each.name for each in events} == {"message", "turn_started", "turn_ended"}
    assert (events[-1].data["status"], "SECRET" in str(events)) == ("failed", False)


def test_revoking_a_token_ends_its_streams(ada, product):
    session = product.begin_turn()
    with open_stream(product.http, session) as stream:
        until_delta(stream)
        newest = max(map(int, re.findall(r"/tokens/(\d+)/", ada.pages.get("/account/").text)))
        assert ada.post(f"/account/tokens/{newest}/revoke/").status_code < 400
        assert {each.name for each in stream} <= {"delta"}
    assert ada.api(f"/sessions/{session}")["status"] == "running"


def test_open_streams_do_not_keep_the_server_from_stopping(ada, product):
    session = product.begin_turn()
    with ExitStack() as stack:
        streams = [stack.enter_context(open_stream(product.http, session)) for _ in range(3)]
        for stream in streams:
            until_delta(stream)
        ada.server.terminate()
        with pytest.raises(httpx2.TransportError):  # A proper end would say that the turn is over.
            list(streams[0])
    assert "Traceback" not in ada.log
