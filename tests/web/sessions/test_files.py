import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.engine.files import references
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from tests.support.documents import pdf, png
from tests.support.session_pages import SessionPage, text_of
from tests.web.sessions.runs import SOLO

SCRIPT = b"<script>alert(1)</script><p>Hello"


@pytest.fixture
def page(db, client, monkeypatch):
    monkeypatch.setattr(commands, "wake_worker", lambda session_id: None)
    return SessionPage(client, commands.start(repository.store(SOLO)))


def attach(page, *files):
    return page.post("send", text="", files=[SimpleUploadedFile(name, data) for name, data in files])


def test_a_message_shows_its_files_and_why_one_cannot_be_read(page):
    assert attach(page, ("photo.png", png()), ("locked.pdf", pdf("Rent", password="x"))).status_code == 204
    assert "locked.pdf: It " in page.read()
    assert "password" in page.read()
    assert page.read("tree", side="files").count("Attached to a message") == 2
    assert "photo.png" not in page.read("tree", side="files", at=1)
    assert "<img" in page.panes(select=2)["inspector"]


def test_too_many_files_are_refused_and_nothing_is_sent(page):
    refusal = attach(page, *((f"{n}.txt", b"x") for n in range(references.MAX_MESSAGE_FILES + 1)))
    assert (refusal.status_code, "the limit is 20" in refusal.text) == (422, True)
    assert "0.txt" not in page.read()


@pytest.mark.parametrize(
    ("name", "data", "shown"),
    [
        ("a.md", b"# Title\n<script>alert(1)</script>", "<h1>Title</h1>"),
        (
            "a.csv",
            '\ufeffPrices\r\nitem;price\r\n"tea, green";1,50\r\n'.encode(),
            "<td>tea, green</td><td>1,50",
        ),
        ("a.csv", b"a,b\n" + b"1,2\n" * 300, "This is the start of the table."),
        ("a.csv", b"sep=|\na,b|c\n1,2|3\n", '<tr><th scope="col">a,b</th>'),
        ("a.html", SCRIPT, "Hello"),
        ("a.txt", SCRIPT, "&lt;script&gt;"),
        ("a.txt", b"", "This file is empty."),
        ("a b&c#d.png", png(), "name=a+b%26c%23d.png"),
    ],
)
def test_a_preview_shows_the_content_and_runs_none_of_it(page, name, data, shown):
    attach(page, (name, data))
    preview = page.get("file", name=name).text
    assert shown in preview
    assert "<script" not in preview


def test_a_page_past_the_end_shows_the_last(page):
    attach(page, ("a.pdf", pdf("One", "Two")))
    assert "Two" in text_of(page.get("file", name="a.pdf", page=9).text)


@pytest.mark.parametrize("name", ["a.html", "a.svg"])
def test_markup_is_only_ever_a_download(page, name):
    attach(page, (name, SCRIPT))
    response = page.get("download", name=name)
    assert (response.content, response["Content-Type"]) == (SCRIPT, "application/octet-stream")
    assert response["Content-Disposition"].startswith("attachment")
    assert page.get("download", name=name, hash="0").status_code == 404
