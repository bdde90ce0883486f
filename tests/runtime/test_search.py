"""The search index, on whichever database the tests use. Both must pass the same assertions."""

import json
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from agents_app.engine.effects import ToolResult
from agents_app.engine.search import Query
from agents_app.models import Event, SearchSegment, Session
from agents_app.runtime.sessions import (
    backfill,
    commands,
    feedback,
    forks,
    planning,
    pruning,
    recordings,
    search,
    search_index,
)
from agents_app.runtime.sessions.filters import SessionFilter
from agents_app.runtime.sessions.store import Log
from tests.releases.test_releases import RELEASES
from tests.support import session_pages
from tests.support.histories import answered, desk, failed, paying
from tests.support.programs import until
from tests.support.session_pages import index_text
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, finish, say, schema, team, tool, use

pytestmark = pytest.mark.django_db


@pytest.fixture(params=[planning.MANY_ROWS, 0], ids=["few matches", "many matches"])
def either_plan(request, monkeypatch):
    monkeypatch.setattr(planning, "MANY_ROWS", request.param)


def store(run):
    return session_pages.store(run.spec.document(), run.log)


def append(session, run):
    log = Log(session)
    log.catch_up()
    log.copy(run.log[log.state.seq :])
    log.save()


def found(typed):
    index_text()
    return set(SessionFilter(q=typed).sessions())


def looking(result, message="Look"):
    replies = {"lead": [use("look"), say("It was seen."), DONE]}
    return Simulation(desk(), replies, run_tool=lambda request: ToolResult(result)).say(message)


def test_all_that_was_said_called_and_returned_leads_to_its_event(either_plan):
    scripts = {
        "lead": [use("look"), use("booker", request="Book Lisbon"), say("Até já, 再见")],
        "booker": [finish(result="Seat 14C")],
    }
    result = {"rows": [{"note": "one\ntwo", "id": "R-1042"}], "body": '{"city": "Z\\u00fcrich"}'}
    run = Simulation(desk(), scripts, run_tool=lambda request: ToolResult(result)).say("Plan a trip")
    session, others = store(run), {store(failed()), store(paying("Grace"))}
    for typed, event_type in {
        "trip": "message_received",
        "look": "tool_started",
        "two 1042 zurich": "call_finished",
        "lisbon": "frame_started",
        "14c": "model_replied",
        "ATE 再见": "model_replied",
    }.items():
        assert found(typed) == {session}, typed
        passage = search.hits([session], typed)[session.pk]
        assert run.log[passage.seq - 1].event.type == event_type, typed
    assert found("key refused") | found("grace") == others
    assert found("trip lisbon 见") == {session}
    assert found("trip grace") == set()


@pytest.mark.parametrize(
    "typed", ['"', "a' OR 'b", "x:* & !y", "NEAR(a b)", "terms:a", "\\", "%", "_only", "-a"]
)
def test_what_is_typed_is_never_syntax(typed):
    quoting, _ = store(answered(f"Try {typed} now")), store(answered("Hello"))
    assert found(typed) == ({quoting} if Query.parse(typed).words else set())


def test_an_id_finds_its_session_or_else_those_that_mention_it():
    order = "3f2b8c1e-5d4a-4b6f-9c7e-1a2b3c4d5e6f"
    session = store(looking({"order": order}))
    store(answered(f"Like {session.pk}"))
    Session.objects.filter(pk=(tried := store(answered())).pk).update(source="eval")
    assert found(str(tried.pk)) == {tried}
    assert found(order) == found(f"http://localhost/sessions/{session.pk}/?at=3") == {session}


def test_a_result_larger_than_a_tsvector_is_indexed_whole_and_holds_up_nobody(either_plan, monkeypatch):
    words = [f"{number:040x}" for number in range(30_000)]
    run = looking(" ".join(words), "Haystack")
    large, indexer = store(run), search_index.Indexer()
    assert indexer.run_round()
    small = store(answered("Needle"))
    assert indexer.run_round()
    assert list(SessionFilter(q="needle").sessions()) == [small]

    # `found` is another worker, which goes on from where the first had got to.
    assert found(f"haystack {words[0]} {words[15_000]} {words[-1]} seen") == {large}
    segments = large.segments.count()
    while indexer.run_round():
        pass
    assert large.segments.count() == segments
    assert {word for each in large.segments.all() for word in each.terms.split()} >= set(words)
    assert found("haystack needle") == set()
    assert words[-1] in search.hits([large], words[-1])[large.pk].text

    append(large, run.say("Afterwards"))
    Event.objects.filter(session=large, type="call_finished").update(type="not_read_again")
    assert found("afterwards haystack") == {large}


def test_a_result_or_a_log_that_cannot_be_read_whole_stops_no_indexing():
    nested = "Innermost"
    for _ in range(17):
        nested = "[" * 60 + json.dumps(nested) + "]" * 60
    deep, damaged = store(looking(nested)), store(answered("Opening"))
    Event.objects.filter(session=damaged, type="model_replied").update(type="from_the_future")
    assert (found("innermost"), found("opening")) == ({deep}, {damaged})


def test_a_title_or_a_note_is_found_until_it_changes():
    session = store(run := answered())
    answer = run.state.transcript[-1].seq
    commands.rename(session.pk, "Quarterly")
    feedback.rate(session, answer, is_up=True, note="Splendid")
    assert found("quarterly splendid hello") == {session}
    commands.rename(session.pk, "Yearly")
    assert found("quarterly") == set()
    feedback.withdraw(session, answer)
    assert (found("splendid"), found("yearly")) == (set(), {session})


def test_text_that_arrives_while_a_session_is_indexed_is_not_missed(monkeypatch):
    session, store_steps = store(answered()), search_index._store

    def rename_first(steps):
        commands.rename(session.pk, "Meanwhile")
        return store_steps(steps)

    with monkeypatch.context() as patched:
        patched.setattr(search_index, "_store", rename_first)
        index_text()
    assert found("meanwhile") == {session}


def test_what_a_guard_or_a_hook_took_out_is_not_found():
    guards = [
        {"at": "output", "matches": "swordfish", "action": "redact"},
        {"at": "tool", "matches": "4111", "action": "redact"},
    ]
    document = team(
        agent("lead", tools=["pay"], guards=guards, hooks={"after_model": "edit"}),
        tools=[tool("pay", schema(card="string"))],
    )
    replies = {"lead": [use("pay", card="visa 4111"), say("A rude swordfish answer")]}
    hooks = {"edit": lambda given: given["text"].replace("rude", "polite") or None}
    session = store(Simulation(document, replies, hooks=hooks).say("Go"))
    assert found("visa polite answer") == {session}
    assert found("4111") == found("swordfish") == found("rude") == set()


def test_a_blocked_message_is_found_but_its_passage_hides_what_its_title_would():
    document = team(agent("lead"), guards=[{"at": "input", "matches": r"\d{16}", "action": "block"}])
    session = store(Simulation(document, {}).say("My card is 4111111111111111, thanks"))
    assert found("card") == {session}
    assert search.hits([session], "card")[session.pk].text == "My card is [redacted], thanks"


def test_forks_and_recordings_are_found_and_deleted_sessions_are_not():
    origin = store(answered("Kyoto"))
    fork, recording = forks.fork(origin, 4), recordings.import_recording(recordings.export(origin).encode())
    assert found("kyoto") == {origin, fork, recording}
    commands.delete(fork.pk)
    pruning.prune(pruning.untouched_since(timezone.now()))
    assert not SearchSegment.objects.exists()
    assert not found("kyoto")


def test_a_round_takes_the_same_queries_but_one_read_for_each_session(django_assert_num_queries):
    for number in range(5):
        store(answered(f"Number {number}"))
    with django_assert_num_queries(5 + 10):
        index_text()


def test_a_later_turn_reads_only_its_own_events():
    session = store(run := looking("Seen before"))
    index_text()
    append(session, run.say("Afterwards"))
    Event.objects.filter(session=session, type="call_finished").update(type="not_read_again")
    assert found("before afterwards") == {session}
    assert session.segments.count() == 1


def test_a_search_indexes_a_recent_turn_that_no_worker_has_got_to(client):
    late, old = store(answered("Overdue")), store(answered("Overdue"))
    for session, seconds in {late: 2, old: 3600}.items():
        Session.objects.filter(pk=session.pk).update(search_due=timezone.now() - timedelta(seconds=seconds))
    assert [item["id"] for item in client.get("/api/v1/sessions?q=overdue").json()["items"]] == [str(late.pk)]


def test_a_worker_indexes_a_turn_by_itself(session, worker):
    worker.start()
    commands.send(session.pk, "Hello")
    worker.advance(session.pk).result(60)
    until(lambda: SessionFilter(q="hello done").sessions().exists())


def test_a_released_backup_is_indexed_and_a_backup_keeps_its_index(transactional_db, tmp_path):
    call_command("restore", RELEASES[0] / "backup.zip")
    assert found("bill") == set()
    while backfill.index_batch():
        pass
    assert (paid := found("bill paid"))
    assert all(each.preview and each.running_seconds for each in paid)
    assert not Session.objects.exclude(search_due=None).exists()

    call_command("backup", tmp_path / "backup.zip")
    store(answered("Later"))
    assert found("later")
    call_command("restore", tmp_path / "backup.zip", replace=True)
    assert (found("bill paid"), found("later")) == (paid, set())
