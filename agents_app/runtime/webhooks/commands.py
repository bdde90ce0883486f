"""What an administrator does with webhooks, on a page or through the API. Each may raise Refused."""

import asyncio
import secrets
from base64 import b64encode
from collections.abc import Collection
from contextlib import suppress

from django.db import transaction
from django.utils import timezone
from django.utils.text import capfirst

from agents_app.adapters.tools import http_client, threads
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.commands import Refused, TooLate
from agents_app.engine.issues import suggestion
from agents_app.engine.team.checks.tools import check_url
from agents_app.engine.text import shorten
from agents_app.models import Delivery, Webhook
from agents_app.models.webhooks import MAX_URL_LENGTH
from agents_app.runtime.accounts import identity
from agents_app.runtime.webhooks import outbox

MAX_WEBHOOKS = 100
LOOKUP_TIMEOUT = 3  # seconds


def create(webhook: Webhook) -> str:
    """Store a new webhook, and return its secret, which is not shown again."""
    if Webhook.objects.count() >= MAX_WEBHOOKS:
        raise Refused(f"There are already {MAX_WEBHOOKS} webhooks, which is the limit. Delete one first.")
    _validate(webhook)
    webhook.keep_secret(secret := _new_secret())
    webhook.save()
    return secret


def change(webhook: Webhook) -> None:
    """Store its new settings. Deliveries that still wait go to the new address."""
    _validate(webhook)
    webhook.save(update_fields=["url", "team", "events", "is_enabled", "site"])
    outbox.wake_worker()


def replace_secret(webhook: Webhook) -> str:
    webhook.keep_secret(secret := _new_secret())
    webhook.save(update_fields=["sealed"])
    return secret


def send_test(webhook: Webhook) -> Delivery:
    _check_enabled(webhook)
    return outbox.write_test(webhook)


@transaction.atomic
def resend(delivery: Delivery) -> None:
    """Attempt it now, whatever became of it, and retry it like a new one."""
    _check_enabled(delivery.webhook)
    Delivery.objects.filter(pk=delivery.pk).update(due=timezone.now(), failures=0)
    outbox.wake_worker()


def _new_secret() -> str:
    return f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"


def _check_enabled(webhook: Webhook) -> None:
    if not webhook.is_enabled:
        raise TooLate("This webhook is switched off. Switch it on first.")


def _validate(webhook: Webhook) -> None:
    webhook.url, webhook.events = webhook.url.strip(), _checked_events(webhook.events)
    if len(webhook.url) > MAX_URL_LENGTH:
        raise Refused(f"It has {len(webhook.url):,} characters, and the limit is {MAX_URL_LENGTH:,}.", "url")
    if error := check_url(webhook.url):
        raise Refused(capfirst(error), "url")
    try:
        host = http_client.parse_url(webhook.url).raw_host.decode()
        if webhook.is_enabled and (rules := identity.user_address_rules()):
            _check_host(host, rules)
    except ToolError as error:
        raise Refused(str(error), "url") from None


def _checked_events(events: Collection[str]) -> list[str]:
    known = Webhook.Event.values
    if unknown := next((event for event in events if event not in known), None):
        hint = suggestion(unknown, known) or f" The events are {', '.join(known)}."
        raise Refused(f"There is no event “{shorten(unknown, 60)}”.{hint}", "events")
    if not events or "" in events:
        raise Refused(f"Choose one or more of {', '.join(known)}.", "events")
    return [event for event in known if event in events]


def _check_host(host: str, rules: AddressRules) -> None:
    """A name that cannot be looked up now is accepted, because every attempt checks it again."""

    async def look_up() -> None:
        rules.check(host, await rules.resolve(host))

    with suppress(OSError, UnicodeError):  # A time-out is an OSError too.
        threads.start(lambda: asyncio.run(look_up())).result(LOOKUP_TIMEOUT)
