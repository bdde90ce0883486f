import pytest

from agents_app.models import Session
from tests.support import session_pages


@pytest.fixture
def store(db):
    def keep(simulation, **columns):
        session = session_pages.store(simulation.spec.document(), simulation.log)
        Session.objects.filter(pk=session.pk).update(**columns)
        session_pages.index_text()
        return Session.objects.get(pk=session.pk)

    return keep
