"""A skill's files inside JSON or YAML: text as it is, and anything else as {base64: …}."""

import binascii
from base64 import b64decode, b64encode
from collections.abc import Mapping

from agents_app.adapters.files.findings import Refused
from agents_app.engine.issues import Issue, Place

Content = str | dict[str, str]


def pack(files: Mapping[str, bytes]) -> dict[str, Content]:
    return {path: _packed(data) for path, data in files.items()}


def unpack(files: Mapping[str, Content]) -> dict[str, bytes]:
    """Raises Refused."""
    return {path: _unpacked(path, content) for path, content in files.items()}


def _packed(data: bytes) -> Content:
    try:
        if b"\0" not in data:
            return data.decode()
    except UnicodeDecodeError:
        pass
    return {"base64": b64encode(data).decode()}


def _unpacked(path: str, content: Content) -> bytes:
    if isinstance(content, str):
        return content.encode()
    try:
        return b64decode("".join(content["base64"].split()), validate=True)
    except (KeyError, ValueError, binascii.Error):
        raise Refused(
            [Issue.in_file(Place(path), "A file is text, or {base64: …} with valid Base64.")]
        ) from None
