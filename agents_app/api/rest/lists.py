"""Routes that look across sessions: finding them, and listing what waits for a user."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet, prefetch_related_objects
from django.http import HttpRequest, QueryDict
from ninja import P, QueryEx, Schema
from pydantic import AwareDatetime, Field, FiniteFloat, TypeAdapter
from pydantic_core import to_json

from agents_app.api.rest.codec import check_parameters
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.api.rest.sessions import (
    FINDINGS,
    Pending,
    SessionForUser,
    SessionSummary,
    pending_of,
    router,
    summarise,
)
from agents_app.engine.commands import Forbidden, Refused, checked_end_user
from agents_app.models import Session, Team
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import search, search_index
from agents_app.runtime.sessions.filters import ORDERS, SessionFilter, Sort

# These routes join those of `sessions`, because one router must have all the methods of a path.
__all__ = ["router"]

PAGE_SIZE, MAX_PAGE_SIZE = 50, 200
SEARCHED_PER_PAGE = 100  # sessions, whose logs a run-only token's search reads
# The other parameters and orders would reveal what the user is not told.
OPEN_PARAMETERS = ("q", "team", "user", "status", "since", "until", "sort", "cursor", "limit")
OPEN_ORDERS = ("", "latest", "oldest")
NEXT = "The `cursor` of the next page, or null on the last."
COLUMN_TYPES: dict[str, TypeAdapter[Any]] = {
    "id": TypeAdapter(UUID),
    **dict.fromkeys(["created", "updated"], TypeAdapter(AwareDatetime)),
    **dict.fromkeys(["cost", "running_seconds"], TypeAdapter(FiniteFloat)),
}

_CURSOR = TypeAdapter(tuple[Sort, dict[str, Any]])


class Match(Schema):
    seq: int | None = Field(description="The event that has the text, or null if only the title does.")
    text: str


class Listing(Schema):
    created: datetime
    updated: datetime
    preview: str = Field(description="The start of the latest answer.")
    match: Match | None = Field(description="With `q`, the passage that matches best.")


class ListedSession(Listing, SessionSummary):
    running_seconds: float = Field(description="Without waits for the user.")


class ListedForUser(Listing, SessionForUser):
    """All that a run-only token gets of a listed session."""


class Sessions(Schema):
    items: list[ListedSession | ListedForUser]
    next: str | None = Field(description=NEXT)


class PendingInSession(Pending):
    session: UUID
    user: str | None = Field(description="The id of the session's end user, if it has one.")


class PendingItems(Schema):
    items: list[PendingInSession]
    next: str | None = Field(description=NEXT)


def _documented(*names: str) -> dict[str, Any]:
    """Describe fields of the filter as a route's parameters. The filter parses them, as for the list page."""
    fields = SessionFilter.model_json_schema()["properties"]
    return {
        "parameters": [
            {"in": "query", "name": name, "schema": field, "description": field.get("description", "")}
            for name, field in fields.items()
            if name in names
        ]
    }


@router.get(
    "/sessions",
    response={200: Sessions, **ERROR_RESPONSES},
    exclude_unset=True,
    openapi_extra=_documented(*SessionFilter.model_fields),
)
def list_sessions(
    request: HttpRequest, cursor: str = "", limit: QueryEx[int, P(ge=1, le=MAX_PAGE_SIZE)] = PAGE_SIZE
) -> dict[str, Any]:
    """The sessions that match every parameter, by default with the latest activity first."""
    caller, chosen = caller_of(request), _filter(request, *SessionFilter.model_fields)
    visible = Session.objects.visible_to(caller).select_related("version").defer("state", "version__document")
    if chosen.q and caller.is_restricted:
        searched = chosen.model_copy(update={"q": ""}).sessions(visible)
        page, next_cursor = _page(searched, chosen.sort, cursor, SEARCHED_PER_PAGE)
        hits = search.hits_in_messages(page, chosen.q)
        if len(page := [session for session in page if session.pk in hits]) > limit:
            page, next_cursor = page[:limit], _cursor(page[limit - 1], chosen.sort)
    else:
        if chosen.q:
            search_index.catch_up()
        page, next_cursor = _page(chosen.sessions(visible), chosen.sort, cursor, limit)
        hits = search.hits(page, chosen.q)
    prefetch_related_objects(page, *FINDINGS)
    items = [
        {
            **summarise(session, caller),
            **{name: getattr(session, name) for name in ("created", "updated", "running_seconds")},
            "preview": " ".join(session.preview.split()),
            "match": {"seq": hit.seq or None, "text": hit.text} if (hit := hits.get(session.pk)) else None,
        }
        for session in page
    ]
    return {"items": items, "next": next_cursor}


@router.get(
    "/pending",
    response={200: PendingItems, **ERROR_RESPONSES},
    exclude_unset=True,
    openapi_extra=_documented("team"),
)
def list_pending(
    request: HttpRequest, cursor: str = "", limit: QueryEx[int, P(ge=1, le=MAX_PAGE_SIZE)] = PAGE_SIZE
) -> dict[str, Any]:
    """The open questions and approvals, oldest session first. A page has all those of `limit` sessions."""
    caller = caller_of(request)
    # As a subquery this uses the index of waiting sessions, and not the one that is in the right order.
    waiting = Session.objects.filter(pending_count__gt=0, trial=None).values("pk")
    found = _filter(request, "team").sessions(Session.objects.visible_to(caller).filter(pk__in=waiting))
    page, next_cursor = _page(found.only("created", "summary", "end_user"), "oldest", cursor, limit)
    items = [
        {"session": session.pk, "user": session.end_user or None, **pending}
        for session in page
        for pending in pending_of(session, caller)
    ]
    return {"items": items, "next": next_cursor}


def _filter(request: HttpRequest, *names: str) -> SessionFilter:
    check_parameters(request, *names, "cursor", "limit")
    if "user" in request.GET:  # Ignoring an empty id would list every end user's sessions for one of them.
        checked_end_user(request.GET["user"])
    if not (caller := caller_of(request)).is_restricted:
        return SessionFilter.parse(request.GET)
    _check_open(request.GET)
    return SessionFilter.parse(request.GET, Team.objects.visible_to(caller))


def _check_open(parameters: QueryDict) -> None:
    if name := next((name for name in parameters if parameters[name] and name not in OPEN_PARAMETERS), None):
        raise Forbidden(f"A run-only token cannot filter by {name}. Use {', '.join(OPEN_PARAMETERS)}.", name)
    if parameters.get("sort", "") not in OPEN_ORDERS:
        raise Forbidden("A run-only token can sort only by latest or oldest.", "sort")


def _page(found: QuerySet[Session], sort: Sort, cursor: str, limit: int) -> tuple[list[Session], str | None]:
    """A cursor holds the last session's place in the order, so adding or deleting others shifts nothing."""
    page = list(found.filter(_after(cursor, sort) if cursor else Q()).order_by(*ORDERS[sort])[: limit + 1])
    return page[:limit], _cursor(page[limit - 1], sort) if len(page) > limit else None


def _cursor(last: Session, sort: Sort) -> str:
    place = {column: getattr(last, column.lstrip("-")) for column in ORDERS[sort]}
    return urlsafe_b64encode(to_json([sort, place])).decode().rstrip("=")


def _after(cursor: str, sort: Sort) -> Q:
    try:
        made_for, place = _CURSOR.validate_json(urlsafe_b64decode(cursor + "=="))
        values = {key: COLUMN_TYPES[key.lstrip("-")].validate_python(place[key]) for key in ORDERS[made_for]}
    except (ValueError, KeyError):
        raise Refused(
            "This is not a cursor. Pass the `next` of the page before, unchanged.", "cursor"
        ) from None
    if made_for != sort:
        raise Refused("This cursor belongs to a list in another order.", "cursor")
    after = Q()
    for key, value in reversed(values.items()):
        beyond = f"{key[1:]}__lt" if key.startswith("-") else f"{key}__gt"
        # Written so, and not as "beyond, or equal and after", it is a range that an index can serve.
        after = Q(**{f"{beyond}e": value}) & (Q(**{beyond: value}) | after)
    return after
