"""A team as a folder: `retinue export --folder`, and reading that back."""

import io
import shutil
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from agents_app.adapters.files import evals, reader, team_folders, writer
from agents_app.adapters.scripted import EXAMPLES
from agents_app.adapters.skills import embedded
from agents_app.engine.evals.cases import parse_case
from agents_app.models import EvalSet, Skill, Team
from agents_app.runtime.evals import sets
from agents_app.runtime.skills import pins, registry
from agents_app.runtime.teams import exports, publishing, repository
from tests.support.teams import agent, team, tool

pytestmark = pytest.mark.django_db

INSTRUCTION = "\n  You are a clerk. \nSay 30 days.\n\n"


def retinue(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=output)
    return output.getvalue()


def skill(name, **more):
    files = {"SKILL.md": f"---\nname: {name}\ndescription: About {name}.\n---\nBe brief.\n".encode(), **more}
    return {"name": name, "files": embedded.pack(files)}


def cases(*messages):
    return [parse_case({"message": text, "expect": [{"contains": "1.10"}]}) for text in messages]


def contents(desk):
    evals_of = sorted(sets.export(each) for each in desk.eval_sets.all())
    return desk.latest_version().document, evals_of


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def forget_everything():
    repository.delete(Team.objects.get())
    for row in Skill.objects.all():
        registry.delete(row)


@pytest.fixture
def desk():
    policy = skill("policy", **{"assets/logo.png": b"\x89PNG\0", "scripts/run.bat": b"echo\r\n"})
    clerk = agent("clerk", instruction=INSTRUCTION, skills=["policy"], tools=["pay"])
    row = repository.store(team(clerk, name="Desk", tools=[tool("pay")], skills=[policy])).team
    for name, messages in (("Returns", ["Late?", "Early?"]), ("Returns", ["Again"]), ("退货", [])):
        sets.create(row, name, cases(*messages))
    return row


@pytest.fixture
def folder(desk, tmp_path):
    retinue("export", "Desk", "--folder", tmp_path / "desk")
    return tmp_path / "desk"


def test_the_folder_has_small_files_and_reads_back_equal(desk, folder):
    assert files_in(folder) == [
        ".retinue-files",
        *("evals/returns-2.yaml", "evals/returns.yaml", "evals/tuihuo.yaml"),
        *("skills/.gitattributes", "skills/policy/SKILL.md"),
        *("skills/policy/assets/logo.png", "skills/policy/scripts/run.bat"),
        "team.yaml",
    ]
    assert "\n      Say 30 days.\n" in (folder / "team.yaml").read_text()
    assert retinue("import", folder).count("does not differ") == 4
    assert "0 files written, 0 removed" in retinue("export", "desk", "--folder", "-o", folder)
    before, files = contents(desk), exports.folder_files(desk.latest_version())
    forget_everything()
    assert "“Returns” is valid (2 cases)" in retinue("check", folder)
    retinue("import", folder)
    assert contents(Team.objects.get()) == before
    assert exports.folder_files(Team.objects.get().latest_version()) == files


@given(st.text(" \t\n#:-|a指\u0085'", max_size=12))
def test_any_text_survives_as_a_block(text):
    document = {"top": text, "agents": [{"instruction": text, "list": [text]}], "last": text}
    assert reader.read(writer.write(document, prefers_blocks=True)).document == document


def test_an_import_changes_nothing_that_the_published_version_uses(desk, folder):
    published = desk.latest_version()
    publishing.publish(published)
    for name, old, new in (
        ("skills/policy/SKILL.md", "brief", "long"),
        ("team.yaml", "fixed", "fixed\n    timeout: 5"),
    ):
        (folder / name).write_text((folder / name).read_text().replace(old, new))
    (folder / "evals/returns.yaml").write_text("name: Returns\ncases: [{message: Only this}]")
    report = retinue("import", folder)
    assert "The skill “policy” was imported as version 2." in report
    assert "“Returns” now has the folder's 1 case in place of its 2." in report
    assert "New sessions keep v1 until v2 is published." in report
    running = Team.objects.get().running_version()
    assert (running, running.spec.tools[0].timeout) == (published, 60)
    assert pins.load(running.spec)["policy"].instructions == "Be brief."
    retinue("export", "Desk", "--folder", folder, "--team-version", 1)
    retinue("import", folder)
    assert registry.find("policy").instructions == "Be long."


def test_exporting_again_removes_stale_files_and_keeps_the_users_own(desk, folder, tmp_path):
    own = ["README.md", "evals/mine.yaml", "skills/policy/notes.txt"]
    for path in [*(folder / name for name in own), tmp_path / "outside"]:
        path.write_text("Mine")
    with (folder / ".retinue-files").open("a") as listing:
        listing.write(f"README.md\n../outside\nskills/../../outside\n{tmp_path}/outside\n")
    repository.store(team(agent("clerk"), name="Desk"))
    EvalSet.objects.all().delete()
    assert "An import also reads your own evals/mine.yaml." in retinue("export", "Desk", "--folder", folder)
    assert files_in(folder) == sorted([".retinue-files", "team.yaml", *own])
    assert ((folder / "skills/policy/assets").exists(), (tmp_path / "outside").exists()) == (False, True)


def test_a_file_that_no_export_wrote_is_overwritten_only_when_asked(desk, tmp_path):
    (tmp_path / "team.yaml").write_text("Mine")
    with pytest.raises(CommandError, match="was not exported"):
        retinue("export", "Desk", "--folder", tmp_path)
    assert (files_in(tmp_path), (tmp_path / "team.yaml").read_text()) == (["team.yaml"], "Mine")
    retinue("export", "Desk", "--folder", tmp_path, "--replace")
    assert "name: Desk" in (tmp_path / "team.yaml").read_text()


@pytest.mark.parametrize("own", ["evals.yaml", "evals/mine.yaml"])
def test_a_set_that_came_from_the_users_own_file_is_never_in_the_folder_twice(desk, folder, own):
    (folder / own).write_text("name: Hard ones\ncases: [{message: By hand}]")
    retinue("import", folder)
    sets.add_cases(desk.eval_sets.get(name="Hard ones"), cases("Added on its page"))
    before, files = contents(desk), files_in(folder)
    with pytest.raises(CommandError):
        call_command("export", "Desk", "--folder", str(folder), stderr=(output := io.StringIO()))
    assert f"{own}: error: This file of yours also holds the eval set “Hard ones”" in output.getvalue()
    assert files_in(folder) == files
    assert "1 file written, 1 removed" in retinue("export", "Desk", "--folder", folder, "--replace")
    retinue("import", folder)
    assert contents(desk) == before


def test_sets_of_different_names_in_one_subfolder_stay_apart(desk, folder):
    (folder / "evals/more").mkdir()
    for name in ("Tone", "Safety"):
        (folder / f"evals/more/{name}.yaml").write_text("cases: [{message: Hi}]")
    retinue("import", folder)
    assert [desk.eval_sets.get(name=name).cases.count() for name in ("Tone", "Safety")] == [1, 1]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"scripts/.env": b"KEY=sk-1"}, "skills/odd/scripts/.env: error: It may hold keys"),
        ({"A.txt": b"", "a.txt": b"words " * 500}, "too large to import, because it must hold odd"),
    ],
)
def test_a_folder_that_might_hold_keys_or_could_not_be_imported_is_not_written(
    tmp_path, monkeypatch, more, words
):
    repository.store(team(agent("clerk", skills=["odd"]), name="Desk", skills=[skill("odd", **more)]))
    monkeypatch.setattr(team_folders, "MAX_BYTES", 2_000)
    with pytest.raises(CommandError):
        call_command("export", "Desk", "--folder", str(tmp_path), stderr=(output := io.StringIO()))
    assert (words in output.getvalue(), files_in(tmp_path)) == (True, [])


def test_nothing_is_written_or_removed_through_a_link(desk, folder, tmp_path):
    (folder / "evals").rename(tmp_path / "elsewhere")
    (folder / "evals").symlink_to(tmp_path / "elsewhere")
    sets.create(desk, "New")
    with pytest.raises(CommandError):
        retinue("export", "Desk", "--folder", folder)
    EvalSet.objects.all().delete()
    retinue("export", "Desk", "--folder", folder)
    assert len(files_in(tmp_path / "elsewhere")) == 3


def test_a_skill_that_a_folder_would_change_and_a_set_too_large_for_a_file_read_back_equal(
    tmp_path, monkeypatch
):
    odd = skill("odd", **{"A.txt": b"upper", "a.txt": b"lower"})
    nested = skill("nested", **{"inner/SKILL.md": b"---\nname: inner\ndescription: Inner.\n---\nHi."})
    skills = [odd, nested, skill("long", **{"长" * 100: b"Its name is too long for a disk."})]
    desk = repository.store(team(agent("clerk", skills=["odd", "nested", "long"]), skills=skills)).team
    sets.create(desk, "Long", cases(*(f"Case {number}" for number in range(12))))
    monkeypatch.setattr(evals, "MAX_BYTES", 100)
    retinue("export", desk.slug, "--folder", tmp_path)
    assert files_in(tmp_path)[1:] == [
        *(f"evals/long/{number:02}.yaml" for number in range(1, 13)),
        "team.yaml",
    ]
    before = contents(desk)
    forget_everything()
    retinue("import", tmp_path)
    assert contents(Team.objects.get()) == before


def test_a_bad_eval_file_is_named_and_nothing_is_stored(folder):
    forget_everything()
    (folder / "evals/returns.yaml").write_text("cases:\n  - message: Hi\n    expct: []\n")
    for command in ("check", "import"):
        with pytest.raises(CommandError):
            call_command(command, str(folder), stdout=(output := io.StringIO()))
        assert "evals/returns.yaml:3: error" in output.getvalue()
    assert (Team.objects.count(), Skill.objects.count()) == (0, 0)


@pytest.mark.parametrize("is_zip", [False, True])
def test_the_skills_that_the_team_does_not_use_are_imported_too(folder, is_zip):
    forget_everything()
    for place in ("skills/spare", "drafts/idea"):
        (folder / place).mkdir(parents=True)
        (folder / place / "SKILL.md").write_text(skill(Path(place).name)["files"]["SKILL.md"])
    report = retinue("import", shutil.make_archive(folder, "zip", folder) if is_zip else folder)
    assert {"idea", "policy", "spare"} <= {each.name for each in Skill.objects.filter(number=1)}
    assert "The skill “spare” was imported as version 1." in report
    assert ("“Desk” was imported" in report, "left out" in report) == (True, False)


def test_an_unreadable_document_of_the_teams_skill_is_named(folder):
    (folder / "skills/policy/rules.yaml").write_text("search: true")
    (folder / "skills/policy/terms.pdf").write_bytes(b"%PDF-1.4 and no more")
    assert "terms.pdf: warning: It is damaged" in retinue("import", folder)


def test_an_examples_folder_is_imported_with_its_evals():
    retinue("import", EXAMPLES / "support-desk")
    assert Team.objects.get().eval_sets.get().cases.exists()


def test_the_import_page_reads_a_zip_of_it_and_asks_before_it_replaces_cases(desk, folder, client):
    def upload():
        zipped = Path(shutil.make_archive(folder, "zip", folder.parent, folder.name)).read_bytes()
        return client.post("/teams/import/", {"file": SimpleUploadedFile("desk.zip", zipped)})

    before = contents(desk)
    forget_everything()
    assert "“Returns” was imported with 2 cases" in upload().text
    desk = Team.objects.get()
    assert contents(desk) == before
    sets.add_cases(desk.eval_sets.first(), cases("Added here"))
    question = upload()
    assert "gets the folder’s 2 cases in place of its 3" in question.text
    assert contents(desk) != before
    client.post("/teams/import/choose/", {"upload": question.context["upload"], "replace": ""})
    assert contents(desk) == before
