"""A version must have passed the required eval set, honestly, to be published."""

import pytest

from agents_app.engine.effects import ModelFailure
from agents_app.engine.evals.cases import parse_case
from agents_app.models import EvalRun, EvalSet, Team
from agents_app.runtime.evals import experiments, requirement, results, runs, sets
from agents_app.runtime.evals.runs import Side
from agents_app.runtime.teams import publishing, repository
from agents_app.runtime.teams.drafts import editing
from tests.support.evals import never

CASE = {"message": "How long?", "expect": [{"contains": "30 days"}]}


@pytest.fixture
def required(lab, save):
    lab.models.update({"m/a": lambda request: "30 days", "m/b": lambda request: "30 days"})
    eval_set = sets.create(save().team, "Returns", [parse_case(CASE)])
    publishing.require_evals(eval_set.team, eval_set.pk)
    return eval_set


@pytest.fixture
def outcome(required, api, client):
    """The latest version's outcome. Unless that is a pass, the API and the page both refuse to publish it."""

    def check():
        version, pk = required.team.latest_version(), required.team_id
        found = requirement.check(required, version)
        if not found.is_met:
            (error,) = api(f"POST /teams/{pk}/publish", {"version": version.number}, 422)["errors"]
            assert "Returns" in error["message"]
            client.post(f"/teams/{pk}/publish/versions/{version.number}/")
            assert Team.objects.get().published != version
        return found.outcome

    return check


def test_only_a_whole_pass_of_the_set_as_it_is_now_counts(lab, required, outcome, save):
    assert outcome() == "not_run"
    lab.run(required, Side(model="m/b"))
    assert outcome() == "not_run"
    lab.run(required)
    assert outcome() == "passed"
    sets.add_cases(required, [parse_case({**CASE, "name": "Another"})])
    assert outcome() == "outdated"
    lab.models["m/a"] = lambda request: ModelFailure("permanent", "Down.")
    lab.run(required)
    assert outcome() == "errors"
    answers = iter(["30 days"] * 3 + ["90 days"])
    lab.models["m/a"] = lambda request: next(answers)
    lab.run(required, repeat=2)
    assert outcome() == "failed"
    lab.models["m/a"] = lambda request: "30 days"
    lab.run(required)
    assert outcome() == "passed"
    save("Changed")
    assert outcome() == "not_run"
    sets.replace_cases(required, [])
    assert outcome() == "empty"


def test_the_button_starts_one_run_and_a_cancelled_one_is_no_pass(lab, required, outcome, client):
    lab.models["m/a"] = never
    for _ in range(2):
        page = client.post(f"/teams/{required.team_id}/publish/versions/1/evals/", follow=True)
    assert (outcome(), 'hx-trigger="every 1s"' in page.text) == ("running", True)
    experiments.cancel(EvalRun.objects.get().pk)
    assert outcome() == "cancelled"


def test_a_baseline_is_judged_by_its_own_results(lab, required, outcome):
    lab.models["m/b"] = lambda request: "90 days"
    lab.run(required, Side(model="m/b"), Side())
    assert outcome() == "passed"
    lab.models.update({"m/a": lab.models["m/b"], "m/b": lab.models["m/a"]})
    lab.run(required, Side(model="m/b"), Side())
    assert outcome() == "failed"


def test_a_run_of_the_draft_counts_once_that_draft_is_saved(lab, required, outcome, api):
    with editing(required.team_id) as draft:
        draft.store({**draft.document(), "description": "New"})
    lab.run(required, Side(runs.DRAFT))
    assert outcome() == "not_run"
    with editing(required.team_id) as draft:
        repository.save(draft)
    assert api(f"POST /teams/{required.team_id}/publish", {"version": 2})["published"] == 2
    shown = results.latest_by_version(required.team)  # as on the Publish and Versions tabs
    assert {number: [each.tally for each in found] for number, found in shown.items()} == {2: [(1, 0, 0)]}


def test_a_version_on_a_new_model_does_not_judge_itself(lab, required, client):
    lab.models["m/judge"] = lambda request: '{"reason": "Fine.", "verdict": "pass"}'
    team = required.team
    lab.run(required)
    publishing.publish(team.latest_version())
    sets.add_cases(required, [parse_case({"message": "Hi", "expect": [{"judge": "Polite."}]})])
    with editing(team.pk) as draft:
        repository.switch_model(draft, "m/b")
    lab.close_workers()

    def judge_of_the_button():
        client.post(f"/teams/{team.pk}/publish/versions/2/evals/")
        experiments.cancel((run := EvalRun.objects.latest("pk")).pk)
        return run.experiment.judge

    assert judge_of_the_button() == "m/a"
    runs.start(required, Side(1), options=runs.Options(judge="m/judge"))
    assert judge_of_the_button() == "m/judge"


def test_a_rollback_needs_no_pass(save, api):
    one, two = save("One"), save("Two")
    for version in (one, two):
        publishing.publish(version)
    eval_set = sets.create(one.team, "Returns", [parse_case(CASE)])
    api(f"PATCH /teams/{one.team_id}", {"required_evals": eval_set.pk})
    api(f"POST /teams/{one.team_id}/publish", {"version": 1}, 422)
    assert api(f"POST /teams/{one.team_id}/rollback", {})["published"] == 1


def test_a_required_set_is_the_teams_own_and_cannot_be_deleted(save, api, client):
    own, other = sets.create(save().team, "Own"), sets.create(save(name="Other").team, "Theirs")
    settings = f"PATCH /teams/{own.team_id}"
    api(settings, {"slug": "changed", "required_evals": other.pk}, 422)
    assert api(settings, {"required_evals": own.pk})["slug"] == "desk"
    assert api(settings, {})["required_evals"] == own.pk
    assert "Publish tab" in api(f"DELETE /evals/{own.pk}", status=422)["errors"][0]["message"]
    assert "cannot be deleted" in client.post(f"/evals/{own.pk}/delete/", follow=True).text
    api(settings, {"required_evals": None})
    api(f"DELETE /evals/{own.pk}", status=204)
    assert list(EvalSet.objects.all()) == [other]
