"""The HTTP client of tools and remote agents: it limits a response's size and explains each failure."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from typing import Any

import httpx2

from agents_app.adapters import call_depth
from agents_app.adapters.tools.addresses import AddressRules, CheckedTransport, tls_context
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, TooLarge, ToolError
from agents_app.engine.files.references import NewFile
from agents_app.engine.media import MediaType
from agents_app.engine.text import from_json

MAX_REDIRECTS = 5
# The tool's own time-out covers the whole call. This one lets a dead address give way to the next.
TIMEOUT = httpx2.Timeout(None, connect=10)


@dataclass(frozen=True)
class Body:
    content_type: str
    content: bytes


@dataclass(frozen=True)
class Response:
    url: httpx2.URL
    status: int
    media: MediaType
    body: bytes
    redirect: httpx2.URL | None
    location: str  # the Location header, which can also name a resource that was created
    disposition: str = ""  # the Content-Disposition header

    @property
    def status_line(self) -> str:
        return f"HTTP {self.status} {httpx2.codes.get_reason_phrase(self.status)}".strip()

    @property
    def is_success(self) -> bool:
        return httpx2.codes.is_success(self.status)

    def files(self) -> list[NewFile]:
        """The body as a file, if it is not text or the server offers it as a download."""
        header = Message()
        header["Content-Disposition"] = self.disposition
        is_download = header.get_content_disposition() == "attachment" and not self.media.name.endswith(
            "json"
        )
        if not self.body or not (is_download or self.media.text_of(self.body[:4000]) is None):
            return []
        name = header.get_filename() or self.media.file_name(str(self.url), default="download")
        return [NewFile(name, self.body, "fetched")]

    def value(self) -> Any:
        """Parsed JSON, or text. Many servers label JSON wrongly, so its first character counts too."""
        text = self.media.text_of(self.body)
        if text is None:
            return f"[{len(self.body):,} bytes of {self.media.name or 'binary data'}, which is not text]"
        if self.media.name.endswith("json") or text.lstrip().startswith(("{", "[")):
            with suppress(ValueError):
                return from_json(text)
        return text


def client(headers: Mapping[str, str], rules: AddressRules | None = None) -> httpx2.AsyncClient:
    """A client for one call: no cookie outlives it, and no stale connection leaves a request in doubt."""
    http = httpx2.AsyncClient(
        headers={"User-Agent": "Retinue", **call_depth.headers()},
        timeout=TIMEOUT,
        verify=tls_context(),
        transport=CheckedTransport(rules) if rules else None,
    )
    http.headers.update({name: value.strip() for name, value in headers.items()})
    return http


async def request(
    method: str,
    url: httpx2.URL,
    *,
    headers: Mapping[str, str],
    body: Body | None = None,
    rules: AddressRules | None = None,
) -> Response:
    """Send one request, once."""
    content, label = (body.content, {"Content-Type": body.content_type}) if body else (None, {})
    try:
        async with (
            client(headers, rules) as http,
            http.stream(method, url, content=content, headers=label) as response,
        ):
            redirect = response.next_request.url if response.next_request else None
            return Response(
                url=url,
                status=response.status_code,
                media=MediaType.parse(response.headers.get("Content-Type", "")),
                disposition=response.headers.get("Content-Disposition", ""),
                body=b"" if redirect else await _read(response),
                redirect=redirect,
                location=response.headers.get("Location", ""),
            )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ToolError(explain(error, url)) from None


async def get(
    url: httpx2.URL,
    rules: AddressRules,
    home_headers: Mapping[str, str] | None = None,
    home_rules: AddressRules | None = None,
) -> Response:
    """GET, following redirects.

    Pass `home_headers` if a user chose the origin of `url`. Only that origin gets those headers and is held
    to `home_rules`. `rules` apply everywhere else.
    """
    home = None if home_headers is None else origin(url)
    for _ in range(MAX_REDIRECTS + 1):
        if url.scheme not in ("http", "https") or not url.host:
            raise ToolError("Only a full http:// or https:// address can be fetched.")
        if home_headers is not None and origin(url) == home:
            response = await request("GET", url, headers=home_headers, rules=home_rules)
        else:
            home = None  # Another origin must not be able to pick a path that then gets the headers.
            response = await request("GET", url, headers={}, rules=rules)
        if response.redirect is None:
            return response
        url = response.redirect
    raise ToolError(f"The server redirected more than {MAX_REDIRECTS} times.")


def parse_url(address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address.strip())
        if not 0 < (url.port or 80) < 65536:
            raise httpx2.InvalidURL("there is no such port")
        origin(url)
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise ToolError(f"The address is not valid: {error}") from None
    return url


def origin(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode('ascii')}"


def check_content_length(response: httpx2.Response) -> None:
    announced = response.headers.get("Content-Length", "")
    if announced.isdecimal() and int(announced) > MAX_RESPONSE_BYTES:
        raise TooLarge


def explain(error: Exception, url: httpx2.URL) -> str:
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return f"Could not connect to {origin(url)}: {_root_cause(error)}."
    return f"The connection to {origin(url)} failed before the answer was complete: {_root_cause(error)}."


def _root_cause(error: BaseException) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused"
    if isinstance(error, httpx2.TimeoutException):
        return "it did not answer in time"
    if isinstance(error, BaseExceptionGroup):
        return _root_cause(error.exceptions[0])
    cause = error.__cause__ or error.__context__
    if cause and (isinstance(cause, OSError | BaseExceptionGroup) or "Connect" in type(cause).__name__):
        return _root_cause(cause)
    return str(error).rstrip(".") or type(error).__name__


async def _read(response: httpx2.Response) -> bytes:
    check_content_length(response)
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_RESPONSE_BYTES:
            raise TooLarge
    return bytes(body)
