import pytest

from agents_app.engine.log import events
from tests.support.a2a_server import A2aServer
from tests.support.documents import pdf
from tests.support.teams import agent, use


@pytest.fixture(scope="module")
def rail():
    with A2aServer() as running:
        yield running


def hand_over(desk, rail, **fields):
    far = agent("far", kind="a2a", url=rail.url(), **fields)
    session = desk.start(agent("lead", sub_agents=["far"]), far)
    files = ("note.txt", b"Card 4111"), ("fare.pdf", pdf("Fare 4111")), ("mine.txt", b"Private")
    desk.say(session, "Go.", *files, script=[use("far", request="Read.", files=["note.txt", "fare.pdf"])])
    return session, rail.parts[-1]


def test_a_handed_file_goes_whole_if_the_card_lists_its_type_and_otherwise_as_text(desk, rail):
    session, (request, note, fare) = hand_over(desk, rail)
    assert (note.filename, note.media_type, note.raw) == ("note.txt", "text/plain", b"Card 4111")
    assert ("Fare 4111" in fare.text, "4111" in request.text, "mine.txt" in request.text) == (
        True,
        False,
        False,
    )
    notes = [entry.event.text for entry in desk.logged(session, events.RemoteProgressed)]
    assert "“fare.pdf” was sent as text, because the card does not list application/pdf." in notes


def test_under_a_guard_that_redacts_a_document_goes_only_as_redacted_text(desk, rail):
    _, [request] = hand_over(desk, rail, guards=[{"at": "input", "matches": "4111", "action": "redact"}])
    assert ("Card " in request.text, "Fare " in request.text, "4111" in request.text) == (True, True, False)
