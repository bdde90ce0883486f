import pytest

from tests.support.session_pages import SessionPage, store


@pytest.fixture
def show(db, client):
    """Stores a Simulation's log, and gives its page."""
    return lambda run, **fields: SessionPage(client, store(run.spec.document(), run.log, **fields))
