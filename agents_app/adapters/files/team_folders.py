"""A team, its skills and its evals as a folder of small files, fit for version control.

team.yaml           an ordinary team file, without the pins of the skills beside it
skills/NAME/        each skill's files
evals/NAME.yaml     each eval set. One too large for a file is evals/NAME/01.yaml, 02.yaml and so on
evals/files/        the files of its cases, each named by its hash. They are beside the YAML that names them
.retinue-files      the files that the export wrote, which are the only ones that the next may remove
"""

import posixpath
import zipfile
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from agents_app.adapters.files import adk, evals, folders, teams, writer
from agents_app.adapters.files.issues import FoundTeam, Refused, refusing_unreadable
from agents_app.adapters.files.text import (
    MAX_BYTES,
    MissingFile,
    UnreadableFile,
    check_size,
    decode,
    read_bytes,
)
from agents_app.adapters.skills import embedded, sources, trees
from agents_app.adapters.skills.trees import Tree
from agents_app.engine.evals.cases import Case, EvalFile
from agents_app.engine.files.references import MAX_FILE_SIZE
from agents_app.engine.issues import Issue, Place
from agents_app.engine.skills.package import Skill
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import join_names

TEAM_FILE, SKILLS, EVALS, LISTING = "team.yaml", "skills", "evals", ".retinue-files"
CASE_FILES = "files"
ONLY_EVALS = "evals.yaml"  # where the examples keep their one set

_MAX_NAME_BYTES = 255  # of one file or folder, on common disks
_YAML = (".yaml", ".yml")
_LISTING_HEAD = "# Written by retinue export, which replaces or removes only these files.\n"
_ATTRIBUTES = (
    b"# A skill is known by the hash of its files, so Git must not change their line ends.\n* -text\n"
)


# Reading


@dataclass(frozen=True)
class TeamFolder:
    """A folder on disk or in a zip. Its methods raise Refused."""

    top: folders.Folder
    subfolder: Callable[[str], Tree | None]

    def team(self) -> FoundTeam:
        return embedded.embed_from(self._team_file(), self._skill)

    def team_skills(self) -> set[str]:
        """The names of the skills that `team` takes from the folder. An unreadable team takes none."""
        with suppress(Refused):
            return set(filter(self._skill, embedded.unpinned(self._team_file())))
        return set()

    def eval_sets(self) -> list[EvalFile]:
        """Each set once, with its parts in a folder under evals/ joined. Every bad file is reported."""
        parts: defaultdict[tuple[str, str], list[EvalFile]] = defaultdict(list)
        issues: list[Issue] = []
        for key, label, read, beside in self._eval_files():
            try:
                with refusing_unreadable(label):
                    file = evals.from_folder(label, read(), beside).check()
                parts[key, file.name].append(file)
            except Refused as refusal:
                issues += refusal.issues
        if issues:
            raise Refused(issues)
        return [
            files[0].model_copy(update={"cases": [case for file in files for case in file.cases]})
            for files in parts.values()
        ]

    def _team_file(self) -> FoundTeam:
        with refusing_unreadable(label := self.top.label + TEAM_FILE):
            return teams.from_upload(label, self.top.read(TEAM_FILE))

    def _skill(self, name: str) -> Tree | None:
        return self.subfolder(f"{SKILLS}/{name}")

    def _eval_files(self) -> Iterator[tuple[str, str, Callable[[], bytes], folders.Folder]]:
        """For each file: a key that a set's parts share, its name in messages, its reader and folder."""
        with refusing_unreadable(label := self.top.label + ONLY_EVALS), suppress(MissingFile):
            data = self.top.read(ONLY_EVALS)
            yield "", label, lambda: data, self.top
        if tree := self.subfolder(EVALS):
            for path in sorted(filter(_is_yaml, tree.sizes), key=_set_order):
                yield (
                    path.partition("/")[0],
                    tree.place(path).file,
                    partial(tree.read, path),
                    _beside(tree, path),
                )


def from_path(path: Path) -> TeamFolder | None:
    """The team's folder that `path` is, or is a zip of, or None if it is something else. Raises Refused."""
    with refusing_unreadable(str(path)):
        if not path.is_dir():
            is_zip = zipfile.is_zipfile(path)
            return from_upload(str(path), read_bytes(path, folders.MAX_ZIP_BYTES)) if is_zip else None
        if not (path / TEAM_FILE).is_file() or any((path / name).exists() for name in adk.ROOT_FILES):
            return None
    return TeamFolder(
        folders.on_disk(path), lambda name: sources.from_path(path / name) if (path / name).is_dir() else None
    )


def from_upload(filename: str, data: bytes) -> TeamFolder | None:
    """As `from_path`. An ADK folder may have an agent in a team.yaml, and is never taken for one of these."""
    if not folders.is_zip(data):
        return None
    with refusing_unreadable(filename):
        archive = folders.Zip(data)
        found = archive.outermost(TEAM_FILE, *adk.ROOT_FILES)
        if not found or any(posixpath.basename(name) != TEAM_FILE for name in found):
            return None
        if len(found) > 1:
            raise UnreadableFile(
                f"It holds several teams, such as {found[0]} and {found[1]}. Import one at a time."
            )
    root, whole = posixpath.dirname(found[0]), sources.from_upload(filename, data)
    return TeamFolder(archive.folder(root), lambda name: _subtree(whole, posixpath.join(root, name)))


def _subtree(tree: Tree, folder: str) -> Tree | None:
    start = f"{folder}/"
    sizes = {path.removeprefix(start): size for path, size in tree.sizes.items() if path.startswith(start)}
    name = posixpath.basename(folder)
    return Tree(folder, sizes, lambda path: tree.read(start + path), name) if sizes else None


def _beside(tree: Tree, referrer: str) -> folders.Folder:
    def read(name: str) -> bytes:
        if (path := folders.resolve_inside(referrer, name)) not in tree.sizes:
            raise MissingFile("There is no such file.")
        check_size(MAX_FILE_SIZE, tree.sizes[path])
        return tree.read(path)

    return folders.Folder("", read)


def _is_yaml(path: str) -> bool:
    """Editors and macOS leave hidden copies beside a file."""
    return path.lower().endswith(_YAML) and not posixpath.basename(path).startswith(".")


def _set_order(path: str) -> tuple[str, str]:
    """By name without the suffix, so that of two sets with one name, returns comes before returns-2."""
    return posixpath.splitext(path.partition("/")[0])[0], path


# Writing


def files_of(
    spec: TeamSpec,
    skills: Mapping[str, Skill],
    eval_sets: Mapping[str, EvalFile],
    read_blob: Callable[[str], bytes],
) -> dict[str, bytes]:
    """The folder's files by path. Raises Refused.

    `eval_sets` are by file name, without a suffix, and name their cases' files by hash.
    """
    apart = {name: skill for name, skill in skills.items() if _reads_back_from_folder(skill)}
    files = {TEAM_FILE: _team_file(spec, [skills[name] for name in sorted(skills.keys() - apart.keys())])}
    for name, skill in apart.items():
        files |= {f"{SKILLS}/{name}/{path}": data for path, data in skill.files.items()}
        files[f"{SKILLS}/.gitattributes"] = _ATTRIBUTES
    for name, eval_set in eval_sets.items():
        parts = list(_parts(eval_set.name, eval_set.cases))
        for number, text in enumerate(parts, 1):
            path = name if len(parts) == 1 else f"{name}/{number:0{max(2, len(str(len(parts))))}}"
            files[f"{EVALS}/{path}.yaml"] = text.encode()
        beside = f"{EVALS}/{CASE_FILES}" if len(parts) == 1 else f"{EVALS}/{name}/{CASE_FILES}"
        for digest in {file.hash for case in eval_set.cases for file in case.files}:
            files |= {f"{beside}/{digest}": read_blob(digest), f"{beside}/.gitattributes": b"* -text\n"}
    return dict(sorted(files.items()))


@dataclass(frozen=True)
class Written:
    changed: list[str]
    removed: list[str]
    own: list[str]  # the user's own eval files and files in the team's skills, which an import reads too


def write(
    folder: Path, files: Mapping[str, bytes], set_names: Container[str] = (), replace_own: bool = False
) -> Written:
    """Make the folder hold these files, and none that only an earlier export had. Raises Refused.

    A file that no export wrote gives way only with `replace_own`, and only if it has the path of one of
    `files` or holds one of their eval sets, which are `set_names`.
    """
    with refusing_unreadable(str(folder)):
        earlier = _listed(folder)
        changed = [name for name, data in files.items() if not _holds(folder / name, data)]
        others = (name for name in _own_files(folder, files) if name not in earlier and _is_eval_file(name))
        copies = {name: found for name in others if (found := _set_name(folder / name)) in set_names}
        issues = list(_obstacles(folder, changed, earlier | (files.keys() if replace_own else set())))
        if issues := issues + ([] if replace_own else list(_read_twice(folder, copies))):
            raise Refused(issues)
        # If this is cut short, the next export must still know every file as its own.
        _write_listing(folder, earlier | files.keys())
        removed = sorted(name for name in {*earlier, *copies} - files.keys() if _remove(folder, name))
        # Checked again: where letter case is ignored, a removed file may have been one that is still wanted.
        for name in (name for name, data in files.items() if not _holds(folder / name, data)):
            with refusing_unreadable(str(folder / name)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(files[name])
        _write_listing(folder, set(files))
        return Written(changed, removed, _own_files(folder, files))


def _team_file(spec: TeamSpec, inside: Sequence[Skill]) -> bytes:
    """The team with these skills embedded. Raises Refused if it might hold keys, or could not be imported."""
    for skill in inside:
        if path := next((path for path in skill.files if ".env" in path.split("/")), None):
            advice = "It may hold keys, so remove it on the skill's Files tab, and save the team again."
            raise Refused.at(Place(f"{SKILLS}/{skill.name}/{path}"), advice)
    document = spec.model_copy(update={"skills": list(map(embedded.embed, inside))}).document()
    data = writer.write(document, prefers_blocks=True).encode()
    if inside and len(data) > MAX_BYTES:
        raise Refused.at(
            Place(TEAM_FILE),
            f"It would be too large to import, because it must hold {join_names([s.name for s in inside])}. "
            "A skill stays in this file if a folder would alter it, as one with both A.txt and a.txt.",
        )
    return data


def _reads_back_from_folder(skill: Skill) -> bool:
    """Not if it has a skill within it, a file that imports leave out, or paths that some disks refuse."""
    found = trees.find_skills(replace(sources.from_files(skill.files), name=skill.name)).skills
    is_distinct = len({path.casefold() for path in skill.files}) == len(skill.files)
    fits = all(len(part.encode()) <= _MAX_NAME_BYTES for path in skill.files for part in path.split("/"))
    return is_distinct and fits and [each.skill.hash for each in found] == [skill.hash]


def _parts(name: str, cases: Sequence[Case]) -> Iterator[str]:
    """The set as one file or, if that would be too large to read, as several."""
    document = EvalFile(name=name, cases=list(cases)).document()
    for _, files in evals.file_lists(document, ()):
        for file in files:
            file["path"] = f"{CASE_FILES}/{file.pop('hash')}"
    text = writer.write(document, prefers_blocks=True)
    if len(cases) > 1 and evals.is_too_large(document, text):
        yield from _parts(name, cases[: len(cases) // 2])
        yield from _parts(name, cases[len(cases) // 2 :])
    else:
        yield text


def _listed(folder: Path) -> set[str]:
    """The listing may come from anyone's repository, so it counts only for what an export could write."""
    with suppress(MissingFile):
        lines = decode(folders.on_disk(folder).read(LISTING)).split("\n")
        return {
            line
            for line in lines
            if line == TEAM_FILE
            or (line.startswith((f"{SKILLS}/", f"{EVALS}/")) and ".." not in line.split("/"))
        }
    return set()


def _write_listing(folder: Path, names: set[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / LISTING).write_bytes(
        "".join([_LISTING_HEAD, *(f"{name}\n" for name in sorted(names))]).encode()
    )


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _is_plainly_inside(folder: Path, name: str) -> bool:
    """Whether no link is on the way, through which a write or a removal would reach another file."""
    return (folder / name).resolve() == folder.resolve() / name


def _obstacles(folder: Path, names: list[str], replaceable: set[str]) -> Iterator[Issue]:
    for name in [*names, LISTING]:
        place = Place(str(folder / name))
        if not _is_plainly_inside(folder, name):
            yield Issue.in_file(place, "It is behind a link, and an export writes through none.")
        elif (folder / name).is_file() and name not in replaceable and name != LISTING:
            yield Issue.in_file(
                place, "No export wrote this file. Move it, or add --replace to overwrite it."
            )


def _is_eval_file(name: str) -> bool:
    return name == ONLY_EVALS or name.startswith(f"{EVALS}/")


def _set_name(path: Path) -> str:
    with suppress(Refused):  # An import reports it.
        return evals.from_path(path).check().name
    return ""


def _read_twice(folder: Path, copies: Mapping[str, str]) -> Iterator[Issue]:
    for name, set_name in copies.items():
        yield Issue.in_file(
            Place(str(folder / name)),
            f"This file of yours also holds the eval set “{set_name}”, so an import would read two. "
            "Move it, or add --replace to remove it.",
        )


def _remove(folder: Path, name: str) -> bool:
    """Remove a file, and the folders that this leaves empty. Say whether there was one."""
    if not (_is_plainly_inside(folder, name) and (folder / name).is_file()):
        return False
    (folder / name).unlink()
    with suppress(OSError):  # The first folder that is not empty ends this.
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()
    return True


def _own_files(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    skills = {"/".join(name.split("/")[:2]) for name in files if name.startswith(f"{SKILLS}/")}

    def under(name: str) -> Iterator[str]:
        paths = (path.relative_to(folder) for path in (folder / name).rglob("*") if path.is_file())
        return (path.as_posix() for path in paths if trees.IGNORED_NAMES.isdisjoint(path.parts))

    found = {*filter(_is_yaml, under(EVALS)), *(path for name in skills for path in under(name))}
    return sorted((found | ({ONLY_EVALS} if (folder / ONLY_EVALS).is_file() else set())) - files.keys())
