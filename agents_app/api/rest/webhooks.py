"""Routes for webhooks and their deliveries. Only administrators use them."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import P, QueryEx, Router, Schema, Status
from pydantic import BaseModel, Field

from agents_app.api.rest.codec import EMPTY_BODY, Body, IdOrSlug
from agents_app.api.rest.errors import ACCEPTED, ERROR_RESPONSES
from agents_app.models import Delivery, Team, Webhook
from agents_app.runtime.teams import publishing
from agents_app.runtime.webhooks import commands

router = Router(tags=["Webhooks"])

PAGE_SIZE = 50
_TEAM = "The id or slug of a team. Without one, it hears of every team."
_EVENTS: dict[str, Any] = {"items": {"type": "string", "enum": Webhook.Event.values}}


class NewWebhook(Body):
    url: str
    team: IdOrSlug | None = Field(None, description=_TEAM)
    events: list[str] = Field(json_schema_extra=_EVENTS)
    enabled: bool = True


class WebhookChanges(Body):
    """What is left out stays as it is."""

    url: str = ""
    team: IdOrSlug | None = Field(None, description=_TEAM)
    events: list[str] = Field([], json_schema_extra=_EVENTS)
    enabled: bool = True


class WebhookOut(Schema):
    id: int
    url: str
    team: int | None
    events: list[str]
    enabled: bool
    created: datetime


class WebhookWithSecret(WebhookOut):
    secret: str = Field(description="Verifies the signatures. It is not shown again.")


class Webhooks(BaseModel):
    items: list[WebhookOut]


class DeliveryAttempt(Schema):
    time: datetime
    status: int | None = Field(description="Of the receiver's answer, if there was one.")
    error: str | None


class DeliveryOut(Schema):
    id: int
    message_id: str = Field(description="The `webhook-id` header of every attempt.")
    type: str
    session: UUID | None
    payload: dict[str, Any]
    created: datetime
    status: Literal["pending", "delivered", "failed"]
    next_attempt: datetime | None
    attempts: list[DeliveryAttempt]


class Deliveries(BaseModel):
    items: list[DeliveryOut]
    next: int | None = Field(description="The `cursor` of the next page, or null on the last.")


@router.post("/webhooks", response={201: WebhookWithSecret, **ERROR_RESPONSES})
def create_webhook(request: HttpRequest, body: NewWebhook) -> Status[Any]:
    """Deliveries are `{type, timestamp, data}`, signed as Standard Webhooks says."""
    secret = commands.create(webhook := _with_settings(Webhook(), body.model_dump(), request))
    return Status(201, {**_describe(webhook), "secret": secret})


@router.get("/webhooks", response={200: Webhooks, **ERROR_RESPONSES})
def list_webhooks(request: HttpRequest) -> dict[str, Any]:
    return {"items": list(map(_describe, Webhook.objects.all()))}


@router.get("/webhooks/{int:webhook_id}", response={200: WebhookOut, **ERROR_RESPONSES})
def get_webhook(request: HttpRequest, webhook_id: int) -> dict[str, Any]:
    return _describe(get_object_or_404(Webhook, pk=webhook_id))


@router.patch("/webhooks/{int:webhook_id}", response={200: WebhookOut, **ERROR_RESPONSES})
def change_webhook(request: HttpRequest, webhook_id: int, body: WebhookChanges) -> dict[str, Any]:
    webhook = get_object_or_404(Webhook, pk=webhook_id)
    commands.change(_with_settings(webhook, body.model_dump(exclude_unset=True), request))
    return _describe(webhook)


@router.delete("/webhooks/{int:webhook_id}", response={204: None, **ERROR_RESPONSES})
def delete_webhook(request: HttpRequest, webhook_id: int) -> Status[None]:
    """Its deliveries go too, also those that have not been made."""
    get_object_or_404(Webhook, pk=webhook_id).delete()
    return Status(204, None)


@router.post(
    "/webhooks/{int:webhook_id}/secret",
    response={200: WebhookWithSecret, **ERROR_RESPONSES},
    openapi_extra=EMPTY_BODY,
)
def replace_webhook_secret(request: HttpRequest, webhook_id: int) -> dict[str, Any]:
    """Every later attempt is signed with the new secret alone."""
    webhook = get_object_or_404(Webhook, pk=webhook_id)
    return {**_describe(webhook), "secret": commands.replace_secret(webhook)}


@router.post(
    "/webhooks/{int:webhook_id}/test",
    response={202: DeliveryOut, **ERROR_RESPONSES},
    openapi_extra=EMPTY_BODY,
)
def send_test_delivery(request: HttpRequest, webhook_id: int) -> Status[Any]:
    """Sends an event of the type `webhook.test`, which names no session."""
    return Status(202, _describe_delivery(commands.send_test(get_object_or_404(Webhook, pk=webhook_id))))


@router.get("/webhooks/{int:webhook_id}/deliveries", response={200: Deliveries, **ERROR_RESPONSES})
def list_deliveries(
    request: HttpRequest, webhook_id: int, cursor: QueryEx[int | None, P(ge=1, lt=2**63)] = None
) -> dict[str, Any]:
    """The deliveries of the last 30 days, the latest first."""
    deliveries = get_object_or_404(Webhook, pk=webhook_id).deliveries.order_by("-pk")
    page = list((deliveries.filter(pk__lte=cursor) if cursor else deliveries)[: PAGE_SIZE + 1])
    following = page.pop().pk if len(page) > PAGE_SIZE else None
    return {"items": list(map(_describe_delivery, page)), "next": following}


@router.post(
    "/webhooks/{int:webhook_id}/deliveries/{int:delivery_id}/resend",
    response=ACCEPTED,
    openapi_extra=EMPTY_BODY,
)
def resend_delivery(request: HttpRequest, webhook_id: int, delivery_id: int) -> Status[Any]:
    """Sends it again now, with the same `webhook-id`, and retries it if that fails."""
    commands.resend(get_object_or_404(Delivery, pk=delivery_id, webhook=webhook_id))
    return Status(202, {})


def _with_settings(webhook: Webhook, given: dict[str, Any], request: HttpRequest) -> Webhook:
    webhook.url, webhook.events = given.get("url", webhook.url), given.get("events", webhook.events)
    webhook.is_enabled = given.get("enabled", webhook.is_enabled)
    if "team" in given:
        webhook.team = None if given["team"] is None else publishing.find(Team.objects.all(), given["team"])
    webhook.site = request.build_absolute_uri("/").removesuffix("/")
    return webhook


def _describe(webhook: Webhook) -> dict[str, Any]:
    plain = {name: getattr(webhook, name) for name in ("id", "url", "events", "created")}
    return {**plain, "team": webhook.team_id, "enabled": webhook.is_enabled}


def _describe_delivery(delivery: Delivery) -> dict[str, Any]:
    names = ("id", "message_id", "type", "payload", "created", "status", "attempts")
    plain = {name: getattr(delivery, name) for name in names}
    return {**plain, "session": delivery.session_id, "next_attempt": delivery.due}
