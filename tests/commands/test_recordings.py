"""A session from a real server, as a file: verified, imported and exported."""

import copy
import io
import json
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError, call_command

from agents_app.engine.commands import TooLate
from agents_app.models import Session, Team
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from tests.support.server import provider_env
from tests.support.teams import agent, say, schema, team, tool, use

pytestmark = pytest.mark.django_db

SCRIPT = [use("pay", amount=9), say("Payé ✓")]


@pytest.fixture(scope="module")
def recorded(server, provider):
    provider.scripts["recorded"], provider.tools["recorded"] = list(SCRIPT), {}
    pay = tool(
        "pay", schema(amount="integer"), kind="http", method="POST", url=f"{provider.url}/tools/recorded"
    )
    clerk = agent("clerk", instruction="Pay bills.", tools=["pay"])
    session = server.start_session(team(clerk, tools=[pay], name="Recorded", model="openai/recorded"))
    session.say("Pay the bill")
    return server.http.get(f"/api/v1{session.path}/export").text


@pytest.fixture
def path(recorded, tmp_path):
    (tmp_path / "bill.json").write_text(recorded, encoding="utf-8")
    return tmp_path / "bill.json"


@pytest.fixture
def changed(recorded, tmp_path):
    """A team file in which the clerk has these fields."""

    def write(**fields):
        document = copy.deepcopy(json.loads(recorded)["team"])
        document["agents"][0].update(fields)
        (tmp_path / "team.yaml").write_text(json.dumps(document))
        return tmp_path / "team.yaml"

    return write


def retinue(*arguments):
    """Whether it succeeded, and all that it printed."""
    output = io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=output, stderr=output)
    except CommandError as error:
        return False, f"{output.getvalue()}{error}"
    return True, output.getvalue()


def test_a_recording_passes_without_a_model_or_a_tool(path, provider):
    before = len(provider.requests["recorded"])
    assert retinue("verify", path, "--strict") == (True, f"{path}: passed\n")
    assert (len(provider.requests["recorded"]), len(provider.tool_runs["recorded"])) == (before, 1)


def test_a_changed_prompt_is_shown_and_fails_only_when_strict(path, changed):
    reworded = changed(instruction="Settle bills.")
    passed, output = retinue("verify", path, "--team", reworded)
    assert (passed, "-Pay bills." in output, "+Settle bills." in output) == (True, True, True)
    assert not retinue("verify", path, "--team", reworded, "--strict")[0]


def test_a_team_that_behaves_otherwise_fails_at_the_first_divergence(path, changed):
    passed, output = retinue("verify", path, "--team", changed(output_key="receipt"))
    assert (passed, "First divergence" in output, "receipt" in output) == (False, True, True)


@pytest.mark.parametrize(
    ("script", "passes"), [([SCRIPT[0], say("Other words")], True), ([say("No.")], False)]
)
def test_live_asks_the_model_but_runs_no_tool(path, changed, provider, monkeypatch, script, passes):
    for name, value in provider_env(provider).items():
        monkeypatch.setenv(name, value)
    model = provider.fresh("live")
    provider.scripts[model] = list(script)
    passed, output = retinue("verify", path, "--live", "--team", changed(model=f"openai/{model}"))
    assert passed == passes, output
    assert "retinue eval" in output
    assert ("now:      Other words" if passes else 'clerk calls pay({"amount": 9})') in output
    assert (len(provider.requests[model]), len(provider.tool_runs["recorded"])) == (len(script), 1)


def test_junit_tells_a_failure_from_a_file_that_cannot_be_read(path, changed, tmp_path):
    report = tmp_path / "reports" / "junit.xml"
    arguments = [path, tmp_path / "missing\x01.json", "--junit", report]

    def outcomes():
        return [case[0].tag for case in ElementTree.parse(report).iter("testcase")]

    assert "1 of 2 recordings failed" in retinue("verify", *arguments)[1]
    assert outcomes() == ["system-out", "error"]
    retinue("verify", *arguments, "--team", changed(tools=[]))
    assert outcomes() == ["failure", "error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_imported_session_exports_as_the_same_file(recorded, path, encoding):
    path.write_text(recorded, encoding=encoding, newline="\r\n")
    assert retinue("import", path)[0]
    assert retinue("export", Session.objects.get().pk) == (True, recorded)


def test_an_import_takes_no_message_and_leaves_the_teams_latest_version_alone(recorded, path):
    latest = repository.store({**json.loads(recorded)["team"], "description": "Newer."})
    retinue("import", path)
    assert Team.objects.get().latest_version() == latest
    with pytest.raises(TooLate, match="recording"):
        commands.send(Session.objects.get().pk, "Hello")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:-40], "not valid JSON"),
        (lambda text: text.replace('"seq": 3,', '"seq": 4,'), "Event 3"),
    ],
    ids=["cut", "gap"],
)
def test_a_damaged_recording_is_refused_and_nothing_is_stored(recorded, path, damage, words):
    path.write_text(damage(recorded), encoding="utf-8")
    imported, output = retinue("import", path)
    assert (imported, words in output) == (False, True), output
    assert (Session.objects.count(), Team.objects.count()) == (0, 0)
