"""Importing cases from files."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.models import EvalSet
from tests.support.markup import filled_in
from tests.support.session_pages import text_of

OURS = b"name: Gifts\ncases:\n  - {message: Hi, expect: [{contains: Hello}]}\n"
ADK = json.dumps([{"query": "Lamp off.", "expected_tool_use": [], "reference": "It is off."}]).encode()


@pytest.fixture
def upload(client, eval_set):
    def post(files, **fields):
        uploads = [SimpleUploadedFile(name, data) for name, data in files.items()]
        address = f"/teams/{eval_set.team_id}/evals/import/"
        return client.post(address, {"eval_set": "new", "uploads": uploads, **fields})

    return post


def test_a_file_makes_a_new_set_or_adds_to_one_or_replaces_its_cases(upload, eval_set):
    assert upload({"a.yaml": OURS}).url == f"/evals/{EvalSet.objects.get(name='Gifts').pk}/"
    upload({"a.yaml": OURS, "b.yaml": OURS}, eval_set=eval_set.pk)
    assert eval_set.cases.count() == 2
    upload({"a.yaml": OURS}, eval_set=eval_set.pk, replaces="on")
    assert eval_set.cases.count() == 1


def test_adks_config_is_used_and_what_is_left_out_is_reported(upload):
    config = json.dumps({"criteria": {"response_match_score": 0.5, "safety_v1": 0.8}}).encode()
    page = text_of(upload({"lamp.test.json": ADK, "test_config.json": config}, name="Lamp").text)
    assert ("Imported 1 case into Lamp" in page, "safety_v1" in page) == (True, True)
    [check] = EvalSet.objects.get(name="Lamp").cases.get().document["expect"]
    assert check == {"similar_to": "It is off.", "at_least": 0.5}


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({}, "Choose a file."),
        ({"a.yaml": OURS, "b.yaml": OURS.replace(b"contains", b"contians")}, "b.yaml, line 3"),
        ({"a.yaml": b"cases: []"}, "There is no case to import."),
        ({"a.yaml": b""}, "Nothing was imported"),
        ({"a.yaml": b"#" * 2_000_001}, "larger than the limit of 2 MB"),
        ({"test_config.json": b"{}"}, "Choose its eval files together with it."),
        ({"a.csv": b"message\nHi", "a.yaml": OURS}, "Import a CSV file by itself"),
        ({"a.csv": b'message\n"Hi'}, "never closed"),
    ],
)
def test_a_file_with_an_error_changes_nothing(upload, eval_set, files, error):
    upload({"a.yaml": OURS}, eval_set=eval_set.pk)
    page = upload(files, eval_set=eval_set.pk, replaces="on")
    assert error in text_of(page.text)
    assert (filled_in(page)["eval_set"], eval_set.cases.count()) == ([str(eval_set.pk)], 1)


@pytest.mark.parametrize(
    "sheet",
    [
        'Frage,Expected,Owner\n"Größe; so, ja?",30 days,Ann\n'.encode(),
        '\ufeffQA;;\r\n;;\r\nFrage ;Expected;Owner\r\n"Größe; so, ja?"; 30 days ;Ann\r\n;;\r\n'.encode(),
        "Frage\tExpected\tOwner\r\nGröße; so, ja?\t30 days\tAnn\r\n".encode("utf-16"),
    ],
)
def test_a_spreadsheet_is_previewed_and_imported_only_as_it_is_mapped(client, upload, eval_set, sheet):
    page = upload({"sheet.csv": sheet}, eval_set=eval_set.pk)
    assert "No column is the user's message" in text_of(page.text)
    address, controls = f"/teams/{eval_set.team_id}/evals/import/columns/", filled_in(page)
    assert filled_in(client.post(address, {**controls, "import": ""}))["content"] == controls["content"]

    controls["column-0"] = "message"
    preview = text_of(client.post(address, controls).text)
    assert "1 column left out: “Owner”. Case Checks Größe; so, ja? Contains “30 days”" in preview
    assert not eval_set.cases.exists()
    assert "1 column left out" in client.post(address, {**controls, "import": ""}).text
    assert eval_set.cases.get().document["message"] == "Größe; so, ja?"


def test_the_page_of_columns_without_its_file_leads_back(client, eval_set):
    address = f"/teams/{eval_set.team_id}/evals/import/"
    assert (
        client.get(f"{address}columns/").url
        == client.post(f"{address}columns/", {"content": "é"}).url
        == address
    )
