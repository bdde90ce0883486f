"""A provider's error, read from any of the shapes in which it arrives, and what would cure it."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any, Self

from agents_app.engine.effects import FailureKind

DEEPEST_WRAPPING = 10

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

_NUMBER = r"\d{1,9}(?:\.\d+)?"
_DELAY_HEADERS = {"retry-after-ms": 0.001, "x-ms-retry-after-ms": 0.001, "retry-after": 1}
_DELAY_IN_BODY = re.compile(
    rf'(?:"retryDelay": *"|(?:try again|retry) (?:in|after) )((?:{_NUMBER} ?(?:ms|h|m|s))+)', re.IGNORECASE
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True, slots=True)
class ProviderError:
    status: int
    words: str  # the provider's message, followed by that of any provider behind it
    codes: tuple[str, ...] = ()  # such as "429", "overloaded_error" or "RESOURCE_EXHAUSTED"
    body: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, status: int, body: str, headers: Mapping[str, str] | None = None) -> Self:
        """The body is JSON in one of a few shapes, a proxy's page or plain text."""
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
        if self.is_out_of_credit:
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
        """Several providers answer this with 429, though no short wait cures it."""
        if self.status == 402 or _NO_CREDIT.search(f"{self.words} {self.codes}"):
            return True
        if _NO_ALLOWANCE.search(self.body):
            return True
        # OpenAI says this when the credit has run out, but Gemini says it for any rate limit.
        is_googles = "RESOURCE_EXHAUSTED" in self.body or "google" in self.body
        return "exceeded your current quota" in self.words and not is_googles and self.retry_after is None

    @property
    def can_never_fit_the_rate_limit(self) -> bool:
        """The request alone has more tokens than a minute allows."""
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
            return max(
                0, parsedate_to_datetime(self.headers.get("retry-after", "")).timestamp() - time.time()
            )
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


def _layers(error: Any, depth: int = 0) -> Iterator[dict[str, Any] | str]:
    """The objects and messages of an error, outermost first.

    A gateway passes on the error of the provider behind it as JSON inside a string: in the message, or, at
    OpenRouter, in `metadata.raw`.
    """
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            error = parsed if isinstance(parsed := json.loads(error), dict | list) else error
    if not error or depth > DEEPEST_WRAPPING:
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
