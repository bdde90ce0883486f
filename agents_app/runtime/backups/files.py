"""Backing up and restoring the operator's files in the data folder: mcp.json and tools/."""

from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo

from django.conf import settings

from agents_app.runtime.backups.errors import BackupError

PREFIX = "files/"


Files = dict[Path, tuple[bytes, int]]  # each file's content and permissions


def dump(archive: ZipFile) -> None:
    for path in [settings.DATA_DIR / "mcp.json", *sorted((settings.DATA_DIR / "tools").rglob("*"))]:
        if path.is_file() and "__pycache__" not in path.parts:
            entry = ZipInfo.from_file(path, PREFIX + _name(path), strict_timestamps=False)
            archive.writestr(entry, path.read_bytes(), archive.compression)


def read(archive: ZipFile) -> Files:
    wanted = {}
    for entry in archive.infolist():
        if entry.filename.startswith(PREFIX) and not entry.is_dir():
            name = entry.filename.removeprefix(PREFIX)
            is_ours = name == "mcp.json" or name.startswith("tools/")
            if not is_ours or ".." in PurePosixPath(name.replace("\\", "/")).parts:
                raise BackupError(f"It holds {entry.filename!r}, which no backup of Retinue does.")
            permissions = (entry.external_attr >> 16) & 0o755 | 0o600
            wanted[settings.DATA_DIR / name] = archive.read(entry), permissions
    return wanted


def conflicts(wanted: Files) -> list[str]:
    """Return the names of the existing files that a restore would change."""
    return [_name(path) for path, (data, _) in wanted.items() if path.is_file() and path.read_bytes() != data]


def write(wanted: Files) -> None:
    for path, (data, permissions) in wanted.items():
        try:
            if path.is_file() and path.read_bytes() == data:
                continue  # The file may belong to another user, as after `docker compose cp`.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            path.chmod(permissions)
        except OSError as error:
            raise BackupError(f"{path} cannot be written: {error.strerror}.") from None


def _name(path: Path) -> str:
    return path.relative_to(settings.DATA_DIR).as_posix()
