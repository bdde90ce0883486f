import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.models import Skill
from agents_app.runtime.skills import registry
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.skills import documents
from tests.support.session_pages import text_of
from tests.support.teams import agent, team

pytestmark = pytest.mark.django_db

NEW = "/skills/new/documents/"
FIELDS = {"name": "handbook", "description": "Holidays and expenses of our staff."}


@pytest.fixture(autouse=True)
def own_folder(settings, tmp_path, monkeypatch):
    settings.DATA_DIR = tmp_path
    monkeypatch.setattr(documents, "WAIT", 60)


def folder(contents):
    listing = json.dumps({"files": [[path, len(data)] for path, data in contents.items()], "unsent": []})
    return SimpleUploadedFile("folder", b"\n".join([listing.encode(), b"".join(contents.values())]))


def create(client, contents, query=""):
    return client.post(NEW + query, {**FIELDS, "documents": folder(contents)})["HX-Redirect"]


def test_a_folder_becomes_a_skill_whose_tab_searches_it_and_names_what_cannot_be_read(client):
    tab = create(
        client, {"hr/leave.md": b"Staff get 25 days of <b>holiday</b>.", "SKILL.md": b"A", "x.bin": b"\0"}
    )
    assert registry.find("handbook").rules.search
    response = client.get(tab, {"q": "How many holidays?"})
    assert "&lt;b&gt;holiday" in response.text
    for words in ("leave.md, page 1 Staff get", "2 pages of 2 files", "references/x.bin Its format cannot"):
        assert words in text_of(response.text)


def test_the_tab_says_so_until_an_agent_has_the_documents(client):
    tab = create(client, {"a.md": b"A"})
    assert "No agent has these documents yet" in client.get(tab).text
    repository.create(team(agent("clerk", skills=["handbook"])))
    assert "No agent has" not in client.get(tab).text


def test_the_tab_says_when_indexing_is_under_way(client, monkeypatch):
    monkeypatch.setattr(documents, "WAIT", 0)
    shown = text_of(client.get(create(client, {"a.md": b"A"}), {"q": "a"}).text)
    assert "0 of 1 file read. It is waiting for a worker." in shown
    assert "once the documents are indexed" in shown


def test_from_the_builder_the_agent_gets_the_skill_in_a_step_that_can_be_undone(client):
    row = repository.create(team(agent("clerk")))
    tab = create(client, {"a.md": b"A"}, f"?agent={row.agents.get().pk}")
    row.refresh_from_db()
    draft = Draft(row)
    assert (draft.spec.agents[0].skills, draft.spec.skills[0].hash) == (
        ["handbook"],
        Skill.objects.get().hash,
    )
    assert (
        client.get(client.get(tab).text.split('class="button main" href="')[1].split('"')[0]).status_code
        == 200
    )
    assert draft.undo() == "give clerk the skill handbook"


@pytest.mark.parametrize(
    ("fields", "contents", "words"),
    [
        ({"name": "Bad name"}, {"a.md": b""}, "Name: Use lower-case"),
        ({}, {}, "Drop a folder"),
        ({}, {"../a.md": b""}, "leads out of its folder"),
        ({}, {f"{n}.md": b"" for n in range(1999)}, "2,001 files, past the limit"),
    ],
)
def test_a_refusal_names_the_cause_and_stores_nothing(client, fields, contents, words):
    response = client.post(NEW, {**FIELDS, **fields, "documents": folder(contents)})
    assert (response.status_code, words in response.text, Skill.objects.count()) == (422, True, 0)


def test_another_folder_adds_to_the_documents_or_replaces_them(client):
    tab = create(client, {"a.md": b"A", "b.md": b"B"})
    client.post(tab, {"documents": folder({"b.md": b"New", "c.md": b"C"})})
    assert list(registry.find("handbook").texts.values())[1:4] == ["A", "New", "C"]
    client.post(tab, {"documents": folder({"c.md": b"C"}), "replaces": "on"})
    assert registry.find("handbook").resources == ["references/c.md"]


def test_every_tab_of_a_skill_with_two_thousand_files_stays_small(client):
    tab = create(client, {f"{n:04}.md": b"# Note %d" % n for n in range(1998)})
    base = tab.removesuffix("documents/")
    sizes = {name: len(client.get(base + name).text) for name in ("", "files/", "rules/", "documents/")}
    assert max(sizes.values()) < 60_000, sizes
    assert "references/1500.md" in client.get(f"{base}files/", {"q": "1500"}).text
    assert "Page 31 of 40" in client.get(f"{base}files/", {"path": "references/1500.md"}).text
    assert client.get(f"{base}versions/").text.count("not shown") == 1950
