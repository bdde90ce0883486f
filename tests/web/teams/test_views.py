import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.adapters.files.teams import read_team
from agents_app.models import Team, TeamVersion
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.teams.forms.dialogs import TeamImportForm
from tests.support.teams import agent, team

pytestmark = pytest.mark.django_db


def import_file(client, name, data):
    return client.post("/teams/import/", {"file": SimpleUploadedFile(name, data)}).text


def import_folder(client, data):
    return client.post("/teams/import/", {"folder": SimpleUploadedFile("folder", data)})


def test_an_empty_list_says_how_to_begin(client):
    assert "No teams yet" in client.get("/", follow=True).text


def test_the_list_is_paged_and_searched_at_a_fixed_cost(client, django_assert_max_num_queries):
    for number in range(30):
        repository.store(team(agent("lead"), name=f"Desk {number}", model="scripted/weather-desk"))
    with django_assert_max_num_queries(6):
        assert client.get("/teams/").text.count("<article") == 24
    assert client.get("/teams/?page=2").text.count("<article") == 6
    assert client.get("/teams/?q=desk+29").text.count("<article") == 1
    assert "No team has" in client.get("/teams/", {"q": "%"}).text


def test_a_new_team_starts_blank_or_as_a_copy_of_an_example(client):
    client.post("/teams/new/", {"name": " Help desk ", "start": "blank"})
    assert list(Draft(Team.objects.get(name="Help desk")).spec.agents_by_name) == ["lead"]
    for _ in range(2):
        client.post("/teams/new/", {"name": "", "start": "Travel planner"})
    assert "flight_booker" in Draft(Team.objects.get(name="Travel planner 2")).spec.agents_by_name


def test_a_new_team_cannot_take_a_name(builder, client):
    assert "already a team named" in client.post("/teams/new/", {"name": "Test team", "start": "blank"}).text


def test_deleting_frees_the_name_and_keeps_the_versions(builder, client):
    assert client.get(builder.url("delete")).status_code == 405
    client.post(builder.url("delete"))
    assert client.get(builder.url("builder")).status_code == 404
    assert TeamVersion.objects.get().spec.name == "Test team"
    assert repository.store(team(agent("lead"))).number == 1


def test_the_draft_and_each_version_can_be_exported(builder, client):
    builder.set("scout", "description", "Changed.")
    draft, first = client.get(builder.url("export")), client.get(builder.url("export_version", 1))
    assert read_team(draft.content).document == builder.draft.document()
    assert read_team(first.content).document == TeamVersion.objects.get().document
    assert first["Content-Disposition"] == 'attachment; filename="test-team-v1.yaml"'


def test_any_name_gives_a_sound_file_name(open_builder, client):
    builder = open_builder(team(agent("lead"), name='../"旅"\nX: y'))
    disposition = client.get(builder.url("export"))["Content-Disposition"]
    assert disposition == "attachment; filename*=utf-8''%E6%97%85-x-y.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_imports_as_the_same_version_however_it_was_saved(builder, client, encoding):
    text = client.get(builder.url("export")).text.replace("\n", "\r\n")
    assert "v1 is the same already" in import_file(client, "team.yaml", text.encode(encoding))


def test_a_bad_file_is_refused_with_its_line_and_the_likely_field(client):
    html = import_file(client, "t.yaml", b"name: T\nroot: a\nagents:\n  - name: a\n    tool_s: []\n")
    assert "t.yaml, line 5" in html
    assert "Did you mean “tools”?" in html
    assert not Team.objects.exists()


def test_an_import_needs_something_and_not_too_much(client, monkeypatch):
    assert "Choose one file or one folder." in client.post("/teams/import/").text
    monkeypatch.setattr(TeamImportForm.base_fields["file"], "limit", 10**6)
    assert "more than 1 MB" in import_file(client, "t.yaml", b"#" * (10**6 + 1))


def test_an_adk_folder_is_imported_with_a_report_of_what_needed_python(client):
    files = {
        "tutor/root_agent.yaml": b"name: tutor\nmodel: gemini-flash-latest\ninstruction: Teach.\n"
        b"sub_agents:\n  - config_path: sub/maths.yaml\n",
        "tutor/sub/maths.yaml": b"name: maths\ninstruction: Count.\ntools:\n  - name: tutor.tools.add\n",
    }
    listing = json.dumps({"files": [[path, len(data)] for path, data in files.items()], "unsent": []})
    html = import_folder(client, listing.encode() + b"\n" + b"".join(files.values())).text
    assert "Imported “tutor” as v1" in html
    assert "tutor/sub/maths.yaml, line" in html
    assert "tutor.tools.add" in html
    assert list(TeamVersion.objects.get().spec.agents_by_name) == ["tutor", "maths"]


@pytest.mark.parametrize(
    "listing", ["1", "{", '[["a/b.yaml", 9]]', '[["a/b.yaml", -1]]', '[["", 0]]', "[[3, 0]]", '[["a", "1"]]']
)
def test_a_damaged_folder_upload_is_refused(client, listing):
    assert "is damaged" in import_folder(client, b'{"unsent": [], "files": %b}\nabc' % listing.encode()).text
