"""Diagnoses on a real worker, started and read through the API."""

from dataclasses import replace
from itertools import count

import pytest

from agents_app.engine.effects import ModelFailure
from agents_app.engine.evals.cases import parse_checks
from agents_app.models import Attempt, Experiment, Session
from agents_app.runtime.evals import diagnoses
from agents_app.runtime.sessions import commands, store
from agents_app.runtime.teams import repository
from tests.support.evals import has_called, last_text, never, priced
from tests.support.programs import until
from tests.support.simulation import as_outcome
from tests.support.teams import agent, call, calls, schema, team, tool, use

THIRTY = [{"contains": "30 days"}]
SHOP = team(
    agent("desk", sub_agents=["stock", "policy"]),
    agent("stock", "single_turn"),
    agent("policy", "single_turn"),
    model="m/a",
)


def shop(days):
    """The desk asks two delegates at once, and passes on what they say. `days` gives policy's figure."""

    def reply(request):
        if request.agent != "desk":
            return priced(f"{days()} days" if request.agent == "policy" else "In stock.", 0.01)
        if has_called(request):
            return priced(" ".join(each.result for each in request.messages[-1].calls), 0.01)
        asking = as_outcome(calls(call("stock", request="Any?"), call("policy", request="How long?")))
        return replace(priced("", 0.01), calls=asking.calls)

    return reply


def wrong_once():
    asked = count()
    return lambda: 30 if next(asked) else 90


@pytest.fixture
def api(client, lab):
    class Api:
        def post(self, path, **body):
            return client.post(f"/api/v1{path}", body, content_type="application/json")

        def start(self, session, **body):
            response = self.post(f"/sessions/{session.pk}/diagnoses", **body)
            assert response.status_code == 202, response.content
            lab.wake()
            return response.json()["id"]

        def finish(self, diagnosis):
            until(lambda: not Experiment.objects.get(pk=diagnosis).is_running)
            return client.get(f"/api/v1/diagnoses/{diagnosis}?wait=1").json()

        def diagnose(self, session, **body):
            return self.finish(self.start(session, **body))

    return Api()


def session_of(lab, model, document=SHOP, *messages):
    lab.models["m/a"] = model
    session = commands.start(repository.store(document))
    for message in messages or ["Can I return it?"]:
        lab.say(session, message)
    return session


def test_the_reply_that_lost_the_run_is_named_among_parallel_work(lab, api):
    session = session_of(lab, shop(wrong_once()))
    head = session.head
    found = api.diagnose(session, expect=THIRTY)
    [wrong] = [e for e in store.read(session.pk) if getattr(e.event, "text", "") == "90 days"]
    assert (found["status"], found["cause"]["agent"], found["cause"]["seq"]) == ("done", "policy", wrong.seq)
    by_kept = {trial["kept"]: trial for trial in found["trials"]}
    step = found["cause"]["step"]
    assert (by_kept[0]["failed"], by_kept[step - 1]["failed"], by_kept[step]["passed"]) == (0, 0, 0)
    forks = [each for trial in found["trials"] for each in trial["sessions"]]
    assert len(set(forks)) == found["forks"] == Session.objects.filter(origin=session).count() <= 25
    assert (Session.objects.listed().get(), Session.objects.get(pk=session.pk).head) == (session, head)
    assert api.post(f"/sessions/{forks[0]}/messages", text="Hello?").status_code == 409


def test_an_agent_that_always_fails_is_found_only_with_a_reference_model(lab, api):
    session = session_of(lab, shop(lambda: 90))
    lab.models["m/good"] = shop(lambda: 30)
    alone = api.diagnose(session, expect=THIRTY)
    assert (alone["cause"], alone["finding"]) == (None, "always_fails")
    assert "passed 0 of 8 times" in alone["reason"]
    found = api.diagnose(session, expect=THIRTY, reference_model="m/good")
    assert found["cause"] == {"agent": "policy"}
    assert {each["on_reference_model"] for each in found["trials"]} == {None, "desk", "stock", "policy"}
    assert session.version.team.history().count() == 1


def test_a_fault_in_an_earlier_turn_is_found(lab, api):
    days = wrong_once()

    def model(request):
        return f"{days()} days" if len(request.messages) == 1 else request.messages[1].text

    session = session_of(lab, model, team(agent("desk"), model="m/a"), "How long?", "Say that again.")
    assert api.diagnose(session, expect=THIRTY)["cause"]["step"] == 1


def test_forks_cause_no_side_effect_and_a_new_call_needs_a_stand_in(lab, api, provider):
    provider.tools[key := provider.fresh("refund")] = {"result": "Paid."}
    refund = tool(
        "refund", schema(order="integer"), kind="http", method="POST", url=f"{provider.url}/tools/{key}"
    )
    asked = count()

    def model(request):
        return last_text(request) if has_called(request) else use("refund", order=1 if next(asked) else 2)

    session = session_of(lab, model, team(agent("desk", tools=["refund"]), tools=[refund], model="m/a"))
    expect = [{"calls": "refund", "with": {"order": 1}}]
    found = api.diagnose(session, expect=expect)
    assert (found["cause"], found["finding"]) == (None, "errors")
    assert "refund was not run" in found["reason"]
    assert [found["trials"][0][name] for name in ("passed", "failed", "errors")] == [0, 0, 8]
    assert api.diagnose(session, expect=expect, tools={"refund": {"result": "Paid."}})["cause"]["step"] == 1
    assert provider.tool_runs[key] == [{"order": 2}]


def test_an_eval_session_is_diagnosed_with_its_own_case(lab, api):
    lab.models["m/a"] = shop(wrong_once())
    attempt = lab.run_one(SHOP, {"message": "Can I return it?", "expect": THIRTY})
    assert api.diagnose(attempt.session)["cause"]["agent"] == "policy"


def test_a_session_that_passes_costs_no_model_call(lab, api):
    session = session_of(lab, shop(lambda: 30))
    made = len(lab.requests["m/a"])
    found = api.diagnose(session, expect=THIRTY)
    assert (found["cause"], found["finding"], len(lab.requests["m/a"])) == (None, "passes", made)


def test_a_session_whose_provider_was_down_has_no_cause(lab, api):
    session = session_of(lab, lambda request: ModelFailure("permanent", "The key is wrong."))
    found = api.diagnose(session, expect=THIRTY)
    assert (found["cause"], found["finding"], found["forks"]) == (None, "unchecked", 2)
    assert "The key is wrong." in found["reason"]


def test_a_message_that_is_sent_after_it_began_is_no_part_of_it(lab):
    session = session_of(lab, shop(lambda: 30))
    lab.close_workers()
    found = diagnoses.start(session, diagnoses.Options(parse_checks(THIRTY)))
    commands.send(session.pk, "One more thing.")
    lab.wake()
    until(lambda: not diagnoses.existing().get(pk=found.pk).experiment.is_running)
    logs = [store.read(fork.session_id) for fork in diagnoses.report(found).forks]
    assert [sum(entry.event.type == "message_received" for entry in log) for log in logs] == [1, 1]


def test_it_keeps_to_max_forks_and_to_its_cost_limit(lab, api):
    session = session_of(lab, shop(wrong_once()))
    found = api.diagnose(session, expect=THIRTY, max_forks=3)
    assert (found["status"], found["cause"], found["finding"], found["forks"]) == (
        "done",
        None,
        "out_of_forks",
        3,
    )
    found = api.diagnose(session, expect=THIRTY, max_forks=1)  # which leaves none for the control
    assert (found["finding"], found["reason"][:13]) == ("out_of_forks", "After 1 fork,")
    found = api.diagnose(session, expect=THIRTY, max_cost=0.02)
    assert (found["status"], found["reason"]) == ("cancelled", "It reached its cost limit.")
    assert found["forks"] <= 5


def test_another_worker_goes_on_without_repeating_a_fork_and_it_can_be_cancelled(lab, api):
    session = session_of(lab, good := shop(wrong_once()))
    lab.models["m/a"] = never
    made = len(lab.requests["m/a"])
    cancelled, resumed = (api.start(session, expect=THIRTY) for _ in range(2))
    until(lambda: len(lab.requests["m/a"]) == made + 8)
    assert api.post(f"/diagnoses/{cancelled}/cancel").status_code == 202
    lab.close_workers()
    before = set(Attempt.objects.filter(experiment=resumed).values_list("session", flat=True))
    lab.models["m/a"] = good
    lab.wake()
    found = api.finish(resumed)
    assert found["cause"]["agent"] == "policy"
    assert {str(each) for each in before} < {each for trial in found["trials"] for each in trial["sessions"]}
    assert Session.objects.filter(origin=session).count() == found["forks"] + 5
    assert [api.finish(cancelled)[name] for name in ("status", "cause", "forks")] == ["cancelled", None, 5]


def test_deleting_the_session_deletes_its_diagnosis_and_the_copies_in_its_forks(lab, api, client):
    session = session_of(lab, shop(lambda: 90))
    lab.models["m/a"] = never
    diagnosis = api.start(session, expect=THIRTY)
    until(lambda: session.forks.count() == 5)
    commands.delete(session.pk)
    assert client.get(f"/api/v1/diagnoses/{diagnosis}").status_code == 404
    lab.new_worker()
    until(lambda: not Experiment.objects.exists())
    assert not Session.objects.exists()


def test_bad_input_is_refused_and_stores_nothing(lab, api, client):
    session = session_of(lab, shop(lambda: 90))
    for body, path in [
        ({}, "expect"),
        ({"expect": []}, "expect"),
        ({"expect": [{"contain": "x"}]}, "expect.0"),
        ({"expect": THIRTY, "max_forks": 0}, "max_forks"),
        ({"expect": THIRTY, "max_forks": 201}, "max_forks"),
        ({"expect": THIRTY, "reference_model": "none"}, "reference_model"),
        ({"expect": THIRTY, "judge": "none"}, "judge"),
        ({"expect": THIRTY, "tools": {"refund": 3}}, "tools.refund"),
    ]:
        response = api.post(f"/sessions/{session.pk}/diagnoses", **body)
        assert (response.status_code, response.json()["errors"][0]["path"]) == (422, path), body

    other = commands.start(session.version)
    path = f"/sessions/{other.pk}/diagnoses"
    assert "no message yet" in api.post(path, expect=THIRTY).content.decode()
    lab.close_workers()
    commands.send(other.pk, "Hello.")
    assert api.post(path, expect=THIRTY).status_code == 409
    commands.stop(other.pk)
    assert "was stopped" in api.post(path, expect=THIRTY).content.decode()
    assert client.get(f"/api/v1/diagnoses/{10**30}").status_code == 404
    assert not Experiment.objects.exists()
