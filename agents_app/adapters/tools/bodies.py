"""An HTTP tool's arguments as a request body, in the format that its Content-Type names."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import httpx2

from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.media import JSON, MULTIPART, MediaType
from agents_app.engine.text import as_text, to_json


@dataclass(frozen=True)
class Body:
    content_type: str
    content: bytes


def encode(arguments: Mapping[str, Any], content_type: str | None) -> Body:
    content_type = content_type or JSON
    media = MediaType.parse(content_type)
    charset = media.charset or "utf-8"
    try:
        match media.body_format:
            case "json":
                return Body(content_type, to_json(arguments).encode(charset))
            case "form":
                return Body(content_type, urlencode(_fields(arguments), encoding=charset).encode())
            case "multipart":
                return _multipart(_fields(arguments), charset)
            case "text" if media.may_hold_json and not _is_one_text(arguments):
                return Body(content_type, to_json(arguments).encode(charset))
            case "text":
                return Body(content_type, _only_text(arguments, media.name).encode(charset))
    except LookupError:
        raise ToolError(f"The tool's Content-Type names the charset “{charset}”, which is unknown.") from None
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise ToolError(f"“{character}” cannot be written in {charset}, which this tool sends.") from None


def field_text(value: Any) -> str:
    """A value as an address or a form holds it. Some models write 7 as 7.0, which servers refuse as an id."""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _fields(arguments: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A list of plain values repeats its name, as an HTML form does. Anything deeper gets brackets."""
    fields: list[tuple[str, str]] = []
    for name, value in arguments.items():
        is_plain_list = isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)
        for item in value if is_plain_list else [value]:
            fields += _bracketed(name, item)
    return fields


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", item)
    elif value is not None:
        yield name, field_text(value)


def _multipart(fields: list[tuple[str, str]], charset: str) -> Body:
    boundary = secrets.token_hex(16)
    content_type = f"{MULTIPART}; boundary={boundary}"
    parts = [(name, (None, text.encode(charset))) for name, text in fields]  # None: a field, not a file
    content = httpx2.Request("POST", "", headers={"Content-Type": content_type}, files=parts).read()
    return Body(content_type, content or f"--{boundary}--\r\n".encode())


def _is_one_text(arguments: Mapping[str, Any]) -> bool:
    given = [value for value in arguments.values() if value is not None]
    return len(given) <= 1 and not any(isinstance(value, dict | list) for value in given)


def _only_text(arguments: Mapping[str, Any], media_type: str) -> str:
    if not _is_one_text(arguments):
        raise ToolError(f"This tool sends {media_type}, so its body must be given as one text argument.")
    return next((field_text(value) for value in arguments.values() if value is not None), "")
