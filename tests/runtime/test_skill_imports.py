"""Importing a skill over one that is stored, by each route."""

import io
import json
from base64 import b64encode

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from agents_app.adapters.skills import reading
from agents_app.runtime.skills import registry
from tests.support.session_pages import text_of
from tests.support.skills import carry, encoded, files, write_tree, zipped
from tests.support.teams import agent, schema, team, tool

pytestmark = pytest.mark.django_db

RULES = {
    "preload": True,
    "phases": [
        {"name": "draft", "collect": schema(to="string"), "confirm": True},
        {"name": "send", "tools": ["post"]},
    ],
}
WHOLE = files("mail", RULES, {"references/tone.md": "Be kind."})


@pytest.fixture(autouse=True)
def stored(db):
    return registry.store(reading.read(encoded(WHOLE)).skill)


def api(client, path, body):
    response = client.post(f"/api/v1{path}", body, content_type="application/json")
    assert response.status_code == 201, response.text
    return json.dumps(response.json(), ensure_ascii=False)


def command(path):
    call_command("import", str(path), stdout=(output := io.StringIO()), stderr=output)
    return output.getvalue()


def upload(client, name, data):
    return text_of(client.post("/skills/import/", {"file": SimpleUploadedFile(name, data)}).text)


ROUTES = {
    "api": lambda client, folder, given: api(client, "/skills", {"files": given}),
    "api tree": lambda client, folder, given: api(client, "/skills/import", {"files": given}),
    "api zip": lambda client, folder, given: api(
        client, "/skills/import", {"zip": b64encode(zipped(given)).decode()}
    ),
    "page zip": lambda client, folder, given: upload(client, "mail.zip", zipped(encoded(given, "mail/"))),
    "command folder": lambda client, folder, given: command(write_tree(folder / "mail", given)),
}
LONE_ROUTES = {
    "page file": lambda client, folder, given: upload(client, "skill (1).md", given["SKILL.md"].encode()),
    "command file": lambda client, folder, given: command(write_tree(folder, given) / "SKILL.md"),
}


@pytest.mark.parametrize("route", [*ROUTES, *LONE_ROUTES])
def test_a_lone_manifest_keeps_the_other_files_and_says_so(client, tmp_path, route):
    output = (ROUTES | LONE_ROUTES)[route](client, tmp_path, files("mail", body="See references/tone.md."))
    skill = registry.find("mail")
    assert (skill.instructions, skill.rules.document()) == ("See references/tone.md.", RULES)
    assert skill.texts["references/tone.md"] == "Be kind."
    assert "keeps its others: references/tone.md, rules.yaml." in output
    assert "does not have" not in output


@pytest.mark.parametrize("route", ROUTES)
def test_a_whole_skill_replaces_the_stored_one_and_names_what_it_drops(client, tmp_path, route):
    output = ROUTES[route](client, tmp_path, files("mail", more={"references/new.md": "New."}))
    assert list(registry.find("mail").files) == ["SKILL.md", "references/new.md"]
    assert "drops all the rules in rules.yaml, references/tone.md." in output


def test_each_rule_that_a_new_rules_file_lacks_is_named(client):
    weaker = {"phases": [{"name": "draft"}, {"name": "send"}]}
    output = api(client, "/skills", {"files": WHOLE | files("mail", weaker)})
    assert (
        "drops “preload”, the checkpoint of “draft”, the answer “to” in “draft”, the lock on post" in output
    )


def test_an_import_that_only_adds_draws_no_warning(client):
    more = WHOLE | files("mail", RULES | {"strict": True}, {"references/more.md": "More."})
    assert json.loads(api(client, "/skills", {"files": more}))["warnings"] == []


def test_a_team_file_leaves_the_stored_skill_alone_and_says_what_its_copy_lacks(client, tmp_path, stored):
    office = team(agent("clerk", skills=["mail"], tools=["post"]), tools=[tool("post")])
    (file := tmp_path / "team.json").write_text(json.dumps(office))
    write_tree(tmp_path / "skills/mail", files("mail"))
    for output in (api(client, "/teams", office | {"skills": [carry(files("mail"))]}), command(file)):
        assert "own copy lacks all the rules in rules.yaml, references/tone.md" in output
    assert registry.find("mail").hash == stored.version.hash
    assert "lacks" not in api(client, "/teams", office | {"skills": [carry(WHOLE)]})
