"""The pages of “Find the cause”, for a session that is not an eval's."""

import re

from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.models import Connection, Diagnosis, Experiment, Problem
from agents_app.runtime.evals import files
from agents_app.runtime.sessions import commands
from agents_app.runtime.worker import heartbeats
from tests.evals.test_diagnoses import session_of, shop, wrong_once
from tests.support.evals import has_called
from tests.support.markup import filled_in
from tests.support.programs import until
from tests.support.simulation import as_outcome
from tests.support.teams import agent, call, calls, team, tool

FORM = {"expect": "expect-0", "expect-0-kind": "contains", "expect-0-contains": "30 days", "max_forks": 60}


def words(response):
    return " ".join(response.content.decode().split())


def test_the_cost_is_stated_first_and_then_the_step_is_shown_with_its_forks(lab, client):
    session = session_of(lab, shop(wrong_once()))
    start = f"/sessions/{session.pk}/diagnose/"
    assert start in words(client.get(f"/sessions/{session.pk}/"))
    page = words(client.get(start))  # The session's four replies cost a cent each.
    assert "It costs at most $4.80" in page
    assert "90 days" in page.partition("What happened")[2].partition("<form")[0]
    assert "would take 240 model calls and $2.40" in page
    unpriced = {"max_forks": 10, "max_cost": 1, "reference_model": "m/unpriced"}
    estimate = words(client.post(f"{start}estimate/", unpriced))
    assert "It makes at most 10 forks." in estimate
    assert "No price is known for m/unpriced" in estimate

    own = client.post(start, FORM | {"max_cost": "4.80"}).url
    lab.wake()
    until(lambda: not Experiment.objects.get().is_running)
    page = words(client.get(own))
    assert "The run was lost at step 3, by" in page
    assert "says “90 days”" in page
    assert "hx-trigger" not in page
    forks = list(session.forks.all())
    assert all(f'href="/sessions/{fork.pk}/"' in page for fork in forks)
    assert str(forks[0].pk) not in words(client.get(f"/sessions/{session.pk}/"))
    assert own in words(client.get(start))

    assert client.get(re.search('href="([^"]*)">Edit policy', page)[1]).status_code == 200
    dialog = client.get(re.search('hx-get="([^"]*)"[^>]*>Add to evals', page)[1])
    assert filled_in(dialog)["expect-0-contains"] == ["30 days"]

    assert client.post(f"{own}delete/").url == f"/sessions/{session.pk}/"
    assert (client.get(own).status_code, session.forks.count()) == (404, 0)


def test_the_default_cost_limit_allows_for_a_dearer_reference_model_and_judge(lab, client):
    session = session_of(lab, shop(lambda: 90))  # Its four replies have 8 tokens, and cost a cent each.
    lab.close_workers()
    lab.models["dear"] = shop(lambda: 30)
    Connection.objects.create(
        name="dear",
        provider="compatible",
        model="dear",
        address="https://models.example/v1",
        input_price=10**5,
        output_price=10**5,
    )
    start = f"/sessions/{session.pk}/diagnose/"

    def limit(**chosen):
        client.post(start, FORM | chosen)
        return Experiment.objects.latest("pk").max_cost

    assert limit(max_cost=1) == 1
    assert limit(reference_model="dear") == 96  # twice 60 forks of 8 tokens at 10 cents
    assert limit(reference_model="dear", judge="dear") == 120
    assert limit() == 4.8
    given, *_, estimated = Diagnosis.objects.order_by("pk")
    for earlier, kept in [(given, 1), (estimated, None)]:
        assert client.get(f"{start}?like={earlier.pk}").context["form"].initial["max_cost"] == kept


def test_a_session_that_always_fails_leads_to_its_own_problems(lab, client):
    def model(request):
        return "Sorry." if has_called(request) else as_outcome(calls(call("look_up")))

    session = session_of(lab, model, team(agent("desk"), model="m/a"))
    own = client.post(f"/sessions/{session.pk}/diagnose/", FORM).url
    lab.wake()
    until(
        lambda: not Experiment.objects.get().is_running and Problem.objects.filter(session=session).exists()
    )
    page = words(client.get(own))
    assert "It fails from the start, too" in page
    assert re.search(rf'select={session.problems.get().seq}"[^>]*>Tool error</a>', page)
    assert page.count("8 failed") == 1


def test_a_stand_in_can_be_given_a_file(lab, client):
    chart = tool("chart", kind="http", url="http://127.0.0.1:1/never", method="POST")
    document = team(agent("desk", tools=["chart"]), tools=[chart], model="m/a")
    session = session_of(lab, lambda request: "Hello.", document)
    lab.close_workers()
    stand_in = {
        "tools": "tools-0",
        "tools-0-kind": "result",
        "tools-0-tool": "chart",
        "tools-0-result": "Done.",
    }
    upload = {"tools-0-files": SimpleUploadedFile("sales.csv", b"month,sales")}
    assert client.post(f"/sessions/{session.pk}/diagnose/", FORM | stand_in | upload).status_code == 302
    case = Experiment.objects.get().cases.get().spec
    assert [file.name for file in case.tools["chart"].files] == ["sales.csv"]
    assert list(files.results_of(case).values()) == [b"month,sales"]


def test_diagnosing_again_keeps_the_checks_and_the_agent_at_fault_is_quoted(lab, client):
    session = session_of(lab, shop(lambda: 90))
    lab.models["m/good"] = shop(lambda: 30)
    start = f"/sessions/{session.pk}/diagnose/"
    own = client.post(start, FORM | {"reference_model": "m/good", "max_forks": 40}).url
    lab.wake()
    until(lambda: not Experiment.objects.get().is_running)
    diagnosis, page = Diagnosis.objects.get(), words(client.get(own))
    [step] = [each for each in diagnosis.steps if each.agent == "policy"]
    assert f"select={step.seq}" in page
    assert "policy</span> says “90 days”" in page

    again = f"{start}?like={diagnosis.pk}"
    assert again in page
    form = words(client.get(again))
    assert all(kept in form for kept in ["30 days</textarea>", 'value="40"', 'value="m/good"'])
    assert "30 days</textarea>" not in words(client.get(f"{start}?like=x"))


def test_a_form_that_is_refused_keeps_what_was_typed_and_one_that_runs_can_be_cancelled(
    lab, client, monkeypatch
):
    session = session_of(lab, shop(lambda: 90))
    lab.close_workers()
    monkeypatch.setattr(heartbeats, "count", lambda: 0)
    start = f"/sessions/{session.pk}/diagnose/"
    for change, message in [
        ({"expect-0-contains": ""}, "Say what should have happened"),
        ({"reference_model": "none"}, "No such model."),
        ({"max_cost": "0"}, "A cost limit must be more than 0."),
        ({"max_forks": "201"}, "less than or equal to 200"),
    ]:
        response = client.post(start, FORM | change)
        assert (response.status_code, message in words(response)) == (422, True), change
        assert ("30 days</textarea>" in words(response)) == ("expect-0-contains" not in change)
    assert not Diagnosis.objects.exists()

    own = client.post(start, FORM | {"expect-0-contains": "<b>30</b>"}).url
    assert "No worker is running." in words(client.get(f"{own}counts/"))
    assert "Contains “&lt;b&gt;30&lt;/b&gt;”" in words(client.get(own))
    assert "It was cancelled." in words(client.post(f"{own}cancel/", follow=True))

    commands.send(session.pk, "And now?")
    assert "still running" in words(client.get(start))
