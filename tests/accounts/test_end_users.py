"""End users: their own state and memory, how pages show them, idempotency keys, and deleting one."""

from datetime import timedelta

import pytest
from django.apps import apps
from django.test import Client
from django.utils import timezone

from agents_app.engine.effects import ModelFailure
from agents_app.engine.log import events
from agents_app.models import LOCAL, Caller, IdempotencyKey, Memory, Session, SharedValue, Tool, Webhook
from agents_app.runtime import wakeups
from agents_app.runtime.accounts import tokens
from agents_app.runtime.sessions import commands, forks, idempotency, recordings, store
from agents_app.runtime.teams import repository, trials
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.webhooks import commands as webhooks
from tests.accounts.test_owners import assert_replays, seq_of, write
from tests.support.session_pages import index_text, text_of
from tests.support.simulation import sent
from tests.support.teams import agent, finish, say, schema, team, tool, use

pytestmark = pytest.mark.django_db(transaction=True)

NOTE = "User: {session.user}. City: {user:city?}."
REFUND = tool(
    "refund", schema(customer="string"), bind={"customer": "{session.user}"}, require_confirmation=True
)
DESK = team(
    agent(
        "lead",
        instruction=NOTE,
        tools=["set_state", "refund"],
        sub_agents=["aide", "asker"],
        delegation={"rules": {"aide": {"memory": "user"}}},
    ),
    agent("aide", "single_turn"),
    agent("asker", "task"),
    tools=[REFUND],
    model="scripted/weather-desk",
)


@pytest.fixture
def version(add):
    return repository.store(DESK)


class Program:
    """A client of the API, with a token of this person's."""

    def __init__(self, office, version, person=None):
        self.office, self.team = office, version.team_id
        self.client = Client(
            headers={"Authorization": f"Bearer {tokens.issue(person, 'Shop')}"} if person else {}
        )

    def post(self, path, key=None, **body):
        headers = {} if key is None else {"Idempotency-Key": key}
        return self.client.post(f"/api/v1{path}", body, content_type="application/json", headers=headers)

    def start(self, user=None, key=None, **fields):
        response = self.post("/sessions", key, team=self.team, user=user, **fields)
        assert response.status_code == 201, response.text
        return Session.objects.get(pk=response.json()["id"])

    def say(self, session, *replies, text="Go"):
        assert self.post(f"/sessions/{session.pk}/messages", text=text).status_code == 202
        return self.office.run(session, *replies)

    def tell(self, user, city):
        """Have a new session keep the city in `user:` state and in the aide's memory."""
        return self.say(self.start(user, key=city), write("city", city), use("aide", request=city), text=city)

    def knows(self, session):
        """The cities in the lead's instruction, and those that the aide is sent."""
        self.say(session, use("aide", request="Next"))
        seen = self.office.requests[-1].system, sent(self.office.requests[-2])
        return [[city for city in ("Oslo", "Rome", "Lima", "Kyiv") if city in text] for text in seen]

    def delete(self, query):
        return self.client.delete(f"/api/v1/end-users?{query}")


@pytest.fixture
def shop(office, version, ada):
    return Program(office, version, ada)


def test_state_and_memory_belong_to_one_end_user_of_one_account(office, version, shop, bo):
    other = Program(office, version, bo)
    told = [(shop, "ada", "Oslo"), (shop, None, "Rome"), (shop, "ada ada", "Lima"), (other, "ada", "Kyiv")]
    for program, user, city in told:
        program.tell(user, city)
    for program, user, city in told:
        session = program.start(user)
        assert program.knows(session) == [[city], [city]]
        assert f"User: {user or ''}." in office.requests[-1].system
        assert_replays(session)
    assert other.knows(other.start()) == shop.knows(shop.start("Ada")) == [[], []]


def test_the_first_account_takes_over_local_modes_end_users_as_its_own_end_users(office, version, add):
    local = Program(office, version)
    earlier = local.tell("ada", "Oslo")
    local.tell(None, "Rome")
    shop = Program(office, version, add("ada"))
    assert shop.knows(earlier) == shop.knows(shop.start("ada")) == [["Oslo"], ["Oslo"]]
    assert shop.knows(shop.start()) == [["Rome"], ["Rome"]]


@pytest.mark.parametrize("has_accounts", [False, True])
def test_a_turn_that_the_staff_begin_changes_nothing_of_the_end_users(office, version, add, has_accounts):
    staff = add("ada") if has_accounts else None
    shop = Program(office, version, staff)
    session = shop.tell("kim", "Oslo")
    office.say(session, staff, write("city", "Rome"), use("aide", request="Rome"))
    assert shop.knows(session) == shop.knows(shop.start("kim")) == [["Oslo"], ["Oslo"]]
    assert shop.knows(shop.start()) == [[], []]


def test_an_end_users_turn_stays_theirs_after_a_decision_with_a_reason_and_a_retry(office, shop, bo):
    session = shop.say(shop.start("kim"), use("refund"))
    office.decide(session, bo, ModelFailure("permanent", "Down."), approve=False, reason="Ask for the city.")
    assert shop.post(f"/sessions/{session.pk}/retry").status_code == 202
    office.run(session, write("city", "Oslo"))
    assert shop.knows(shop.start("kim"))[0] == ["Oslo"]


def test_an_anonymous_session_keeps_its_personal_data_to_itself(shop, version, ada):
    shop.tell(None, "Rome")
    session = commands.start(version, by=Caller(ada), is_anonymous=True)
    shop.say(session, write("city", "Oslo"), use("aide", request="Oslo"))
    assert shop.knows(session) == [["Oslo"], ["Oslo"]]
    assert shop.knows(shop.start()) == [["Rome"], ["Rome"]]


def test_a_fork_and_a_recording_keep_the_end_user_and_store_nothing_for_them(office, version, shop, bo):
    Program(office, version, bo).tell(None, "Rome")
    origin = shop.tell("kim", "Oslo")
    recording = recordings.import_recording(recordings.export(origin).encode())
    for source in origin, recording:
        fork = forks.fork(source, origin.head + 1, by=Caller(bo))
        office.say(fork, bo, write("drink", "tea"))
        assert office.requests[-1].system.startswith("User: kim. City: Oslo.")
        assert (office.say(fork, bo).state["user:drink"], fork.end_user) == ("tea", "kim")
    assert not SharedValue.objects.filter(key="user:drink")


def test_a_trial_plays_an_end_user_without_their_stored_data(office, version, shop, ada):
    shop.tell("kim", "Oslo")
    session = trials.start(Draft(version.team), "", [trials.Message("Go", [])], Caller(ada), "kim").session
    office.run(session, write("city", "Rome"), use("refund"))
    assert office.requests[-2].system.startswith("User: kim. City: .")
    assert office.say(session, ada).summary["pending"][0]["arguments"] == {"customer": "kim"}
    assert shop.knows(shop.start("kim"))[0] == ["Oslo"]


def test_a_message_through_the_api_waits_for_the_approval_and_one_on_the_page_rejects_it(office, shop, ada):
    session = shop.say(shop.start("kim"), use("refund"))
    waiting = shop.say(session, text="Thanks, any news?")
    assert (waiting.status, waiting.summary["pending"]) == ("waiting", session.summary["pending"])
    assert office.say(session, ada, text="No.").status == "idle"
    assert "Thanks, any news?" in sent(office.requests[-1])
    assert not [entry for entry in store.read(session.pk) if isinstance(entry.event, events.ToolStarted)]


def test_an_end_user_cannot_use_a_tool_that_is_limited_to_the_tokens_owner(shop, ada):
    Tool.objects.update_or_create(
        name="refund", defaults={"definition": {"name": "refund", **REFUND}, "is_limited": True}
    )[0].people.add(ada)
    assert shop.say(shop.start("ada"), use("refund")).status == "idle"
    assert "an end user may not use it" in sent(shop.office.requests[-1])


def test_tools_and_hooks_are_told_the_session_and_its_end_user(office, add, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "who.py").write_text(
        "from agents_app.toolkit import ToolContext, hook\n"
        "def who(customer: str, context: ToolContext): return [customer, context.user, context.session_id]\n"
        "@hook('after_tool')\n"
        "def sign(context): return [*context.result, context.user, context.session_id]\n"
    )

    def run(bind):
        clerk = agent("clerk", tools=["who"], hooks={"after_tool": "sign"})
        document = team(clerk, tools=[{"name": "who", "kind": "python", "bind": bind}], model="openai/unused")
        session = commands.start(repository.store(document), end_user="kim")
        office.say(session, None, use("who", customer="lee"))
        return session.pk, sent(office.requests[-1])

    session_id, seen = run({"customer": "{session.user}"})
    assert f'["kim", "kim", "{session_id}", "kim", "{session_id}"]' in seen
    misspelt, _ = run({"custmer": "{session.user}"})
    finished = next(e.event for e in store.read(misspelt) if isinstance(e.event, events.CallFinished))
    assert "does not fit" in finished.error


def test_a_built_in_tool_is_bound_on_its_page(office, client):
    form = {"has_settings": "1", "timeout": "60", "bind-value": "{session.user}"}
    assert "Did you mean “value”?" in client.post("/tools/set_state/", {**form, "bind-name": "valeu"}).text
    client.post("/tools/set_state/", {**form, "bind-name": "value"})
    assert 'value="{session.user}"' in client.get("/tools/set_state/").text
    session = commands.start(repository.store(DESK), end_user="kim")
    assert office.say(session, None, use("set_state", key="who", value="lee")).state == {"who": "kim"}


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"user": ""}, 422),
        ({"user": "kim "}, 422),
        ({"user": "kim\nlee"}, 422),
        ({"user": "ki\x00m"}, 422),
        ({"user": "kim\ud800"}, 422),
        ({"user": "k" * 257}, 422),
        ({"user": 7}, 422),
        ({"tags": [" "]}, 422),
        ({"tags": "vip"}, 422),
        ({"tags": list(map(str, range(21)))}, 422),
        ({"metadata": [1]}, 422),
        ({"metadata": {"note": "x" * 16_000}}, 413),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_names_its_field_and_stores_nothing(office, version, fields, status):
    response = Program(office, version).post(
        "/sessions", "key", team=version.team_id, state={"app:a": 1}, **fields
    )
    assert (response.status_code, response.json()["errors"][0]["path"]) == (status, *fields)
    assert not any(model.objects.exists() for model in (Session, SharedValue, IdempotencyKey))


def test_the_end_user_tags_and_metadata_are_shown_and_found(shop, version, ada, browser_of):
    user = "<b>kim</b>  & 李"
    session = shop.say(
        shop.start(user, tags=["vip", " vip "], metadata={"plan": "<i>gold</i>"}), use("refund")
    )
    shop.start("lee"), shop.start("lee"), shop.start()
    (found,) = shop.client.get("/api/v1/sessions", {"user": user}).json()["items"]
    assert (found["user"], found["tags"], found["metadata"]) == (user, ["vip"], {"plan": "<i>gold</i>"})
    assert shop.client.get("/api/v1/sessions", {"user": ""}).status_code == 422

    browser = browser_of(ada)
    for page in (
        browser.get("/sessions/", {"user": user}),
        *map(browser.get, ["/inbox/", f"/sessions/{session.pk}/"]),
    ):
        assert all(part in text_of(page.text) for part in ("<b>kim</b>", "vip", "<i>gold</i>"))
        assert not any(part in page.text for part in ("<b>kim", "<i>gold", ">lee<"))
    assert "End user <b>kim</b>" in text_of(page.text)
    assert "from 2 users" in browser.get("/overview/").text
    inspector = browser.get(f"/sessions/{session.pk}/", {"select": seq_of(session, events.ApprovalRequested)})
    assert "Bound by the tool" in inspector.text


def test_a_key_is_for_one_token_and_one_route(office, version, shop, ada):
    first = shop.post("/sessions", "k", team=shop.team, user="kim")
    session = shop.say(Session.objects.get(), use("asker", request="Ask"), say("Which?"))
    assert shop.post("/sessions", "k", team=10**6, user="lee").content == first.content
    other = Program(office, version, ada).start(key="k")
    assert other != session

    answer = {"text": "That.", "answers": session.summary["pending"][0]["id"]}
    assert shop.post(f"/sessions/{session.pk}/messages", "k", text=" ").status_code == 422
    for path, body in [
        (f"/sessions/{session.pk}/messages", answer),
        (f"/sessions/{other.pk}/messages", {"text": "Hi"}),
    ] * 2:
        assert shop.post(path, "k", **body).status_code == 202
    office.run(session, finish(result="That"))
    assert [each.events.filter(type="message_received").count() for each in (session, other)] == [2, 1]
    assert shop.post("/sessions", "k" * 256, team=shop.team).json()["errors"][0]["path"] == "Idempotency-Key"


def test_of_two_requests_that_race_the_later_is_rolled_back(version):
    def once(command):
        return idempotency.once("k", LOCAL, "/sessions", command, lambda session: session.pk)

    def overtaken(key):
        once(lambda same: commands.start(version, key=same))
        return commands.start(version, {"app:visits": 2}, key=key)

    assert once(overtaken) == str(Session.objects.get().pk)
    assert not SharedValue.objects.exists()


def test_a_key_is_forgotten_after_a_day(shop):
    old, recent = shop.start(key="old"), shop.start(key="recent")
    old.idempotency_keys.update(created=timezone.now() - timedelta(hours=25))
    idempotency.prune()
    assert (shop.start(key="old") == old, shop.start(key="recent") == recent) == (False, True)


def tables_with(text):
    models = apps.get_app_config("agents_app").get_models()
    return [
        model.__name__ for model in models if text.lower() in str(list(model._base_manager.values())).lower()
    ]


def test_deleting_an_end_user_leaves_nothing_of_theirs_and_all_of_everyone_elses(
    office, version, shop, bo, monkeypatch, settings
):
    monkeypatch.setattr(wakeups, "send", lambda *arguments: None)
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    webhooks.create(Webhook(url="http://127.0.0.1:9/", events=["turn.ended"]))  # No worker sends here.
    other = Program(office, version, bo)
    origin, strangers = shop.tell("kim", "Oslo"), other.tell("kim", "Kyiv")
    shop.tell("lee", "Lima"), shop.tell(None, "Rome")
    shop.say(shop.start("kim", key="k", metadata={"city": "Oslo"}), use("refund"))
    fork = forks.fork(origin, origin.head + 1, by=Caller(bo))
    forks.fork(fork, fork.head + 1, by=Caller(bo))
    commands.delete(fork.pk)
    recordings.import_recording(recordings.export(origin).encode())
    kept_fork = forks.fork(forks.fork(strangers, 2, by=Caller(bo)), 2, by=Caller(bo))
    index_text()
    assert {"Event", "SharedValue", "Memory", "SearchSegment", "IdempotencyKey"} <= set(tables_with("Oslo"))

    assert other.delete("user=kim&owner=ada").status_code == 403
    for query in "", "user=", "user=kim&tema=1", "user=kim&team=99", "user=kim&owner=nobody":
        assert shop.delete(query).status_code == 422
    assert shop.delete("user=kim").json() == {"sessions": 4, "state_keys": 1, "memories": 1}
    assert tables_with("Oslo") == tables_with(str(origin.pk)) == []
    assert Session.objects.filter(pk=kept_fork.pk).exists()
    assert [shop.knows(shop.start(user))[1] for user in ("kim", "lee", None)] == [[], ["Lima"], ["Rome"]]
    assert other.knows(other.start("kim")) == [["Kyiv"], ["Kyiv"]]


def test_the_dialog_says_what_goes_and_what_stays(office, version, shop, ada, bo, browser_of):
    session = shop.tell("kim", "Oslo")
    Program(office, version, bo).tell("kim", "Kyiv")
    eval_set = shop.post("/evals", team=shop.team, name="Returns", cases=[]).json()["id"]
    assert shop.post(f"/evals/{eval_set}/cases", session=str(session.pk)).status_code == 201
    path = "/sessions/end-user/delete/?user=kim&team="
    dialog = text_of(browser_of(bo).get(path).text)
    for words in "1 session, 1 state key and 1 memory", "Only ada or an administrator", "stay in Returns":
        assert words in dialog

    assert browser_of(bo).post(path, {"owner": "ada"}).status_code == 422
    assert "with 1 session" in browser_of(ada).post(path, {"owner": "bo"}).text
    assert [each.person for each in (*SharedValue.objects.all(), *Memory.objects.all())] == ["ada", "ada"]


def test_a_session_names_its_team_and_the_version_that_it_was_started_on(office, version):
    program = Program(office, version)
    repository.store({**DESK, "description": "The second version."})
    for given, number in [({}, 2), ({"version": 1}, 1)]:
        started = program.post("/sessions", team=version.team.slug, **given).json()
        for shown in (started, program.client.get(f"/api/v1/sessions/{started['id']}").json()):
            assert (shown["team"], shown["version"]) == (version.team_id, number)
