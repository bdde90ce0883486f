"""The adapters: against a stub of the Interactions API, and against a real A2A server."""

import asyncio
import threading

import pytest

from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.adapters.remote import exchange
from agents_app.adapters.remote.a2a import A2aAgent
from agents_app.adapters.remote.managed import ManagedAgent
from agents_app.engine.effects import Handle, RemoteRequest, Usage
from agents_app.engine.spec import AgentSpec
from tests.support import a2a_server, interactions
from tests.support.programs import free_port


class Call:
    def __init__(self, member, text="Go.", seconds=60, **fields):
        self.notes, self.texts = [], []
        self.listener = exchange.Listener(member.redactor, self.notes.append, self.texts.append)
        request = RemoteRequest("far", text, **fields)
        self.task = asyncio.create_task(exchange.converse(member, request, self.listener, seconds))

    def __await__(self):
        return self.task.__await__()

    @property
    def progress(self):
        return [note.text for note in self.notes if note.text]


@pytest.fixture
def hosted(google, request):
    def make(*runs, key=interactions.KEY, **fields):
        google.scripts[request.node.name] = list(runs)
        agent = AgentSpec(name="far", kind="managed", agent_id=request.node.name, **fields)
        return ManagedAgent(agent, Endpoint("gemini/far", f"{google.url}/v1beta", key))

    return make


async def test_a_managed_agent_streams_its_work_and_answers_with_its_last_words(google, hosted, request):
    member = hosted({"text": "High tide is at 6."}, environment="remote", tools=["google_search"])
    reply = await (call := Call(member, "When?", instruction="Be brief."))
    assert (reply.text, reply.error, reply.usage) == ("High tide is at 6.", None, Usage(100, 25))
    assert call.notes[0].handle.job == reply.handle.job
    assert (call.progress, call.texts[-2:]) == (["google_search: tides"], ["Hig", "High tide is at 6."])
    body = google.bodies[reply.handle.job]
    assert body == {
        "agent": request.node.name,
        "input": "When?",
        "system_instruction": "Be brief.",
        "tools": [{"type": "google_search"}],
        "environment": "remote",
        **dict.fromkeys(["stream", "background", "store"], True),
    }


async def test_a_continued_interaction_keeps_its_history_and_its_sandbox(google, hosted):
    member = hosted({"text": "One."}, {"text": "Two."}, environment="remote")
    first = await Call(member)
    body = google.bodies[(await Call(member, handle=first.handle)).handle.job]
    assert (body["previous_interaction_id"], body["environment"]) == (first.handle.job, "env-1")


async def test_a_cut_stream_is_followed_by_polling_and_nothing_is_sent_again(google, hosted, request):
    threading.Timer(0.3, (hold := threading.Event()).set).start()
    assert (await Call(hosted({"text": "Late.", "cut": True, "hold": hold, "outages": 1}))).text == "Late."
    assert len(google.sent_to(request.node.name)) == 1


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ({"status": "failed", "error": "Sandbox crashed."}, "reports that it failed. Sandbox crashed."),
        ({"status": "requires_action"}, "waits for a tool"),
        ({"status": "pondering"}, "“pondering”"),
        ({"refuse": 500}, "failed (HTTP 500): The stub refuses."),
        ({"refuse": 404}, "has no such agent"),
        ({"text": "x" * 1_000_001}, "longer than the limit"),
    ],
)
async def test_a_managed_agents_failure_names_its_cause_and_is_not_retried(
    google, hosted, request, run, words
):
    assert words in (await Call(hosted(run, {"text": "A second try."}))).error
    assert len(google.sent_to(request.node.name)) == 1


async def test_a_refused_key_is_not_quoted(hosted):
    error = (await Call(hosted(key="a-wrong-key-0123456789"))).error
    assert "HTTP 403" in error
    assert "a-wrong-key" not in error


async def test_the_key_does_not_follow_a_redirect(hosted):
    with interactions.InteractionsStub() as other:
        moved = {"refuse": 307, "headers": {"Location": f"{other.url}/v1beta/interactions?alt=sse"}}
        assert "HTTP 307" in (await Call(hosted(moved))).error
        assert not other.paths


async def test_a_job_that_the_provider_has_forgotten_fails_at_once(hosted):
    assert "HTTP 404" in (await Call(hosted(), handle=Handle("gone"), resumes=True)).error


@pytest.mark.parametrize("variant", ["streaming", "polled", "rest"])
async def test_an_a2a_task_asks_twice_and_goes_on_in_place(rail, variant):
    member = A2aAgent(rail.url(variant), {})
    date = await Call(member, "book Oslo")
    seat = await Call(member, "Monday", handle=date.handle)
    done = await Call(member, "12A", handle=seat.handle)
    assert [(r.text, r.asks, r.is_open) for r in (date, seat, done)] == [
        ("Which date?", True, True),
        ("Which seat?", True, True),
        ("Done: book Oslo / Monday / 12A", False, False),
    ]


async def test_a_finished_task_is_continued_as_a_new_one_in_its_context(rail):
    member = A2aAgent(f"{rail.url()}/.well-known/agent-card.json", {})
    first = await (call := Call(member, "one"))
    second = await Call(member, "two", handle=first.handle)
    assert (call.progress, call.texts[-1]) == (["Searching the timetable."], "Done: one")
    assert (second.text, second.handle.context) == ("Done: two", first.handle.context)
    assert second.handle.job != first.handle.job


@pytest.mark.parametrize(("text", "answer"), [("chat", "Hello."), ("data", '{"seats": 2}')])
async def test_bare_messages_and_data_are_answers_too(rail, text, answer):
    assert (await Call(A2aAgent(rail.url(), {}), text)).text == answer


@pytest.mark.parametrize("variant", ["streaming", "polled"])
async def test_a_task_that_completes_without_a_word_answers_with_its_last_message(rail, variant):
    assert (await Call(A2aAgent(rail.url(variant), {}), "mutter")).text == "Platform 4."


async def test_a_stream_that_breaks_off_is_reported_before_the_job_is_polled(rail):
    class Cut(A2aAgent):
        async def send(self, request, listener):
            await super().send(request, listener)
            raise exchange.Disrupted

    call = Call(Cut(rail.url(), {}), "one")
    assert ((await call).text, call.progress[-1]) == ("Done: one", exchange.BROKE_OFF)


async def test_a_task_that_outlasts_its_time_is_left_open_to_be_cancelled(rail):
    member = A2aAgent(rail.url(), {})
    reply = await Call(member, "hold on", seconds=1.5)
    assert (reply.error, reply.is_open) == ("It gave no answer in 1.5 s.", True)
    await member.cancel(reply.handle)
    assert "was cancelled" in (await Call(member, handle=reply.handle, resumes=True)).error


async def test_an_a2a_key_is_sent_and_never_quoted(rail):
    member = A2aAgent(rail.url("locked"), {"Authorization": f"Bearer {a2a_server.KEY}"})
    assert (await Call(member, "fail")).error == "It reports that the task failed. No trains for [secret]."


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ("locked", "wants a key"),
        ("missing", "has no agent card"),
        ("elsewhere", "not where the card is"),
        ("earlier", "version 0.2.6 of A2A"),
    ],
)
async def test_an_a2a_agent_that_cannot_be_used_says_why_and_is_sent_nothing(rail, variant, words):
    assert words in (await Call(A2aAgent(rail.url(variant), {}), "unheard")).error
    assert not rail.tasks_about("unheard")


async def test_a_closed_port_is_named():
    address = f"http://127.0.0.1:{free_port()}"
    error = (await Call(A2aAgent(address, {}))).error
    assert error == f"Could not connect to {address}: the connection was refused."
