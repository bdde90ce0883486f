"""Starting a run, following it, and reading its result."""

import html
import itertools
import json
import re
from urllib.parse import urlsplit

import pytest
from django.urls import resolve

from agents_app.engine.effects import ModelFailure
from agents_app.engine.evals.cases import parse_case
from agents_app.engine.evals.statistics import FEWEST_CHANGED, SIGNIFICANCE, sign_test
from agents_app.models import Attempt, EvalRun, Person, Role, Session
from agents_app.runtime import connections
from agents_app.runtime.accounts import people
from agents_app.runtime.evals import runs, sets
from agents_app.runtime.evals.runs import Side
from agents_app.runtime.teams import examples, publishing, repository
from agents_app.runtime.teams.drafts import editing
from agents_app.runtime.worker import heartbeats
from dashboard.access import rules
from tests.support.evals import last_text, priced
from tests.support.markup import Page, filled_in
from tests.support.session_pages import text_of
from tests.support.teams import agent, team, tool

DESK = team(agent("desk"), model="m/good")


def asking(*messages, **fields):
    return [{"message": each, "expect": [{"contains": "30 days"}], **fields} for each in messages]


def part(page, name, tag="section"):
    return re.search(rf'<{tag} id="{name}".*?</{tag}>', page.text, re.DOTALL)[0]


def listed(page):
    return [case.name for case in page.context["view"].page]


@pytest.fixture
def start(eval_set, monkeypatch):
    """The address of the form that starts a run of one case. No worker takes it up."""
    monkeypatch.setattr(
        connections, "check_model", lambda name: None if name[:2] == "m/" else "No such model."
    )
    sets.add_cases(eval_set, map(parse_case, asking("Late?")))
    return f"/evals/{eval_set.pk}/run/"


def sides(page):
    controls = filled_in(page)
    return [controls[name][0] for name in ("version", "model", "baseline_version", "baseline_model")]


def test_the_form_starts_with_the_comparison_that_is_most_likely_wanted(client, eval_set, start):
    assert sides(client.get(start)) == ["1", "", "", ""]
    with editing(eval_set.team_id, None) as draft:
        draft.store({**draft.document(), "description": "Changed."})
    assert sides(client.get(start)) == ["draft", "", "1", ""]
    with editing(eval_set.team_id, None) as draft:
        repository.save(draft)
    assert sides(client.get(start)) == ["2", "", "1", ""]
    publishing.publish(eval_set.team.versions.get(number=1))
    with editing(eval_set.team_id, None) as draft:
        draft.store({**draft.document(), "description": "Changed again."})
    assert sides(client.get(start)) == ["draft", "", "1", ""]
    with editing(eval_set.team_id, None) as draft:
        repository.save(draft)
    assert sides(client.get(start)) == ["3", "", "1", ""]
    examples.load_once()
    example = sets.existing().get(team__name="Support desk")
    assert sides(client.get(f"/evals/{example.pk}/run/")) == ["1", "scripted/support-desk-worse", "1", ""]


def test_a_refusal_is_shown_at_its_field_and_run_again_keeps_the_settings(client, start):
    given = {"version": "1", "model": "m/new", "baseline_version": "1", "repeat": "3", "concurrency": "2"}
    refused = client.post(start, {**given, "baseline_model": "/", "baseline_model-other": "x/y"})
    assert refused.context["form"].errors == {"baseline_model": ["No such model."]}
    assert filled_in(refused)["baseline_model-other"] == ["x/y"]
    address, run = client.post(start, given).url, EvalRun.objects.get()
    assert address == f"/evals/runs/{run.pk}/"
    client.post(start, filled_in(client.get(f"{start}?like={run.pk}")))
    settings = EvalRun.objects.values_list(
        "model", "baseline_version__number", "repeat", "experiment__concurrency"
    )
    assert list(settings) == [("m/new", 1, 3, 2)] * 2


def test_the_plan_counts_the_sessions_and_names_what_would_be_an_error(client, db):
    tools = [tool(name, kind="http", method="POST", url="https://shop.example/") for name in ("pay", "mail")]
    document = team(
        agent("desk", tools=["pay", "mail", "look"]), tools=[*tools, tool("look")], model="m/good"
    )
    cases = [
        {"message": "A", "tools": {"mail": {}}, "expect": [{"judge": "Polite."}, {"never_calls": "pya"}]},
        {"message": "B", "tools": {"mail": {}}, "recorded": [{"tool": "pay"}]},
    ]
    eval_set = sets.create(repository.store(document).team, "Set", list(map(parse_case, cases)))
    address = f"/evals/{eval_set.pk}/run/plan/?version=draft&baseline_version=1&concurrency=4&repeat="
    plan = text_of(client.get(f"{address}3").text)
    for sentence in (
        "12 sessions 2 cases, 3 times on each side.",
        "Both sides are the same",
        "m/good judges 1 case.",
        "1 case has no checks",
        "the team has no tool or agent “pya”",
        "It runs on m/good",
        "Hooks do run",
        "Calling pay is an error in the 1 case that has no stand-in for it.",
        "In 1 case, pay has only its recorded results",
        "too small for one",
    ):
        assert sentence in plan
    assert not re.search(r"\b(mail|look)\b", plan)
    assert "Both sides are the same" not in client.get(f"{address}1&model=m/new").text
    assert "less than or equal to 20" in client.get(f"{address}21").text
    assert sign_test(FEWEST_CHANGED, 0) < SIGNIFICANCE < sign_test(FEWEST_CHANGED - 1, 0)


def test_a_run_says_what_it_waits_for_and_can_be_cancelled(client, eval_set, start, monkeypatch):
    address = f"/evals/runs/{runs.start(eval_set, None, Side(model='m/old')).pk}/"

    def progress():
        return text_of(part(client.get(address), "progress"))

    assert "0 of 2 sessions done" in progress()
    runs.start(eval_set)
    assert "takes turns with other runs" in progress()
    Session.objects.create(version=eval_set.team.latest_version(), status="running")
    assert "Live sessions are running" in progress()
    monkeypatch.setattr(heartbeats, "count", lambda: 0)
    assert "No worker is running" in progress()
    page = client.post(f"{address}cancel/", follow=True)
    assert "This run ended after 0 of 2 sessions. It was cancelled." in text_of(page.text)
    assert "Unclear 0 cases worse, 0 better; the run was cut short" in text_of(part(page, "verdict"))
    assert 'hx-trigger="every' not in page.text
    client.post(f"{address}delete/")
    assert client.get(address).status_code == 404


def test_the_result_puts_what_got_worse_first_and_errors_apart(client, lab):
    coin = itertools.cycle(["It is 30 days.", "No."])
    replies = {
        "fine": "It is 30 days.",
        "worse": "It is <i>90</i> days.",
        "down": ModelFailure("permanent", "Down."),
    }
    lab.models["m/good"] = lambda request: priced("It is 30 days.", 0.02)
    lab.models["m/new"] = lambda request: replies.get(last_text(request)) or next(coin)
    eval_set = lab.eval_set(DESK, *asking("fine", "down", "unsteady", "worse"))
    report = lab.run(eval_set, Side(model="m/new"), Side(), repeat=2)
    page = client.get(address := f"/evals/runs/{report.run.pk}/")

    assert "Unclear 2 cases worse, 0 better; a verdict takes 6 changed cases" in text_of(
        part(page, "verdict")
    )
    assert "3 passed, 3 failed 50% good: 100%" in text_of(page.text)
    assert "good: $0.020" in page.text
    assert "2 sessions ended in an error" in page.text
    assert "Changed 2 Failing 2 Errors 1 Unsteady 1 All 4" in text_of(part(page, "cases"))
    assert listed(page) == ["worse", "unsteady"]
    assert listed(client.get(f"{address}?show=all&case=x&page=x")) == ["worse", "unsteady", "down", "fine"]
    assert re.findall("<mark>(.*?)</mark>", page.text) == ["30", "&lt;i&gt;90&lt;/i&gt;"]
    assert client.get(f"{address}csv/").text.count("\r\n") == 1 + 16
    assert "Set: 8 of 8 passed" in text_of(client.get(f"/teams/{eval_set.team_id}/versions/").text)

    session = client.get(f"/sessions/{report.cases[3].baseline_runs[1].session_id}/")
    assert "The case “worse” of Set, run by the baseline, v1." in text_of(session.text)
    assert not re.search('id="composer"|Add to evals|The team has changed', session.text)
    back = client.get(html.unescape(re.search('href="([^"]*)">Back to the run', session.text)[1]))
    assert back.context["view"].selected.baseline.attempt == report.cases[3].baseline_runs[1]


def test_a_cheaper_model_shows_what_it_saves(client, lab):
    lab.models["m/good"] = lambda request: priced("30 days.", 0.0034)
    lab.models["m/cheap"] = lambda request: priced("90 days.", 0.000068)
    report = lab.run(lab.eval_set(DESK, *asking("Late?")), Side(model="m/cheap"), Side())
    page = text_of(client.get(f"/evals/runs/{report.run.pk}/").text)
    assert "Cost a session 98% less $0.000068 good: $0.0034" in page
    cheap, good = (each.session_id for each in report.attempts)
    compared = text_of(client.get(f"/sessions/compare/?a={good}&b={cheap}").text)
    assert re.search("v1 ·.* Passed .* v1 on m/cheap ·.* Failed", compared)


def test_answers_are_compared_turn_by_turn_even_after_their_sessions_are_deleted(client, lab):
    lab.models["m/good"] = lambda request: f"Old {last_text(request)}: 30 days."
    lab.models["m/new"] = lambda request: f"New {last_text(request)}."
    turns = [*asking("one"), {"message": "two"}]
    run = lab.run(lab.eval_set(DESK, {"turns": turns}), Side(model="m/new"), Side()).run

    def answers():
        turns = client.get(f"/evals/runs/{run.pk}/").context["view"].selected.turns
        return [
            [each.pieces and "".join(text for _, text in each.pieces) for each in both] for _, both in turns
        ]

    assert answers() == [["Old one: 30 days.", "New one."], ["Old two: 30 days.", "New two."]]
    Session.objects.all().delete()
    assert answers() == [[None, "New one."], ["Old two: 30 days.", None]]


def test_a_builder_overrules_the_judge_and_a_viewer_only_reads(client, lab):
    lab.models["m/good"] = lambda request: "Go away."
    lab.models["m/judge"] = lambda request: json.dumps({"reason": "It is curt.", "verdict": "fail"})
    eval_set = lab.eval_set(DESK, {"message": "Hi", "expect": [{"judge": "Polite."}, {"contains": "Go"}]})
    [attempt] = lab.run(eval_set, judge="m/judge").attempts
    accounts = {"ada": Role.ADMINISTRATOR, "bo": Role.BUILDER, "vi": Role.VIEWER}
    for name, role in accounts.items():
        people.add(Person(username=name, role=role))
    client.force_login(Person.objects.get(username="bo"))
    address = f"/evals/runs/{attempt.experiment_id}/"

    def overrule(passed, check=0):
        given = {"attempt": attempt.pk, "check": check, "passed": passed}
        return client.post(f"{address}overrule/?case={attempt.case_id}", given, follow=True)

    assert "The judge: It is curt. Overrule: pass" in text_of(client.get(address).text)
    page = text_of(overrule("true").text)
    assert "Overruled by bo. The judge had failed it. Take that back" in page
    assert "1 passed, 0 failed" in page
    assert "0 passed, 1 failed" in overrule("").text
    assert overrule("false", check=1).status_code == 404

    client.force_login(Person.objects.get(username="vi"))
    case = f"/evals/{eval_set.pk}/cases/{eval_set.cases.get().pk}/"
    for readable in (address, f"/evals/{eval_set.pk}/", f"/teams/{eval_set.team_id}/evals/", case):
        page = client.get(readable)
        assert page.status_code == 200
        markup = re.sub(
            "<fieldset[^>]* disabled>.*</fieldset>|<template.*</template>", "", page.text, flags=re.DOTALL
        )
        for method, offered in Page(readable, markup).offers():
            needed = rules.ROUTES[resolve(urlsplit(offered).path).view_name].needs(method)
            assert Role.VIEWER in needed.and_above(), offered
    assert (overrule("true").status_code, client.post(case).status_code) == (403, 403)


def test_the_number_of_queries_does_not_grow(client, eval_set, start, django_assert_num_queries):
    for _ in range(2):
        for _ in range(2):
            run = runs.start(eval_set, Side(model="m/new"), Side(), runs.Options(repeat=2))
        Attempt.objects.update(outcome="passed")
        counts = {
            f"/teams/{eval_set.team_id}/evals/": 5,
            f"/evals/{eval_set.pk}/": 9,
            f"/evals/runs/{run.pk}/": 11,
            start: 7,
            f"{start}plan/?version=1&repeat=1&concurrency=4": 9,
        }
        for address, count in counts.items():
            with django_assert_num_queries(count):
                assert client.get(address).status_code == 200
        sets.add_cases(eval_set, map(parse_case, asking(*"abcdefgh")))
        runs.start(sets.create(eval_set.team, "Other", [parse_case({"message": "Hi"})]))
