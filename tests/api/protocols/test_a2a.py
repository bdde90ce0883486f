"""Published teams as A2A agents, through the official client."""

import uuid
from contextlib import aclosing

import httpx2
import pytest
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.helpers import new_data_part
from a2a.types import Part, TaskState
from a2a.utils import errors

from agents_app.engine.transcript import AWAITS_APPROVAL
from tests.support.teams import agent, finish, say, tool, use

WORKING, COMPLETED = TaskState.TASK_STATE_WORKING, TaskState.TASK_STATE_COMPLETED
ASKING, CANCELED = TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_CANCELED
REFUNDS = {"tools": [tool("refund", require_confirmation=True)]}
ASKER = agent("lead", sub_agents=["clerk"]), agent("clerk", "task")


@pytest.fixture
async def connect(server):
    async def client_of(desk, version="1.0", **options):
        card = await A2ACardResolver(http, f"{server.url}/a2a/{desk.slug}").get_agent_card()
        [interface] = (each for each in card.supported_interfaces if each.protocol_version == version)
        card = types.AgentCard(supported_interfaces=[interface], capabilities=card.capabilities)
        return ClientFactory(ClientConfig(httpx_client=http, **{"streaming": False, **options})).create(card)

    async with httpx2.AsyncClient(trust_env=False, timeout=60) as http:
        yield client_of


def request(*parts, **fields):
    parts = [Part(text=part) if isinstance(part, str) else part for part in parts]
    fields = {"message_id": str(uuid.uuid4()), "role": types.Role.ROLE_USER, **fields}
    return types.SendMessageRequest(message=types.Message(parts=parts, **fields))


async def send(client, *parts, **fields):
    [event] = [event async for event in client.send_message(request(*parts, **fields))]
    return event.task


async def get(client, task):
    return await client.get_task(types.GetTaskRequest(id=task.id))


def text_of(*holders):
    return "".join(part.text for holder in holders for part in holder.parts)


def outcome(task):
    return task.status.state, text_of(task.status.message), text_of(*task.artifacts)


def test_the_card_describes_the_team_for_both_versions_and_names_no_agent(server, publish):
    desk = publish({}, description="Answers customers.")
    response = server.http.get(f"/a2a/{desk.slug}/.well-known/agent-card.json")
    card, url = response.json(), f"{server.url}/a2a/{desk.slug}"
    assert (card["description"], card["url"], card["supportedInterfaces"][0]["url"]) == (
        "Answers customers.",
        url,
        url,
    )
    assert "clerk" not in response.text
    assert server.http.get("/a2a/nobody/.well-known/agent-card.json").status_code == 404


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_a_question_is_input_required_and_a_context_is_a_session(publish, connect, version):
    scripts = {
        "lead": [use("clerk", request="Book."), say("Booked."), say("Goodbye.")],
        "clerk": [say("Which day?"), say("Which seat?"), finish(result="Done")],
    }
    client = await connect(desk := publish(scripts, *ASKER), version)
    task = await send(client, "Book a train.", metadata={"user": "c-7"})
    assert outcome(task) == outcome(await get(client, task)) == (ASKING, "Which day?", "")
    second = await send(client, "Monday", task_id=task.id)
    assert (second.id, *outcome(second)) == (task.id, ASKING, "Which seat?", "")
    done = await send(client, "12", context_id=task.context_id)
    assert (done.id, *outcome(done)) == (task.id, COMPLETED, "", "Booked.")
    assert list(map(text_of, done.history)) == ["Book a train.", "Which day?", "Monday", "Which seat?", "12"]
    with pytest.raises(errors.UnsupportedOperationError, match="has ended"):
        await send(client, "More", task_id=task.id)
    later = await send(client, "Thanks.", context_id=task.context_id)
    assert (later.id != task.id, outcome(later)[2], outcome(await get(client, task))[2]) == (
        True,
        "Goodbye.",
        "Booked.",
    )
    assert [(each.id, each.settle()["user"]) for each in desk.sessions] == [(task.context_id, "c-7")]


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_text_is_streamed_as_it_is_written(publish, connect, hold, version):
    client = await connect(
        publish({"clerk": [say("One two three four.", hold=hold)]}), version, streaming=True
    )
    events = []
    async for event in client.send_message(request("Count.")):
        events.append(event)
        if event.HasField("artifact_update"):
            hold.set()  # The model finishes only once its first words have arrived.
    first, *pieces, last = events
    assert (first.task.status.state, last.status_update.status.state) == (WORKING, COMPLETED)
    assert text_of(*(each.artifact_update.artifact for each in pieces)) == "One two three four."
    assert [each.artifact_update.append for each in pieces] == [False] + [True] * (len(pieces) - 1)
    assert pieces[-1].artifact_update.last_chunk


async def test_what_a_guard_blocks_is_never_streamed(publish, connect):
    guard = {"at": "output", "matches": "4111", "message": "Not that."}
    client = await connect(publish({"clerk": [say("Card number is 4111")]}, guards=[guard]), streaming=True)
    streamed = str([event async for event in client.send_message(request("Card?"))])
    assert ("Not that." in streamed, "Card number" in streamed) == (True, False)


async def test_an_approval_is_said_to_wait_and_a_subscriber_hears_the_outcome(publish, connect):
    script = [use("refund"), say("Refunded."), say("It is done.")]
    desk = publish({"clerk": script}, agent("clerk", tools=["refund"]), **REFUNDS)
    client, streaming = await connect(desk), await connect(desk, streaming=True)
    task = await send(client, "Refund me.")
    assert outcome(task) == (WORKING, AWAITS_APPROVAL, "")
    *_, last = [event async for event in streaming.send_message(request("Approved!", task_id=task.id))]
    queued = last.status_update
    assert (queued.status.state, text_of(queued.status.message)) == (
        TaskState.TASK_STATE_SUBMITTED,
        AWAITS_APPROVAL,
    )
    with pytest.raises(errors.TaskNotCancelableError, match="queued behind"):
        await client.cancel_task(types.CancelTaskRequest(id=queued.task_id))
    events = streaming.subscribe(types.SubscribeToTaskRequest(id=task.id))
    assert outcome((await anext(events)).task) == outcome(task)
    desk.sessions[0].decide(True)
    *pieces, last = [event async for event in events]
    assert text_of(*(each.artifact_update.artifact for each in pieces)) == "Refunded."
    assert last.status_update.status.state == COMPLETED
    listed = await client.list_tasks(types.ListTasksRequest(context_id=task.context_id, page_size=1))
    rest = types.ListTasksRequest(context_id=task.context_id, page_token=listed.next_page_token)
    assert [each.id for each in (*listed.tasks, *(await client.list_tasks(rest)).tasks)] == [
        queued.task_id,
        task.id,
    ]


async def test_a_client_that_leaves_keeps_its_turn(publish, connect, hold):
    client = await connect(desk := publish({"clerk": [say("Here at last.", hold=hold)]}), streaming=True)
    async with aclosing(client.send_message(request("Hi"))) as events:
        task = (await anext(events)).task
    hold.set()
    desk.sessions[0].settle()
    assert outcome(await get(client, task)) == (COMPLETED, "", "Here at last.")


@pytest.mark.parametrize("is_asking", [False, True])
async def test_cancel_stops_the_turn_and_only_that_turn(publish, connect, hold, is_asking):
    lead = use("clerk", request="Book.") if is_asking else say("Slow words.", hold=hold)
    desk = publish({"lead": [lead], "clerk": [say("Which day?")]}, *ASKER)
    client = await connect(desk, polling=not is_asking)
    cancel = types.CancelTaskRequest(id=(task := await send(client, "Book.")).id)
    assert (await client.cancel_task(cancel)).status.state == CANCELED
    assert desk.sessions[0].settle()["status"] == "stopped"
    desk.provider.scripts[f"{desk.slug}-lead"] = lambda body: say("Again.", hold=hold)
    await send(await connect(desk, polling=True), "Again.", context_id=task.context_id)
    with pytest.raises(errors.TaskNotCancelableError):
        await client.cancel_task(cancel)
    assert (await get(client, task)).status.state == CANCELED


async def test_a_failed_turn_is_a_failed_task(publish, connect):
    task = await send(await connect(publish({"clerk": [say("No such key.", status=401)]})), "Hi")
    assert task.status.state == TaskState.TASK_STATE_FAILED
    assert "No such key." in text_of(task.status.message)


async def test_files_and_data_go_in_and_files_come_out(publish, connect):
    script = [use("write_file", name="total.md", text="# Total"), say("Here.")]
    desk = publish({"clerk": script}, agent("clerk", tools=["write_file"]))
    orders = Part(raw=b"id\n1042\n", filename="orders.csv")
    task = await send(await connect(desk), "Sum up.", new_data_part({"seats": 2}), orders)
    assert ("1042" in desk.saw(), '{"seats": 2}' in desk.saw()) == (True, True)
    [made] = task.artifacts[1].parts
    assert (made.filename, made.media_type, made.raw) == ("total.md", "text/markdown", b"# Total")


async def test_bad_requests_get_the_protocols_errors_and_store_nothing(server, publish, connect):
    desk, other = publish({}), publish({"clerk": [say("Hello.")]})
    client, foreign = await connect(desk), await send(await connect(other), "Hi")
    mistakes = [
        (request(" "), errors.InvalidParamsError, "empty"),
        (request(Part(url=f"{server.url}/healthz")), errors.InvalidParamsError, "never fetched"),
        (request("Hi", role=types.Role.ROLE_AGENT), errors.InvalidParamsError, "role"),
        (request("Hi", metadata={"user": 7}), errors.InvalidParamsError, "metadata.user"),
        (request("Hi", context_id="mine"), errors.TaskNotFoundError, "no session"),
        (request("Hi", context_id=foreign.context_id), errors.TaskNotFoundError, "no session"),
        (request("Hi", task_id=foreign.id), errors.TaskNotFoundError, "no session"),
        (request("Hi", task_id="7"), errors.TaskNotFoundError, "not found"),
    ]
    for mistake, error, words in mistakes:
        with pytest.raises(error, match=words):
            await anext(client.send_message(mistake))
    with pytest.raises(errors.TaskNotFoundError):
        await get(await connect(other), types.Task(id=f"{foreign.context_id}.1"))
    assert not desk.sessions
