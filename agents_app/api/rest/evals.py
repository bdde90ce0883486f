"""Routes for eval sets and their cases. A case is sent and returned as an eval file holds it."""

from typing import Any, Literal
from uuid import UUID

import ninja
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from ninja import Router, Schema, Status
from pydantic import BaseModel, ConfigDict, Field

from agents_app.api.rest.codec import Body
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.engine.commands import Refused
from agents_app.engine.evals import cases
from agents_app.models import EvalCase, EvalSet, Session, Team
from agents_app.runtime.evals import sets

router = Router(tags=["Evals"])

Documents = list[dict[str, Any]]


class SetOut(Schema):
    id: int
    team: int
    name: str
    size: int = Field(description="How many cases it has.")


class Sets(BaseModel):
    items: list[SetOut]


class SetWithCases(SetOut):
    cases: Documents = Field(description="As in an eval file. POST and PUT take them back as they are.")


class CaseOut(BaseModel):
    """A case's fields as an eval file holds them, and these two."""

    model_config = ConfigDict(extra="allow")

    id: int
    session: UUID | None = Field(description="The session that it was made from, unless that is deleted.")


class Cases(BaseModel):
    items: list[CaseOut]


class NewSet(Body):
    team: int = Field(description="The id of a team.")
    format: Literal[1] = 1
    name: str
    cases: Documents = []


class SetChanges(Body):
    format: Literal[1] = 1
    name: str | None = None
    cases: Documents | None = Field(None, description="These replace all of its cases.")


class NewCase(Body):
    session: UUID | None = Field(None, strict=False, description="The session to make the case from.")
    expect: Documents | None = Field(
        None, description="Checks for its last turn. Without any, it is judged against the answers given."
    )
    name: str | None = Field(None, description="By default, the session's title.")
    case: dict[str, Any] | None = Field(None, description="A whole case, in place of the other fields.")


@router.get("/evals", response={200: Sets, **ERROR_RESPONSES})
def list_eval_sets(request: HttpRequest, team: int | None = None) -> dict[str, Any]:
    """Every eval set, or those of one team, by name."""
    found = sets.existing() if team is None else sets.existing().filter(team=_team(team))
    return {"items": [_describe(each, size) for each, size in sets.with_sizes(found)]}


@router.post("/evals", response={201: SetOut, **ERROR_RESPONSES})
def create_eval_set(request: HttpRequest, body: NewSet) -> Status[Any]:
    file = cases.parse_file({"name": body.name, "cases": body.cases})
    return Status(201, _describe(sets.create(_team(body.team), file.name, file.cases), len(file.cases)))


@router.get("/evals/{int:eval_set}", response={200: SetWithCases, **ERROR_RESPONSES})
def get_eval_set(request: HttpRequest, eval_set: int) -> dict[str, Any]:
    found = sets.existing().get(pk=eval_set)
    documents = list(found.cases.values_list("document", flat=True))
    return {**_describe(found, len(documents)), "cases": documents}


@router.put("/evals/{int:eval_set}", response={200: SetOut, **ERROR_RESPONSES})
def update_eval_set(request: HttpRequest, eval_set: int, body: SetChanges) -> dict[str, Any]:
    """Renames a set or replaces its cases. Its past runs keep the cases as they were."""
    found = sets.existing().get(pk=eval_set)
    file = cases.parse_file(
        {"name": found.name if body.name is None else body.name, "cases": body.cases or []}
    )
    with transaction.atomic():
        sets.rename(found, file.name)
        if body.cases is not None:
            sets.replace_cases(found, file.cases)
    return _describe(found, found.cases.count())


@router.delete("/evals/{int:eval_set}", response={204: None, **ERROR_RESPONSES})
def delete_eval_set(request: HttpRequest, eval_set: int) -> Status[None]:
    """Deletes a set with its runs and their sessions. The sessions that its cases came from stay."""
    sets.delete(sets.existing().get(pk=eval_set))
    return Status(204, None)


@router.get("/evals/{int:eval_set}/export", response={200: str, **ERROR_RESPONSES})
def export_eval_set(request: HttpRequest, eval_set: int) -> HttpResponse:
    """The YAML file that `retinue eval` reads."""
    text = sets.export(sets.existing().get(pk=eval_set))
    return HttpResponse(text, content_type="application/yaml; charset=utf-8")


@router.get("/evals/{int:eval_set}/cases", response={200: Cases, **ERROR_RESPONSES})
def list_eval_cases(request: HttpRequest, eval_set: int) -> dict[str, Any]:
    return {"items": [_describe_case(row) for row in sets.existing().get(pk=eval_set).cases.all()]}


@router.post("/evals/{int:eval_set}/cases", response={201: CaseOut, **ERROR_RESPONSES})
def add_eval_case(request: HttpRequest, eval_set: int, body: NewCase) -> Status[Any]:
    """Adds a case with a session's messages, decisions, starting state and tool results."""
    found = sets.existing().get(pk=eval_set)
    if body.case is not None:
        if body.model_dump(exclude_none=True).keys() != {"case"}:
            raise Refused("Give `case` by itself, or a `session` to make one from.", "case")
        return Status(201, _describe_case(sets.add_cases(found, [cases.parse_case(body.case)])[0]))
    if body.session is None:
        raise Refused("Give the id of a session, or a whole `case`.", "session")
    expect = cases.parse_checks(body.expect or [])
    if (session := Session.objects.filter(pk=body.session).first()) is None:
        raise Refused(f"There is no session with the id {body.session}.", "session")
    return Status(201, _describe_case(sets.add_session(found, session, expect, body.name or "")))


@router.put("/evals/{int:eval_set}/cases/{int:case}", response={200: CaseOut, **ERROR_RESPONSES})
def update_eval_case(
    request: HttpRequest, eval_set: int, case: int, body: ninja.Body[dict[str, Any]]
) -> dict[str, Any]:
    row = sets.existing().get(pk=eval_set).cases.get(pk=case)
    sets.change_case(row, cases.parse_case(body))
    return _describe_case(row)


@router.delete("/evals/{int:eval_set}/cases/{int:case}", response={204: None, **ERROR_RESPONSES})
def delete_eval_case(request: HttpRequest, eval_set: int, case: int) -> Status[None]:
    sets.existing().get(pk=eval_set).cases.get(pk=case).delete()
    return Status(204, None)


def _team(team_id: int) -> Team:
    if (team := Team.objects.filter(pk=team_id).first()) is None:
        raise Refused(f"There is no team with the id {team_id}.", "team")
    return team


def _describe(eval_set: EvalSet, size: int) -> dict[str, Any]:
    return {"id": eval_set.pk, "team": eval_set.team_id, "name": eval_set.name, "size": size}


def _describe_case(row: EvalCase) -> dict[str, Any]:
    return {"id": row.pk, "session": row.session_id, **row.document}
