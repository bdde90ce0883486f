from urllib.parse import quote
from uuid import UUID

import pytest
from django.test import Client

from agents_app.adapters.documents.extraction import Extractor
from agents_app.engine.files import references
from agents_app.engine.files.references import NewFile
from agents_app.engine.log import events
from agents_app.models import Blob, Caller, Extraction, Person, Session
from agents_app.runtime import blobs
from agents_app.runtime.accounts import people, tokens
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from tests.support.documents import docx, pdf, png
from tests.support.teams import agent, team, use

WRITER = agent("clerk", tools=["write_file"])


def test_attached_files_reach_the_model_and_can_be_downloaded(desk):
    session = desk.start()
    files = {
        "terms.pdf": pdf("Refunds take 30 days.", "Gift cards are final."),
        "letter.docx": docx("Dear Ada"),
        "orders.csv": b"\xef\xbb\xbfid;total\r\n1042;9.50\r\n",
        "screen.png": png(),
    }
    desk.say(session, "Look", *files.items())
    for text in ("Refunds take 30 days.", "[Page 2]\nGift cards are final.", "Dear Ada", "1042;9.50"):
        assert text in desk.saw
    assert [each.name for each in desk.requests[-1].messages[0].pictures] == ["screen.png"]
    listed = desk.files(session)
    assert {name: item["size"] for name, item in listed.items()} == {n: len(d) for n, d in files.items()}
    assert (listed["terms.pdf"]["type"], listed["orders.csv"]["type"]) == ("application/pdf", "text/csv")
    assert {name: desk.get(session, f"files/{name}").content for name in files} == files
    asked, answered = desk.get(session, "messages").json()["items"]
    assert (asked["files"], "files" in answered) == (list(listed.values()), False)


def test_a_file_that_cannot_be_read_is_named_to_the_model_and_the_user(desk):
    session = desk.start()
    files = {
        "locked": ("a.pdf", pdf("Secret", password="x")),
        "scanned": ("b.pdf", pdf("")),
        "damaged": ("c.pdf", b"%PDF-1.4 no more"),
        "unsupported": ("d.bin", bytes(range(256))),
    }
    desk.say(session, "", *files.values(), ("e.txt", b"Still read."), script=[use("read_file", name="a.pdf")])
    listed = desk.files(session)
    assert {listed[name]["notice"]["code"]: name for name, _ in files.values()} == {
        code: name for code, (name, _) in files.items()
    }
    assert desk.saw.count("Its content cannot be read.") == 4
    assert "“a.pdf” cannot be read. It needs a password." in desk.saw
    assert "Still read." in desk.saw
    assert Session.objects.get().title == "a.pdf, b.pdf, c.pdf, d.bin, e.txt"


def test_a_long_file_is_read_by_pages(desk):
    session = desk.start()
    book = pdf(*(f"This is leaf {number}. " + "word " * 600 for number in range(1, 13)))
    desk.say(session, "Read", ("book.pdf", book))
    assert ("leaf 1." in desk.saw, "leaf 12." in desk.saw) == (True, False)
    desk.say(session, "On", script=[use("read_file", name="book.pdf", page=page) for page in (12, 13)])
    assert ("leaf 12." in desk.saw, "leaf 11." in desk.saw) == (True, False)
    assert "has 12 pages, so there is no page 13" in desk.saw


def test_a_content_is_stored_once_and_parsed_once(desk, monkeypatch):
    data, parse, parsed = pdf("Once."), Extractor._parse, []
    monkeypatch.setattr(Extractor, "_parse", lambda *given: parsed.append(1) or parse(*given))
    for name in ("one", "two"):
        desk.say(desk.start(name=name), "Read", ("a.pdf", data), ("b.pdf", data))
        assert desk.saw.count("Once.") == 2
    assert (Blob.objects.count(), Extraction.objects.count(), len(parsed)) == (1, 1, 1)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\Users\\ada\\notes.txt", "notes.txt"),
        ("..", "file"),
        ('a\x00"b";\r\nX: 1.txt', 'a"b";X: 1.txt'),
        ("gnp\u202e.exe", "gnp.exe"),
        ("re\u0301sume\u0301 報告 100%?#.txt", "résumé 報告 100%?#.txt"),
        ("長" * 5000 + ".txt", "長" * 65 + ".txt"),
    ],
    ids=range(7),
)
def test_an_odd_name_becomes_one_that_can_be_downloaded(desk, given, name):
    session = desk.start()
    assert desk.send(session, "", (given, b"Text")).status_code == 202
    assert list(desk.files(session)) == [name]
    assert desk.get(session, f"files/{quote(name)}").content == b"Text"


def test_two_files_of_one_name_are_both_kept_and_a_later_one_is_a_new_version(desk):
    session = desk.start()
    desk.say(session, "Both", ("a.txt", b"one"), ("a.txt", b"two"), ("a.txt", b"one"))
    first = desk.files(session)
    assert list(first) == ["a.txt", "a (2).txt"]
    desk.say(session, "Again", ("a.txt", b"three"))
    assert desk.get(session, "files/a.txt").content == b"three"
    assert desk.get(session, f"files/a.txt?hash={first['a.txt']['hash']}").content == b"one"
    assert desk.get(session, f"files/a.txt?hash={first['a (2).txt']['hash']}").status_code == 404


@pytest.mark.parametrize("name", ["page.html", "chart.svg", "feed.xml", "code.js", "style.css"])
def test_a_download_is_never_active_content(desk, name):
    session = desk.start(WRITER)
    desk.say(session, "Write", script=[use("write_file", name=name, text="<script>alert(1)</script>")])
    response = desk.get(session, f"files/{name}")
    assert response.content == b"<script>alert(1)</script>"
    assert response["Content-Type"] == "application/octet-stream"
    assert response["Content-Disposition"] == f'attachment; filename="{name}"'
    assert response["X-Content-Type-Options"] == "nosniff"
    assert response["Content-Security-Policy"].startswith("sandbox")


@pytest.mark.parametrize(
    ("files", "status", "path"),
    [
        ([{"name": "a", "data": "not base64!"}], 422, "files.0.data"),
        ([{"name": "a", "data": "é"}], 422, "files.0.data"),
        ([{"name": " ", "data": "YQ=="}], 422, "files.0.name"),
        ([{"name": "a"}], 422, "files.0.data"),
        ([], 422, "text"),
        ([{"name": "a", "data": "YQ=="}] * 21, 413, "files"),
        ([{"name": "a", "data": "YQ=="}, {"name": "b", "data": "YWFh" * 34}], 413, "files.1"),
        ([{"name": "a", "data": "YWFh" * 30}] * 3, 413, "files"),
    ],
    ids=range(8),
)
def test_a_bad_or_oversized_message_is_refused_with_nothing_stored(desk, monkeypatch, files, status, path):
    monkeypatch.setattr(references, "MAX_FILE_SIZE", 100)
    monkeypatch.setattr(references, "MAX_MESSAGE_SIZE", 250)
    session = desk.start()
    response = desk.post(f"/sessions/{session}/messages", {"files": files})
    assert (response.status_code, response.json()["errors"][0]["path"]) == (status, path)
    assert (Blob.objects.count(), desk.logged(session, events.MessageReceived)) == (0, [])


def test_a_file_with_too_many_pages_and_a_message_that_is_refused_store_nothing(desk):
    session = desk.start()
    response = desk.send(session, "Read", ("fine.txt", b"Fine"), ("long.txt", b"a\f" * 5001))
    assert response.status_code == 413
    assert "“long.txt”: It has 5,001 pages" in response.json()["errors"][0]["message"]
    body = {"answers": "q9", "files": [{"name": "a", "data": "YQ=="}]}
    assert desk.post(f"/sessions/{session}/messages", body).status_code == 404
    assert not Blob.objects.exists()


@pytest.mark.parametrize(("limit", "value"), [("MAX_SESSION_FILES", 1), ("MAX_SESSION_SIZE", 5)])
def test_a_full_session_takes_no_new_content_from_the_user_or_a_tool(desk, monkeypatch, limit, value):
    monkeypatch.setattr(references, limit, value)
    session = desk.start(WRITER)
    desk.say(session, "One", ("a.txt", b"one"))
    assert desk.send(session, "Two", ("b.txt", b"two")).status_code == 413
    desk.say(session, "Same", ("c.txt", b"one"), script=[use("write_file", name="d.txt", text="three")])
    assert "Its files were not kept. The session would have" in desk.saw
    assert (list(desk.files(session)), Blob.objects.count()) == (["a.txt", "c.txt"], 1)


def test_a_run_only_token_gets_only_the_files_of_the_messages_that_it_is_shown(desk):
    version = repository.store(team(WRITER, model="openai/unused"))
    people.add(ada := Person(username="ada"))
    desk.client = Client(headers={"Authorization": f"Bearer {tokens.issue(ada, 'Shop', [version.team])}"})
    session = UUID(desk.post("/sessions", {"team": version.team_id, "user": "c1"}).json()["id"])
    drafts = [use("write_file", name="reply.md", text=text) for text in ("A draft.", "The reply.")]
    desk.say(session, "Help", ("mine.txt", b"Mine."), script=drafts)
    commands.send(
        session, "A note", by=Caller(ada), files=[NewFile("staff.txt", b"a"), NewFile("mine.txt", b"b")]
    )

    assert list(desk.files(session)) == ["mine.txt", "reply.md"]
    assert [desk.get(session, f"files/{name}").content for name in desk.files(session)] == [
        b"Mine.",
        b"The reply.",
    ]
    for path in ("files/staff.txt", f"files/reply.md?hash={blobs.hash_of(b'A draft.')}"):
        assert desk.get(session, path).status_code == 404
    others = commands.start(version, files=[NewFile("theirs.txt", b"c")]).pk
    assert [desk.get(others, path).status_code for path in ("files", "files/theirs.txt")] == [404, 404]
    assert desk.send(others, "Hi", ("a.txt", b"d")).status_code == 404
