"""What went wrong with a call, as one sentence with the provider's own words and without any key."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from agents_app.adapters.llm.endpoints import NO_KEY, Endpoint
from agents_app.adapters.llm.library import FAILED_FINISHES
from agents_app.engine.effects import FailureKind, ModelFailure
from agents_app.engine.text import clean_text, shorten, with_full_stop

LONGEST_QUOTE = 500

_STATUS_MEANINGS = {
    401: "did not accept the key",
    402: "wants payment",
    403: "denied access",
    404: "has no such model or address",
    429: "is limiting requests",
}
# The names of its classes in front, and advice for programmers behind.
_LITELLM_WRAPPING = re.compile(
    r"^(?:[\w.]*(?:Error|Exception)(?:: | - | (?=\w+Error)))+|\s(?:To drop|Pass in the LLM|Traceback).*",
    re.DOTALL,
)
# Wordings that LiteLLM does not recognise.
_TOO_LONG = re.compile(r"context[ _](length|window|size)|maximum context|too many tokens", re.IGNORECASE)
# llama.cpp's words for a reply that does not fit the chat template's form of a call.
_UNPARSED = "Failed to parse input at pos"
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD")


def from_finish(reason: str | None, endpoint: Endpoint) -> ModelFailure | None:
    """A stream may end properly and still hold only a part of a reply."""
    if reason == "content_filter":
        return ModelFailure("permanent", f"{endpoint.who} withheld the reply under its content policy.")
    if reason in FAILED_FINISHES:
        return ModelFailure("transient", f"{endpoint.who} gave up on the reply: {reason}.")
    return None if reason else _cut(endpoint)


def from_error(error: Exception, endpoint: Endpoint) -> ModelFailure:
    # LiteLLM wraps an error several times over, and guesses at statuses. The truth is at the bottom.
    causes = list(causes_of(error))
    who = endpoint.who
    if _UNPARSED in str(error):  # The rest is the model's reply, which no output guard has seen.
        return ModelFailure(
            "transient", f"{who} could not read its model’s reply, most likely a malformed call."
        )
    if response := _response(causes):
        words = _quote(_message(response.text), endpoint)
        status = response.status_code
        meaning = _STATUS_MEANINGS.get(status, "failed" if status >= 500 else "refused the request")
        reason = _sentence(f"{who} {meaning} (HTTP {status})", words)
        return ModelFailure(_kind(status, words, causes), reason, _retry_after(response))
    if _among(causes, "TimeoutError", "TimeoutException"):
        return ModelFailure("transient", f"{who} sent nothing for {endpoint.timeout:g} seconds.")
    if _among(causes, "ConnectError"):
        cause = causes[-1]
        words = os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)
        return ModelFailure("transient", _sentence(f"{who} could not be reached", _quote(words, endpoint)))
    if _among(causes, "TransportError", "StopAsyncIteration") or "before any terminal event" in str(error):
        return _cut(endpoint)
    words = _quote(_LITELLM_WRAPPING.sub("", str(causes[-1])) or repr(causes[-1]), endpoint)
    status = getattr(error, "status_code", 400)
    return ModelFailure(_kind(status, words, causes), _sentence(f"The call to {who} failed", words))


def no_reply(endpoint: Endpoint) -> ModelFailure:
    return ModelFailure("transient", f"{endpoint.who} answered with nothing that reads as a model's reply.")


def _cut(endpoint: Endpoint) -> ModelFailure:
    return ModelFailure("transient", f"The reply from {endpoint.who} was cut off before its end.")


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__


def _among(causes: list[BaseException], *names: str) -> bool:
    """By the name of the class, since LiteLLM's routes use several HTTP libraries that share these names."""
    return any(base.__name__ in names for cause in causes for base in type(cause).__mro__)


def _response(causes: list[BaseException]) -> Any:
    """The provider's own answer, if it gave an error status."""
    return next((vars(cause)["response"] for cause in causes if _among([cause], "HTTPStatusError")), None)


def _kind(status: int, words: str, causes: list[BaseException]) -> FailureKind:
    if status in (408, 429):
        return "transient"
    if status == 413 or _among(causes, "ContextWindowExceededError") or _TOO_LONG.search(words):
        return "too_long"
    return "transient" if status >= 500 else "permanent"


def _message(body: str) -> str:
    """The words in the body of an error, which is JSON in one of a few shapes, a proxy's page or text."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return re.sub(r"<(style|script)\b.*?</\1>|<[^<>]*>", " ", body[:20_000], flags=re.DOTALL)
    while found and isinstance(found, list | dict):
        if isinstance(found, list):
            found = found[0]
        else:
            found = found.get("message") or found.get("error") or found.get("detail")
    return found if isinstance(found, str) else body


def _retry_after(response: Any) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    # Gemini gives the delay in the body.
    in_body = re.search(r'"retryDelay": *"(\d+(?:\.\d+)?)s"', response.text)
    if seconds := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)", value) or in_body:
        return float(seconds[1])
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _quote(words: str, endpoint: Endpoint) -> str:
    # LiteLLM reads the keys of providers that have no preset from the environment by itself.
    keys = {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) and len(value) > 11}
    for key in sorted({endpoint.key, *keys} - {"", NO_KEY}, key=len, reverse=True):
        # A short key is often a word, such as "test", that other words contain.
        words = re.sub(re.escape(key) if len(key) > 7 else rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", words)
    return shorten(clean_text(words), LONGEST_QUOTE)


def _sentence(what: str, words: str) -> str:
    return with_full_stop(f"{what}: {words}" if words else what)
