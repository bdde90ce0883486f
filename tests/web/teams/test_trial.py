import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.engine.files.references import NewFile
from agents_app.models import Connection, Session, Trial
from agents_app.runtime.connections import Models
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import trials
from agents_app.runtime.worker.worker import Worker
from agents_app.web.history import inbox
from tests.support.markup import Page
from tests.support.simulation import as_outcome
from tests.support.teams import agent, team, tool, use

CHANGED = "The draft has changed."


@pytest.fixture
def desk(open_builder, monkeypatch):
    monkeypatch.setattr(commands, "wake_worker", lambda session_id: None)
    Connection.objects.create(name="house", provider="compatible", model="m", address="http://models.test/v1")
    lead, tools = agent("lead", sub_agents=["aide"], tools=["pay"]), [tool("pay", require_confirmation=True)]
    return open_builder(team(lead, agent("aide", "single_turn"), tools=tools, model="house"))


@pytest.mark.parametrize(
    ("fields", "yaml", "cause"),
    [
        ({"text": "  "}, None, "Type a message"),
        ({"text": "Hi"}, None, "No model has been chosen"),
        ({"text": "Hi", "agent": "ghost"}, None, "no longer an agent named “ghost”"),
        ({"text": "Hi"}, "name: [", "Fix the YAML first"),
        ({"text": "Hi"}, "{name: T, root: a, agents: [{name: a, tools: [x]}]}", "no tool named “x”"),
    ],
)
def test_a_trial_that_cannot_run_says_why_and_leaves_no_session(builder, fields, yaml, cause):
    if yaml:
        builder.type_yaml(yaml)
    assert cause in builder.post(builder.url("try"), fields).text
    assert not Session.objects.exists()


def test_a_trial_stays_on_every_page_of_the_builder_and_says_when_the_draft_has_changed(desk):
    desk.post(desk.url("try"), {"text": "Hi"})
    session = f'data-session="{Session.objects.get().pk}"'
    for url in (desk.url("builder"), desk.url_for("aide", "agent", "role"), desk.url("source")):
        assert session in (html := desk.get(url))
        assert CHANGED not in html
    assert CHANGED in desk.set("aide", "description", "Helps.")
    assert CHANGED not in desk.set("aide", "description", "The aide.")


def test_the_trial_of_one_agent_minds_only_that_agent(desk):
    desk.post(desk.url("try"), {"text": "Hi", "agent": "aide"})
    assert CHANGED not in desk.set("lead", "description", "Leads.")
    assert CHANGED in desk.set("aide", "description", "Helps.")


def test_the_messages_are_sent_again_to_the_draft_as_it_is_now(desk):
    desk.post(desk.url("try"), {"text": "One"})
    first = Session.objects.get()
    commands.send(first.pk, "Two")
    desk.set("aide", "description", "Helps.")
    assert CHANGED not in desk.post(desk.url("try"), {"again": "yes"}).text
    trial = Trial.objects.get()
    assert [sent.text for sent in trials.messages_of(trial)] == ["One", "Two"]
    assert trial.session.version.spec.agents_by_name["aide"].description == "Helps."
    assert Session.objects.get(pk=first.pk).status == "stopped"


def test_a_trial_goes_on_if_the_changed_draft_cannot_run(desk):
    desk.post(desk.url("try"), {"text": "One"})
    desk.type_yaml("name: [")
    html = desk.post(desk.url("try"), {"again": "yes"}).text
    assert all(words in html for words in (CHANGED, "Fix the YAML first"))
    assert Trial.objects.get().session == Session.objects.get()


@pytest.mark.django_db(transaction=True)
def test_a_trials_approval_is_never_in_the_inbox_and_ends_with_the_trial(desk, monkeypatch):
    async def pay(models, request, on_progress):
        return as_outcome(use("pay"))

    monkeypatch.setattr(Models, "call", pay)
    desk.post(desk.url("try"), {"text": "Pay"})
    worker = Worker()
    try:
        worker.advance(Session.objects.get().pk).result(60)
    finally:
        worker.close()
    assert (Session.objects.get().pending_count, inbox.count()) == (1, 0)
    assert 'value="Pay"' in desk.post(desk.url("end_trial")).text
    assert (Session.objects.get().pending_count, Trial.objects.count()) == (0, 0)


def test_each_message_is_sent_again_with_its_files(desk):
    desk.post(desk.url("try"), {"text": "", "files": SimpleUploadedFile("one.txt", b"1")})
    commands.send(Session.objects.get().pk, "Two", files=[NewFile("two.txt", b"2")])
    desk.post(desk.url("try"), {"again": "yes"})
    sent = trials.to_send_again(Trial.objects.get())
    assert sent == [("", [NewFile("one.txt", b"1")]), ("Two", [NewFile("two.txt", b"2")])]
    assert Session.objects.count() == 2


def test_starting_over_gives_back_the_files_of_the_first_message(desk):
    desk.post(desk.url("try"), {"text": "One", "files": SimpleUploadedFile("één & 1.txt", b"1")})
    elements = Page("", desk.post(desk.url("end_trial")).text).elements
    [kept] = (attrs["value"] for _, attrs in elements if attrs.get("name") == "files")
    desk.post(desk.url("try"), {"text": "Two", "files": [kept, SimpleUploadedFile("two.txt", b"2")]})
    files = [NewFile("één & 1.txt", b"1"), NewFile("two.txt", b"2")]
    assert trials.to_send_again(Trial.objects.get()) == [("Two", files)]

    commands.delete(Session.objects.earliest("created").pk)
    for gone in (kept, "nonsense"):
        assert "is no longer stored" in desk.post(desk.url("try"), {"text": "Hi", "files": gone}).text
