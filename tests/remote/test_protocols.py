"""The adapters: against a stub of the Interactions API, and against a real A2A server."""

import asyncio
import threading

import pytest
from a2a.helpers import new_data_part
from a2a.types import Part

from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.adapters.remote import exchange
from agents_app.adapters.remote.a2a import A2aAgent
from agents_app.adapters.remote.managed import ManagedAgent
from agents_app.engine.effects import Handle, RemoteRequest, Usage
from agents_app.engine.team.spec import AgentSpec
from tests.support import a2a_server, interactions
from tests.support.programs import free_port


class Call:
    def __init__(self, member, text="Go.", seconds=60, **fields):
        self.notes, self.texts = [], []
        self.listener = exchange.Listener(member.redactor, self.notes.append, self.texts.append)
        request = RemoteRequest("far", text, **fields)
        self.task = asyncio.create_task(exchange.run_job(member, request, self.listener, seconds))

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
    assert (reply.text, reply.error, reply.usage) == ("High tide is at 6.", None, Usage(140, 25))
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


@pytest.mark.parametrize("is_polled", [False, True])
async def test_a_managed_agents_citations_and_files_are_part_of_its_answer(hosted, is_polled):
    page = {"type": "url_citation", "url": "https://tides.test/a", "title": "Tides", "end_index": 4}
    cites = [
        page,
        {**page, "end_index": 9},
        {"type": "file_citation", "file_name": "almanac.pdf", "page_number": 3},
        {"type": "place_citation", "name": "The pier", "url": "https://maps.test/1"},
        {"source": "https://old.test/"},
    ]
    chart = {"type": "image", "uri": "https://files.test/chart.png"}
    reply = await Call(hosted({"text": "At 6.", "cites": cites, "media": chart, "cut": is_polled}))
    assert reply.text.splitlines() == [
        "At 6.",
        "[The image that it made, at https://files.test/chart.png]",
        "",
        "Sources:",
        "- Tides: https://tides.test/a",
        "- almanac.pdf, page 3",
        "- The pier: https://maps.test/1",
        "- https://old.test/",
    ]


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
        ({"status": "incomplete", "text": "High tide is"}, "It had written: High tide is"),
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


def made(*parts, **options):
    return lambda task: task.add_artifact(as_parts(parts), **options)


def status(name, *parts):
    return lambda task: getattr(task, name)(task.new_agent_message(as_parts(parts)) if parts else None)


def chunks(first, *rest):
    return [made(first, artifact_id="a"), *(made(chunk, artifact_id="a", append=True) for chunk in rest)]


def as_parts(parts):
    return [Part(text=part) if isinstance(part, str) else part for part in parts]


def plays(rail, *steps):
    async def script(task):
        for step in steps:
            await step(task)

    rail.script = script


COMPLETE = status("complete")
TICKET = Part(raw=b"%PDF", filename="ticket.pdf", media_type="application/pdf")
TICKET_NOTE = "[The file ticket.pdf]"
ANSWERS = {
    "parts": ([made("Seats left: 12", "40 EUR each"), COMPLETE], "Seats left: 12\n40 EUR each"),
    "parts among chunks": (
        [status("complete", "Flight: ", "LH 400. ", "Seats left: 12", "40 EUR each")],
        "Flight: LH 400. Seats left: 12\n40 EUR each",
    ),
    "artifacts": ([made("12"), made("40"), COMPLETE], "12\n\n40"),
    "chunks": ([*chunks("It", " costs", " 12", "40", " EUR", "."), COMPLETE], "It costs 1240 EUR."),
    "chunks of JSON": ([*chunks('{"n":', "12", "40}"), COMPLETE], '{"n":1240}'),
    "text and data": ([made("Seats:", new_data_part({"n": 2})), COMPLETE], 'Seats:\n{"n": 2}'),
    "closing beside a file": ([made(TICKET), status("complete", "Booked.")], f"{TICKET_NOTE}\n\nBooked."),
    "closing beside text": ([made("Seat 12."), status("complete", "Pay today.")], "Seat 12.\n\nPay today."),
    "closing that repeats": ([made("Seat 12."), status("complete", "Seat 12.")], "Seat 12."),
    "progress": ([status("start_work", "Looking."), made("Seat 12."), COMPLETE], "Seat 12."),
    "working beside a file": (
        [status("start_work", "Booked."), made(TICKET), COMPLETE],
        f"{TICKET_NOTE}\n\nBooked.",
    ),
    "working in chunks": (
        [*(status("start_work", w) for w in ("Seat", " 12", " it", " is.")), COMPLETE],
        "Seat 12 it is.",
    ),
    "bytes": ([made(Part(raw="Zoë".encode(), media_type="text/plain")), COMPLETE], "Zoë"),
    "bytes in a charset": (
        [made(Part(raw=b"Zo\xeb", media_type="text/csv; charset=latin-1")), COMPLETE],
        "Zoë",
    ),
    "unlabelled bytes": ([made(Part(raw=b"a,b", filename="x.csv")), COMPLETE], "[The file x.csv]\na,b"),
    "binary": (
        [made(Part(raw=b"\x89\xfe\x90", filename="x")), COMPLETE],
        "[The file x]",
    ),
    "question": ([made("1. Oslo"), status("requires_input", "Which?")], "1. Oslo\n\nWhich?"),
    "failure": (
        [made("Seat 12."), status("failed", "No card.")],
        "It reports that the task failed. No card. It had made this: Seat 12.",
    ),
}


@pytest.mark.parametrize("variant", ["streaming", "polled"])
@pytest.mark.parametrize(("steps", "answer"), ANSWERS.values(), ids=ANSWERS)
async def test_nothing_in_an_a2a_answer_is_lost_or_fused(rail, monkeypatch, variant, steps, answer):
    monkeypatch.setattr(exchange, "FIRST_PAUSE", 0.01)
    plays(rail, *steps)
    reply = await Call(A2aAgent(rail.url(variant), {}), "script")
    assert (reply.error or reply.text) == answer


@pytest.mark.parametrize("variant", ["streaming", "polled"])
async def test_the_files_of_an_a2a_answer_are_kept_whole_and_no_url_is_fetched(rail, monkeypatch, variant):
    monkeypatch.setattr(exchange, "FIRST_PAUSE", 0.01)
    halves = (Part(raw=data, filename="map.png", media_type="image/png") for data in (b"\x89P", b"NG"))
    linked = Part(url=f"{rail.url()}/fare.pdf", filename="fare.pdf")
    unnamed = Part(raw=b"%PDF", media_type="application/pdf")
    plays(rail, *chunks(*halves), made(linked, unnamed), status("complete", TICKET))
    reply = await Call(A2aAgent(rail.url(variant), {}), "script")
    files = [(file.name, file.data) for file in reply.new_files]
    assert files == [("map.png", b"\x89PNG"), ("file.pdf", b"%PDF"), ("ticket.pdf", b"%PDF")]
    assert (reply.text.count("map.png"), f"at {linked.url}]" in reply.text) == (1, True)


async def test_streamed_chunks_stay_joined_when_the_stored_task_is_read_too(rail):
    member = A2aAgent(rail.url(), {})
    plays(rail, made("Draft."), status("requires_input", "Go on?"))
    asked = await Call(member, "script")
    plays(rail, *chunks("京", "都"), COMPLETE)
    assert (await Call(member, "Yes.", handle=asked.handle)).text == "Draft.\n\n京都"


async def test_an_answer_in_a_working_status_needs_no_history(rail, monkeypatch):
    monkeypatch.setattr(A2aAgent, "poll", None)  # Many servers store no history, and some no task.
    assert (await Call(A2aAgent(rail.url(), {}), "mutter")).text == "Platform 4."


@pytest.mark.parametrize("path", ["rooted", "rooted/rpc/", ""])
async def test_a_card_at_the_root_of_the_domain_is_found(rail, path):
    assert (await Call(A2aAgent(rail.url(path), {}), "one")).text == "Done: one"


async def test_a_stream_that_breaks_off_is_reported_before_the_job_is_polled(rail):
    class Cut(A2aAgent):
        async def send(self, request, listener):
            await super().send(request, listener)
            raise exchange.TransientError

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
        ("root", "The card at its domain's root is for"),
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
