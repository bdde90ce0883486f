import io
import os
import zipfile

import pytest
from django.core.management import CommandError, call_command

from agents_app.adapters.files.teams import read_team, write_team
from agents_app.adapters.skills import reading
from agents_app.engine.issues import InvalidTeam
from agents_app.models import Blob, Skill, SkillVersion
from agents_app.runtime.skills import exports, pins, registry, scripts
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.drafts import Draft
from tests.support.skills import carry, encoded, files, write_tree
from tests.support.teams import agent, schema, team

pytestmark = pytest.mark.django_db

OFFICE = team(agent("clerk", skills=["tax"]))


def store(body="One.", more=None):
    return registry.store(reading.read(encoded(files("tax", more=more, body=body))).skill)


def says(version):
    return pins.load(version.spec)["tax"].instructions


def retinue(*arguments):
    call_command(*map(str, arguments), stdout=(output := io.StringIO()))
    return output.getvalue()


def test_a_change_is_the_next_version_and_shares_the_files_that_it_leaves():
    stored = [store(body, {"a.md": "Same"}) for body in ("One.", "One.", "Two.", "One.")]
    assert [(each.version.number, each.is_new) for each in stored] == [
        (1, True),
        (1, False),
        (2, True),
        (3, True),
    ]
    assert Blob.objects.count() == 3
    with pytest.raises(TypeError):
        stored[0].version.save()


def test_a_team_version_keeps_its_skill_through_changes_and_deletion(monkeypatch):
    store()
    first = repository.store(OFFICE)
    store("Two.")
    assert repository.store(first.document) == first
    second = repository.store(OFFICE)
    registry.delete(Skill.objects.get())
    monkeypatch.setattr(registry, "content", registry.content.__wrapped__)  # without its cache
    assert (says(first), says(second), second.number) == ("One.", "Two.", 2)


def test_saving_a_draft_pins_its_skills_and_leaves_nothing_unsaved():
    store()
    draft = Draft(repository.create(OFFICE))
    assert draft.equals(version := repository.save(draft))
    assert [pin.hash for pin in version.spec.skills] == [Skill.objects.get().hash]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (team(agent("clerk", skills=["taxx"])), "no skill named “taxx”. Did you mean “tax”?"),
        ({**OFFICE, "skills": [{"name": "tax", "hash": "00"}]}, "does not have that version"),
        ({**OFFICE, "skills": [{"name": "tax", "files": files("vat")}]}, "names it “vat”"),
        ({**OFFICE, "skills": [{"name": "tax", "files": {"SKILL.md": "x"}}]}, "SKILL.md:1: It must begin"),
        ({**OFFICE, "skills": [carry(files("tax", body="New."))], "root": "nobody"}, "no agent named"),
    ],
)
def test_a_team_whose_skills_are_not_to_be_had_is_refused_and_stores_none(document, message):
    store()
    with pytest.raises(InvalidTeam, match=message.replace("?", r"\?")):
        repository.store(document)
    assert SkillVersion.objects.count() == 1


def test_an_export_carries_its_skills_and_leaves_a_differing_one_in_the_registry_alone():
    store(more={"logo.png": b"\x00\xff", "a.csv": "\ufeff a\r\n"})
    version = repository.store(OFFICE)
    document = read_team(exports.team_file(version.spec)).document
    registry.delete(Skill.objects.get())
    store("Mine.")
    copy = repository.store({**document, "name": "Copy"})
    assert (copy.spec.skills, says(copy)) == (version.spec.skills, "One.")
    assert registry.latest(Skill.objects.get()).instructions == "Mine."


def test_a_skill_too_large_for_a_team_file_is_pinned_and_the_file_says_so():
    store(more={"font.ttf": os.urandom(2_100_000)})
    version = repository.store(OFFICE)
    text = exports.team_file(version.spec)
    assert text.startswith("# The skill tax is too large")
    assert repository.store(read_team(text).document) == version


def test_scripts_run_only_where_the_operator_has_allowed_them(settings):
    skill = reading.read(encoded(files("tax", more={"scripts/sum.py": "print(3)"}))).skill
    allowed = []
    for settings.SKILL_SCRIPTS in ([], ["vat"], ["tax@00"], ["tax"], [f"tax@{skill.hash}"], ["*"]):
        allowed.append(bool(scripts.rights([skill], ()).skills))
    assert allowed == [False] * 3 + [True] * 3


def test_the_command_line_imports_a_tree_and_exports_a_zip(tmp_path):
    write_tree(tmp_path / "all", {**encoded(files("tax"), ".claude/skills/tax/"), "bad/SKILL.md": "x"})
    with pytest.raises(CommandError):
        retinue("import", tmp_path / "all")
    retinue("export", "tax", "-o", tmp_path / "tax.zip")
    assert zipfile.ZipFile(tmp_path / "tax.zip").namelist() == ["tax/SKILL.md"]
    assert "The skill “tax” does not differ from version 1." in retinue("import", tmp_path / "tax.zip")


def test_a_team_file_takes_the_skills_beside_it_and_check_applies_their_rules(tmp_path):
    asks = files("tax", {"phases": [{"name": "ask", "collect": schema(year="integer")}]})
    write_tree(tmp_path, encoded(asks, "skills/tax/"))
    path = tmp_path / "team.yaml"
    path.write_text(
        write_team(team(agent("boss", sub_agents=["clerk"]), agent("clerk", "single_turn", skills=["tax"])))
    )
    with pytest.raises(CommandError):
        call_command("check", str(path), stdout=(output := io.StringIO()))
    assert "interviews the user" in output.getvalue()
    path.write_text(write_team(OFFICE))
    retinue("import", path)
    assert "How to do tax." in retinue("export", "Test team")
