"""Turning an error from LiteLLM or a provider into a ModelFailure, which quotes the provider but no key."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from typing import Any, Self

from agents_app.adapters.environment import likely_secrets
from agents_app.adapters.llm.endpoints import NO_KEY, Endpoint
from agents_app.adapters.llm.library import COMPLETE_REASONS
from agents_app.adapters.redaction import Redactor
from agents_app.engine.effects import FailureKind, ModelFailure
from agents_app.engine.text import clean_text, with_full_stop

MAX_QUOTE_LENGTH = 500

_STATUS_MEANINGS = {
    401: "did not accept the key",
    402: "wants payment",
    403: "denied access",
    404: "has no such {resource} or address",
    429: "is limiting requests",
    503: "is unavailable",
    529: "is overloaded",
}
# Finish reasons of a reply that a policy stopped. LiteLLM turns those that it knows into the first.
_WITHHELD = ("content_filter", "PUP_LIMITED_DISABLED", "MODEL_ARMOR")
# LiteLLM puts the names of its classes before a message, and advice for programmers after it.
_LITELLM_WRAPPING = re.compile(
    r"^(?:[\w.]*(?:Error|Exception)(?:: | - | (?=\w+Error)))+|\s(?:To drop|Pass in the LLM|Traceback).*",
    re.DOTALL,
)
# llama.cpp's words for a reply that does not fit the chat template's form of a call.
_UNPARSED = "Failed to parse input at pos"
# LiteLLM's words for a stream from the Responses API that ends too soon.
_UNFINISHED = "before any terminal event"


MAX_WRAPPING_DEPTH = 10

BUSY_STATUSES = {429, 498, 503, 529}  # 498 is Groq's "no capacity", and 529 is Anthropic's "overloaded".
_BUSY = re.compile(
    r"overloaded|rate[ _]?limit|resource[ _]exhausted|throttl|too[ _]?many[ _]?requests|server[ _]is[ _]busy",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credit|funds)|exceeded_current_quota|billing_(hard_limit|not_active)"
    r"|credit balance|credits are depleted|all available credits|spend(ing)?[ _](limit|cap)|budget_exceeded",
    re.IGNORECASE,
)
# A daily allowance that is used up, or a model that the plan does not include, at Gemini and OpenRouter.
_NO_ALLOWANCE = re.compile(r'"quotaId": *"\w*PerDay|free-models-per-day|\blimit: 0\b')
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|maximum context|too many tokens"
    r"|(prompt|input) is too long|input token count.*exceeds",
    re.IGNORECASE,
)
_TOKENS_A_MINUTE = re.compile(r"\(TPM\): Limit (?P<limit>\d{1,12}),.{0,30} Requested (?P<wanted>\d{1,12})")

_PICTURE = re.compile(r"\b(image|picture)s?(\b|_)", re.IGNORECASE)
_NO_PICTURES = re.compile(
    r"\bvision\b|multi-?modal|modalit|text[ -]only|content must be a string|unknown variant .image"
    r"|(image|picture).{0,80}(support|accept|allow|input)|(support|accept|allow).{0,40}(image|picture)",
    re.IGNORECASE,
)
_BAD_PICTURE = re.compile(r"exceed|too (large|big|many|small)|dimension|format|corrupt|decod", re.IGNORECASE)

_NUMBER = r"\d{1,9}(?:\.\d+)?"
_DELAY_HEADERS = {"retry-after-ms": 0.001, "x-ms-retry-after-ms": 0.001, "retry-after": 1}
_DELAY_IN_BODY = re.compile(
    rf'(?:"retryDelay": *"|(?:try again|retry) (?:in|after) )((?:{_NUMBER} ?(?:ms|h|m|s))+)', re.IGNORECASE
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True, slots=True)
class ProviderError:
    """The error that a provider sent, and what it means for a retry."""

    status: int
    words: str  # the provider's message, followed by that of any provider behind it
    codes: tuple[str, ...] = ()  # such as "429", "overloaded_error" or "RESOURCE_EXHAUSTED"
    body: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, status: int, body: str, headers: Mapping[str, str] | None = None) -> Self:
        """Read an error whose body is JSON in one of a few shapes, a proxy's page or plain text."""
        layers = list(_layers(body))
        messages = dict.fromkeys(_without_markup(layer) for layer in layers if isinstance(layer, str))
        codes = (
            str(layer[key])
            for layer in layers
            if isinstance(layer, dict)
            for key in ("code", "type", "status")
            if layer.get(key)
        )
        return cls(status, ": ".join(messages) or body, tuple(codes), body, headers or {})

    @property
    def kind(self) -> FailureKind:
        # A Retinue team whose turn failed may have run tools, and asking again would run them again.
        if self.is_out_of_credit or "turn_failed" in self.codes:
            return "permanent"
        if self.status == 413 or self.can_never_fit_the_rate_limit:
            return "too_long"
        if self._is_busy:  # This comes first because Bedrock throttles with the words "Too many tokens".
            return "rate_limited"
        if _TOO_LONG.search(f"{self.words} {self.codes}"):
            return "too_long"
        if "tool_use_failed" in self.codes:  # Groq refuses the request when its model writes a bad call.
            return "transient"
        return "transient" if self.status == 408 or self.status >= 500 else "permanent"

    @property
    def is_out_of_credit(self) -> bool:
        """Whether the account has run out. Several providers say so with 429, though waiting won't help."""
        if self.status == 402 or _NO_CREDIT.search(f"{self.words} {self.codes}"):
            return True
        if _NO_ALLOWANCE.search(self.body):
            return True
        # OpenAI says this when the credit has run out, but Gemini says it for any rate limit.
        is_googles = "RESOURCE_EXHAUSTED" in self.body or "google" in self.body
        return "exceeded your current quota" in self.words and not is_googles and self.retry_after is None

    @property
    def can_never_fit_the_rate_limit(self) -> bool:
        """Whether the request alone has more tokens than the limit allows in a minute."""
        if tokens := _TOKENS_A_MINUTE.search(self.words):
            return int(tokens["wanted"]) > int(tokens["limit"])
        return "Request too large" in self.words

    @property
    def retry_after(self) -> float | None:
        """The seconds that the provider asks us to wait."""
        for name, unit in _DELAY_HEADERS.items():
            if number := re.fullmatch(_NUMBER, self.headers.get(name, "").strip()):
                return float(number[0]) * unit
        with suppress(ValueError):
            retry_at = parsedate_to_datetime(self.headers.get("retry-after", ""))
            return max(0, retry_at.timestamp() - time.time())
        if delay := _DELAY_IN_BODY.search(self.body):
            parts = re.findall(rf"({_NUMBER}) ?(ms|h|m|s)", delay[1].lower())
            return sum(float(number) * _SECONDS[unit] for number, unit in parts)
        return None

    @property
    def _is_busy(self) -> bool:
        if self.status in BUSY_STATUSES or any(str(status) in self.codes for status in BUSY_STATUSES):
            return True
        # The words of a refused request do not count, since they may quote the request.
        return bool(_BUSY.search(f"{self.codes} {self.words if self.status >= 500 else ''}"))


def from_finish(reason: str | None, endpoint: Endpoint) -> ModelFailure | None:
    """The failure that a finish reason stands for, or None if the reply can be used.

    An unknown reason is a failure, since a stream can end properly and still hold only part of a reply.
    """
    if not reason:
        return _cut_off(endpoint)
    if reason == "length" or reason.lower() in COMPLETE_REASONS:
        return None
    if reason in _WITHHELD:
        named = "" if reason == "content_filter" else f" ({reason})"
        message = f"{endpoint.label} withheld the reply under its content policy{named}."
        return ModelFailure("permanent", message)
    quote = _quote(reason, endpoint)
    message = f"{endpoint.label} gave up on the reply: {quote}."
    return ModelFailure("transient", message, provider_message=quote)


def from_error(error: Exception, endpoint: Endpoint, resource: str = "model") -> ModelFailure:
    """The failure for an exception from LiteLLM. `resource` names what an HTTP 404 did not find."""
    # LiteLLM wraps an error several times and guesses at statuses, so the innermost cause is what counts.
    causes, label = list(causes_of(error)), endpoint.label
    if _UNPARSED in str(error):  # The rest of the error is the model's reply, which no output guard has seen.
        message = f"{label} could not read its model’s reply, most likely a malformed call."
        return ModelFailure("transient", message)
    if response := _response(causes):
        refusal = ProviderError.read(response.status_code, response.text, response.headers)
        summary = f"{label} {_meaning(refusal).format(resource=resource)} (HTTP {refusal.status})"
        return replace(_from_provider_error(refusal, summary, causes, endpoint), status=refusal.status)
    if _has_class(causes, "TimeoutError", "TimeoutException"):
        message = f"{label} sent nothing for {endpoint.timeout:g} seconds."
        return ModelFailure("transient", message, code="timeout")
    if _has_class(causes, "ConnectError"):
        cause = causes[-1]
        words = os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)
        message = _sentence(f"{label} could not be reached", _quote(words, endpoint))
        return ModelFailure("transient", message, code="unreachable")
    if _has_class(causes, "TransportError", "StopAsyncIteration") or _UNFINISHED in str(error):
        return _cut_off(endpoint)
    return _from_provider_error(_without_response(causes), f"The call to {label} failed", causes, endpoint)


def about_pictures(failure: ModelFailure) -> ModelFailure:
    """The failure of a request that held pictures, with another kind if the provider refused those."""
    words = failure.provider_message
    # Local servers report this as an error of their own, with HTTP 500.
    if failure.kind not in ("permanent", "transient") or failure.status in (401, 402, 403):
        return failure
    if failure.status == 404 and not _PICTURE.search(words):  # It quotes a name such as llama-vision.
        return failure
    if _NO_PICTURES.search(words) and not _BAD_PICTURE.search(words):
        return replace(failure, kind="no_pictures")
    return replace(failure, kind="bad_picture") if _PICTURE.search(words) else failure


def no_reply(endpoint: Endpoint) -> ModelFailure:
    message = f"{endpoint.label} answered with nothing that reads as a model's reply."
    return ModelFailure("transient", message, code="no_reply")


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__


def _cut_off(endpoint: Endpoint) -> ModelFailure:
    message = f"The reply from {endpoint.label} was cut off before its end."
    return ModelFailure("transient", message, code="cut_off")


def _from_provider_error(
    error: ProviderError, summary: str, causes: list[BaseException], endpoint: Endpoint
) -> ModelFailure:
    quote = _quote(error.words, endpoint)
    return ModelFailure(
        _kind(error, causes),
        _sentence(summary, quote),
        error.retry_after,
        code="no_credit" if error.is_out_of_credit else "other",
        provider_message=quote,
    )


def _has_class(causes: list[BaseException], *names: str) -> bool:
    """Compare classes by name, since LiteLLM's routes use several HTTP libraries that share these names."""
    return any(base.__name__ in names for cause in causes for base in type(cause).__mro__)


def _response(causes: list[BaseException]) -> Any:
    """The provider's HTTP response, if it had an error status."""
    return next((vars(cause)["response"] for cause in causes if _has_class([cause], "HTTPStatusError")), None)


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
    """The failure's kind. LiteLLM recognises more providers' errors for a long history than we do."""
    if error.kind != "rate_limited" and _has_class(causes, "ContextWindowExceededError"):
        return "too_long"
    return error.kind


def _quote(words: str, endpoint: Endpoint) -> str:
    # For a provider that has no preset, LiteLLM reads the key from the environment by itself.
    keys = {endpoint.key, *likely_secrets()} - {NO_KEY}
    return Redactor(keys, "[key]", may_be_words=True).excerpt(clean_text(words), MAX_QUOTE_LENGTH)


def _sentence(what: str, words: str) -> str:
    return with_full_stop(f"{what}: {words}" if words else what)


def _layers(error: Any, depth: int = 0) -> Iterator[dict[str, Any] | str]:
    """The objects and messages of an error, outermost first.

    A gateway passes on the error of the provider behind it as JSON inside a string: in the message, or, at
    OpenRouter, in `metadata.raw`.
    """
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            error = parsed if isinstance(parsed := json.loads(error), dict | list) else error
    if not error or depth > MAX_WRAPPING_DEPTH:
        return
    if isinstance(error, str):
        yield error
    elif isinstance(error, list):
        yield from _layers(error[0], depth + 1)
    elif isinstance(error, dict):
        yield error
        yield from _layers(error.get("message") or error.get("error") or error.get("detail"), depth + 1)
        if isinstance(metadata := error.get("metadata"), dict):
            yield from _layers(metadata.get("raw"), depth + 1)


def _without_markup(text: str) -> str:
    if not text.lstrip().startswith("<"):
        return text[:20_000]
    return re.sub(r"<(style|script)\b.*?</\1>|<[^<>]*>", " ", text[:20_000], flags=re.DOTALL)
