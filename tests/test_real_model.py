"""The examples on a real model. Whatever it does, each turn must end and the session must stay usable.

    SMOKE_MODEL=openai/NAME SMOKE_ADDRESS=http://127.0.0.1:8089/v1 make test ARGS=tests/test_real_model.py

Any OpenAI-compatible address will do. SMOKE_KEY is its key, if it wants one. A turn that takes more than
SMOKE_SECONDS (600) is stopped, since a small model can go on for hours.
"""

import os
import time

import pytest

from agents_app.adapters.scripted import EXAMPLES, scripts
from agents_app.runtime.teams.imports import read_path
from tests.support.server import Server

MODEL, ADDRESS = os.environ.get("SMOKE_MODEL"), os.environ.get("SMOKE_ADDRESS")
PATIENCE = float(os.environ.get("SMOKE_SECONDS", 600))

pytestmark = pytest.mark.skipif(not (MODEL and ADDRESS), reason="SMOKE_MODEL and SMOKE_ADDRESS are not set")


@pytest.fixture(scope="module")
def real_server(tmp_path_factory):
    env = {"OPENAI_API_BASE": ADDRESS, "OPENAI_API_KEY": os.environ.get("SMOKE_KEY", "none")}
    with Server(tmp_path_factory.mktemp("real"), env=env) as server:
        yield server


def finish(session, text):
    session.send(text)
    deadline = time.monotonic() + PATIENCE
    while (now := session.server.api(f"{session.path}?wait=5"))["status"] == "running":
        if time.monotonic() > deadline:
            session.server.api(f"{session.path}/stop", {})
            return session.settle()
    return now


@pytest.mark.parametrize("example", ["weather-desk", "travel-planner"])
def test_an_example_stays_usable(real_server, example):
    document = read_path(EXAMPLES / example / "team.yaml").document
    session = real_server.start_session({**document, "model": MODEL, "limits": {"model_calls": 8}})
    for text in (scripts()[example].agents[document["root"]].suggestions[0], "Thank you."):
        now = finish(session, text)
        assert (now["status"] == "failed") == bool(now["error"])

    types = [event["type"] for event in session.events()]
    assert "model_replied" in types, now["error"] or "No reply came within SMOKE_SECONDS."
    assert "turn_aborted" not in types, real_server.log
    refused = [
        e["reason"] for e in session.events() if e["type"] == "model_failed" and e["kind"] == "permanent"
    ]
    assert refused == []
