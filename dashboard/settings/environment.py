"""Loads `.env` and finds the package and data folders. The other settings depend on this module."""

import os
from pathlib import Path

import platformdirs
from django.core.exceptions import ImproperlyConfigured

from agents_app.adapters.environment import getenv, read_env_file
from agents_app.adapters.files.text import UnreadableFile


def _load(path: Path) -> None:
    """Set the file's variables, except those that the environment already has."""
    try:
        values = read_env_file(path)
    except UnreadableFile as error:
        raise ImproperlyConfigured(f"{path} cannot be read. {error}") from None
    for name, value in values.items():
        try:
            os.environ.setdefault(name, value)
        except ValueError as error:
            is_locale = isinstance(error, UnicodeError)
            cause = "this locale lacks one of its characters. Set PYTHONUTF8=1" if is_locale else error
            raise ImproperlyConfigured(f"{name} in {path} cannot be set: {cause}.") from None


if (_file := Path(".env")).is_file():
    _load(_file.resolve())

PACKAGE_DIR = Path(__file__).resolve().parent.parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent

DATA_DIR = Path(getenv("RETINUE_DATA_DIR") or platformdirs.user_data_dir("retinue")).expanduser().resolve()
try:
    DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
except OSError as error:
    raise ImproperlyConfigured(
        f"The data folder {DATA_DIR} cannot be made: {error.strerror}. Name another in RETINUE_DATA_DIR."
    ) from None
