import json
import uuid

import pytest

from agents_app.engine.commands import MAX_MESSAGE_LENGTH
from dashboard.limits import MAX_BODY
from tests.support.teams import DONE, agent, team

HUGE = 10**30
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def session(server, provider):
    provider.scripts["refusals"] = [DONE]
    session = server.start_session(team(agent("clerk"), name="Refusals", model="openai/refusals"))
    session.say("Hello")
    return session


@pytest.fixture
def refusal(server, session):
    """The status and first error of a request, which must have the API's shape and store nothing."""

    def request(line, body=None, headers=JSON):
        method, path = line.replace("$", session.path).split(" ")
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        before = session.events()
        response = server.http.request(method, f"/api/v1{path}", content=content, headers=headers)
        assert response.headers["Content-Type"].startswith("application/json"), response.text
        assert list(response.json()) == ["errors"], response.text
        errors = response.json()["errors"]
        assert all(set(error) == {"path", "message"} and error["message"] for error in errors)
        assert session.events() == before
        return response.status_code, errors[0]["path"], errors[0]["message"]

    return request


@pytest.mark.parametrize(
    ("line", "body", "status", "path"),
    [
        ("POST /sessions", {}, 422, "team"),
        ("POST /sessions", {"team": HUGE}, 422, "team"),
        ("POST /sessions", {"team": True}, 422, "team"),
        ("POST /sessions", {"team": "Refusals"}, 422, "team"),
        ("POST /sessions", {"team": 1, "state": [1]}, 422, "state"),
        ("POST $/messages", {"text": 5}, 422, "text"),
        ("POST $/messages", {"text": " \x00\n"}, 422, "text"),
        ("POST $/messages", {"text": "Hi", "answer": "q1"}, 422, "answer"),
        ("POST $/messages", {"text": "Hi", "answers": "q\x001"}, 404, "answers"),
        ("POST $/messages", {"text": "x" * (MAX_MESSAGE_LENGTH + 1)}, 413, "text"),
        ("POST $/approvals/a1", {"approve": "yes"}, 422, "approve"),
        ("POST $/approvals/a%001", {"approve": True}, 404, ""),
        ("POST $/retry", {}, 409, ""),
        ("POST $/tasks/1/cancel", {}, 404, ""),
        (f"POST $/tasks/{HUGE}/cancel", {}, 404, ""),
        ("POST $/holder", {"agent": "nobody"}, 422, "agent"),
        ("POST $/forks", {"at": 0}, 422, "at"),
        ("POST $/forks", {"at": HUGE}, 422, "at"),
        ("POST $/forks", {"at": 2.5}, 422, "at"),
        ("POST $/forks", {"at": 2, "edit": {}}, 422, "edit"),
        ("POST $/forks", {"at": 2, "edit": {"text": "a", "result": 1}}, 422, "edit"),
        ("POST $/forks", {"at": 2, "edit": {"text": None}}, 422, "edit.text"),
        ("POST $/forks", {"at": 2, "team_version": HUGE}, 422, "team_version"),
        ("POST /teams", {"name": "Nameless", "root": "a", "agents": 5}, 422, "agents"),
        ("GET $?wait=-1", None, 422, "wait"),
        ("GET $?wait=nan", None, 422, "wait"),
        ("GET $/events?after=soon", None, 422, "after"),
        (f"GET $/messages?after={HUGE}", None, 422, "after"),
        (f"GET /teams/{HUGE}", None, 404, ""),
        (f"GET /teams/1/versions/{HUGE}", None, 404, ""),
        ("GET /sessions/not-an-id", None, 404, ""),
        ("POST /no%00where", {}, 404, ""),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_refused_with_its_field(refusal, line, body, status, path):
    assert refusal(line, body)[:2] == (status, path)


@pytest.mark.parametrize("line", ["POST /teams", "POST /sessions", "POST $/messages"])
@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "JSON object"),
        (b"[]", "JSON object"),
        (b"null", "JSON object"),
        (b'{"text": "cut', "not valid JSON"),
        (b'{"text": NaN}', "NaN is not a JSON value"),
        (b'{"text": "caf\xe9"}', "UTF-8"),
        (b'{"team": %s}' % (b"9" * 5_000), "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_body_that_is_no_json_object_is_refused_with_the_cause(refusal, line, body, words):
    status, _, message = refusal(line, body)
    assert status == 422
    assert words in message


def test_every_route_of_a_session_that_does_not_exist_answers_404(server, refusal):
    bodies = {
        "messages": {"text": "Hi"},
        "a1": {"approve": True},
        "holder": {"agent": "a"},
        "forks": {"at": 1},
        "feedback": {"seq": 1, "rating": "up"},
        "tags": {"tags": ["late"]},
    }
    statuses = {}
    for template, methods in server.api("/openapi.json")["paths"].items():
        if template.startswith("/api/v1/sessions/{session}"):
            path = template.removeprefix("/api/v1").format(
                session=uuid.uuid4(), pending="a1", frame=1, agent="clerk", seq=1, tag="late", name="a.txt"
            )
            for method in methods:
                body = bodies.get(path.rpartition("/")[2], {}) if method == "post" else None
                statuses[method, template] = refusal(f"{method.upper()} {path}", body)[0]
    assert len(statuses) >= 12
    assert statuses == dict.fromkeys(statuses, 404)


def test_a_wrong_method_is_told_the_right_ones(server, session, refusal):
    assert refusal("GET $/stop")[0] == 405
    assert "takes DELETE, GET, not PUT" in refusal("PUT $", {})[2]
    assert server.http.put("/api/v1/teams").headers["Allow"] == "GET, POST"


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "text/plain"}], ids=["none", "text"])
@pytest.mark.parametrize("line", ["POST $/messages", "POST $/stop", "PUT /teams/1"])
def test_what_a_form_could_send_is_refused(refusal, line, headers):
    assert refusal(line, {"text": "Hi"}, headers)[0] == 415


def test_a_body_past_the_limit_is_told_the_limit(refusal):
    status, _, message = refusal("POST /teams", {"name": "x" * MAX_BODY})
    assert (status, f"{MAX_BODY:,} bytes" in message) == (413, True)
