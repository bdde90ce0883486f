"""A recording as a file."""

import json
import re
from pathlib import Path

from agents_app.adapters.files.text import UnreadableFile, decode, has_more_json_values, read_bytes, unfenced
from agents_app.engine.replay import recordings
from agents_app.engine.replay.recordings import InvalidRecording, Recording
from agents_app.engine.text import from_json, to_json

MAX_BYTES = 100_000_000
MAX_VALUES = 6_000_000
WRAPPING = 16  # levels of the file itself around a value, which do not count towards its depth

# A tool may have sorted the keys. No team file has any of these first.
_OPENING = re.compile(rb'\W*(?:json\s*)?\{\s*"(recording|events|title)"')


def is_recording_file(path: Path) -> bool:
    """Judged by its first bytes, so that a file past the limit is still known for what it is."""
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
    """An event on each line, so that a recording kept in version control has a readable diff."""
    document = recording.document()
    lines = ",\n".join(map(to_json, document.pop("events")))
    head = "".join(f"{to_json(key)}: {to_json(value)},\n" for key, value in document.items())
    return f'{{\n{head}"events": [\n{lines}\n]}}\n'
