import io
import json

import pytest
from django.core.management import CommandError, call_command

from agents_app.adapters.files.teams import json_schema, read_team
from agents_app.models import Team
from agents_app.runtime.teams import repository
from tests.support.teams import agent, schema, team, tool, workflow

pytestmark = pytest.mark.django_db

EVERY_KIND = team(
    agent(
        "lead",
        title="指揮",
        instruction="One.\n  Two: {unit} # not a comment\n",
        sub_agents=["route", "book"],
    ),
    agent("route", kind="switch", state_key="unit", cases={"1": "again", "no": "step"}),
    workflow("again", "loop", "try", max_iterations=2),
    agent(
        "try", "single_turn", model="other", tools=["exit_loop", "remote", "local"], output_key="user:last"
    ),
    agent("step", kind="tool", tool="look", arguments={"city": "{unit}"}, require_confirmation=True),
    agent("book", "task", tools=["post"], input_schema=schema(z="string", a="integer")),
    tools=[
        tool("look", schema(city="string"), result={"day": "2030-05-06", "n": 1.0, "none": None}),
        {"name": "post", "kind": "http", "url": "https://api.test/", "secret_headers": ["Authorization"]},
        {"name": "remote", "kind": "mcp", "server": "Files", "tool": "read.file", "timeout": 2.5},
        {"name": "local", "kind": "python", "idempotent": False},
    ],
    name="Équipe: 1",
    state={"unit": "007"},
    limits={"model_calls": 5},
)


def retinue(*arguments, fails=None):
    output = io.StringIO()
    if fails:
        with pytest.raises(CommandError, match=fails):
            call_command(*map(str, arguments), stdout=output)
    else:
        call_command(*map(str, arguments), stdout=output)
    return output.getvalue()


@pytest.fixture
def file(tmp_path):
    def write(text, name="team.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def test_an_export_holds_the_whole_team_and_imports_as_the_same_version(file):
    assert "imported as version 1" in retinue("import", file(json.dumps(EVERY_KIND)))
    exported = retinue("export", "Équipe: 1")
    document = read_team(exported).document
    assert document == {"format": 1, **EVERY_KIND}
    assert list(document["agents"][-1]["input_schema"]["properties"]) == ["z", "a"]
    assert "does not differ from version 1" in retinue("import", file(exported))


def test_an_earlier_version_can_be_written_to_a_file(tmp_path):
    for text in ("First.", "Second."):
        repository.store(team(agent("a"), description=text))
    retinue("export", "Test team", "--team-version", 1, "-o", tmp_path / "out.yaml")
    assert "description: First." in (tmp_path / "out.yaml").read_text()
    retinue("export", "Test team", "--team-version", 3, fails="no version 3. Its latest is 2")
    retinue("export", "test team", fails="Did you mean “Test team”?")
    retinue("export", "Test team", "-o", tmp_path, fails="cannot be written")


def test_check_prints_each_problem_with_its_line_and_fails_only_on_an_error(file):
    path = file("name: T\nroot: a\nagents:\n  - name: a\n  - name: b\nmodel: scripted/weather-desk\n")
    assert retinue("check", path).splitlines() == [
        f"{path}:5: warning: Agent “b”, name: nothing leads to it from “a”, so it never runs.",
        f"{path}: “T” is valid (2 agents, 0 tools).",
    ]
    path = file("name: T\nroot: a\nagents:\n  - name: a\n    tols: []\n    mod: task\n")
    lines = retinue("check", path, fails="There are errors").splitlines()
    assert [line.split(": ")[0] for line in lines] == [f"{path}:5", f"{path}:6"]
    assert "No such file" in retinue("check", path.with_name("gone.yaml"), fails="There are errors")
    assert not Team.objects.exists()


@pytest.mark.parametrize("command", ["check", "import"])
def test_what_the_server_lacks_is_printed_with_its_line_and_is_no_error(file, command):
    text = "name: T\nroot: a\nmodel: house\nagents: [{name: a, tools: [b]}]\n"
    path = file(text + "tools: [{name: b, kind: mcp, server: Files}]")
    output = retinue(command, path)
    assert f"{path}:3: warning: There is no connection named “house”." in output
    assert f"{path}:5: warning: There is no MCP server named “Files”" in output


def test_import_takes_the_good_files_and_names_the_bad(file):
    bad, adk = file("name: T\n", "bad.yaml"), file("name: lead\ntools: [google_search]", "root_agent.yaml")
    output = retinue("import", bad, adk.parent, fails="Not imported: .*bad.yaml")
    assert "root_agent.yaml:2: note: Agent “lead”: the tool “google_search” was left out." in output
    assert [each.name for each in Team.objects.all()] == ["lead"]


def test_text_from_a_file_cannot_steer_the_terminal(file):
    assert "“\\x1b[2JT” is valid" in retinue("check", file(json.dumps(team(agent("a"), name="\x1b[2JT"))))


def test_schema_prints_the_published_schema():
    assert json.loads(retinue("schema")) == json_schema()
