import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def read_or_create(path: Path) -> str:
    """The key in `path`, made on first use and readable by its owner alone."""
    if not path.exists():
        # Linking a finished file into place lets processes that start together agree on one key.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, suppress(FileExistsError):
            draft = Path(folder, path.name)
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_urlsafe(50))
            os.link(draft, path)
    return path.read_text().strip()
