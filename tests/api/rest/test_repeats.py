"""Idempotency keys under racing requests, and a webhook's way through Celery, on a real server."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.receiver import Receiver
from tests.support.teams import DONE


def test_racing_requests_with_one_key_have_one_effect_and_one_answer(server, scripted):
    team_id = server.api("/teams", scripted({"clerk": [DONE]}).team)["id"]

    def race(path, body):
        def post(_):
            return server.http.post(
                f"/api/v1{path}", json=body, headers={"Idempotency-Key": f"race {team_id}"}
            )

        with ThreadPoolExecutor(6) as pool:
            ((status, text),) = {(each.status_code, each.text) for each in pool.map(post, range(6))}
        return status, text

    with Receiver() as receiver:
        webhook = server.api("/webhooks", {"url": receiver.url, "team": team_id, "events": ["turn.ended"]})
        first = race("/sessions", {"team": team_id, "user": "racer"})
        (session,) = server.api(f"/sessions?team={team_id}&user=racer")["items"]
        assert (first[0], session["id"] in first[1]) == (201, True)
        assert race(f"/sessions/{session['id']}/messages", {"text": "Hi"}) == (202, "{}")

        link = receiver.next().verified(webhook["secret"])["data"]["url"]
        server.http.delete(f"/api/v1/webhooks/{webhook['id']}")
    assert (link.startswith(server.url), server.http.get(link).status_code) == (True, 200)
    assert [each["text"] for each in server.api(f"/sessions/{session['id']}/messages")["items"]] == [
        "Hi",
        "Done.",
    ]
    assert race("/sessions", {"team": team_id, "user": "racer"}) == first
