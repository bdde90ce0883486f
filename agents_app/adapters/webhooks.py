"""Posting one signed message to a webhook's address, as Standard Webhooks describes it."""

import asyncio
from datetime import UTC, datetime
from typing import NamedTuple

import httpx2
from standardwebhooks.webhooks import Webhook as Signer

from agents_app.adapters.tools import http_client
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError

TIMEOUT = 15  # seconds until the receiver's status must have arrived


class Outcome(NamedTuple):
    status: int | None = None  # None if the receiver did not answer
    error: str | None = None  # None if the message was delivered


async def post(
    address: str, secret: str, message_id: str, body: bytes, rules: AddressRules | None
) -> Outcome:
    """Only the answer's status is read, so a receiver can neither fill the log nor hold the connection."""
    now = datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Signer(secret).sign(message_id, now, body),
    }
    try:
        url = http_client.parse_url(address)
        async with (
            asyncio.timeout(TIMEOUT),
            http_client.client(headers, rules) as http,
            http.stream("POST", url, content=body) as response,
        ):
            status = response.status_code
    except ToolError as error:
        return Outcome(error=str(error))
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return Outcome(error=http_client.explain(error, url))
    except TimeoutError:
        return Outcome(error=f"The receiver did not answer in {TIMEOUT} s.")
    if response.is_success:
        return Outcome(status)
    advice = (
        " Redirects are not followed, so give the webhook the new address." if response.is_redirect else ""
    )
    return Outcome(
        status,
        f"The receiver answered {status} {httpx2.codes.get_reason_phrase(status)}".strip() + f".{advice}",
    )
