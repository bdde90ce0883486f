"""Skills in a zip. Nothing is unpacked to disk."""

import io
import stat
import zipfile

from agents_app.adapters.files import folders
from agents_app.adapters.files.text import UnreadableFile, refuse_past
from agents_app.adapters.skills import reading, trees
from agents_app.engine.skills.package import Skill
from agents_app.engine.text import shorten

MAX_ENTRIES = 20_000


def tree(label: str, data: bytes) -> trees.Tree:
    """Raises UnreadableFile. One entry that is out of bounds refuses the whole zip."""
    refuse_past(folders.MAX_ZIP_BYTES, len(data))
    archive = folders.Zip(data)
    entries = archive.archive.infolist()
    if len(entries) > MAX_ENTRIES:
        raise UnreadableFile(f"The zip has more entries than the limit of {MAX_ENTRIES:,}.")
    # No entry gives more than the size that it declares.
    if sum(entry.file_size for entry in entries) > trees.MAX_BYTES:
        raise UnreadableFile(f"The zip unpacks to more than the limit of {trees.MAX_BYTES // 10**6} MB.")
    members: dict[str, zipfile.ZipInfo] = {}
    for entry in entries:
        try:
            path = _path(entry)
            if not entry.filename.endswith(("/", "\\")) and members.setdefault(path, entry) is not entry:
                raise UnreadableFile("The zip holds it twice.")
        except UnreadableFile as error:
            raise UnreadableFile(f"{shorten(entry.filename, 200)}: {error.message}") from None
    sizes = {path: entry.file_size for path, entry in members.items()}
    return trees.Tree(label, sizes, lambda path: archive.unpack(members[path], reading.MAX_BYTES))


def write(skill: Skill) -> bytes:
    """One folder named after the skill, as other programs expect. Equal skills give equal bytes."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, data in skill.files.items():
            entry = zipfile.ZipInfo(f"{skill.name}/{path}")
            entry.external_attr = (stat.S_IFREG | (0o755 if path in skill.scripts else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _path(entry: zipfile.ZipInfo) -> str:
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise UnreadableFile("It is a link, which a zip of skills may not hold.")
    return reading.checked_path(folders.member_name(entry))
