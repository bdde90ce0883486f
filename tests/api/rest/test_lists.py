"""Listing sessions and what waits in them, and ratings and tags."""

from uuid import UUID

import pytest
from django.utils import timezone

from agents_app.models import Session
from agents_app.runtime.sessions import commands
from agents_app.runtime.sessions.filters import ORDERS, SessionFilter
from tests.support import session_pages
from tests.support.histories import answered, asking, failed, paying

pytestmark = pytest.mark.django_db


def store(run):
    session = session_pages.store(run.spec.document(), run.log)
    session_pages.index_text()
    return session


@pytest.fixture
def api(client):
    def request(path, body=None, method=None, expect=200, **query):
        send = getattr(client, method or ("get" if body is None else "post"))
        given = {} if body is None else {"data": body, "content_type": "application/json"}
        response = send(f"/api/v1{path}", query_params=query, **given)
        assert response.status_code == expect, response.text
        return response.json() if response.content else None

    return request


def walk(api, path, **query):
    page = {"next": ""}
    while page["next"] is not None:
        yield from (page := api(path, cursor=page["next"], **query))["items"]


def test_a_listed_session_has_its_problems_and_the_passage_that_matched(api, django_assert_num_queries):
    broken, _ = store(run := failed("Refund R-1042")), store(answered())
    problem = {
        "kind": "turn_failed",
        "agent": "lead",
        "seq": len(run.log),
        "text": run.state.problems[0].text,
    }
    page = api("/sessions", problem="any", q="1042", team=broken.version.team_id, version=1, status="failed")
    (item,) = page["items"]
    assert (item["id"], item["problems"], item["tags"], page["next"]) == (str(broken.pk), [problem], [], None)
    assert item["match"] == {"seq": 2, "text": "Refund R-1042"}
    with django_assert_num_queries(4):  # One asks whether accounts exist.
        assert [each["preview"] for each in api("/sessions")["items"]] == ["Done.", ""]


@pytest.mark.django_db(transaction=True)  # One session is read on another thread.
def test_a_session_has_its_problems_before_it_is_indexed(api):
    session = store(failed())
    expected = api("/sessions")["items"][0]["problems"]
    session.problems.all().delete()
    Session.objects.update(index_version=0)
    (item,) = api("/sessions")["items"]
    assert item["problems"] == api(f"/sessions/{session.pk}")["problems"] == expected != []


@pytest.mark.parametrize("sort", ORDERS)
def test_pages_follow_on_through_ties_and_deletions(api, sort):
    for number in range(7):
        store(answered(cost=number // 3 / 10))
    Session.objects.filter(cost__gt=0).update(updated=timezone.now(), created=timezone.now())
    expected = [str(session.pk) for session in SessionFilter(sort=sort).sessions()]
    seen = []
    for item in walk(api, "/sessions", sort=sort, limit=2):
        seen.append(item["id"])
        if len(seen) == 2:
            commands.delete(UUID(item["id"]))
    assert seen == expected


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"team": "999"}, "no team with the id 999"),
        ({"team": "9" * 30}, "the id of a team"),
        ({"version": "latest"}, "or “draft”"),
        ({"status": "broken"}, "one of idle, running"),
        ({"problem": "bad"}, "turn_failed"),
        ({"since": "yesterday"}, "a date such as"),
        ({"until": "9999-12-31"}, "a date such as"),
        ({"min_cost": "nan"}, "a number of dollars"),
        ({"q": "x" * 201}, "200 characters"),
        ({"limit": "0"}, "greater than"),
        ({"cursor": "é"}, "not a cursor"),
        ({"cursor": "WyJsYXRlc3QiLHt9XQ"}, "not a cursor"),
        ({"staus": "idle"}, "no parameter “staus”"),
        ({"tag": ["a", "b"]}, "more than once"),
    ],
)
def test_a_bad_parameter_is_named(api, query, words):
    (error,) = api("/sessions", expect=422, **query)["errors"]
    assert error["path"] == next(iter(query))
    assert words in error["message"]


def test_a_cursor_of_another_order_is_refused(api):
    store(answered()), store(answered())
    api("/sessions", cursor=api("/sessions", limit=1)["next"], sort="cost", expect=422)


def test_pending_items_name_their_sessions(api, django_assert_num_queries):
    two, question, other = store(paying("Ada", "Bo")), store(asking()), store(answered(name="Other"))
    items = list(walk(api, "/pending", limit=1, team=two.version.team_id))
    assert [(item["session"], item["kind"], item.get("arguments")) for item in items] == [
        (str(two.pk), "approval", {"to": "Ada"}),
        (str(two.pk), "approval", {"to": "Bo"}),
        (str(question.pk), "question", None),
    ]
    assert api("/pending", team=other.version.team_id) == {"items": [], "next": None}
    with django_assert_num_queries(2):
        assert api("/pending")["items"] == items


def test_a_rating_down_is_a_problem_until_it_is_withdrawn(api):
    session = store(run := answered())
    path, seq = f"/sessions/{session.pk}/feedback", run.state.transcript[-1].seq
    given = api(path, {"seq": seq, "rating": "down", "note": "Too terse"}, expect=201)
    assert api(path)["items"] == [given]
    assert (given["rating"], given["note"], given["agent"]) == ("down", "Too terse", "lead")
    (item,) = api("/sessions", problem="rated_down")["items"]
    assert [(each["kind"], each["seq"]) for each in item["problems"]] == [("rated_down", seq)]
    for body in ({"seq": 1, "rating": "up"}, {"seq": seq, "rating": "meh"}, {"seq": 10**30, "rating": "up"}):
        api(path, body, expect=422)
    for withdrawn in (10**30, seq):
        api(f"{path}/{withdrawn}", method="delete", expect=204)
    assert api("/sessions", problem="any")["items"] == api(path)["items"] == []


def test_tags_are_added_filtered_by_and_removed(api):
    path, _ = f"/sessions/{store(answered()).pk}/tags", store(answered())
    assert api(path, {"tags": ["to/do", " 退款 "]}) == {"tags": ["to/do", "退款"]}
    api(path, {"tags": [""]}, expect=422)
    api(f"{path}/to%2Fdo", method="delete", expect=204)
    assert [item["tags"] for item in api("/sessions", tag="退款")["items"]] == [["退款"]]


def test_the_openapi_document_has_every_parameter(api):
    parameters = api("/openapi.json")["paths"]["/api/v1/sessions"]["get"]["parameters"]
    assert {each["name"] for each in parameters} == {*SessionFilter.model_fields, "cursor", "limit"}
    assert "$ref" not in str(parameters)
