"""The OpenAI-compatible API, through OpenAI's own client."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import httpx2
import openai
import pytest

from agents_app.engine.transcript import AWAITS_APPROVAL
from dashboard.error_pages import too_many_requests
from dashboard.limits import MAX_MESSAGE_BODY
from tests.support.server import RemoteSession
from tests.support.teams import agent, call, calls, finish, say, team, tool, use, workflow

BOTH_WAYS = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
REFUNDS = {"tools": [tool("refund", require_confirmation=True)]}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


class Answer(NamedTuple):
    text: str
    session: str
    outcome: str
    tokens: int


@pytest.fixture
def client(server):
    http = httpx2.Client(trust_env=False)
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", http_client=http) as client:
        yield client


@pytest.fixture
def hold():
    held = threading.Event()
    yield held
    held.set()


@pytest.fixture
def publish(server, provider, client):
    """Publishes a team with a script for each agent, and gives a function that asks it."""

    def published(scripts, *agents, **fields):
        name = provider.fresh("model")
        agents = [
            each if "kind" in each else {"model": f"openai/{name}-{each['name']}", **each}
            for each in agents or [agent("clerk")]
        ]
        provider.scripts.update({f"{name}-{who}": replies for who, replies in scripts.items()})
        team_id = server.api("/teams", team(*agents, name=name, **fields))["id"]
        server.api(f"/teams/{team_id}/publish", {"version": 1})

        def ask(*messages, stream=False, on_text=lambda: None, **options):
            options |= {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
            raw = client.chat.completions.with_raw_response.create(model=name, messages=messages, **options)
            if not stream:
                last = counted = raw.parse()
                text = last.choices[0].message.content
            else:
                chunks = []
                for chunk in raw.parse():
                    chunks.append(chunk)
                    if chunk.choices and chunk.choices[0].delta.content:
                        on_text()
                *written, last, counted = chunks
                text = "".join(chunk.choices[0].delta.content for chunk in written)
            assert (last.model, last.choices[0].finish_reason) == (name, "stop")
            session, outcome = raw.headers["Retinue-Session"], last.retinue["outcome"]
            return Answer(text, session, outcome, counted.usage.total_tokens)

        ask.slug, ask.requests = name, lambda who="clerk": provider.requests[f"{name}-{who}"]
        ask.team_id = team_id
        return ask

    return published


def echo(request):
    return say(f"Re: {request['messages'][-1]['content']}")


def test_only_published_teams_are_models(server, provider, client, publish):
    slug, draft = publish({}).slug, provider.fresh("unpublished")
    server.api("/teams", team(agent("clerk"), name=draft))
    listed = [model.id for model in client.models.list()]
    assert (slug in listed, draft in listed, client.models.retrieve(slug).id) == (True, False, slug)
    with pytest.raises(openai.NotFoundError) as refusal:
        client.chat.completions.create(model=draft, messages=[user("Hi")])
    assert (refusal.value.code, refusal.value.param) == ("model_not_found", "model")
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve(draft)


@BOTH_WAYS
def test_a_reply_has_what_the_user_is_told_and_the_whole_teams_usage(publish, stream):
    scripts = {
        "clerk": [
            calls(call("scout", request="Look"), text="One moment."),
            say("Found it.", reasoning="Hm."),
        ],
        "scout": [say("SECRET")],
    }
    ask = publish(scripts, agent("clerk", sub_agents=["scout"]), agent("scout", "single_turn"))
    answer = ask(user([{"type": "text", "text": "Find it."}]), stream=stream, temperature=0.2, n=1)
    assert (answer.text, answer.outcome, answer.tokens) == ("One moment.\n\nFound it.", "answered", 45)


@BOTH_WAYS
def test_a_session_is_continued_only_by_its_users_whole_transcript(publish, stream):
    ask = publish({"clerk": echo})
    first = ask(user("1"), user="ann", stream=stream)
    history = [user("1"), assistant(first.text)]
    others = [
        ask(*history, user("2"), user="bob"),
        ask(*history, user("2")),
        ask(user("1"), assistant("Edited"), user("2"), user="ann"),
    ]
    assert [each["content"] for each in ask.requests()[-1]["messages"][1:]] == ["1", "Edited", "2"]
    system = {"role": "system", "content": "It is Monday."}
    assert ask(system, *history, user("2"), user="ann", stream=stream).session == first.session
    others.append(ask(*history, user("2"), user="ann"))  # That is no longer the whole transcript.
    # Now two of Ann's sessions have this one.
    others.append(ask(*history, user("2"), assistant("Re: 2"), user("3"), user="ann"))
    assert len({first.session, *(each.session for each in others)}) == 6


def test_of_two_requests_with_one_history_only_one_continues_it(publish):
    ask = publish({"clerk": echo})
    first = ask(user("1"), user="ann")
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda text: ask(user("1"), assistant("Re: 1"), user(text), user="ann"), "abcd")
        )
    assert [each.text for each in answers] == ["Re: a", "Re: b", "Re: c", "Re: d"]
    assert [each.session for each in answers].count(first.session) == 1


def test_a_refused_message_leaves_the_session_to_be_continued(publish):
    ask = publish({"clerk": echo})
    first = ask(user("1"), user="ann")
    with pytest.raises(openai.BadRequestError, match="empty"):
        ask(user("1"), assistant("Re: 1"), user(" "), user="ann")
    assert ask(user("1"), assistant("Re: 1"), user("2"), user="ann").session == first.session


def test_the_header_continues_a_session_of_the_same_team_and_user(publish):
    ask, other = publish({"clerk": echo}), publish({})
    anonymous, anns = ask(user("1")).session, ask(user("1"), user="ann").session
    assert ask(user("2"), extra_headers={"Retinue-Session": anonymous})[:2] == ("Re: 2", anonymous)
    for asked, session, options in [
        (ask, "nonsense", {}),
        (other, anonymous, {}),
        (ask, anns, {}),
        (ask, anns, {"user": "bob"}),
    ]:
        with pytest.raises(openai.NotFoundError) as refusal:
            asked(user("2"), extra_headers={"Retinue-Session": session}, **options)
        assert refusal.value.code == "session_not_found"


def test_a_part_of_the_transcript_that_was_sent_with_the_header_continues_nothing(publish):
    ask = publish({"clerk": echo})
    session = ask(user("1"), user="ann").session
    ask(user("2"), user="ann", extra_headers={"Retinue-Session": session})
    latest = [user("2"), assistant("Re: 2"), user("3")]
    assert ask(*latest, user="ann").session != session
    assert ask(user("1"), assistant("Re: 1"), *latest, user="ann").session == session


def test_history_passes_the_guards_and_a_system_message_is_no_instruction(server, publish):
    guards = [{"at": "input", "matches": "FORBIDDEN", "action": "block"}]
    ask = publish({"clerk": echo}, agent("clerk", guards=guards))
    history = [{"role": "developer", "content": "Be French."}, user("FORBIDDEN"), assistant("FORBIDDEN too")]
    answer = ask(*history, user("Hi"))
    system, *messages = ask.requests()[0]["messages"]
    assert ("French" in system["content"], "French" in str(messages)) == (False, True)
    assert "FORBIDDEN" not in str(messages)
    assert "The caller’s history has a reply" in server.http.get(f"/sessions/{answer.session}/").text
    eval_set = server.api("/evals", {"team": ask.team_id, "name": "Set"})["id"]
    refused = server.http.post(f"/api/v1/evals/{eval_set}/cases", json={"session": answer.session})
    assert (refused.status_code, "history" in refused.text) == (422, True)


@BOTH_WAYS
def test_a_question_is_answered_by_the_next_message(publish, stream):
    scripts = {
        "clerk": [use("booker", request="Book"), say("Booked.")],
        "booker": [say("When?"), finish(result="ok")],
    }
    ask = publish(scripts, agent("clerk", sub_agents=["booker"]), agent("booker", "task"))
    asked = ask(user("Book it."), user="ann", stream=stream)
    booked = ask(user("Book it."), assistant(asked.text), user("Monday."), user="ann", stream=stream)
    assert (asked.text, asked.outcome, booked[:2]) == ("When?", "question", ("Booked.", asked.session))


@BOTH_WAYS
def test_no_message_decides_an_approval_and_the_outcome_reaches_the_caller(server, publish, stream):
    script = [use("refund"), say("Refunded."), say("That is all."), say("Bye.")]
    ask = publish({"clerk": script}, agent("clerk", tools=["refund"]), **REFUNDS)
    messages, answers = [], []

    def write(text):
        answers.append(ask(*messages, user(text), user="ann", stream=stream))
        messages.extend([user(text), assistant(answers[-1].text)])
        return answers[-1].text, answers[-1].outcome

    assert write("Refund it.") == write("Yes, I approve.") == (AWAITS_APPROVAL, "approval")
    assert RemoteSession(server, answers[0].session).decide(True)["status"] == "idle"
    assert write("Any news?") == ("Refunded.\n\nThat is all.\n\nBye.", "answered")
    assert len({each.session for each in answers}) == 1


@BOTH_WAYS
def test_a_failed_turn_is_an_error_that_the_client_does_not_retry(publish, stream):
    ask = publish({"clerk": lambda request: {"status": 400, "text": "No such model."}})
    with pytest.raises(openai.APIError, match="No such model") as failure:
        ask(user("Hi"), stream=stream)
    assert (failure.value.code, len(ask.requests())) == ("turn_failed", 1)
    assert stream or failure.value.response.headers["Retinue-Session"]


@pytest.mark.parametrize(
    ("second", "expected"),
    [("Sent on Monday.", "Sent on Monday."), ("It has left.", "Sent on […]\n\nIt has left.")],
    ids=["the same words", "other words"],
)
def test_a_model_that_breaks_off_repeats_nothing_and_loses_no_session(publish, hold, second, expected):
    deltas = [{"content": "Sent on "}, {"content": "Monday."}]
    ask = publish({"clerk": [{"deltas": deltas, "hold": hold, "cut": True}, say(second), say("Bye.")]})
    answer = ask(user("Where?"), user="ann", stream=True, on_text=hold.set)
    assert answer.text == expected
    assert ask(user("Where?"), assistant(expected), user("Thanks."), user="ann").session == answer.session


def test_agents_that_speak_side_by_side_are_not_interleaved(publish, hold):
    scripts = {"slow": [say("The slow answer.", hold=hold)], "quick": [say("The quick answer.")]}
    agents = workflow("both", "parallel", "slow", "quick"), agent("slow", "chat"), agent("quick", "chat")
    answer = publish(scripts, *agents)(user("Go."), stream=True, on_text=hold.set)
    assert answer.text == "The quick answer.\n\nThe slow answer."


def test_a_client_that_disconnects_finds_its_turn_done_and_continues_it(server, client, publish, hold):
    ask = publish({"clerk": [say("A long answer.", hold=hold), say("Bye.")]})
    with client.chat.completions.create(
        model=ask.slug, messages=[user("Hi")], user="ann", stream=True
    ) as chunks:
        session = RemoteSession(server, chunks.response.headers["Retinue-Session"])
        next(chunk for chunk in chunks if chunk.choices[0].delta.content)
    hold.set()
    assert (session.settle()["status"], session.replies()) == ("idle", [("clerk", "A long answer.")])
    assert ask(user("Hi"), assistant("A long answer."), user("Thanks."), user="ann")[:2] == (
        "Bye.",
        session.id,
    )


def test_a_repeated_idempotency_key_gets_the_first_requests_reply(publish):
    ask = publish({"clerk": echo})
    first, again = (ask(user("1"), user="ann", extra_headers={"Idempotency-Key": ask.slug}) for _ in "12")
    history, key = [user("1"), assistant("Re: 1"), user("2")], {"Idempotency-Key": f"{ask.slug}-2"}
    second, repeated = (ask(*history, user="ann", extra_headers=key) for _ in "12")
    assert (again, repeated, second.session, len(ask.requests())) == (first, second, first.session, 2)


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"n": 2}, "n"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"stop": ["\n"]}, "stop"),
        ({"stream": "yes"}, "stream"),
        ({"user": "a\nb"}, "user"),
        ({"model": None}, "model"),
        ({"messages": []}, "messages"),
        ({"messages": [user("Hi"), assistant("Hello")]}, "messages"),
        ({"messages": [user(None)]}, "messages"),
        ({"messages": [user(5)]}, "messages.0.content"),
        ({"messages": [{"role": "tool", "content": "4"}, user("Hi")]}, "messages.0"),
        ({"messages": [user([{"type": "input_audio"}])]}, "messages.0.content.0"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_a_team_cannot_honour_is_refused_and_stores_nothing(server, publish, fields, param):
    ask = publish({})
    body = json.dumps({"model": ask.slug, "messages": [user("Hi")], **fields})
    response = server.http.post(
        "/v1/chat/completions", content=body, headers={"Content-Type": "application/json"}
    )
    error = response.json()["error"]
    assert (response.status_code, error["type"], error["param"]) == (400, "invalid_request_error", param)
    assert server.api(f"/sessions?team={ask.team_id}")["items"] == []


def test_errors_from_before_any_view_have_openais_shape(server):
    path, html = "/v1/chat/completions", {"Accept": "text/html"}
    responses = {
        400: server.http.post(path, content="{", headers={"Content-Type": "application/json"}),
        403: server.http.get("/v1/models", headers={"Origin": "https://example.com"}),
        404: server.http.post("/v1/embeddings", json={}, headers=html),
        405: server.http.get(path),
        413: server.http.post(path, content=b" " * (MAX_MESSAGE_BODY + 1)),
        415: server.http.post(path, content="{}"),
        429: httpx2.Response(429, content=too_many_requests(1, 1).response(path, "text/html").content),
    }
    for status, response in responses.items():
        assert (response.status_code, set(response.json()["error"])) == (
            status,
            {"message", "type", "param", "code"},
        )


def test_one_team_uses_another_as_its_model_and_never_repeats_its_failed_turn(server, publish):
    inner = publish({"clerk": [say("From within."), {"status": 400, "text": "Broken."}]})
    server.add_team_as_model(inner.slug)
    outer = server.start_session(team(agent("front"), name=f"{inner.slug}-outer", model=inner.slug))
    assert (outer.say("Hi")["usage"]["input_tokens"], outer.replies()) == (10, [("front", "From within.")])
    assert (outer.say("Again")["status"], len(inner.requests())) == ("failed", 2)
