"""Reading and writing a recorded session as a JSON file."""

import json
import re
from pathlib import Path

from agents_app.adapters.files.text import UnreadableFile, decode, has_more_json_values, read_bytes, unfenced
from agents_app.engine.replay import recordings
from agents_app.engine.replay.recordings import InvalidRecording, Recording
from agents_app.engine.text import from_json, to_json

MAX_BYTES = 100_000_000
MAX_VALUES = 6_000_000
WRAPPING = 16  # levels of the file's own structure, which do not count towards a value's depth

# Any of these keys can come first, since a formatter may have sorted them. No team file starts with one.
_OPENING = re.compile(rb'\W*(?:json\s*)?\{\s*"(recording|events|title)"')


def is_recording_file(path: Path) -> bool:
    """Whether the file starts like a recording. Only its first bytes are read, so its size is no limit."""
    try:
        with path.open("rb") as file:
            return bool(_OPENING.match(file.read(1024).replace(b"\x00", b"")))
    except OSError:
        return False


def read_recording(source: Path | bytes) -> Recording:
    """Raises InvalidRecording."""
    try:
        text = decode(read_bytes(source, MAX_BYTES) if isinstance(source, Path) else source, MAX_BYTES)
        if has_more_json_values(text, MAX_VALUES):
            raise InvalidRecording(f"The file holds more than the limit of {MAX_VALUES:,} values.")
        document = from_json(unfenced(text).strip(), wrapping=WRAPPING)
    except UnreadableFile as error:
        raise InvalidRecording(error.message) from None
    except json.JSONDecodeError as error:
        raise InvalidRecording(f"This is not valid JSON, at line {error.lineno}: {error.msg}.") from None
    except ValueError as error:
        raise InvalidRecording(f"This is not valid JSON: {error}.") from None
    return recordings.parse(document)


def write_recording(recording: Recording) -> str:
    """Write one event a line, so that a recording in version control has a readable diff."""
    document = recording.document()
    lines = ",\n".join(map(to_json, document.pop("events")))
    head = "".join(f"{to_json(key)}: {to_json(value)},\n" for key, value in document.items())
    return f'{{\n{head}"events": [\n{lines}\n]}}\n'
