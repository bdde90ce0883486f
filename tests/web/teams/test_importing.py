"""Importing over a team of the same name, and importing a draft with errors."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.models import Skill, Team, TeamVersion
from agents_app.runtime.skills import registry
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.drafts import Draft
from tests.support.skills import carry, files
from tests.support.teams import agent, schema, team

pytestmark = pytest.mark.django_db

OTHER = team(agent("stranger", output_schema=schema(z="string", a="string")), agent("idle"))


def upload(client, data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return client.post("/teams/import/", {"file": SimpleUploadedFile("team.yaml", data)})


def choose(client, question, **choice):
    return client.post("/teams/import/choose/", {"upload": question.context["upload"], **choice})


def test_a_different_team_of_the_same_name_becomes_its_next_version_only_when_asked(builder, client):
    question = upload(client, OTHER)
    assert all(words in question.text for words in ("Import as v2", "Agent stranger", 'value="Test team 2"'))
    assert TeamVersion.objects.count() == 1
    html = choose(client, question, replace="", name="Test team 2").text
    assert all(words in html for words in ("Imported “Test team” as v2", "team.yaml, line 1", "never runs"))
    assert list(builder.spec_of("stranger").output_schema["properties"]) == ["z", "a"]


def test_or_a_new_team_under_a_free_name(builder, client):
    again = choose(client, upload(client, OTHER), name=" Test team ")
    assert "already a team named" in str(again.context["form"].errors)
    assert "Imported “Mine” as v1" in choose(client, again, name="Mine").text
    assert builder.draft.team.latest_version().number == 1


def test_an_upload_that_was_altered_on_its_page_is_refused(client):
    assert "Choose it again" in client.post("/teams/import/choose/", {"upload": "x"}, follow=True).text


def test_the_same_team_with_its_skills_written_in_needs_no_question(open_builder, client):
    builder = open_builder(team(agent("lead", skills=["tax"]), skills=[carry(files("tax"))]))
    assert "v1 is the same already" in upload(client, client.get(builder.url("export")).content).text


def test_an_exported_draft_with_errors_imports_as_that_draft(open_builder, client):
    builder = open_builder(team(agent("lead", skills=["tax"]), skills=[carry(files("tax"))]))
    builder.type_yaml(json.dumps(team(agent("lead", tools=["gone"], skills=["tax", "vat"]))))
    exported = client.get(builder.url("export")).content
    assert "is the same already" in upload(client, exported).text
    repository.delete(builder.draft.team)
    registry.delete(Skill.objects.get())
    html = upload(client, exported).text
    assert all(words in html for words in ("as a draft", "no tool named “gone”", "no skill named “vat”"))
    draft = Draft(Team.objects.get())
    assert (draft.team.latest_version(), Skill.objects.get().name) == (None, "tax")
    assert sum(issue.is_error for issue in draft.issues()) == 2


def test_a_file_with_errors_replaces_a_draft_only_when_asked_and_that_can_be_undone(builder, client):
    before = builder.draft.document()
    question = upload(client, team(agent("lead", tools=["gone"])))
    assert builder.draft.document() == before
    choose(client, question, replace="")
    assert (builder.spec_of("lead").tools, TeamVersion.objects.count()) == (["gone"], 1)
    builder.post(builder.url("undo"))
    assert builder.draft.document() == before


def test_two_agents_of_one_name_cannot_even_be_a_draft(client):
    assert "Nothing was imported" in upload(client, team(agent("a"), agent("a"))).text
    assert not Team.objects.exists()
