"""What a release's fixture holds beyond `installation.fill`. Add here whatever a release newly stores."""

import json
from base64 import b64encode

from tests.support.documents import pdf, png
from tests.support.installation import PASSWORD, retinue
from tests.support.programs import until
from tests.support.server import RemoteSession
from tests.support.teams import agent, say, schema, team, tool, use, workflow

CITED = "It is 30 days [returns.md, page 1]."
POLICIES = {
    "SKILL.md": "---\nname: policies\ndescription: Use it to answer questions about returns.\n---\nCite it.",
    "rules.yaml": "preload: true\nsearch: true\nphases: [{name: answer}]\n",
    "returns.md": "# Returns\n\nReturns end after 30 days.",
}
SHOP = team(
    agent("clerk", skills=["policies"], tools=["orders", "write_file"], output_key="user:answer"),
    tools=[tool("orders", schema(customer="string"), bind={"customer": "{session.user}"}, read_only=True)],
    name="Shop",
    model="openai/kept-clerk",
    timezone="Europe/Oslo",
)
BRIEF = team(
    workflow("brief", "sequential", "each", "polish"),
    workflow("each", "for_each", "reader", items="plan.topics", output_key="findings"),
    agent("reader", "single_turn", instruction="Read about {item}."),
    workflow(
        "polish",
        "loop",
        "writer",
        max_iterations=2,
        until={"key": "draft", "equals": "Noted"},
        result="draft",
    ),
    agent("writer", "single_turn", output_key="draft"),
    name="Brief",
    model="openai/kept-plain",
    state={"plan": {"topics": ["tea", "rice"]}},
)
DIARY = team(
    agent("diarist"),
    name="Diary",
    model="openai/kept-small",
    compaction={"keep_turns": 0, "model": "openai/kept-summaries"},
)
SUMMARY = "The user's code is 7."
HISTORY = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello, Bo."}]

# No API makes these.
_PEOPLE_AND_A_DRAFT = f"""
import json
from agents_app.models import Person, Role, Team
from agents_app.runtime.accounts import people, tokens
from agents_app.runtime.teams.drafts import editing
for name, role in [("amir", Role.APPROVER), ("chen", Role.CHAT)]:
    person = Person(username=name, role=role)
    person.set_password({PASSWORD!r})
    people.add(person)
with editing(Team.objects.get(name="Brief").pk) as draft:
    draft.store(draft.document() | {{"description": "Not saved yet."}}, "describe the team")
ada, amir = Person.objects.get(username="ada"), Person.objects.get(username="amir")
shop = Team.objects.filter(name="Shop")
print(json.dumps({{"run_only": tokens.issue(ada, "shop", shop), "approver": tokens.issue(amir, "desk")}}))
"""


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def script_the_models(provider):
    def clerk(body):
        if "image_url" in json.dumps(body["messages"]):
            return {"status": 400, "text": "This model does not support image input."}
        steps = [
            use("search_skill", skill_name="policies", query="returns"),
            use("orders"),
            use("write_file", name="answer.md", text="# 30 days"),
        ]
        done = sum(message["role"] == "tool" for message in body["messages"])
        return steps[done] if done < len(steps) else say(CITED)

    def small(body):
        if len(json.dumps(body["messages"])) > 4000:
            return {"status": 400, "text": "This model's maximum context length is 1000 tokens."}
        return say("Noted.")

    provider.scripts |= {
        "kept-clerk": clerk,
        "kept-small": small,
        "kept-plain": lambda body: say("Noted."),
        "kept-summaries": lambda body: say(SUMMARY),
        "kept-judge": lambda body: say(json.dumps({"reason": "It is polite.", "verdict": "pass"})),
    }


def add_to(server, provider, receiver):
    """Returns the facts that the tests need.

    Its `paths` are those of the API that show what was stored. Their answers must not change with time.
    """
    script_the_models(provider)
    server.api("/skills", {"files": POLICIES})
    teams = {each["name"]: server.api("/teams", each)["id"] for each in (SHOP, BRIEF, DIARY)}
    for team_id in teams.values():
        server.api(f"/teams/{team_id}/publish", {"version": 1})
    server.api("/teams?note=Not published", SHOP | {"description": "The next version."})
    made = retinue(server.folder, "shell", "-v0", "-c", _PEOPLE_AND_A_DRAFT, env=server.env)
    tokens = json.loads(made.stdout.splitlines()[-1])

    webhook = server.api("/webhooks", {"url": receiver.url, "team": "shop", "events": ["turn.ended"]})
    hook_path = f"/webhooks/{webhook['id']}"
    customer = _serve_a_customer(server, tokens["run_only"])
    until(
        lambda: [each["status"] for each in server.api(f"{hook_path}/deliveries")["items"]] == ["delivered"]
    )
    # Switched off, or a test's server would post to whatever has the receiver's port by then.
    server.http.patch(f"/api/v1{hook_path}", json={"enabled": False}).raise_for_status()

    # Paused, so that it does not matter when the fixture is opened.
    wanted = {
        "team": "brief",
        "cron": "0 9 * * 1",
        "timezone": "Asia/Tokyo",
        "message": "Go.",
        "paused": True,
    }
    schedule_path = f"/schedules/{server.api('/schedules', wanted)['id']}"
    scheduled = RemoteSession(server, server.api(f"{schedule_path}/run", {})["id"])
    assert scheduled.settle()["status"] == "idle"

    diary = RemoteSession(server, server.api("/sessions", {"team": "diary"})["id"])
    for day in range(3):
        assert diary.say(f"Day {day}. " + "It rained. " * 150)["status"] == "idle"

    messages = [*HISTORY, {"role": "user", "content": "Anything new?"}]
    chat = server.http.post(
        "/v1/chat/completions", json={"model": "diary", "user": "bo", "messages": messages}
    )
    eval_paths, judged = _evaluate(server, teams["Shop"], customer)
    sessions = {
        "customer": customer.id,
        "scheduled": scheduled.id,
        "compacted": diary.id,
        "chat": chat.raise_for_status().headers["Retinue-Session"],
        "judged": judged,
    }
    paths = [
        *(f"/teams/{teams['Shop']}{part}" for part in ("", "/versions", "/versions/1", "/publications")),
        *(f"{customer.path}/{part}" for part in ("messages", "files", "feedback")),
        *(f"/sessions/{session_id}" for session_id in sessions.values()),
        "/skills/policies/versions/1",
        hook_path,
        *eval_paths,
    ]
    return {
        "tokens": tokens,
        "sessions": sessions,
        "webhook": {"path": hook_path, "secret": webhook["secret"]},
        "schedule": schedule_path,
        "transcript": [*messages, {"role": "assistant", "content": "Noted."}],
        "paths": paths,
    }


def _serve_a_customer(server, token):
    def post(path, **body):
        headers = bearer(token) | {"Idempotency-Key": "first"}
        return server.http.post(f"/api/v1{path}", json=body, headers=headers).raise_for_status().json()

    started = post("/sessions", team="shop", user="ann", tags=["web"], metadata={"plan": "gold"})
    session = RemoteSession(server, started["id"])
    attached = {"receipt.pdf": pdf("Order 1042"), "photo.png": png()}
    files = [{"name": name, "data": b64encode(data).decode()} for name, data in attached.items()]
    post(f"{session.path}/messages", text="Can I return this?", files=files)
    assert session.settle()["state"]["user:answer"] == CITED
    answer = server.api(f"{session.path}/messages")["items"][-1]
    post(f"{session.path}/feedback", seq=answer["seq"], rating="down", note="Too short.")
    return session


def _evaluate(server, team_id, session):
    """Returns the paths of a set, a run and a diagnosis, and the id of a session that was judged."""
    expect = [{"contains": "30 days"}, {"calls": "orders"}, {"judge": "It is polite."}]
    case = {
        "user": "ann",
        "message": "And this?",
        "files": [{"name": "a.txt", "text": "9 €"}],
        "expect": expect,
    }
    set_path = "/evals/{id}".format(
        **server.api("/evals", {"team": team_id, "name": "Returns", "cases": [case]})
    )
    options = {"baseline": {"version": 1, "model": "openai/kept-plain"}, "judge": "openai/kept-judge"}
    run_path = "/eval-runs/{id}".format(**server.api(f"{set_path}/runs", options))
    run = server.api(f"{run_path}?wait=60")
    assert (run["passed"], run["baseline"]["failed"]) == (1, 1), run
    server.api(f"{set_path}/cases", {"session": session.id})

    asked = {"expect": [{"contains": "60 days"}], "max_forks": 1}
    diagnosis_path = "/diagnoses/{id}".format(**server.api(f"{session.path}/diagnoses", asked))
    assert server.api(f"{diagnosis_path}?wait=60")["status"] == "done"
    return [set_path, f"{set_path}/cases", run_path, diagnosis_path], run["cases"][0]["runs"][0]["session"]
