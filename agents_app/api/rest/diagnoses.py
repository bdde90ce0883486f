"""Routes that find the cause of a failed session."""

from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import P, QueryEx, Router, Schema, Status
from pydantic import Field

from agents_app.api.rest.codec import EMPTY_BODY, Body
from agents_app.api.rest.errors import ACCEPTED, ERROR_RESPONSES
from agents_app.api.rest.eval_runs import Started
from agents_app.api.rest.sessions import MAX_WAIT
from agents_app.engine.evals import cases
from agents_app.engine.evals.diagnosis import DEFAULT_FORKS, MAX_FORKS, Finding
from agents_app.models import Diagnosis, Session
from agents_app.runtime import database
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.evals import diagnoses, experiments
from agents_app.runtime.evals.diagnoses import Report, TrialResult
from agents_app.runtime.sessions.following import unless_revoked

router = Router(tags=["Evals"])


class NewDiagnosis(Body):
    expect: list[dict[str, Any]] | None = Field(
        None, description="Checks for the last turn. An eval's session has those of its case by default."
    )
    tools: dict[str, Any] = Field({}, description="Stand-ins, for calls that the session did not make.")
    judge: str | None = Field(
        None, description="A model. By default an eval's own judge, or the team's model."
    )
    reference_model: str | None = Field(
        None, description="If runs from the start fail too, one agent at a time is put on this model."
    )
    max_forks: int = Field(DEFAULT_FORKS, ge=1, le=MAX_FORKS)
    max_cost: float | None = Field(
        None, gt=0, description="US dollars, the judge included. Once they are spent, no further fork starts."
    )


class Cause(Schema):
    agent: str
    seq: int | None = Field(None, description="The faulty reply or result. Absent if the agent always fails.")
    step: int | None = Field(None, description="Its number among the session's steps.")


class TrialOut(Schema):
    kept: int = Field(description="How many steps these forks keep. With 0 they run from the start.")
    seq: int | None = Field(description="The last step that they keep.")
    agent: str | None = Field(description="The agent that took that step.")
    on_reference_model: str | None = Field(description="The one agent that is on the reference model.")
    passed: int
    failed: int
    errors: int
    sessions: list[UUID]


class DiagnosisOut(Schema):
    id: int
    session: UUID
    status: Literal["running", "done", "cancelled"]
    cause: Cause | None = Field(description="null until it is done, and if the evidence names none.")
    finding: Finding | None = Field(description="A code for `reason`. null unless it is done.")
    reason: str = Field(description="The evidence for the cause, or why none was found.")
    steps: int
    forks: int = Field(description="How many have started.")
    max_forks: int
    cost: float | None = Field(description="US dollars, the judge included; null where a price is unknown.")
    trials: list[TrialOut]


@router.post("/sessions/{uuid:session}/diagnoses", response={202: Started, **ERROR_RESPONSES})
def start_diagnosis(request: HttpRequest, session: UUID, body: NewDiagnosis) -> Status[Any]:
    """Runs forks of the session, which cause no side effect, to find the step or agent that made it fail."""
    found = Session.objects.get(pk=session)
    options = diagnoses.Options(
        cases.parse_checks(body.expect or []),
        cases.parse_stand_ins(body.tools),
        body.judge or "",
        body.reference_model or "",
        body.max_forks,
        body.max_cost,
    )
    return Status(202, {"id": diagnoses.start(found, options, caller_of(request)).pk})


@router.get("/diagnoses/{int:diagnosis}", response={200: DiagnosisOut, **ERROR_RESPONSES}, exclude_unset=True)
async def get_diagnosis(
    request: HttpRequest, diagnosis: int, wait: QueryEx[float, P(ge=0)] = 0
) -> dict[str, Any]:
    """With `wait`, answers once the status is not `running`, or after that many seconds (300 at most)."""
    if wait and (await database.aread(lambda: _find(diagnosis))).experiment.is_running:
        await unless_revoked(caller_of(request), experiments.wait_until_ended(diagnosis, min(wait, MAX_WAIT)))
    return await database.aread(lambda: _describe(diagnoses.report(_find(diagnosis))))


@router.delete("/diagnoses/{int:diagnosis}", response={204: None, **ERROR_RESPONSES})
def delete_diagnosis(request: HttpRequest, diagnosis: int) -> Status[None]:
    """Deletes a diagnosis with its forks."""
    experiments.delete(_find(diagnosis).pk)
    return Status(204, None)


@router.post("/diagnoses/{int:diagnosis}/cancel", response=ACCEPTED, openapi_extra=EMPTY_BODY)
def cancel_diagnosis(request: HttpRequest, diagnosis: int) -> Status[Any]:
    """The counts so far are kept. A diagnosis that has ended is left as it is."""
    experiments.cancel(_find(diagnosis).pk)
    return Status(202, {})


def _find(diagnosis_id: int) -> Diagnosis:
    return diagnoses.existing().get(experiment__id=diagnosis_id)


def _describe(report: Report) -> dict[str, Any]:
    row, step = report.diagnosis, report.faulty_step
    place = {"seq": step.seq, "step": step.number} if step else {}
    return {
        "id": row.pk,
        "session": row.session_id,
        "status": row.experiment.status,
        "cause": {"agent": report.faulty_agent, **place} if report.faulty_agent else None,
        "finding": row.conclusion.finding if row.conclusion else None,
        "reason": report.reason,
        "steps": len(row.steps),
        "forks": len(report.forks),
        "max_forks": row.max_forks,
        "cost": report.cost,
        "trials": [_trial(each) for each in report.trials],
    }


def _trial(result: TrialResult) -> dict[str, Any]:
    step = result.last_kept
    return {
        "kept": result.trial.kept,
        "seq": step.seq if step else None,
        "agent": step.agent if step else None,
        "on_reference_model": result.trial.agent or None,
        **result.tally._asdict(),
        "sessions": [fork.session_id for fork in result.forks if fork.session_id],
    }
