"""Masking secrets in text that a model provider, a tool or a remote agent sends back."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from agents_app.engine.files.references import NewFile
from agents_app.engine.text import clean, shorten

MASK = "[secret]"
MIN_PART_LENGTH = 8  # A shorter piece of a secret, such as “Bearer”, would match ordinary text.


class Redactor:
    """Masks secrets, and the parts and encodings of them that a server might send back.

    With `may_be_words`, a short secret is masked only as a whole word and in its own case. Local model
    servers are often given a key such as “test” or “EMPTY”, which ordinary text contains.
    """

    def __init__(self, secrets: Iterable[str] = (), mask: str = MASK, may_be_words: bool = False) -> None:
        forms = {form for secret in secrets for part in _parts(secret) for form in _spellings(part) if form}
        patterns = [
            rf"(?<!\w)(?-i:{re.escape(form)})(?!\w)"
            if may_be_words and len(form) < MIN_PART_LENGTH
            else re.escape(form)
            for form in sorted(forms, key=len, reverse=True)
        ]
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE) if patterns else None
        self._mask = mask

    def text(self, text: str) -> str:
        # Clean before masking: dropping a NUL afterwards could join two halves of a secret.
        return self._pattern.sub(self._mask, clean(text)) if self._pattern else text

    def excerpt(self, text: str, length: int = 1000) -> str:
        """A short, masked line. Masking comes first, since cutting could leave the start of a secret."""
        return shorten(self.text(text), length)

    def files(self, files: Iterable[NewFile]) -> list[NewFile]:
        """The files with their bytes and names masked. One that held a secret may no longer open."""

        def masked(data: bytes) -> bytes:
            # Latin-1 maps each byte to one character and back.
            return (
                self._pattern.sub(self._mask, data.decode("latin-1")).encode("latin-1")
                if self._pattern
                else data
            )

        return [NewFile(self.text(file.name), masked(file.data), file.origin) for file in files]

    def value(self, value: Any) -> Any:
        match value:
            case _ if not self._pattern:
                return value
            case str():
                return self.text(value)
            case dict():
                return {self.text(key): self.value(item) for key, item in value.items()}
            case list():
                return [self.value(item) for item in value]
            case int() if self._pattern.fullmatch(str(value)):
                return self._mask
        return value


def _parts(secret: str) -> Iterator[str]:
    """The secret, and what a server may pick out of it: a bearer token, a cookie's value, a password."""
    yield secret
    scheme, _, credentials = secret.partition(" ")
    if scheme.lower() in ("bearer", "basic", "token"):
        yield credentials
    if scheme.lower() == "basic":
        with suppress(ValueError):
            pair = base64.b64decode(credentials).decode()
            user, _, password = pair.partition(":")
            yield from (pair, password or user)
    yield from (part for part in re.split(r'[\s;,="]+', secret) if len(part) >= MIN_PART_LENGTH)


def _spellings(text: str) -> set[str]:
    escaped = json.dumps(text)[1:-1]
    return {
        text,
        escaped,
        escaped.replace("/", r"\/"),
        html.escape(text),
        quote(text),
        quote(text, safe=""),
        quote_plus(text),
        base64.b64encode(text.encode()).decode().rstrip("="),
    }
