"""Turning an MCP tool's result into a value that a model can read."""

import base64
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agents_app.engine.files.references import NewFile
from agents_app.engine.media import MediaType
from agents_app.engine.text import clean, from_json, json_or_text

if TYPE_CHECKING:
    from mcp.types import CallToolResult, ContentBlock, EmbeddedResource, ResourceLink


def value_of(result: "CallToolResult", for_model: bool = True) -> Any:
    """The structured content, together with whatever the other parts add to it.

    Later steps of a workflow depend on a value's shape, so for them text is only ever added as a new field.
    """
    texts = [_text(block) for block in result.content]
    structured = clean(result.structured_content)
    if structured is None or (structured == {} and any(texts)):
        return _parsed(texts[0]) if len(texts) == 1 else _joined(texts)

    # Servers are asked to repeat their structured content as text, and many also repeat a picture in it.
    known: set[Hashable] = set()
    _freeze(structured, known)
    parts = list(zip(result.content, texts, strict=True))
    added = _joined([text for block, text in parts if not _is_repeated(block, known)])
    files = {encoded: text for block, text in parts if (encoded := _base64(block))}
    data = _replaced(_unwrapped(structured, texts), files)
    has_room = for_model or (isinstance(data, dict) and "text" not in data)
    return with_text(data, "text", added) if added and has_room else data


def files_of(result: "CallToolResult", tool: str) -> Iterator[NewFile]:
    """The pictures, sounds and binary resources of a result. Those without an address get the tool's name."""
    for block in result.content:
        part = block.resource if block.type == "resource" else block
        if encoded := _base64(block):
            media = MediaType.parse(getattr(part, "mime_type", None) or "")
            with suppress(ValueError):
                name = media.file_name(str(getattr(part, "uri", "")), default=tool)
                yield NewFile(name, base64.b64decode(encoded), "fetched")


def with_text(value: Any, key: str, text: str) -> Any:
    """`value` with some text added. An object keeps its fields where they are, for hooks and workflows."""
    if isinstance(value, str):
        return _joined([text, value])
    return (
        {key: text, **value} if isinstance(value, dict) and key not in value else {key: text, "data": value}
    )


def _joined(texts: list[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _parsed(text: str) -> Any:
    return json_or_text(text) if text.lstrip().startswith(("{", "[")) else text


def _freeze(value: Any, found: set[Hashable]) -> Hashable:
    """A hashable form of a JSON value. It is added to `found`, as is that of every value inside it."""
    frozen: Hashable
    if isinstance(value, dict):
        frozen = frozenset((key, _freeze(item, found)) for key, item in value.items())
    elif isinstance(value, list):
        frozen = tuple(_freeze(item, found) for item in value)
    else:
        frozen = (bool, value) if isinstance(value, bool) else value  # Python takes True for 1.
    found.add(frozen)
    return frozen


def _is_repeated(block: "ContentBlock", known: set[Hashable]) -> bool:
    if block.type != "text":
        return _base64(block) in known if _base64(block) else False
    with suppress(ValueError):
        if _freeze(from_json(block.text), set()) in known:
            return True
    return block.text in known or block.text.strip() in known


def _unwrapped(structured: Any, texts: list[str]) -> Any:
    """Unwrap a value that is not an object. The SDK wraps it as `result`, and other servers under any key."""
    if isinstance(structured, dict) and len(structured) == 1:
        ((key, value),) = structured.items()
        if key == "result" or [value] == texts:
            return value
    return structured


def _text(block: "ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return _link(block)
    if block.type == "resource":
        return _resource(block)
    return f"[{block.mime_type} {block.type}, which is not text]"


def _link(link: "ResourceLink") -> str:
    about = [detail for detail in (link.title, link.description, link.mime_type) if detail]
    return f"{link.name}: {link.uri}" + (f" ({'; '.join(about)})" if about else "")


def _resource(block: "EmbeddedResource") -> str:
    """A resource as text. Its address comes first, so that a model can tell several files apart."""
    resource = block.resource
    text = getattr(resource, "text", None)
    if text is None and resource.mime_type:
        with suppress(ValueError):
            text = MediaType.parse(resource.mime_type).text_of(base64.b64decode(_base64(block)))
    return f"[{resource.uri}, which is not text]" if text is None else f"[{resource.uri}]\n{text}"


def _base64(block: "ContentBlock") -> str:
    return str(
        getattr(block.resource, "blob", "") if block.type == "resource" else getattr(block, "data", "")
    )


def _replaced(value: Any, texts: dict[str, str]) -> Any:
    """`value` with each file's Base64, which would fill a model's context, replaced by the text for it."""
    if isinstance(value, dict):
        return {key: _replaced(item, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, texts) for item in value]
    return texts.get(value, value) if isinstance(value, str) else value
