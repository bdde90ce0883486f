import pytest

from tests.support.a2a_server import A2aServer
from tests.support.interactions import InteractionsStub


@pytest.fixture(scope="session")
def google():
    with InteractionsStub() as stub:
        yield stub


@pytest.fixture(scope="session")
def rail_server():
    with A2aServer() as running:
        yield running


@pytest.fixture
def rail(rail_server):
    rail_server.release.clear()
    yield rail_server
    rail_server.release.set()
