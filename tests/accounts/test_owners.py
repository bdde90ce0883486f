"""`user:` state and a delegate's `user` memory never pass from one person to another."""

import pytest

from agents_app.engine.effects import ModelFailure, ModelReply, Usage
from agents_app.engine.log import events, fold
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from agents_app.models import Caller, Memory, Session, SharedValue
from agents_app.runtime.sessions import commands, forks, recordings, store
from agents_app.runtime.teams import repository
from agents_app.runtime.worker.executor import Executor
from tests.support.session_pages import text_of
from tests.support.simulation import sent
from tests.support.teams import agent, finish, say, schema, team, tool, use, workflow

pytestmark = pytest.mark.django_db(transaction=True)

CHECK = tool("check", schema(to="string"), require_confirmation=True)
NOTE = "City: {user:city?}. Drink: {user:drink?}."
REMEMBERS = {"rules": {"aide": {"memory": "user"}}}


def publish(*agents, **fields):
    return repository.store(team(*agents, tools=[CHECK], model="openai/unused", **fields))


@pytest.fixture
def version(db):
    tools = ["set_state", "check"]
    return publish(
        agent("lead", instruction=NOTE, tools=tools, sub_agents=["aide", "asker"], delegation=REMEMBERS),
        agent("aide", "single_turn", instruction=NOTE, tools=tools),
        agent("asker", "task", instruction=NOTE, tools=tools),
    )


def write(key, value):
    return use("set_state", key=f"user:{key}", value=value)


def seq_of(session, kind, agent=None, number=-1):
    found = [e.seq for e in store.read(session.pk) if isinstance(e.event, kind) and agent in (None, e.agent)]
    return found[number]


def assert_replays(session):
    session = Session.objects.get(pk=session.pk)
    entries = list(store.read(session.pk))
    assert fold.fold(entries).values == session.state
    recording = Recording("", session.version.spec, entries)
    assert verify(recording, Executor.load(session.version.spec).team).divergence is None


def next_prompts(office, session, by):
    """What the lead's instruction says in a further turn, and all that the aide is sent."""
    office.say(session, by, use("aide", request="Next"))
    return office.requests[-1].system, sent(office.requests[-2])


def by_message(office, session, ada, bo, *replies):
    office.say(session, bo, *replies)


def by_answer(office, session, ada, bo, *replies):
    office.say(session, ada, use("asker", request="Ask"), say("Which?"))
    office.say(session, bo, finish(result="That"), *replies)


def by_reason(office, session, ada, bo, *replies):
    office.say(session, ada, use("check", to="Kim"))
    office.decide(session, bo, *replies, approve=False, reason="No")


def by_message_at_an_approval(office, session, ada, bo, *replies):
    office.say(session, ada, use("check", to="Kim"))
    office.say(session, bo, *replies)


def by_arguments(office, session, ada, bo, *replies):
    office.say(session, ada, use("check", to="Kim"))
    office.decide(session, bo, *replies, arguments={"to": "Lee"})


def by_retry(office, session, ada, bo, *replies):
    office.say(session, ada, ModelFailure("permanent", "Down."))
    commands.retry(session.pk, by=Caller(bo))
    office.run(session, *replies)


@pytest.mark.parametrize("is_fork", [False, True])
@pytest.mark.parametrize(
    "steer", [by_message, by_answer, by_reason, by_message_at_an_approval, by_arguments, by_retry]
)
def test_what_a_colleague_writes_is_gone_from_the_next_turn(office, version, ada, bo, steer, is_fork):
    session = commands.start(version, {"user:city": "Oslo"}, by=Caller(ada))
    if is_fork:
        session = forks.fork(session, session.head + 1, by=Caller(ada))
    office.say(session, ada, use("aide", request="I like tea"))
    steer(office, session, ada, bo, write("city", "Rome"), write("drink", "gin"), use("aide", request="Cake"))
    assert "City: Rome. Drink: gin." in office.requests[-1].system

    instruction, remembered = next_prompts(office, session, ada)
    assert "City: Oslo. Drink: ." in instruction
    assert ("I like tea" in remembered, "Cake" in remembered) == (True, False)
    assert list(SharedValue.objects.values_list("person", "value")) == [("ada", "Oslo")]
    assert not Memory.objects.filter(request__contains="Cake").exists()
    assert_replays(session)


def test_a_teams_starting_value_comes_back(office, ada, bo):
    version = publish(agent("lead", instruction=NOTE, tools=["set_state"]), state={"user:drink": "water"})
    session = commands.start(version, by=Caller(ada))
    office.say(session, bo, write("drink", "gin"))
    assert office.say(session, ada).state == {"user:drink": "water"}


def test_a_colleagues_writes_last_through_a_pause_until_someone_else_speaks(office, version, ada, bo):
    session = commands.start(version, {"user:city": "Oslo"}, by=Caller(ada))
    office.say(
        session, bo, write("city", "Rome"), use("aide", request="Cake"), say("Noted."), use("check", to="Kim")
    )
    office.decide(session, ada, use("aide", request="More"), say("Yes."), say("Fine."))
    assert "City: Rome." in office.requests[-1].system
    assert "Cake" in sent(office.requests[-2])

    office.say(session, bo, write("city", "Rome"), use("asker", request="Ask"), say("Which?"))
    office.say(session, ada, finish(result="That"))
    assert "City: Oslo." in office.requests[-2].system
    assert_replays(session)


@pytest.fixture
def hers(office, version, ada, bo):
    """Both have state and a memory. In the last turn of ada's session, the aide calls a tool."""
    office.say(
        commands.start(version, {"user:city": "Rome"}, by=Caller(bo)), bo, use("aide", request="I like gin")
    )
    office.say(commands.start(version, by=Caller(ada)), ada, use("aide", request="I like tea"))
    session = commands.start(version, {"user:city": "Oslo", "user:drink": "milk"}, by=Caller(ada))
    return office.say(session, ada, use("aide", request="Guess"), use("set_state", key="own", value="1"))


def test_a_colleagues_fork_runs_on_their_own_data_wherever_it_is_cut(office, hers, bo):
    for at in range(1, hers.head + 2):
        office.requests.clear()
        fork = forks.fork(hers, at, by=Caller(bo))
        office.run(fork)
        office.say(fork, bo, use("aide", request="Next"))
        for request in office.requests:
            assert "City: Rome. Drink: ." in request.system, at
            assert "I like tea" not in sent(request), at
            assert ("I like gin" in sent(request)) == ("aide" not in [t.name for t in request.tools]), at
        assert_replays(fork)


def test_a_fork_of_ones_fork_does_not_reach_back_to_the_first_owner(office, hers, bo):
    first = forks.fork(hers, hers.head + 1, by=Caller(bo))
    for at in range(hers.head - 1, first.head + 2):
        instruction, remembered = next_prompts(office, office.run(forks.fork(first, at, by=Caller(bo))), bo)
        assert "City: Rome. Drink: ." in instruction, at
        assert "I like tea" not in remembered, at


def test_a_fork_of_a_recording_runs_on_the_data_of_whoever_forks(office, hers, bo):
    imported = recordings.import_recording(recordings.export(hers).encode())
    instruction, remembered = next_prompts(office, forks.fork(imported, imported.head + 1, by=Caller(bo)), bo)
    assert "City: Rome. Drink: ." in instruction
    assert ("I like gin" in remembered, "I like tea" in remembered) == (True, False)


def test_ones_own_fork_keeps_the_values_of_that_time_without_a_colleagues(office, version, hers, ada, bo):
    office.say(hers, bo, write("drink", "gin"), use("aide", request="Cake"))
    commands.start(version, {"user:city": "Bergen"}, by=Caller(ada))
    for at in (seq_of(hers, events.ModelCalled), seq_of(hers, events.TurnEnded) + 1):
        instruction, remembered = next_prompts(office, office.run(forks.fork(hers, at, by=Caller(ada))), ada)
        assert "City: Oslo. Drink: milk." in instruction
        assert ("I like tea" in remembered, "Cake" in remembered) == (True, False)


def test_a_fork_replaces_the_memory_that_a_delegate_has_handed_on(office, ada, bo):
    version = publish(
        agent("lead", agent_tools=["aide"], delegation=REMEMBERS),
        workflow("aide", "sequential", "first", "second"),
        agent("first", "single_turn", sub_agents=["inner"], delegation={"rules": {"inner": {"context": 5}}}),
        agent("inner", "single_turn"),
        agent("second", "single_turn"),
    )
    office.say(commands.start(version, by=Caller(ada)), ada, use("aide", request="I like tea"))
    session = commands.start(version, by=Caller(ada))
    office.requests.clear()
    office.say(session, ada, use("aide", request="Guess"), use("inner", request="Help"))
    assert ["I like tea" in sent(request) for request in office.requests[1:4]] == [True] * 3
    office.requests.clear()
    office.run(forks.fork(session, seq_of(session, events.ModelReplied, "inner"), by=Caller(bo)))
    assert ["I like tea" in sent(request) for request in office.requests] == [False] * 4


def test_a_colleagues_fork_reuses_no_parallel_work_that_read_the_owners_state(office, ada, bo):
    branches = [agent(name, "single_turn", instruction=NOTE) for name in ("left", "right")]
    version = publish(workflow("both", "parallel", "left", "right"), *branches)
    session = office.say(commands.start(version, {"user:city": "Oslo"}, by=Caller(ada)), ada)
    at = seq_of(session, events.ModelReplied, number=0)
    assert [len(forks.plan(session, at, by=Caller(person)).reused) for person in (ada, bo)] == [1, 0]


def test_a_trial_in_the_builder_has_the_data_of_whoever_tries(
    office, hers, version, bo, browser_of, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    browser_of(bo).post(f"/teams/{version.team_id}/try/", {"text": "Go"})
    trial = office.run(Session.objects.latest("created"))
    assert (trial.version.number, trial.owner, trial.state) == (None, bo, {"user:city": "Rome"})


def test_pages_say_whose_a_session_is(office, version, ada, bo, browser_of):
    session = office.say(commands.start(version, by=Caller(ada)), bo, use("check", to="Kim"))
    client, own = browser_of(bo), f"/sessions/{session.pk}/"
    for path in (
        own,
        f"{own}delete/",
        "/sessions/",
        "/inbox/",
        f"/sessions/compare/?a={session.pk}&b={session.pk}",
    ):
        assert "ada’s session" in text_of(client.get(path).text), path
    assert 'class="sender small soft">bo<' in client.get(own).text
    form = {"fork-version": version.pk}
    for person, is_told in [(ada, False), (bo, True)]:
        plan = browser_of(person).post(f"{own}fork/{session.head + 1}/plan/", form).text
        assert "Reused" in plan
        assert ("Switches to your own data" in plan) == is_told


def test_the_heading_gives_the_share_of_input_that_was_cached(office, version, ada, browser_of):
    session = office.say(
        commands.start(version, by=Caller(ada)), ada, ModelReply("Hi.", usage=Usage(1_000, 5))
    )
    assert "cached" not in text_of(browser_of(ada).get(f"/sessions/{session.pk}/").text)
    office.say(session, ada, ModelReply("Hi.", usage=Usage(1_000, 5, cached_tokens=900)))
    assert "45% of input cached" in text_of(browser_of(ada).get(f"/sessions/{session.pk}/").text)


def test_a_fork_does_not_show_another_persons_unnamed_message_as_the_forkers(
    office, ada, bo, version, browser_of
):
    session = commands.start(version, by=Caller(ada))
    office.say(session, None, text="From the terminal")
    fork = forks.fork(session, seq_of(session, events.TurnEnded), None, by=Caller(bo))
    assert "Someone From the terminal" in text_of(browser_of(bo).get(f"/sessions/{fork.pk}/").text)


def test_in_a_fork_a_colleagues_writes_are_undone_though_the_next_turn_was_stopped_at_once(
    office, version, ada, bo
):
    origin = commands.start(version, {"user:city": "Oslo"}, by=Caller(ada))
    session = forks.fork(origin, origin.head + 1, by=Caller(ada))
    office.say(session, bo, write("city", "Rome"))
    commands.send(session.pk, "Oops", by=Caller(ada))
    commands.stop(session.pk, by=Caller(ada))
    office.say(session, ada)
    assert "City: Oslo" in office.requests[-1].system
