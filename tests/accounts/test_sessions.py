"""Whose a session, its state and its memory are, and who may use a limited tool."""

import pytest

from agents_app.engine.commands import Forbidden
from agents_app.engine.effects import ModelFailure
from agents_app.engine.log import events
from agents_app.engine.replay.forks import Edit
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from agents_app.engine.team.spec import HttpTool, McpTool
from agents_app.models import Caller, McpServer, Memory, Person, Role, Session, Tool
from agents_app.runtime.accounts import people as accounts
from agents_app.runtime.accounts import tool_permissions
from agents_app.runtime.sessions import commands, forks, store
from agents_app.runtime.teams import repository
from agents_app.runtime.tools import catalog
from tests.support.session_pages import text_of
from tests.support.simulation import Simulation, sent
from tests.support.teams import agent, finish, say, schema, team, tool, use, workflow

pytestmark = pytest.mark.django_db(transaction=True)

PAY = tool("pay", schema(to="string"))
ASK = tool("check", schema(to="string"), require_confirmation=True)


def publish(*agents, tools=(PAY, ASK), **fields):
    agents = agents or [agent("clerk", tools=["set_state", *(each["name"] for each in tools)])]
    return repository.store(team(*agents, tools=tools, model="openai/unused", **fields))


def limit(name, *persons):
    Tool.objects.filter(name=name).update(is_limited=True)
    Tool.objects.get(name=name).people.set(persons)


def logged(session, kind):
    return [entry.event for entry in store.read(session.pk) if isinstance(entry.event, kind)]


def payments(session):
    return sum(event.tool == "pay" for event in logged(session, events.ToolStarted))


def remembering():
    lead = agent("lead", sub_agents=["aide"], delegation={"rules": {"aide": {"memory": "user"}}})
    return publish(lead, agent("aide", "single_turn"), name="Remembering")


def test_the_log_and_the_timeline_say_who_did_what(office, ada, bo, vi, browser_of):
    session = commands.start(publish(), by=Caller(ada))
    office.say(session, ada, use("check", to="Kim"))
    office.decide(session, bo, use("check", to="Lee"), arguments={"to": "Max"})
    commands.stop(session.pk, by=Caller(ada))
    assert [(type(event), event.by) for event in logged(session, events.UserEvent)] == [
        (events.MessageReceived, "ada"),
        (events.ApprovalDecided, "bo"),
        (events.StopRequested, "ada"),
    ]
    fork = forks.fork(session, 2, Edit("text", "Halt"), by=Caller(bo))
    page, forked = (text_of(browser_of(vi).get(f"/sessions/{each.pk}/").text) for each in (session, fork))
    assert "bo approved check with other arguments." in page
    assert "ada stopped the turn." in page
    assert "bo edited and forked the session here." in forked
    assert [event.by for event in logged(fork, events.MessageReceived)] == ["bo"]


def test_user_state_is_each_persons_own_and_app_state_everyones(office, ada, bo):
    version = publish()
    commands.start(version, {"user:city": "Oslo", "app:rate": 2}, by=Caller(ada))
    office.say(commands.start(version, by=Caller(bo)), bo, use("set_state", key="user:city", value="Rome"))
    assert commands.start(version, by=Caller(ada)).state == {"user:city": "Oslo", "app:rate": 2}
    assert commands.start(version, by=Caller(bo)).state == {"user:city": "Rome", "app:rate": 2}
    assert commands.start(version).state == {"app:rate": 2}


def test_a_colleagues_turn_changes_nobodys_user_state(office, ada, bo):
    version = publish()
    session = commands.start(version, {"user:city": "Oslo"}, by=Caller(ada))
    assert (
        office.say(session, bo, use("set_state", key="user:city", value="Rome")).state["user:city"] == "Rome"
    )
    assert commands.start(version, by=Caller(bo)).state == {}
    assert office.say(session, ada).state == {"user:city": "Oslo"}


def test_a_delegates_memory_is_the_owners_to_add_to_and_to_clear(office, ada, bo):
    version = remembering()
    hers, his = commands.start(version, by=Caller(ada)), commands.start(version, by=Caller(bo))
    office.say(hers, ada, use("aide", request="I like tea"))
    office.say(hers, bo, use("aide", request="She likes gin"))
    office.say(his, bo, use("aide", request="What do I like?"))
    assert "tea" not in sent(office.requests[-2])
    office.say(commands.start(version, by=Caller(ada)), ada, use("aide", request="And I?"))
    assert "tea" in sent(office.requests[-2])
    assert "gin" not in sent(office.requests[-2])
    with pytest.raises(Forbidden, match="belongs to ada"):
        commands.clear_memory(hers.pk, "aide", by=Caller(bo))
    commands.clear_memory(hers.pk, "aide", by=Caller(ada))
    assert list(Memory.objects.values_list("person", flat=True)) == ["bo"]


def test_what_was_made_in_local_mode_becomes_the_first_administrators(office, add, browser_of):
    version = remembering()
    session = commands.start(version, {"user:city": "Oslo"})
    office.say(session, None, use("aide", request="I like tea"))
    ada, bo = add("ada", Role.VIEWER), add("bo")
    assert (ada.role, Session.objects.get().owner) == (Role.ADMINISTRATOR, ada)
    assert commands.start(version, by=Caller(ada)).state == {"user:city": "Oslo"}
    assert commands.start(version, by=Caller(bo)).state == {}
    assert 'class="sender small soft">ada<' in browser_of(bo).get(f"/sessions/{session.pk}/").text
    office.say(session, ada, use("aide", request="And cake"))  # Its log is still cached from before.
    assert list(Memory.objects.values_list("person", flat=True)) == ["ada", "ada"]


DEEP = [
    agent("lead", sub_agents=["manager"]),
    agent("manager", "single_turn", agent_tools=["line"]),
    workflow("line", "sequential", "clerk", "step"),
    agent("clerk", tools=["pay"]),
    agent("step", kind="tool", tool="pay", arguments={"to": "Lee"}),
]
DOWN = [use("manager", request="Pay"), use("line", request="Pay"), use("pay", to="Kim")]


def test_a_limit_holds_however_deep_the_delegation_and_its_recording_verifies(office, ada, bo):
    version = publish(*DEEP, tools=[PAY])
    limit("pay", bo)
    session = commands.start(version, by=Caller(bo))
    assert payments(office.say(session, ada, *DOWN)) == 0
    refusals = [event.error for event in logged(session, events.CallFinished) if event.refused_by == "limit"]
    assert refusals == ["Not run: pay is limited to certain people, and ada may not use it."] * 2
    assert payments(office.say(session, bo, *DOWN)) == 2
    recording = Recording("", version.spec, list(store.read(session.pk)))
    assert verify(recording, Simulation(version.document, {}).team).divergence is None


@pytest.mark.parametrize(
    ("decision", "paid"),
    [
        ({}, 1),
        ({"approve": False}, 1),
        ({"approve": False, "reason": "Pay me"}, 0),
        ({"arguments": {"to": "me"}}, 0),
    ],
)
def test_a_colleague_who_puts_words_into_a_turn_must_be_permitted_too(office, ada, bo, decision, paid):
    session = commands.start(publish(), by=Caller(ada))
    limit("pay", ada)
    office.say(session, ada, use("check", to="Kim"))
    assert payments(office.decide(session, bo, use("pay", to="Kim"), **decision)) == paid


def test_so_must_one_who_answers_a_question_or_retries(office, ada, bo):
    version = publish(agent("lead", sub_agents=["payer"]), agent("payer", "task", tools=["pay"]), tools=[PAY])
    limit("pay", ada)
    asked, failed = commands.start(version, by=Caller(ada)), commands.start(version, by=Caller(ada))
    office.say(asked, ada, use("payer", request="Pay"), say("Whom?"))
    assert payments(office.say(asked, bo, use("pay", to="me"), finish(result="Over"))) == 0
    assert office.say(failed, ada, ModelFailure("permanent", "Down.")).status == "failed"
    commands.retry(failed.pk, by=Caller(bo))
    assert (
        payments(office.run(failed, use("payer", request="Pay"), use("pay", to="me"), finish(result="Over")))
        == 0
    )
    assert all(any(e.refused_by == "limit" for e in logged(s, events.CallFinished)) for s in (asked, failed))


def test_an_approval_lends_no_right_and_needs_one(office, ada, bo):
    session = commands.start(publish(), by=Caller(ada))
    limit("pay", ada)
    limit("check", ada)
    office.say(session, ada, use("check", to="Kim"))
    with pytest.raises(Forbidden, match="one of them must approve"):
        office.decide(session, bo)
    assert office.decide(session, ada).status == "idle"
    Tool.objects.filter(name="check").update(is_limited=False)
    office.say(session, bo, use("check", to="Kim"))
    assert payments(office.decide(session, ada, use("pay", to="Kim"))) == 0


@pytest.mark.parametrize("at", [2, 4])
def test_a_fork_runs_with_the_rights_of_whoever_forks(office, ada, bo, at):
    session = commands.start(publish(), by=Caller(ada))
    limit("pay", ada)
    office.say(session, ada)
    assert payments(office.run(forks.fork(session, at, by=Caller(bo)), use("pay", to="Kim"))) == 0
    assert payments(office.run(forks.fork(session, at, by=Caller(ada)), use("pay", to="Kim"))) == 1


def test_a_call_that_waited_is_checked_again_against_who_is_left(office, ada, bo):
    session = commands.start(publish(tools=[{**PAY, "require_confirmation": True}]), by=Caller(bo))
    limit("pay", ada, bo)
    office.say(session, bo, use("pay", to="Kim"))
    accounts.change(bo, is_active=False)
    assert payments(office.decide(session, ada)) == 0


def test_editing_the_teams_copy_does_not_lift_a_limit(office, ada, bo):
    publish()
    limit("pay", ada)
    version = publish(tools=[{**PAY, "result": "Paid", "description": "Mine."}], name="Another")
    assert payments(office.say(commands.start(version, by=Caller(bo)), bo, use("pay", to="me"))) == 0


@pytest.mark.parametrize(
    ("shared", "copy", "other"),
    [
        (McpTool(kind="mcp", name="pay", server="bank"), {"tool": "pay"}, {"tool": "balance"}),
        (
            HttpTool(kind="http", name="pay", method="POST", url="https://bank.test/pay/{to}"),
            {"url": "https://BANK.test:443/pay/{whom}/?x=1"},
            {"method": "GET"},
        ),
    ],
)
def test_nor_does_giving_the_copy_another_name(ada, shared, copy, other):
    Tool.objects.create(definition=catalog.entry(shared))
    limit("pay", ada)
    renamed = [
        shared.model_copy(update={"name": "mine", **copy}),
        shared.model_copy(update={"name": "apart", **other}),
    ]
    assert tool_permissions.allowed_users(renamed) == {"mine": {"ada"}}


def test_a_builder_cannot_lift_a_limit_or_get_round_it_on_the_tools_page(ada, bo, browser_of):
    McpServer.objects.create(name="bank", url="https://bank.test/mcp")
    Tool.objects.create(definition={"kind": "mcp", "name": "pay", "server": "bank"})
    browser_of(ada).post("/tools/pay/limit/", {"is_limited": "on", "people": [ada.pk]})
    client = browser_of(bo)
    for path in ["pay/limit", "pay", "pay/try", "pay/delete", "mcp/server/bank", "mcp/delete/bank"]:
        assert client.post(f"/tools/{path}/", {"name": "mine", "timeout": 5}).status_code == 403, path
    assert list(Person.objects.filter(tools__name="pay", tools__is_limited=True)) == [ada]
    for page in (client.get(path).text for path in ("/tools/pay/", "/tools/mcp/server/bank/")):
        assert "Only an administrator can change this" in page
        assert "<form" not in page


def test_a_built_in_tool_can_be_limited_and_freed_again(office, ada, bo, browser_of):
    session, admin = commands.start(publish(), by=Caller(bo)), browser_of(ada)
    admin.post("/tools/set_state/limit/", {"is_limited": "on"})
    assert office.say(session, bo, use("set_state", key="a", value="1")).state == {}
    admin.post("/tools/set_state/limit/")
    assert office.say(session, bo, use("set_state", key="a", value="1")).state == {"a": "1"}
