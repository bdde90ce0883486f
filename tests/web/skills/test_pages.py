import io
import json
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from agents_app.adapters.skills import patterns, reading
from agents_app.engine.effects import ModelFailure
from agents_app.models import Person, Role, Skill, TriggerTest
from agents_app.runtime import connections
from agents_app.runtime.skills import registry
from agents_app.runtime.teams import repository
from tests.support.simulation import as_outcome
from tests.support.skills import encoded, files, zipped
from tests.support.teams import agent, say, team, transfer, use

pytestmark = pytest.mark.django_db

MARKUP = "<img src=x hx-get=/> [go](javascript:go())"


def store(name="tax", **parts):
    return registry.store(reading.read(encoded(files(name, **parts))).skill).version.skill


def latest(name="tax"):
    return registry.latest(Skill.objects.get(name=name))


def url(name, row, *more, **query):
    return reverse(f"skills:{name}", args=[row.pk, *more], query=query)


def as_shown(response):
    """What a browser would send back from the rules form, untouched."""
    phases, sent = response.context["phases"], {}
    for field in (
        field for form in (response.context["loading"], *phases, response.context["output"]) for field in form
    ):
        if field.value() not in (None, False):
            sent[field.html_name] = field.value()
    return sent | {"phase": list(range(len(phases)))}


def test_the_list_searches_and_names_the_teams_that_use_a_skill(client):
    (
        store(),
        Skill.objects.filter(pk=store("vat", description="Reclaims sales duty.").pk).update(
            status="approved"
        ),
    )
    repository.store(team(agent("clerk", skills=["tax"])))

    def found(**query):
        rows = client.get("/skills/", query).context["rows"]
        return {row.name: [each.team.name for each in uses] for row, uses, _ in rows}

    assert found() == {"tax": ["Test team"], "vat": []}
    assert found(q="DUTY sales") == found(status="approved") == {"vat": []}
    assert found(q="%\x00") == {}


@pytest.mark.parametrize("pattern", patterns.PATTERNS)
def test_each_starter_becomes_a_skill_whose_rules_its_form_holds_exactly(client, pattern):
    client.post("/skills/new/", {"name": "mine", "description": "Does: my own job.", "pattern": pattern})
    address = url("rules", Skill.objects.get())
    assert client.post(address, as_shown(client.get(address))).status_code == 302
    assert (Skill.objects.get().number, latest("mine").rules) == (1, patterns.starter(pattern).rules)


@pytest.mark.parametrize(("name", "message"), [("My Skill", "lower-case"), ("tax", "already named")])
def test_a_new_skill_needs_a_free_standard_name(client, name, message):
    store()
    response = client.post(
        "/skills/new/", {"name": name, "description": "Kept words.", "pattern": "generator"}
    )
    assert (response.status_code, message in response.text, "Kept words." in response.text) == (
        422,
        True,
        True,
    )


def test_an_edit_does_not_write_over_one_that_it_has_not_seen(client):
    seen = (row := store()).hash
    typed = {"description": row.description, "instructions": "Mine.\r\nTwo.", "seen": seen}
    store(more={"a.md": "Theirs."})
    assert client.post(url("detail", row), typed).status_code == 302
    assert (latest().instructions, latest().resources) == ("Mine.\nTwo.", ["a.md"])
    response = client.post(url("detail", row), typed | {"instructions": "Stale."})
    assert ("changed it meanwhile" in response.text, "Stale." in response.text) == (True, True)
    client.post(url("detail", row), typed | {"instructions": "Stale.", "seen": response.context["page"].seen})
    assert latest().instructions == "Stale."


def test_files_are_added_renamed_uploaded_and_removed_unless_a_rule_needs_them(client):
    row = store(rules={"output": {"template": "t.md"}}, more={"t.md": "# Title"})
    client.post(url("files", row), {"path": "a.md", "text": "A"})
    client.post(url("files", row, path="a.md"), {"path": "references/b.md", "text": "A"})
    client.post(
        url("upload", row), {"file": SimpleUploadedFile("c.png", b"\x89\x00\x00"), "folder": "assets"}
    )
    assert latest().resources == ["assets/c.png", "references/b.md", "t.md"]
    assert client.get(url("download", row, path="assets/c.png")).content == b"\x89\x00\x00"
    for refused in (
        client.post(url("remove_file", row, path="t.md")),
        client.post(url("files", row), {"path": "../x.md", "text": ""}),
        client.post(url("files", row), {"path": "t.md", "text": "# Other"}),
        client.post(
            url("files", row, path="SKILL.md"), {"path": "SKILL.md", "text": files("vat")["SKILL.md"]}
        ),
    ):
        assert refused.status_code == 422
    client.post(url("remove_file", row, path="assets/c.png"))
    assert (latest().resources, Skill.objects.get().number) == (["references/b.md", "t.md"], 5)


def test_phases_are_arranged_without_saving_or_losing_what_is_typed(client):
    address = url("rules", store(rules={"phases": [{"name": "a"}, {"name": "b", "confirm": True}]}))
    sent = as_shown(client.get(address)) | {"phase0-tools": "pay, post", "shape": "review", "top_score": 5}
    for action in ("up:1", "add", "add", "remove:3"):
        sent = as_shown(client.post(address, sent | {"arrange": action}))
    assert "A phase needs a name." in client.post(address, sent).text
    assert "already named “a”" in client.post(address, sent | {"phase2-name": "a"}).text
    assert Skill.objects.get().number == 1
    client.post(address, sent | {"phase2-name": "c"})
    rules = latest().rules.document()
    assert rules["phases"] == [
        {"name": "b", "confirm": True},
        {"name": "a", "tools": ["pay", "post"]},
        {"name": "c"},
    ]
    assert rules["output"]["schema"]["properties"]["score"]["maximum"] == 5


def test_versions_are_compared_restored_and_exported(client):
    store(body="Old.")
    row = store(body="New.", more={"a.md": "A"})
    assert "<del>Old.\n</del><ins>New.\n</ins>" in client.get(url("versions", row)).text
    assert zipfile.ZipFile(io.BytesIO(client.get(url("export", row, 1)).content)).namelist() == [
        "tax/SKILL.md"
    ]
    client.post(url("restore", row, 1))
    assert (latest().instructions, Skill.objects.get().number) == ("Old.", 3)


def test_markup_in_a_skill_stays_text_on_every_tab(client):
    rules = {"phases": [{"name": MARKUP}]}
    row = store(rules=rules, more={"<img src=x>.md": MARKUP}, description=json.dumps(MARKUP), body=MARKUP)
    client.post(url("about", row), {"owner": MARKUP, "status": "approved"})
    pages = [client.get(url(name, row)) for name in ("detail", "files", "rules", "triggers", "versions")]
    for page in [*pages, client.get("/skills/"), client.post("/skills/preview/", {"instructions": MARKUP})]:
        assert ("&lt;img" in page.text, "<img" in page.text, 'href="javascript' in page.text) == (
            True,
            False,
            False,
        )


def test_an_import_reports_warnings_overlaps_and_refusals(client):
    store(description="Writes weekly sales reports.")
    tree = {
        **encoded(files("weekly", description="Writes the weekly sales report."), "a/"),
        "b/SKILL.md": "x",
    }
    page = client.post("/skills/import/", {"file": SimpleUploadedFile("all.zip", zipped(tree))}).text
    for words in ("was imported as", "unlike its folder", "so much like “tax”", "all.zip/b/SKILL.md"):
        assert words in page
    assert page.index("all.zip/b/SKILL.md") < page.index("was imported as")
    for upload in (
        {},
        {"file": SimpleUploadedFile("x.zip", b"PK\x03\x04")},
        {"folder": SimpleUploadedFile("f", b"1")},
    ):
        assert client.post("/skills/import/", upload).status_code == 422


def test_the_page_says_whether_and_how_scripts_run(client, settings, monkeypatch):
    address = url("detail", row := store(more={"scripts/a.py": ""}))
    assert f"RETINUE_SKILL_SCRIPTS=tax@{row.hash}" in client.get(address).text
    settings.SKILL_SCRIPTS = ["tax"]
    monkeypatch.setattr(
        "agents_app.adapters.tools.sandbox.unavailable_reason", lambda: "bubblewrap is not installed"
    )
    assert "waits for your approval, because bubblewrap is not installed" in client.get(address).text


@pytest.fixture
def model(monkeypatch):
    """Answers each message with the reply under it, and keeps the requests."""
    replies, requests = {}, []

    async def call(self, request, on_progress):
        requests.append(request)
        return as_outcome(replies[request.messages[0].text])

    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    monkeypatch.setattr(connections.Models, "call", call)
    return replies, requests


def run(client, address, should, should_not, chooser):
    typed = {
        "should": should,
        "should_not": should_not,
        "chooser": chooser,
        "model": "openai/m",
        "run": "yes",
    }
    return client.post(address, typed)


def test_a_trigger_test_shows_hits_misses_and_what_was_chosen_instead(client, model):
    (replies, requests), row, _ = model, store(), store("vat", description="Reclaims sales duty.")
    tax, vat = (use("load_skill", skill_name=name) for name in ("tax", "vat"))
    replies.update(a=tax, b=vat, c=ModelFailure("permanent", "No credit."), d=tax, e=say("Hi"))
    page = run(client, url("triggers", row), "a\r\n\r\nb\r\nc", "d\ne", "registry").text
    for words in (
        "2 of 4 chosen",
        ">hit<",
        ">miss<",
        "Chose vat instead",
        "No credit.",
        "false alarm",
        "left alone",
    ):
        assert words in page
    assert "Reclaims sales duty." in requests[0].system
    store(description="Something quite different now.")
    assert "has changed since this run" in client.get(url("triggers", row)).text


def test_an_agent_is_tried_on_the_prompt_of_its_caller(client, model):
    replies, requests = model
    members = [agent("talker"), agent("worker", "task")]
    row = repository.store(
        team(agent("boss", instruction="Lead.", sub_agents=["talker", "worker"]), *members)
    ).team
    replies.update(a=use("worker", request="x"), b=transfer("talker"))
    address = reverse("skills:agent_triggers", args=[row.agents.get(name="worker").pk])
    run(client, address, "a\nb", "", f"{row.pk}:boss")
    assert [(each["was_chosen"], each["chosen"]) for each in TriggerTest.objects.get().results] == [
        (True, ["worker"]),
        (False, ["talker"]),
    ]
    assert requests[0].system.startswith("Lead.")
    assert "1 of 2 chosen" in client.get(address).text


def test_messages_are_kept_when_the_test_cannot_run(client):
    address = url("triggers", store())
    assert "OPENAI_API_KEY" in run(client, address, "Keep me", "", "registry").text
    assert "The limit is 20" in run(client, address, "\n".join(map(str, range(21))), "", "registry").text
    assert TriggerTest.objects.get().should == "Keep me"


def test_a_preloaded_skill_is_tested_through_the_agents_that_have_it(client, model):
    (replies, requests), row, rival = model, store(rules={"preload": True}), store("vat")
    repository.store(
        team(agent("boss", sub_agents=["clerk"], skills=["tax"]), agent("clerk", skills=["tax"]))
    )
    page = client.get(url("triggers", row)).text
    assert ("whether clerk is chosen" in page, "whether boss" in page, "Save and run" in page) == (
        True,
        False,
        False,
    )
    assert "no model chooses it" in run(client, url("triggers", row), "a", "", "registry").text
    replies.update(a=say("Hi"))
    run(client, url("triggers", rival), "a", "", "registry")
    assert ["- tax:" in request.system for request in requests] == [False]


def test_preload_and_strict_are_saved_and_outlast_arranging_the_phases(client):
    address = url("rules", store())
    typed = as_shown(client.get(address)) | {"preload": "on", "strict": "on"}
    assert as_shown(client.post(address, typed | {"arrange": "add"})).items() >= {
        ("preload", True),
        ("strict", True),
    }
    client.post(address, typed)
    assert latest().rules.document() == {"preload": True, "strict": True}
    client.post(address, {"shape": "text"})
    assert list(latest().files) == ["SKILL.md"]


def test_a_trigger_test_waits_out_a_rate_limit(client, model, monkeypatch):
    outcomes = [ModelFailure("rate_limited", "Slow down."), use("load_skill", skill_name="tax")]

    async def call(self, request, on_progress):
        return as_outcome(outcomes.pop(0))

    monkeypatch.setattr(connections.Models, "call", call)
    assert ">hit<" in run(client, url("triggers", store()), "a", "", "registry").text


@pytest.mark.parametrize("name", ["assets/letter.md", "assets/no: #1.md"])
def test_the_rules_and_instructions_follow_a_renamed_template(client, name):
    more = {"assets/t.md": "# Title", "rules.yaml": "# Ours\noutput:\n  template: ./assets/t.md\n"}
    row = store(more=more, body="Fill in assets/t.md. Leave old/assets/t.md and assets/t.mdx.")
    client.post(url("files", row, path="assets/t.md"), {"path": name, "text": "# Title"})
    assert (latest().rules.output.template, latest().resources) == (name, [name])
    assert latest().instructions == f"Fill in {name}. Leave old/assets/t.md and assets/t.mdx."
    assert ("# Ours" in latest().texts["rules.yaml"]) == (":" not in name)


def test_a_viewer_reads_a_skill_and_cannot_change_it(client):
    store(body="First.")
    row = store(body=f"**Second.** {MARKUP}", more={"references/rates.md": "Nine percent."})
    client.force_login(Person.objects.create(username="vi", role=Role.VIEWER))
    html = client.get(url("detail", row)).text
    assert all(words in html for words in ("<strong>Second.</strong>", "Nine percent."))
    assert not any(words in html for words in ("First.", "<textarea", "<img"))
    assert client.post(url("detail", row), {"description": "x", "instructions": "y"}).status_code == 403


def test_a_teams_versions_show_what_changed_in_a_pinned_skill(client):
    for body in ("Round down.", "Round up."):
        store(body=body)
        version = repository.store(team(agent("clerk", skills=["tax"])))
    html = client.get(reverse("teams:version", args=[version.team_id, 2])).text
    for words in ("<del>v1</del> → <ins>v2</ins>", "<del>Round down.", "<ins>Round up."):
        assert words in html
    assert latest().hash not in html
