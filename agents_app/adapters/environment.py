"""Reading environment variables and `.env` files.

django-environ is not used for either. It takes a value that starts with $ for another variable's name, keeps
a line's comment in its value, and logs any line that it cannot read, which may hold a key.
"""

import os
import re
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

from agents_app.adapters.files.text import decode, read_bytes

MIN_SECRET_LENGTH = 12

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")


def getenv(name: str) -> str:
    """The variable's value without surrounding spaces, or "" if it is not set."""
    return os.environ.get(name, "").strip()


def likely_secrets() -> set[str]:
    """The values of all variables that look like keys, judged by their name and length."""
    values = (getenv(name) for name in os.environ if _SECRET_NAME.search(name))
    return {value for value in values if len(value) >= MIN_SECRET_LENGTH}


def read_env_file(path: Path, *, interpolate: bool = False) -> dict[str, str]:
    """The variables that a `.env` file sets. Raises UnreadableFile."""
    values = dotenv_values(stream=StringIO(decode(read_bytes(path))), interpolate=interpolate)
    return {name: value for name, value in values.items() if value is not None}
