import asyncio
import json
from contextlib import ExitStack
from functools import cache

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from agents_app.adapters.llm import client
from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.engine.effects import ModelRequest, ToolDefinition, UserMessage
from tests.support.provider_formats import DIALECTS, FORMATS, KEY, Wire
from tests.support.simulation import Simulation
from tests.support.teams import schema

ACT = ToolDefinition("act", "Acts.", schema(city="string"))


@pytest.fixture(scope="module")
def loop():
    """One for many calls, as in a worker: LiteLLM keeps HTTP clients for each loop."""
    loop = asyncio.new_event_loop()
    yield loop
    leftovers = asyncio.all_tasks(loop)
    for task in leftovers:
        task.cancel()
    if leftovers:
        loop.run_until_complete(asyncio.wait(leftovers))
    loop.close()


def sign_in_to_aws(monkeypatch):
    """With these, boto3 looks for credentials nowhere else."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def sign_in_to_google(monkeypatch, stub):
    """A service account whose tokens come from the stub."""
    account = {"type": "service_account", "project_id": "test", "client_email": "retinue@example.test"}
    account |= {"private_key": private_key(), "token_uri": f"{stub.url}/token"}
    monkeypatch.setenv("VERTEXAI_CREDENTIALS", json.dumps(account))
    monkeypatch.setenv("VERTEXAI_PROJECT", "test")
    monkeypatch.setenv("VERTEXAI_LOCATION", "us-east5")


@cache
def private_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


@pytest.fixture
def open_wire(monkeypatch):
    with ExitStack() as stack:

        def open_wire(name, **fields):
            stub_class, model, parameters = (FORMATS | DIALECTS)[name]
            stub = stack.enter_context(stub_class())
            defaults = {"model": model, "address": stub.url, "key": KEY, "parameters": parameters}
            if name == "bedrock":
                sign_in_to_aws(monkeypatch)
            elif name.startswith("vertex"):
                sign_in_to_google(monkeypatch, stub)
            return Wire(stub, Endpoint(**defaults | fields))

        yield open_wire


@pytest.fixture(params=FORMATS)
def wire(request, open_wire):
    return open_wire(request.param)


@pytest.fixture
def ask(loop):
    """One call, with one message and a tool."""

    def ask(endpoint, on_progress=lambda *progress: None, tools=(ACT,)):
        request = ModelRequest("boss", "any", "Be brief.", (UserMessage("Hello.", 1),), tools)
        return loop.run_until_complete(client.call(endpoint, request, on_progress))

    return ask


@pytest.fixture
def simulate(loop):
    """A team whose models are the keys of `wires`."""

    def simulate(document, wires, **options):
        def answer(request):
            return loop.run_until_complete(
                client.call(wires[request.model].endpoint, request, lambda *_: None)
            )

        return Simulation(document, answer, **options)

    return simulate
