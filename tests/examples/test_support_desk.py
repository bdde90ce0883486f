"""The Support desk's eval set, on a real worker with its two scripted models."""

import pytest

from agents_app.adapters import scripted
from agents_app.models import EvalSet, Experiment
from agents_app.runtime import connections
from agents_app.runtime.evals import diagnoses
from agents_app.runtime.evals.runs import Side
from agents_app.runtime.teams import examples
from tests.support.evals import lab  # noqa: F401
from tests.support.programs import until

GOOD, WORSE = "scripted/support-desk", "scripted/support-desk-worse"


@pytest.fixture
def returns(lab):  # noqa: F811
    for name in (GOOD, WORSE):
        script = scripted.scripts()[name.removeprefix(scripted.PREFIX)]
        lab.models[name] = lambda request, script=script: scripted.reply(script, request)
    examples.load_once()
    return EvalSet.objects.get(team__name="Support desk")


def test_the_worse_model_is_caught_and_its_unlucky_step_is_found(lab, returns, monkeypatch):  # noqa: F811
    def cause(name):
        [case] = [case for case in report.cases if case.name == name]
        row = diagnoses.start(case.runs[0].session, diagnoses.Options(reference_model=GOOD))
        lab.wake()
        until(lambda: not Experiment.objects.get(pk=row.pk).is_running)
        found = diagnoses.report(diagnoses.existing().get(pk=row.pk))
        return found.faulty_agent, found.faulty_step and found.faulty_step.action

    assert [name for name, _ in connections.run_model_choices(returns.team.latest_version().spec)][:2] == [
        GOOD,
        WORSE,
    ]
    monkeypatch.setattr(scripted.random, "random", lambda: 0)  # The unsteady rules all go wrong.
    report = lab.run(returns, Side(model=WORSE), Side())
    assert (report.verdict, report.baseline.tally, report.candidate.tally) == (
        "worse",
        (14, 0, 0),
        (4, 10, 0),
    )

    monkeypatch.setattr(scripted.random, "random", lambda: 0.9)
    assert cause("Sale item") == ("policy", "says “A sale item cannot be returned.”")
