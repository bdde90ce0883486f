"""The built-in tools `fetch_url` and `set_state`."""

from typing import Any

from agents_app.adapters.documents.markup import VisibleText
from agents_app.adapters.tools import http_client, threads
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.effects import ToolResult
from agents_app.engine.files.references import NewFile
from agents_app.engine.team import placeholders
from agents_app.engine.text import as_text, shorten

MAX_KEY_LENGTH = 200


async def fetch_url(
    address: str, rules: AddressRules, fetched: list[NewFile] | None = None
) -> dict[str, Any]:
    response = await http_client.get(http_client.parse_url(address), rules)
    content = await threads.on_thread(lambda: _content(response))  # A large page takes seconds to parse.
    if not response.is_success:
        raise ToolError(f"{response.status_line}: {shorten(as_text(content), 1000)}".removesuffix(": "))
    if fetched is not None:
        fetched += response.files()
    return {"url": str(response.url), "content": content}


def set_state(key: str, value: Any) -> ToolResult:
    key = key.strip()
    if key.startswith("app:"):
        return ToolResult(
            error="A key that starts with app: is read in everyone's sessions and cannot be set."
        )
    if len(key.rpartition(":")[2]) > MAX_KEY_LENGTH or not placeholders.is_name(key):
        return ToolResult(
            error=f"A key is up to {MAX_KEY_LENGTH} letters, digits, _, - or dots, and may start with user:."
        )
    return ToolResult({"stored": key}, changes={key: value})


def _content(response: http_client.Response) -> Any:
    if not response.media.is_html:
        return response.value()
    return VisibleText(str(response.url)).of(response.media.decode(response.body))
