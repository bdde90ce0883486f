"""The parts of an A2A message or artifact, for the agents that Retinue calls and the clients that call it."""

from a2a import types
from google.protobuf.json_format import MessageToDict

from agents_app.engine.media import MediaType
from agents_app.engine.text import to_json


def text_of(part: types.Part) -> str | None:
    """A text part's text or a data part's JSON. It is None for a file."""
    if part.HasField("text"):
        return str(part.text)
    return to_json(_with_integers(MessageToDict(part.data))) if part.HasField("data") else None


def file_name(part: types.Part) -> str:
    return part.filename.strip() or MediaType.parse(part.media_type).file_name("", "file")


def _with_integers(value: object) -> object:
    """Protocol Buffers turn every number into a float."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
