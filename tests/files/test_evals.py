import base64

import pytest

from agents_app.adapters.files import evals, team_folders
from agents_app.adapters.files.issues import Refused as RefusedFile
from agents_app.engine.commands import Refused
from agents_app.engine.evals.cases import InvalidEvals, parse_case
from agents_app.engine.files.references import NewFile
from agents_app.models import Blob, Session
from agents_app.runtime.evals import files, sets
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import exports, repository
from tests.support.documents import pdf, png
from tests.support.evals import has_called, last_text
from tests.support.simulation import sent
from tests.support.teams import agent, call, calls, team, tool, use

DESK = team(
    agent("desk", tools=["chart", "write_file"]),
    tools=[tool("chart", kind="http", url="http://127.0.0.1:1/never", method="POST")],
    model="m/a",
)
TERMS = {"name": "terms.pdf", "data": base64.b64encode(pdf("Refunds take 30 days.")).decode()}
CASE = {
    "turns": [
        {"files": [TERMS], "expect": [{"contains": "30 days"}]},
        {"message": "And?", "files": [{"name": "b.txt", "text": "Or 45."}], "expect": [{"contains": "45"}]},
    ]
}


@pytest.fixture
def echo(lab):
    lab.models["m/a"] = last_text
    return lab


def test_a_case_sends_its_files_and_keeps_them_until_its_set_is_deleted(echo):
    eval_set = echo.eval_set(DESK, CASE)
    row = eval_set.cases.get()
    assert set(row.document["turns"][0]["files"][0]) == {"name", "hash"}
    sets.replace_cases(eval_set, [parse_case(row.document)])
    run = echo.start(eval_set)
    eval_set.cases.all().delete()
    assert echo.finish(run).attempts[0].outcome == "passed"
    assert Blob.objects.count() == 2
    sets.delete(eval_set)
    assert not Blob.objects.exists()


def test_changing_a_case_frees_the_file_that_it_no_longer_has(echo):
    row = echo.eval_set(DESK, CASE).cases.get()
    sets.change_case(row, parse_case(row.document["turns"][1]))
    assert [bytes(blob.data) for blob in Blob.objects.all()] == [b"Or 45."]


def test_a_stand_in_gives_files_and_a_case_made_from_the_session_gives_them_again(echo):
    def desk(request):
        if has_called(request):
            return f"I see {[each.name for made in request.messages[-1].calls for each in made.pictures]}"
        return calls(call("chart"), call("write_file", name="note.md", text="Up."))

    echo.models["m/a"] = desk
    chart = {"result": "Drawn.", "files": [{"name": "c.png", "data": base64.b64encode(png()).decode()}]}
    expect = [{"contains": "c.png"}]
    eval_set = echo.eval_set(DESK, {"files": [TERMS], "tools": {"chart": chart}, "expect": expect})
    attempt = echo.run(eval_set).attempts[0]
    assert attempt.outcome == "passed"

    case = sets.case_from(
        Session.objects.get(), parse_case({"message": "a", "expect": expect}).turns[0].expect
    )
    assert [(each.tool, [file.name for file in each.files]) for each in case.recorded] == [
        ("chart", ["c.png"])
    ]
    again = sets.create(eval_set.team, "Again", [case.model_copy(update={"tools": {}})])
    sets.delete(eval_set)
    assert echo.run(again).attempts[0].outcome == "passed"
    assert "Refunds take 30 days." in sent(echo.requests["m/a"][-1])


def test_a_judge_reads_the_files_of_the_message_and_of_the_answer(echo):
    echo.models["m/a"] = lambda r: (
        "Here." if has_called(r) else use("write_file", name="a.md", text="Be kind.")
    )
    echo.models["m/judge"] = lambda request: "PASS"
    echo.run_one(DESK, {"files": [TERMS], "expect": [{"judge": "Kind."}]}, judge="m/judge")
    assert all(text in sent(echo.requests["m/judge"][0]) for text in ("30 days", "Be kind."))


def test_an_export_holds_small_files_and_a_folder_holds_all(echo, tmp_path, monkeypatch):
    eval_set = echo.eval_set(DESK, CASE)
    monkeypatch.setattr(files, "MAX_EXPORTED_BYTES", 100)
    large, small = evals.from_upload("a.yaml", sets.export(eval_set).encode()).check().cases[0].files
    assert (large.content, bool(large.hash), small.content) == (None, True, b"Or 45.")

    team_folders.write(tmp_path, exports.folder_files(eval_set.team.latest_version()))
    from_folder = team_folders.from_path(tmp_path).eval_sets()[0]
    assert from_folder == evals.from_path(tmp_path / "evals/set.yaml").check()
    assert [file.content for file in from_folder.cases[0].files] == [pdf("Refunds take 30 days."), b"Or 45."]


def test_an_eval_file_names_files_by_their_paths(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_bytes(b"Text")
    (path := tmp_path / "cases.yaml").write_text(
        "cases:\n- files: [in/a.txt, {name: b.txt, path: in/a.txt}]\n"
    )
    found = evals.from_path(path).check().cases[0].files
    assert [(file.name, file.content) for file in found] == [("a.txt", b"Text"), ("b.txt", b"Text")]

    path.write_text("cases:\n- message: Hi\n  files:\n  - gone.txt\n  - ../outside.txt\n")
    with pytest.raises(RefusedFile) as refusal:
        evals.from_path(path)
    assert [(issue.place.line, issue.message) for issue in refusal.value.issues] == [
        (4, "The file “gone.txt” cannot be read. There is no such file."),
        (5, "The file “../outside.txt” cannot be read. It is outside the folder."),
    ]


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ({"name": "a"}, "only one of them"),
        ({"name": "a", "text": "", "data": ""}, "only one of them"),
        ({"name": "a", "data": "!"}, "not Base64"),
        ({"name": " ", "text": "a"}, "it is empty"),
    ],
)
def test_a_case_with_a_bad_file_is_refused(file, words):
    with pytest.raises(InvalidEvals, match=words):
        parse_case({"message": "Hi", "files": [file]})


def test_a_hash_that_the_server_lacks_is_refused_with_nothing_stored(echo):
    with pytest.raises(Refused, match=r"does not have “gone\.pdf”"):
        echo.eval_set(DESK, {"files": [TERMS, {"name": "gone.pdf", "hash": "0" * 64}]})
    assert not Blob.objects.exists()


def test_a_case_keeps_the_files_of_a_session_that_is_deleted(echo):
    version = repository.store(DESK)
    session = echo.settle(commands.start(version, files=[NewFile("a.txt", b"Kept")]))
    row = sets.add_session(sets.create(version.team, "Set"), session)
    commands.delete(session.pk)
    assert (row.name, bytes(Blob.objects.get().data)) == ("a.txt", b"Kept")
