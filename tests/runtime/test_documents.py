"""Skills with documents, on a real worker with a scripted model."""

import asyncio
import json
import os
import sys
from base64 import b64encode
from datetime import timedelta

import pytest
from django.db.models.functions import Now

from agents_app.adapters.documents.extraction import Extractor
from agents_app.adapters.skills import reading, sources, trees
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.replay.recordings import InvalidRecording
from agents_app.models import LOCAL, Skill, SkillIndex, SkillVersion
from agents_app.runtime.connections import Models
from agents_app.runtime.sessions import commands, recordings
from agents_app.runtime.skills import documents, imports, indexing, registry
from agents_app.runtime.teams import repository
from agents_app.runtime.worker.worker import Worker
from tests.support.documents import PAGE_BREAK, docx, pdf
from tests.support.simulation import as_outcome
from tests.support.skills import encoded, files
from tests.support.teams import DONE, agent, call, calls, team, tool

TERMS = pdf("Welcome.", "Refunds take five days.")
DESK = team(agent("clerk", skills=["shop"]), model="openai/none")


@pytest.fixture(autouse=True)
def own_folder(transactional_db, settings, tmp_path, monkeypatch):
    settings.DATA_DIR = tmp_path
    monkeypatch.setattr(commands, "wake_worker", lambda session_id: None)


@pytest.fixture
def worker():
    yield (worker := Worker())
    worker.close()


@pytest.fixture
def parsed(monkeypatch):
    """The media type of each file that was given to the parser."""
    seen, parse = [], Extractor._parse
    monkeypatch.setattr(Extractor, "_parse", lambda *given: seen.append(given[1]) or parse(*given))
    return seen


@pytest.fixture
def turn(worker, monkeypatch):
    """Runs a turn in which the model makes these calls, and gives the session and the calls' results."""

    def run(*made):
        replies, requests = [calls(*made), DONE], []

        async def model(self, request, on_progress):
            requests.append(request)
            return as_outcome(replies.pop(0))

        monkeypatch.setattr(Models, "call", model)
        session = commands.start(repository.store(DESK), by=LOCAL)
        commands.send(session.pk, "Go", by=LOCAL)
        worker.advance(session.pk).result(90)
        return session, [json.loads(each.result) for each in requests[1].messages[-1].calls]

    return run


def store(more, rules={"search": True}, body=None):  # noqa: B006
    skill = reading.read(encoded(files("shop", rules, more, body=body))).skill
    registry.store(skill)
    return skill


def search(query):
    return call("search_skill", skill_name="shop", query=query)


def load(path, **page):
    return call("load_skill_resource", skill_name="shop", file_path=path, **page)


def test_an_agent_searches_without_loading_the_skill_and_before_any_worker_has_indexed_it(turn):
    store({"references/terms.pdf": TERMS, "references/hours.md": "We open at nine."})
    _, (found, nothing) = turn(search("How long does a refund take?"), search("zebra"))
    passage = {"file": "references/terms.pdf", "page": 2, "text": "Refunds take five days."}
    assert found["passages"] == [{"cite": "[terms.pdf, page 2]", **passage}]
    assert nothing["passages"] == []


def test_pdf_and_docx_in_any_skill_are_read_by_page(turn):
    store({"a/terms.pdf": TERMS, "b.docx": docx("One", PAGE_BREAK, "Two"), "scan.pdf": pdf("")}, rules=None)
    made = load("a/terms.pdf"), load("b.docx", page="2"), load("b.docx", page=3), load("scan.pdf")
    _, (first, second, beyond, scan, short, searched) = turn(*made, load("terms.pdf"), search("One"))
    assert first == {"file": "a/terms.pdf", "page": 1, "pages": 2, "text": "Welcome."}
    assert (second["text"], beyond) == ("Two", {"error": "b.docx has only 2 pages."})
    assert "scanned" in scan["error"]
    assert "Did you mean “a/terms.pdf”?" in short["error"]
    assert "There is no tool" in searched["error"]


def test_the_api_names_each_unreadable_file_and_searches_the_others(client):
    binary = {
        "terms.pdf": TERMS,
        "scan.pdf": pdf(""),
        "lock.pdf": pdf("A", password="x"),
        "cut.pdf": TERMS[:99],
    }
    binary["half.pdf"] = pdf("Text", "")
    more = {path: {"base64": b64encode(data).decode()} for path, data in binary.items()}
    saved = client.post(
        "/api/v1/skills", {"files": files("shop", {"search": True}, more)}, "application/json"
    )
    index = client.get("/api/v1/skills/shop/index").json()
    codes = {"cut.pdf": "damaged", "half.pdf": "blank_pages", "lock.pdf": "locked", "scan.pdf": "scanned"}
    assert [warning["path"] for warning in saved.json()["warnings"]] == list(codes)
    assert {problem["path"]: problem["code"] for problem in index["problems"]} == codes
    assert (index["status"], index["files_read"], index["pages"]) == ("ready", 5, 4)
    [best] = client.get("/api/v1/skills/shop/search", {"q": "refunded"}).json()["items"]
    assert (best["file"], best["page"]) == ("terms.pdf", 2)


def test_a_new_version_parses_only_what_changed_and_an_old_one_keeps_its_passages(parsed):
    first = store({"terms.pdf": TERMS, "b.docx": docx("Open at nine.")})
    indexing.finish(first)
    store({"terms.pdf": TERMS, "b.docx": docx("Open at nine.")}, body="Other instructions.")
    assert SkillIndex.objects.count() == 1
    indexing.finish(third := store({"moved/terms.pdf": TERMS, "b.docx": docx("Open at ten.")}))
    assert len(parsed) == 3
    assert [documents.search(each, "open")[0].text for each in (first, third)] == [
        "Open at nine.",
        "Open at ten.",
    ]


def test_another_machine_copies_the_index_and_builds_none(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(indexing, "PART_BYTES", 5000)
    assert indexing.finish(skill := store({"a.md": "We open at nine."})).parts.count() > 1
    settings.DATA_DIR = tmp_path / "other"
    monkeypatch.delattr(indexing, "pages_of")
    assert documents.search(skill, "opening")[0].text == "We open at nine."


def test_a_worker_waits_out_a_killed_builders_lease_and_parses_nothing_twice(
    worker, parsed, monkeypatch, client
):
    skill = store({"a.pdf": TERMS, "b.md": "We open at nine."})

    def sweep():
        asyncio.run_coroutine_threadsafe(documents.index_waiting(), worker.loop).result(90)
        return client.get("/api/v1/skills/shop/search", {"q": "refund"})

    with monkeypatch.context() as killed, pytest.raises(SystemExit):  # noqa: PT012
        killed.setattr(indexing._Builder, "_finish", sys.exit)
        killed.setattr(indexing.database, "write", lambda job, **options: job())
        indexing.finish(skill)
    assert sweep().status_code == 409
    SkillIndex.objects.update(lease_until=Now() - timedelta(seconds=1))
    assert sweep().json()["items"][0]["page"] == 2
    assert (len(parsed), SkillIndex.objects.get().parts.count()) == (1, 1)


def test_an_import_that_runs_out_of_time_says_so_and_leaves_the_rest_to_a_worker():
    tree = sources.from_files(encoded(files("shop", {"search": True}, {"a.pdf": TERMS})))
    [imported] = imports.import_tree(tree, wait=0.05).skills
    assert "still being indexed" in imported.warnings[-1].message
    assert indexing.unattended().count() == 1


def test_only_a_skills_latest_indexes_are_kept(monkeypatch):
    monkeypatch.setattr(indexing, "KEPT_INDEXES", 2)
    oldest, *_ = [indexing.finish(store({"a.md": f"Version {n}"})) for n in range(3)]
    assert SkillIndex.objects.count() == 2
    assert not SkillIndex.objects.filter(pk=oldest.pk).exists()


def test_a_large_skill_stays_in_the_database_and_recordings_pin_it(turn, monkeypatch):
    shipped = store({"font.ttf": os.urandom(10_100_000), "notes.md": "We open at nine."}, rules=None)
    fetched, fetch = [], registry._fetch
    monkeypatch.setattr(registry, "_fetch", lambda digest: fetched.append(len(data := fetch(digest))) or data)
    session, [notes] = turn(load("notes.md"))
    registry.change(Skill.objects.get(), shipped.hash, {"more.md": b"More."})
    assert (notes["text"], max(fetched) < 1000) == ("We open at nine.", True)

    recording = recordings.export(type(session).objects.get(pk=session.pk)).encode()
    assert len(recording) < 100_000
    archive = b"".join(sources.write_zip(registry.content("shop", shipped.hash)))
    SkillVersion.objects.filter(hash=shipped.hash).delete()
    with pytest.raises(InvalidRecording, match=f"{shipped.hash}. Export it .* import that zip first"):
        recordings.import_recording(recording)
    registry.store(trees.find_skills(sources.from_upload("shop.zip", archive)).skills[0].skill)
    assert recordings.import_recording(recording).version.spec.skills[0].hash == shipped.hash


def test_a_teams_own_search_skill_is_refused_only_beside_a_skill_that_brings_one():
    own = team(agent("clerk", skills=["shop"], tools=["search_skill"]), tools=[tool("search_skill")])
    store({}, rules=None)
    repository.store(own)
    store({})
    with pytest.raises(InvalidTeam, match="its own of that name"):
        repository.store(own)
