"""Eval runs on workers: how cases are driven, what a run finds, and how it ends."""

import asyncio
import csv
import io
import itertools
import json
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from agents_app.engine.commands import Refused
from agents_app.engine.effects import ModelFailure
from agents_app.engine.evals.cases import parse_case
from agents_app.engine.log import events
from agents_app.models import Attempt, Experiment, Session
from agents_app.runtime.backups import archives
from agents_app.runtime.evals import experiments, results, runs, sets
from agents_app.runtime.evals.runs import Side
from agents_app.runtime.sessions import commands, pruning, store
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.drafts import editing
from agents_app.runtime.worker import pacing
from tests.support.evals import has_called, last_text, never, priced
from tests.support.programs import until
from tests.support.teams import agent, finish, schema, team, tool, use

DESK = team(agent("desk"), model="m/good")


def asking(count, **fields):
    return [{"message": f"Order {n}?", "expect": [{"contains": "30 days"}], **fields} for n in range(count)]


def verdict(passed, cost=0.0):
    return priced(json.dumps({"reason": "Because.", "verdict": "pass" if passed else "fail"}), cost)


@pytest.fixture(autouse=True)
def models(lab):
    lab.models["m/good"] = lambda request: priced("30 days.", 0.01)
    lab.models["m/bad"] = lambda request: priced("90 days.", 0.001)


def test_a_worse_model_is_worse_and_errors_count_for_neither_side(lab, django_assert_num_queries):
    def model(request):
        number = int(last_text(request)[6:-1])
        return (
            ModelFailure("permanent", "Down.")
            if number == 0
            else priced("=90" if number > 1 else "30 days", 0)
        )

    lab.models["m/mixed"] = model
    eval_set = lab.eval_set(DESK, *asking(8))
    report = lab.run(eval_set, Side(model="m/mixed"), Side())
    assert (report.candidate.tally, report.baseline.tally) == ((1, 6, 1), (8, 0, 0))
    assert (report.verdict, report.comparison.worse, report.comparison.same) == ("worse", 6, 1)
    assert (report.baseline.cost, report.baseline.cost_per_run) == pytest.approx((0.08, 0.01))
    assert [case.name[6] for case in report.worst_first] == list("23456701")
    assert (report.run.label, report.run.baseline_label) == ("v1 on m/mixed", "v1")
    assert eval_set.team.history().count() == 1

    rows = list(csv.DictReader(io.StringIO(results.as_csv(report).removeprefix("\ufeff"))))
    assert (len(rows), rows[0]["outcome"], rows[0]["answer"]) == (16, "failed", "'=90")

    own = lab.run(eval_set)
    assert own.verdict is None
    with django_assert_num_queries(3):
        assert lab.report(report.run).worst_first[0].first_problem.title == "Contains “30 days”"
    with django_assert_num_queries(2):
        listed = [
            (each.run.label, each.verdict, each.finished) for each in results.summaries(results.existing())
        ]
    assert listed == [("v1", None, 8), ("v1 on m/mixed", "worse", 16)]
    with django_assert_num_queries(5):
        assert [each.tally for each in results.latest_by_version(eval_set.team)[1]] == [(8, 0, 0)]
        assert results.latest_by_set(eval_set.team)[eval_set.pk].run == own.run


def test_a_run_takes_the_draft_marks_unsteady_cases_and_keeps_its_cases(lab):
    answers = itertools.cycle(["30 days", "No."])
    lab.models["m/unsteady"] = lambda request: next(answers)
    eval_set = lab.eval_set(DESK, *asking(1))
    with editing(eval_set.team_id) as draft:
        draft.store({**DESK, "model": "m/unsteady"}, "switch")
    run = runs.start(eval_set, Side("draft"), Side(), runs.Options(repeat=2))
    sets.replace_cases(eval_set, [parse_case({"message": "Other"})])
    lab.wake()
    report = lab.finish(run)
    [case] = report.cases
    assert (case.name, case.tally, case.baseline_tally) == ("Order 0?", (1, 1, 0), (2, 0, 0))
    assert (case.is_unsteady, case.change, report.verdict, report.candidate.cost) == (
        True,
        "worse",
        "unclear",
        None,
    )


def test_approvals_are_decided_as_the_case_says_and_as_its_session_did(lab):
    lab.models["m/good"] = lambda request: last_text(request) if has_called(request) else use("pay", sum=5)
    pay = tool("pay", schema(sum="integer"), require_confirmation=True)
    document = team(agent("desk", tools=["pay"]), tools=[pay], model="m/good")
    session = lab.say(commands.start(repository.store(document)), "Pay.")
    lab.say(lab.say(session, "Too much."), "Pay again.")
    commands.decide(session.pk, session.summary["pending"][0]["id"], True, arguments={"sum": 2})
    turns = [
        {"message": "Pay.", "expect": [{"equals": "pay result"}]},
        {"message": "Pay.", "approve": False, "expect": [{"contains": "rejected"}]},
    ]
    eval_set = lab.eval_set(document, {"turns": turns})
    empty = commands.start(session.version)
    lab.settle(session)
    added = sets.add_sessions(eval_set, Session.objects.all())
    assert (added.count, added.skipped) == (1, [(empty, "This session has no message yet.")])
    assert sets.add_sessions(eval_set, Session.objects.filter(pk=session.pk)).already_there == 1

    first, second = eval_set.cases.last().spec.turns
    assert (first.decisions[0].reason, second.decisions[0].arguments) == ("Too much.", {"sum": 2})
    report = lab.run(eval_set)
    assert report.candidate.tally == (2, 0, 0)
    assert [check.reason for check in report.attempts[1].checks] == [
        "The answer is the same, word for word."
    ] * 2


def test_a_turn_that_fails_by_itself_fails_the_case_and_ends_it(lab):
    lab.models["m/good"] = lambda request: use("nothing")
    turns = [
        {"message": "a", "expect": [{"not_contains": "x"}]},
        {"message": "b", "expect": [{"judge": "Fine."}]},
    ]
    attempt = lab.run_one({**DESK, "limits": {"model_calls": 1}}, {"turns": turns})
    assert (attempt.outcome, [check.passed for check in attempt.checks]) == ("failed", [False, True, False])
    assert len(lab.requests["m/good"]) == 1


def test_a_simulated_user_answers_questions_until_it_is_done(lab):
    def model(request):
        if request.agent == "desk":
            return "Anything else?" if has_called(request) else use("clerk", request="Find it.")
        return finish(result="Found.") if last_text(request) == "1042" else "Which order?"

    lab.models["m/good"] = model
    lab.models["m/user"] = lambda request: priced(
        "DONE" if "Anything else?" in last_text(request) else "1042", 0.5
    )
    document = team(agent("desk", sub_agents=["clerk"]), agent("clerk", "task"), model="m/good")
    case = {"message": "Help", "simulated_user": "Your order is 1042.", "expect": [{"max_model_calls": 4}]}
    attempt = lab.run_one(
        document, {**case, "expect": [*case["expect"], {"contains": "else"}]}, judge="m/user"
    )
    assert (attempt.outcome, attempt.judge_cost, len(lab.requests["m/user"])) == ("passed", 1, 2)
    assert "Your order is 1042." in lab.requests["m/user"][0].system

    lab.models["m/user"] = lambda request: "I forget."
    assert "after 10 answers" in lab.run_one(document, case, judge="m/user").first_problem.reason
    lab.models["m/user"] = lambda request: ModelFailure("permanent", "Down.")
    assert lab.run_one(document, case, judge="m/user").outcome == "error"


def test_a_person_overrules_the_judge_and_the_verdict_follows(lab):
    lab.models["m/judge"] = lambda request: verdict('"answer": "30' in last_text(request), 0.1)
    eval_set = lab.eval_set(DESK, *asking(6, expect=[{"judge": "Says 30."}, {"not_contains": "x"}]))
    report = lab.run(eval_set, Side(model="m/bad"), Side(), judge="m/judge")
    assert (report.verdict, report.judge_cost) == ("worse", pytest.approx(1.2))
    assert report.run.experiment.spent == pytest.approx(report.total_cost)
    attempt = report.cases[0].runs[0]
    assert (attempt.first_problem.reason, attempt.session.summary["usage"]["model_calls"]) == ("Because.", 2)

    runs.overrule(attempt, 0, True)
    after = lab.report(report.run)
    assert (after.candidate.tally, after.verdict, after.run.verdict) == ((1, 5, 0), "unclear", "unclear")
    assert after.cases[0].runs[0].checks[0].overruled.judge_passed is False
    rows = csv.DictReader(io.StringIO(results.as_csv(after)))
    assert [row["session"] for row in rows if row["overruled"] == "yes"] == [str(attempt.session_id)]
    runs.overrule(attempt, 0, None)
    assert lab.report(report.run).run.verdict == "worse"
    with pytest.raises(Refused, match="Only a judge"):
        runs.overrule(attempt, 1, False)


def test_without_a_judge_the_teams_own_model_judges_and_no_verdict_is_an_error(lab):
    eval_set = lab.eval_set(DESK, *asking(1, expect=[{"judge": "Fine."}, {"contains": "x"}]))
    report = lab.run(eval_set, Side(model="m/bad"))
    assert (report.run.experiment.judge, report.candidate.tally) == ("m/good", (0, 0, 1))
    assert report.attempts[0].first_problem.reason == "The judge, m/good, gave no verdict. It said “30 days.”"
    del lab.models["m/good"]
    with pytest.raises(Refused, match="None is named"):
        runs.start(eval_set, Side(model="m/bad"))


def test_a_scripted_judge_is_an_error_that_says_what_to_choose(lab):
    lab.models["scripted/support-desk"] = lambda request: verdict(True, 0)
    eval_set = lab.eval_set(DESK, *asking(1, expect=[{"judge": "Fine."}]))
    problem = lab.run(eval_set, Side(), judge="scripted/support-desk").attempts[0].first_problem
    assert (problem.passed, problem.has_judge_verdict) == (None, False)
    assert problem.reason.endswith("A scripted model cannot do this. Choose a real model as the judge.")


def test_the_cost_limit_counts_the_judge(lab):
    lab.models["m/judge"] = lab.models["m/unpriced"] = lambda request: verdict(True, 1)
    eval_set = lab.eval_set(DESK, *asking(5, expect=[{"judge": "Fine."}]))
    report = lab.run(eval_set, judge="m/judge", max_cost=2, concurrency=1)
    experiment = report.run.experiment
    assert (experiment.status, experiment.cancelled_by, report.finished) == ("cancelled", "cost_limit", 2)
    with pytest.raises(Refused, match="No price is known for m/unpriced"):
        lab.start(eval_set, judge="m/unpriced", max_cost=2)


def test_several_workers_share_a_run_within_its_bound_and_run_each_case_once(lab):
    busy = []

    async def model(request):
        busy.append(request)
        count = len(busy)
        await asyncio.sleep(0.01)
        busy.remove(request)
        return "30 days" if count <= 3 else "Too many at once."

    lab.models["m/good"] = model
    lab.new_worker(), lab.new_worker()
    assert lab.run(lab.eval_set(DESK, *asking(12)), concurrency=3).candidate.tally == (12, 0, 0)
    assert (len(lab.requests["m/good"]), Session.objects.count()) == (12, 12)


def test_another_worker_goes_on_without_asking_the_team_or_the_judge_again(lab):
    lab.models["m/judge"] = lambda request: (
        never(request) if "Second" in last_text(request) else verdict(True)
    )
    eval_set = lab.eval_set(DESK, *asking(1, expect=[{"judge": "First."}, {"judge": "Second."}]))
    run = lab.start(eval_set, judge="m/judge")
    until(lambda: len(lab.requests["m/judge"]) == 2)
    lab.close_workers()
    Session.objects.update(lease_until=timezone.now() - timedelta(minutes=1))
    lab.models["m/judge"] = lambda request: verdict(True)
    lab.wake()
    assert lab.finish(run).candidate.tally == (1, 0, 0)
    assert (len(lab.requests["m/good"]), len(lab.requests["m/judge"])) == (1, 3)


def test_an_attempt_may_begin_as_a_fork_with_one_agent_on_another_model(lab):
    session = lab.say(lab.say(commands.start(repository.store(DESK)), "One"), "Two")
    at = [e.seq for e in store.read(session.pk) if isinstance(e.event, events.ModelCalled)]
    case = sets.case_from(session, parse_case(asking(1)[0]).checks)
    experiment = Experiment.objects.create(kind="eval", team=session.version.team, status="done")
    stored = experiment.cases.create(name=case.name, document=case.document())
    other = experiments.on_model(session.version, "m/bad", "desk")
    for fork_at in (*at, session.head + 1):
        experiment.attempts.create(case=stored, arm="fork", version=other, origin=session, fork_at=fork_at)
    Experiment.objects.update(status="running")
    lab.wake()
    until(lambda: not Experiment.objects.get().is_running)
    found = list(experiment.attempts.values_list("outcome", "cost"))
    assert found == [("failed", 0.002), ("failed", 0.001), ("passed", 0)]


@pytest.fixture
def stuck(lab):
    """A run with one finished case, one that waits for its model and one for the judge, and two to come."""
    lab.models["m/good"] = lambda request: (
        never(request) if "1" in last_text(request) else priced("30 days", 1)
    )
    lab.models["m/judge"] = never
    cases = asking(5)
    cases[2]["expect"] = [{"judge": "Fine."}]
    run = lab.start(lab.eval_set(DESK, *cases), judge="m/judge", concurrency=2)
    until(lambda: lab.requests["m/judge"] and len(lab.requests["m/good"]) == 3)
    return run


def assert_ended(lab, run, cause):
    until(lambda: not Experiment.objects.get(pk=run.pk).is_running)
    until(lambda: not any(worker._session_tasks for worker in lab.workers))
    experiment = Experiment.objects.get(pk=run.pk)
    assert (experiment.status, experiment.cancelled_by) == ("cancelled", cause)
    until(lambda: Experiment.objects.get(pk=run.pk).spent == 2)
    assert list(experiment.attempts.values_list("outcome", flat=True)) == ["passed"] + ["cancelled"] * 4
    assert not Session.objects.filter(pruning.IN_PROGRESS).exists()
    assert not Session.objects.filter(status="running").exists()


def test_cancelling_ends_the_sessions_in_flight_and_keeps_the_results(lab, stuck):
    experiments.cancel(stuck.pk)
    assert_ended(lab, stuck, "user")


def test_deleting_the_team_cancels_its_run(lab, stuck):
    repository.delete(stuck.experiment.team)
    lab.wake()
    assert_ended(lab, stuck, "team_deleted")
    assert not results.existing().exists()


def test_a_restored_run_does_not_go_on(lab, stuck):
    lab.close_workers()
    assert archives.hold_turns() == 0
    assert_ended(lab, stuck, "restored")


def test_deleting_a_set_takes_its_runs_and_their_sessions(lab, stuck):
    sets.delete(stuck.eval_set)
    until(lambda: not any(worker._session_tasks for worker in lab.workers))
    assert [model.objects.count() for model in (Session, Experiment, Attempt)] == [0, 0, 0]


def test_pruning_spares_sessions_in_flight_and_a_deleted_one_is_an_error(lab, stuck):
    assert pruning.prune(Session.objects.all()) == 1
    for session in Session.objects.all():
        commands.delete(session.pk)
    report = lab.finish(stuck)
    assert [attempt.outcome for attempt in report.attempts] == [
        "passed",
        "error",
        "error",
        "passed",
        "passed",
    ]
    assert report.attempts[0].checks[0].reason == "The answer contains “30 days”."


def test_no_case_starts_while_a_live_turn_is_under_way(lab, monkeypatch):
    monkeypatch.setattr(pacing, "MAX_PAUSE", 600)
    monkeypatch.setattr(pacing, "YOUNG_TURN", 600)
    monkeypatch.setattr(pacing, "PROCESSOR_SHARE", 1000)
    lab.models["m/live"] = never
    live = commands.start(repository.store({**DESK, "name": "Live", "model": "m/live"}), messages=["Hi"])
    lab.wake()
    until(lambda: lab.requests["m/live"])
    run = lab.start(lab.eval_set(DESK, *asking(1)))
    until(lab.workers[0]._pacer._pausing.locked)
    time.sleep(0.2)  # Long enough for a case to start, if one could.
    assert (Attempt.objects.get().outcome, lab.requests["m/good"]) == ("waiting", [])
    commands.stop(live.pk)
    assert lab.finish(run).candidate.tally == (1, 0, 0)


def test_cases_from_sessions_that_begin_alike_get_names_of_their_own(lab):
    eval_set = lab.eval_set(team(agent("clerk"), model="openai/unused"), {"message": "Pay."})
    for _ in range(2):
        session = commands.start(eval_set.team.latest_version(), messages=["Pay."])
        commands.stop(session.pk)
    sets.add_sessions(eval_set, Session.objects.all())
    assert [row.spec.name for row in eval_set.cases.all()] == ["Pay.", "Pay. (2)", "Pay. (3)"]
