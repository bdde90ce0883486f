"""Routes for a session's ratings and tags. Anyone who can read a session may use them."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import Router, Schema, Status
from pydantic import Field

from agents_app.api.rest.codec import Body
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.models import Rating, Session
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import feedback

router = Router(tags=["Ratings and tags"])


class NewRating(Body):
    seq: int = Field(description="The `seq` of an answer, as `/messages` gives it.")
    rating: Literal["up", "down"]
    note: str | None = None


class RatingOut(Schema):
    seq: int
    rating: Literal["up", "down"]
    note: str
    agent: str = Field(description="The answer's author.")
    by: str = Field(description="The name of the account that rated it. Empty without accounts.")
    time: datetime


class Ratings(Schema):
    items: list[RatingOut]


class Tags(Body):
    tags: list[str]


@router.post("/sessions/{uuid:session}/feedback", response={201: RatingOut, **ERROR_RESPONSES})
def rate_answer(request: HttpRequest, session: UUID, body: NewRating) -> Status[Any]:
    """Replaces your earlier rating of the same answer. A rating down is a `rated_down` problem."""
    rating = feedback.rate(_load(session), body.seq, body.rating == "up", body.note or "", caller_of(request))
    return Status(201, _describe(rating))


@router.get("/sessions/{uuid:session}/feedback", response={200: Ratings, **ERROR_RESPONSES})
def list_ratings(request: HttpRequest, session: UUID) -> dict[str, Any]:
    """Everyone's ratings, in the order of the answers. A run-only token gets only its own."""
    caller, ratings = caller_of(request), _load(session).ratings.order_by("seq", "pk")
    readable = ratings.filter(by=caller.rater) if caller.is_restricted else ratings
    return {"items": [_describe(rating) for rating in readable]}


@router.delete("/sessions/{uuid:session}/feedback/{int:seq}", response={204: None, **ERROR_RESPONSES})
def withdraw_rating(request: HttpRequest, session: UUID, seq: int) -> Status[None]:
    """Removes your own rating of that answer, if you gave one."""
    feedback.withdraw(_load(session), seq, caller_of(request))
    return Status(204, None)


@router.post("/sessions/{uuid:session}/tags", response={200: Tags, **ERROR_RESPONSES})
def add_tags(request: HttpRequest, session: UUID, body: Tags) -> dict[str, Any]:
    """Adds these tags, and returns all that the session has."""
    feedback.add_tags(tagged := _load(session), body.tags)
    return {"tags": sorted(tag.name for tag in tagged.tags.all())}


@router.delete("/sessions/{uuid:session}/tags/{path:tag}", response={204: None, **ERROR_RESPONSES})
def remove_tag(request: HttpRequest, session: UUID, tag: str) -> Status[None]:
    feedback.remove_tag(_load(session), tag)
    return Status(204, None)


def _load(session_id: UUID) -> Session:
    return Session.objects.defer("state").get(pk=session_id)


def _describe(rating: Rating) -> dict[str, Any]:
    given = {"seq": rating.seq, "rating": "up" if rating.is_up else "down", "note": rating.note}
    return {**given, "agent": rating.agent, "by": rating.by, "time": rating.updated}
