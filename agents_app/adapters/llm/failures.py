"""What went wrong with a call, as one sentence with the provider's own words and without any key."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from agents_app.adapters.llm.endpoints import NO_KEY, Endpoint
from agents_app.adapters.llm.errors import ProviderError
from agents_app.adapters.llm.library import PROPER_ENDS
from agents_app.engine.effects import FailureKind, ModelFailure
from agents_app.engine.text import clean_text, shorten, with_full_stop

LONGEST_QUOTE = 500

_STATUS_MEANINGS = {
    401: "did not accept the key",
    402: "wants payment",
    403: "denied access",
    404: "has no such model or address",
    429: "is limiting requests",
    503: "is unavailable",
    529: "is overloaded",
}
# Finish reasons of a reply that a policy stopped. LiteLLM turns those that it knows into the first.
_WITHHELD = ("content_filter", "PUP_LIMITED_DISABLED", "MODEL_ARMOR")
# The names of its classes in front, and advice for programmers behind.
_LITELLM_WRAPPING = re.compile(
    r"^(?:[\w.]*(?:Error|Exception)(?:: | - | (?=\w+Error)))+|\s(?:To drop|Pass in the LLM|Traceback).*",
    re.DOTALL,
)
# llama.cpp's words for a reply that does not fit the chat template's form of a call.
_UNPARSED = "Failed to parse input at pos"
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD")


def from_finish(reason: str | None, endpoint: Endpoint) -> ModelFailure | None:
    """A stream may end properly and still hold only a part of a reply, so an unknown reason is a failure."""
    if not reason:
        return _cut(endpoint)
    if reason == "length" or reason.lower() in PROPER_ENDS:
        return None
    if reason in _WITHHELD:
        named = "" if reason == "content_filter" else f" ({reason})"
        return ModelFailure(
            "permanent", f"{endpoint.who} withheld the reply under its content policy{named}."
        )
    return ModelFailure("transient", f"{endpoint.who} gave up on the reply: {_quote(reason, endpoint)}.")


def from_error(error: Exception, endpoint: Endpoint) -> ModelFailure:
    # LiteLLM wraps an error several times over, and guesses at statuses. The truth is at the bottom.
    causes = list(causes_of(error))
    who = endpoint.who
    if _UNPARSED in str(error):  # The rest is the model's reply, which no output guard has seen.
        return ModelFailure(
            "transient", f"{who} could not read its model’s reply, most likely a malformed call."
        )
    if response := _response(causes):
        refusal = ProviderError.read(response.status_code, response.text, response.headers)
        reason = _sentence(
            f"{who} {_meaning(refusal)} (HTTP {refusal.status})", _quote(refusal.words, endpoint)
        )
        return ModelFailure(_kind(refusal, causes), reason, refusal.retry_after)
    if _among(causes, "TimeoutError", "TimeoutException"):
        return ModelFailure("transient", f"{who} sent nothing for {endpoint.timeout:g} seconds.")
    if _among(causes, "ConnectError"):
        cause = causes[-1]
        words = os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)
        return ModelFailure("transient", _sentence(f"{who} could not be reached", _quote(words, endpoint)))
    if _among(causes, "TransportError", "StopAsyncIteration") or "before any terminal event" in str(error):
        return _cut(endpoint)
    refusal = _without_response(causes)
    reason = _sentence(f"The call to {who} failed", _quote(refusal.words, endpoint))
    return ModelFailure(_kind(refusal, causes), reason, refusal.retry_after)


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


def _without_response(causes: list[BaseException]) -> ProviderError:
    """An error that arrived in mid-stream, or that LiteLLM raised itself."""
    status, cause = getattr(causes[0], "status_code", 400), causes[-1]
    if not isinstance(body := getattr(cause, "body", None), dict):
        return ProviderError.read(status, _LITELLM_WRAPPING.sub("", str(cause)) or repr(cause))
    if re.fullmatch(r"[45]\d\d", code := str(body.get("code"))):
        status = int(code)
    return ProviderError.read(status, json.dumps(body, default=str))


def _meaning(error: ProviderError) -> str:
    if error.is_out_of_credit and error.status != 402:
        return "has no credit or quota left for this key"
    if error.can_never_fit_the_rate_limit:
        return "refused the request as too large"
    return _STATUS_MEANINGS.get(error.status, "failed" if error.status >= 500 else "refused the request")


def _kind(error: ProviderError, causes: list[BaseException]) -> FailureKind:
    """LiteLLM knows more providers' words for a history that is too long than we do."""
    if error.kind != "rate_limited" and _among(causes, "ContextWindowExceededError"):
        return "too_long"
    return error.kind


def _quote(words: str, endpoint: Endpoint) -> str:
    # LiteLLM reads the keys of providers that have no preset from the environment by itself.
    keys = {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) and len(value) > 11}
    for key in sorted({endpoint.key, *keys} - {"", NO_KEY}, key=len, reverse=True):
        # A short key is often a word, such as "test", that other words contain.
        words = re.sub(re.escape(key) if len(key) > 7 else rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", words)
    return shorten(clean_text(words), LONGEST_QUOTE)


def _sentence(what: str, words: str) -> str:
    return with_full_stop(f"{what}: {words}" if words else what)
