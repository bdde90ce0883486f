"""Turning a path, an upload, a zip or a request into a tree of files, and writing a skill as a zip.

The public `from_*` functions raise Refused. Nothing is unpacked to disk.
"""

import os
import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agents_app.adapters.files import adk, folders
from agents_app.adapters.files.issues import refusing_unreadable
from agents_app.adapters.files.text import UnreadableFile, check_size, decode, read_bytes
from agents_app.adapters.skills import manifest, reading, trees
from agents_app.adapters.skills.trees import Tree
from agents_app.engine.issues import Issue, Place
from agents_app.engine.skills.package import MANIFEST, Files, Skill
from agents_app.engine.text import shorten

MAX_WALKED = 200_000
MAX_ZIP_BYTES = trees.MAX_BYTES + 5_000_000  # PDFs do not shrink, and each entry adds to their size.
MAX_ZIP_ENTRIES = 20_000


def from_path(path: Path) -> Tree:
    with refusing_unreadable(str(path)):
        if path.is_dir():
            return _from_folder(path)
        data = read_bytes(path, MAX_ZIP_BYTES)
        if not reading.is_manifest(path.name):
            return from_upload(str(path), data)
        # A folder with the skill's name is the skill's own. Any other may be someone's Downloads.
        with suppress(UnreadableFile):
            if manifest.read(decode(data), (folder := path.resolve().parent.name)).name == folder:
                return _from_folder(path.parent)
        tree = from_files({MANIFEST: data}, str(path.parent))
        if any(other.name != path.name for other in path.parent.iterdir()):
            message = "Only this file was read. To take those beside it too, give their folder."
            tree.notes.append(Issue.in_file(Place(str(path)), message, "note"))
        return tree


def from_upload(filename: str, content: folders.Content) -> Tree:
    """A zip, or a SKILL.md under any name."""
    with refusing_unreadable(filename):
        if folders.is_zip(content):
            return _from_zip(filename, content)
        return from_files({MANIFEST: folders.rewound(content).read()})


def from_files(uploaded: Mapping[str, bytes], label: str = "") -> Tree:
    typed_paths: dict[str, str] = {}
    for typed in uploaded:
        with refusing_unreadable(typed):
            if typed_paths.setdefault(reading.checked_path(typed), typed) != typed:
                raise UnreadableFile("It is given twice.")
    files = Files.of(uploaded).renamed(typed_paths)
    return Tree(label, {path: info.size for path, info in files.listing.items()}, files.__getitem__)


def holds_skills(path: Path) -> bool:
    """Whether a path is to be read as skills. An ADK folder is a team, whatever else is in it."""
    if path.is_dir():
        names = (name for _, _, names in os.walk(path) for name in names)
        return not any((path / name).exists() for name in adk.ROOT_FILES) and any(
            map(reading.is_manifest, names)
        )
    with suppress(UnreadableFile):
        if folders.is_zip(data := read_bytes(path, MAX_ZIP_BYTES)):
            archive = folders.Zip(data)
            return not archive.outermost(*adk.ROOT_FILES) and any(map(reading.is_manifest, archive.members))
    return path.suffix.lower() in (".md", ".skill")


def write_zip(skill: Skill) -> Iterator[bytes]:
    """Zip the skill as one folder with its name, as other programs expect. Equal skills give equal bytes."""

    def member(path: str) -> zipfile.ZipInfo:
        entry = zipfile.ZipInfo(f"{skill.name}/{path}")
        entry.external_attr = (stat.S_IFREG | (0o755 if path in skill.scripts else 0o644)) << 16
        return entry

    return folders.write_zip((member(path), folders.in_pieces(skill.files[path])) for path in skill.files)


def _from_folder(root: Path) -> Tree:
    sizes: dict[str, int] = {}
    notes: list[Issue] = []
    queue, real_root = [root], root.resolve()
    for folder in queue:
        for path in sorted(folder.iterdir()):
            if path.name in trees.IGNORED_NAMES:
                notes.append(trees.ignored_note(Place(str(path))))
            elif reason := _not_followed(path, real_root):
                notes.append(Issue.in_file(Place(str(path)), reason, "warning"))
            elif path.is_dir():
                queue.append(path)
            else:
                sizes[path.relative_to(root).as_posix()] = path.stat().st_size
        if len(sizes) + len(queue) > MAX_WALKED:
            raise UnreadableFile(f"It holds more than {MAX_WALKED:,} files. Give the folder of the skills.")
    return Tree(
        str(root), sizes, lambda name: read_bytes(root / name, reading.MAX_BYTES), real_root.name, notes
    )


def _not_followed(path: Path, root: Path) -> str | None:
    if not (path.is_file() or path.is_dir()):
        return "Left out: it is neither a file nor a folder."
    if path.is_symlink() and not path.resolve().is_relative_to(root):
        return f"Left out: it links to {path.resolve()}, outside the folder."
    if path.is_symlink() and path.is_dir():
        return f"This link is not followed: {path.resolve()} is read in its own place."
    return None


def _from_zip(label: str, content: folders.Content) -> Tree:
    """Raises UnreadableFile. One unsafe or oversized entry refuses the whole zip."""
    check_size(MAX_ZIP_BYTES, folders.size_of(content))
    archive = folders.Zip(content)
    entries = archive.archive.infolist()
    if len(entries) > MAX_ZIP_ENTRIES:
        raise UnreadableFile(f"The zip has more entries than the limit of {MAX_ZIP_ENTRIES:,}.")
    # No entry gives more than the size that it declares.
    if sum(entry.file_size for entry in entries) > trees.MAX_BYTES:
        raise UnreadableFile(f"The zip unpacks to more than the limit of {trees.MAX_BYTES // 10**6} MB.")
    members: dict[str, zipfile.ZipInfo] = {}
    for entry in entries:
        try:
            path = _entry_path(entry)
            if not entry.filename.endswith(("/", "\\")) and members.setdefault(path, entry) is not entry:
                raise UnreadableFile("The zip holds it twice.")
        except UnreadableFile as error:
            raise UnreadableFile(f"{shorten(entry.filename, 200)}: {error.message}") from None
    sizes = {path: entry.file_size for path, entry in members.items()}
    return Tree(label, sizes, lambda path: archive.unpack(members[path], reading.MAX_BYTES))


def _entry_path(entry: zipfile.ZipInfo) -> str:
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise UnreadableFile("It is a link, which a zip of skills may not hold.")
    return reading.checked_path(folders.member_name(entry))
