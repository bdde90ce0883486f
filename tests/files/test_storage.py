"""Bytes are stored once, travel with forks, recordings and backups, and go with their last use."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import call_command
from django.db import connection, transaction

from agents_app.engine.files.references import NewFile
from agents_app.engine.log import events
from agents_app.engine.replay.recordings import InvalidRecording
from agents_app.models import Blob, Extraction, Session
from agents_app.runtime import blobs
from agents_app.runtime.sessions import commands, forks, pruning, recordings
from agents_app.runtime.skills import registry
from agents_app.runtime.teams import repository
from tests.support.documents import pdf, png
from tests.support.teams import DONE, agent, team, use

WRITER = agent("clerk", tools=["write_file"])
TERMS = pdf("Refunds take 30 days.")
CARD = {"at": "input", "matches": "4111", "action": "block"}


@pytest.fixture
def drafted(desk):
    """A session with an attached PDF, and a report that was written twice."""
    session = desk.start(WRITER)
    for text, files in (("first", [("terms.pdf", TERMS)]), ("second", [])):
        desk.say(session, "Write", *files, script=[use("write_file", name="report.md", text=text), DONE])
    return Session.objects.get(pk=session)


def test_a_fork_has_the_files_as_they_were_and_outlives_its_origin(desk, drafted):
    fork = forks.fork(drafted, desk.logged(drafted.pk, events.TurnEnded)[0].seq).pk
    assert desk.get(fork, "files/report.md").content == b"first"
    desk.worker.advance(fork).result(60)
    desk.say(fork, "Again", script=[use("write_file", name="report.md", text="its own")])
    assert [desk.get(each, "files/report.md").content for each in (drafted.pk, fork)] == [
        b"second",
        b"its own",
    ]

    commands.delete(drafted.pk)
    assert {bytes(blob.data) for blob in Blob.objects.all()} == {TERMS, b"first", b"its own"}
    assert desk.get(fork, "files/terms.pdf").content == TERMS
    assert pruning.prune(Session.objects.all()) == 1
    assert (Blob.objects.count(), Extraction.objects.count()) == (0, 0)


def test_a_blob_that_a_skill_has_outlasts_the_session(desk):
    manifest = registry.latest(registry.create("style", "", "tool-wrapper")).files["SKILL.md"]
    count, session = Blob.objects.count(), desk.start()
    desk.say(session, "Read", ("SKILL.md", manifest))
    commands.delete(session)
    assert Blob.objects.count() == count


def test_a_fork_on_a_version_with_a_new_guard_searches_the_whole_file_again(desk):
    session = desk.start()
    desk.say(session, "Read", ("long.txt", b"word " * 9000 + b"4111"))
    guarded = repository.store(team(agent("clerk"), model="openai/unused", guards=[CARD]))
    fork = forks.fork(Session.objects.get(pk=session), 2, version=guarded).pk
    desk.worker.advance(fork).result(60)
    assert (len(desk.logged(fork, events.StepBlocked)), len(desk.requests)) == (1, 1)


def test_a_recording_carries_every_version_of_its_files(desk, drafted, tmp_path):
    (path := tmp_path / "recording.json").write_text(recordings.export(drafted))
    listed = desk.files(drafted.pk)
    commands.delete(drafted.pk)
    call_command("verify", str(path), "--strict")
    assert not Blob.objects.exists()

    imported = recordings.import_recording(path)
    assert (desk.files(imported.pk), Blob.objects.count()) == (listed, 3)
    fork = forks.fork(imported, imported.head + 1).pk
    desk.say(fork, "Read", script=[use("read_file", name="terms.pdf")])
    assert desk.requests[-1].messages[-1].calls[0].result == "Refunds take 30 days."


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda document: document.pop("files"), "is missing"),
        (
            lambda document: document["files"].update({blobs.hash_of(TERMS): "YQ=="}),
            "does not match its hash",
        ),
        (lambda document: document["files"].update({blobs.hash_of(TERMS): "!"}), "is not Base64"),
        (
            lambda document: document["events"][1]["files"][0].update(name="../terms.pdf"),
            "has a wrong size or name",
        ),
    ],
    ids=range(4),
)
def test_a_recording_with_a_damaged_file_is_refused(drafted, damage, words):
    damage(document := json.loads(recordings.export(drafted)))
    with pytest.raises(InvalidRecording, match=f"its file “terms.pdf” {words}"):
        recordings.import_recording(json.dumps(document).encode())


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has only one writer at a time.")
@pytest.mark.parametrize("first", ["use", "delete"])
def test_a_new_use_and_the_deletion_of_the_last_one_wait_for_each_other(desk, first):
    old, new, picture = desk.start(), desk.start(), NewFile("a.png", png())
    commands.send(old, "", files=[picture])
    steps = {"use": lambda: commands.send(new, "", files=[picture]), "delete": lambda: commands.delete(old)}
    second_is_done = threading.Event()

    def second():
        try:
            steps["delete" if first == "use" else "use"]()
            second_is_done.set()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            steps[first]()
            waiting = pool.submit(second)
            assert not second_is_done.wait(0.3)
        waiting.result(60)
    assert desk.get(new, "files/a.png").content == png()
