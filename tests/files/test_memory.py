"""Large contents pass through whole, though they are never all in memory. A benchmark gives the figures."""

import io
import json
import random
import zipfile
from base64 import b64decode, b64encode

import pytest
from asgiref.sync import async_to_sync
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import RequestFactory

from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import sources, trees
from agents_app.api.rest.codec import StrictParser
from agents_app.models import Blob, Skill
from agents_app.runtime import blobs
from agents_app.runtime.sessions import commands, recordings
from agents_app.runtime.skills import imports
from tests.support import skills

MB = 1_000_000
ASSETS = {f"assets/{number}.bin": random.Random(number).randbytes(MB + number) for number in range(11)}
ATLAS = skills.encoded(skills.files("atlas", more=ASSETS))


@async_to_sync
async def streamed(response):
    assert response.streaming
    return b"".join([chunk async for chunk in response])


def test_a_request_does_not_keep_its_body_beside_the_parsed_json():
    document = {"text": "🙂", "data": "AAAA"}
    body = json.dumps(document, ensure_ascii=False).encode()
    request = RequestFactory().post("/", body, "application/json")
    assert StrictParser().parse_body(request) == document
    assert request.body == b""


@pytest.mark.parametrize("size", [0, 9, 10, 35])
def test_a_blob_reads_back_whole_at_any_size(transactional_db, monkeypatch, size):
    monkeypatch.setattr(blobs, "LARGE_BYTES", 10)
    digest = blobs.hash_of(data := bytes(range(size)))
    with pytest.raises(Blob.DoesNotExist):
        blobs.read(digest)
    with transaction.atomic():
        blobs.store({digest: data})
    assert (blobs.read(digest), blobs.sizes_of([digest])) == (data, {digest: size})


def test_a_large_skill_is_imported_and_exported_a_file_at_a_time(transactional_db, client):
    upload = SimpleUploadedFile("atlas.zip", skills.zipped(ATLAS))
    assert client.post("/skills/import/", {"file": upload}).status_code == 200
    row = Skill.objects.get(name="atlas")
    archive = zipfile.ZipFile(io.BytesIO(streamed(client.get(f"/skills/{row.pk}/versions/1/export/"))))
    assert {name.removeprefix("atlas/"): archive.read(name) for name in archive.namelist()} == ATLAS
    stored = json.loads(streamed(client.get("/api/v1/skills/atlas/versions/1")))
    assert (stored["name"], stored["version"], stored["hash"]) == ("atlas", 1, row.hash)
    assert stored["files"].pop("SKILL.md") == ATLAS["SKILL.md"].decode()
    assert {path: b64decode(content["base64"]) for path, content in stored["files"].items()} == ASSETS


def test_a_file_that_changes_during_an_import_is_not_stored_under_its_old_hash(transactional_db, tmp_path):
    (found,) = trees.find_skills(sources.from_path(skills.write_tree(tmp_path, ATLAS))).skills
    (tmp_path / "assets/3.bin").write_bytes(b"Other")
    with pytest.raises(Refused, match=r"assets/3\.bin.*It changed during the import"):
        imports.import_one(found)
    assert not Blob.objects.exists()


def test_a_recording_with_large_files_is_streamed_and_imports_again(desk):
    session, attached = desk.start(), [("a.bin", ASSETS["assets/1.bin"]), ("b.bin", ASSETS["assets/2.bin"])]
    desk.say(session, "Keep these", *attached)
    recording = streamed(desk.get(session, "export"))
    assert json.loads(recording)["files"] == {
        blobs.hash_of(data): b64encode(data).decode() for _, data in attached
    }
    archive = zipfile.ZipFile(io.BytesIO(streamed(desk.client.get(f"/sessions/export/?id={session}"))))
    assert [archive.read(name) for name in archive.namelist()] == [recording]

    commands.delete(session)
    imported = recordings.import_recording(io.BytesIO(recording))
    assert [(name, desk.get(imported.pk, f"files/{name}").content) for name, _ in attached] == attached
