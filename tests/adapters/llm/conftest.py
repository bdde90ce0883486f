import asyncio
from contextlib import ExitStack

import pytest

from agents_app.adapters.llm import client
from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.engine.effects import ModelRequest, ToolDefinition, UserMessage
from tests.support.provider_formats import FORMATS, KEY, Wire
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


@pytest.fixture
def open_wire():
    with ExitStack() as stack:

        def open_wire(name, **fields):
            stub_class, model, parameters = FORMATS[name]
            stub = stack.enter_context(stub_class())
            defaults = {"model": model, "address": stub.url, "key": KEY, "parameters": parameters}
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
