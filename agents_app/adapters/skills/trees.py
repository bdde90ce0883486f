"""Finding the skills in a tree of files, and reporting whatever is left out or would be lost."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from agents_app.adapters.files.issues import Refused, refusing_unreadable
from agents_app.adapters.files.text import UnreadableFile, check_size, decode
from agents_app.adapters.skills import manifest, reading
from agents_app.adapters.skills.reading import FoundSkill
from agents_app.engine.issues import Issue, Place
from agents_app.engine.skills.package import MANIFEST, RULES, FileInfo, Files, Rules, Skill
from agents_app.engine.text import join_names

MAX_BYTES = reading.MAX_BYTES
MAX_SKILLS = 1000

RESOURCE_FOLDERS = ("references", "assets", "scripts", "templates", "examples")

# Files that programs leave behind, and .env, which holds keys.
IGNORED_NAMES = frozenset(
    [".git", ".venv", "node_modules", "__pycache__", "__MACOSX", ".DS_Store", "Thumbs.db", ".env"]
)


@dataclass(frozen=True)
class Tree:
    """Files by path. Only those of skills are read, and only once their sizes have been checked."""

    label: str  # the tree's name in messages
    sizes: Mapping[str, int]  # by path
    read: Callable[[str], bytes]  # raises UnreadableFile
    name: str = ""  # of its top folder, if it has one
    notes: list[Issue] = field(default_factory=list)

    def place(self, path: str, line: int | None = None) -> Place:
        return Place(posixpath.join(self.label, path).rstrip("/"), line)


@dataclass
class FoundSkills:
    skills: list[FoundSkill] = field(default_factory=list)
    issues: list[Issue] = field(default_factory=list)  # about files and skills that were left out


def find_skills(tree: Tree, stored: Callable[[str], Skill | None] = lambda name: None) -> FoundSkills:
    """Read every skill in the tree. Raises Refused if the tree as a whole cannot be used.

    A skill that cannot be read is reported, and the others are still read. `stored` finds, by name, the skill
    that an imported one would replace.
    """
    roots = _roots(tree)
    folders, left_out = _folders(tree, roots)
    if error := _check_tree(tree, folders):
        raise Refused([*tree.notes, Issue.in_file(tree.place(""), error)])
    result, first_places = FoundSkills(issues=[*tree.notes, *left_out]), dict[str, tuple[Place, str]]()
    for folder, paths in folders.items():
        try:
            found = _read(tree, folder, paths, stored)
        except Refused as refusal:
            result.issues += _relocate(tree, folder, refusal.issues)
            continue
        skill, place = found.skill, tree.place(folder)
        first_place, first_hash = first_places.setdefault(skill.name, (place, skill.hash))
        if first_place == place:
            warnings = [*_relocate(tree, folder, found.warnings), *roots[folder]]
            result.skills.append(FoundSkill(skill, warnings))
        elif first_hash == skill.hash:
            message = f"The same as {first_place}, so it is taken once."
            result.issues.append(Issue.in_file(place, message, "note"))
        else:
            message = f"It differs from {first_place}, which is also named “{skill.name}” and was taken."
            result.issues.append(Issue.in_file(place, f"{message} To have both, rename one.", "warning"))
    return result


def describe_losses(stored: Skill, new: Skill) -> str:
    """The files and rules that only `stored` has, as a phrase for a message, or ""."""
    files = [path for path in stored.files if path not in new.files and path != MANIFEST]
    kept = set(_each_rule(new.rules))
    rules = [rule for rule in _each_rule(stored.rules) if rule not in kept]
    if RULES in files:
        files.remove(RULES)
        rules = [f"all the rules in {RULES}"]
    return join_names([*rules, *files])


def ignored_note(place: Place) -> Issue:
    return Issue.in_file(place, "Left out: it is no part of a skill.", "note")


def _folders(tree: Tree, roots: Container[str]) -> tuple[dict[str, list[str]], list[Issue]]:
    """The paths in each skill's folder, the least deep folder first, and notes on the rest."""
    ignored = {path: found for path in tree.sizes if (found := _ignored_prefix(path))}
    paths = sorted(tree.sizes.keys() - ignored.keys())
    folders, outside = defaultdict[str, list[str]](list), list[str]()
    for path in paths:
        folder = _nearest(roots, path)
        (outside if folder is None else folders[folder]).append(path)
    notes = [ignored_note(tree.place(path)) for path in dict.fromkeys(ignored.values())]
    if outside:
        message = f"In no skill, so left out: {join_names(outside, limit=3)}."
        notes.append(Issue.in_file(tree.place(""), message, "note"))
    return dict(sorted(folders.items(), key=lambda item: (item[0].count("/"), item[0]))), notes


def _roots(tree: Tree) -> dict[str, list[Issue]]:
    """The skills' folders, each with notes on any SKILL.md inside it, which may be a mere template."""
    manifests = [
        path for path in sorted(tree.sizes) if reading.is_manifest(path) and not _ignored_prefix(path)
    ]
    roots: dict[str, list[Issue]] = {}
    for count, path in enumerate(sorted(manifests, key=lambda path: path.count("/"))):
        folder, outer = posixpath.dirname(path), _nearest(roots, path)
        # Past the limit nothing more is read: each counts as a skill, so that the tree is refused.
        if outer is None or outer == folder or count >= MAX_SKILLS:
            roots.setdefault(folder, [])
        elif reason := _check_nested_skill(tree, path, folder[len(outer) :].lstrip("/")):
            message = f"Kept as a file of the skill around it. {reason}"
            roots[outer].append(Issue.in_file(tree.place(path), message, "note"))
        else:
            roots[folder] = []
            message = "It is a skill of its own, so the skill around it cannot load its files."
            roots[outer].append(Issue.in_file(tree.place(folder), message, "note"))
    return roots


def _check_nested_skill(tree: Tree, path: str, within_outer: str) -> str | None:
    if (top := within_outer.split("/")[0]) in RESOURCE_FOLDERS:
        return f"What lies under {top}/ is that skill's material."
    try:
        check_size(reading.MAX_PARSED_BYTES, tree.sizes[path])
        manifest.read(decode(tree.read(path)), posixpath.basename(within_outer))
    except UnreadableFile as error:
        return f"It cannot be a skill itself: {error.message}"
    return None


def _nearest(roots: Container[str], path: str) -> str | None:
    folder = posixpath.dirname(path)
    while folder and folder not in roots:
        folder = posixpath.dirname(folder)
    return folder if folder in roots else None


def _ignored_prefix(path: str) -> str | None:
    parts = path.split("/")
    return next(
        ("/".join(parts[: index + 1]) for index, part in enumerate(parts) if part in IGNORED_NAMES), None
    )


def _check_tree(tree: Tree, folders: dict[str, list[str]]) -> str | None:
    if not folders:
        return f"There is no {MANIFEST} in it, so it holds no skill."
    if len(folders) > MAX_SKILLS:
        return f"It holds {len(folders):,} skills, past the limit of {MAX_SKILLS:,} for one import."
    if sum(tree.sizes[path] for paths in folders.values() for path in paths) > MAX_BYTES:
        return f"Its skills are larger than the limit of {MAX_BYTES // 10**6} MB for one import."
    return None


def _read(tree: Tree, folder: str, paths: list[str], stored: Callable[[str], Skill | None]) -> FoundSkill:
    reading.check_sizes([tree.sizes[path] for path in paths])
    outer_paths = {path[len(folder) :].lstrip("/"): path for path in paths}

    def read(path: str) -> bytes:
        with refusing_unreadable(path):
            return tree.read(outer_paths[path])

    def read_again(path: str) -> bytes:
        if FileInfo.of(data := read(path)) != listing[path]:
            raise Refused.at(tree.place(outer_paths[path]), "It changed during the import. Try again.")
        return data

    # A large skill is not held in memory, so its files are read once more when they are stored.
    listing = Files.on_demand(outer_paths, read).listing
    files = Files(listing, read_again)
    name = posixpath.basename(folder) or tree.name
    found = reading.read(files, name)
    if (before := stored(found.skill.name)) is None:
        return found
    # A lone SKILL.md is an edit of that file. With other files it is the whole skill, which may lack some.
    others = before.files.without(MANIFEST)
    if len(files) == 1 and others:
        found = reading.read(files, name, kept=others)
        message = (
            f"Only this file was given, so the skill keeps its others: {join_names(list(others))}. "
            "To remove them, use the skill's Files and Rules tabs."
        )
        return replace(found, warnings=[Issue.in_file(Place(MANIFEST), message, "note"), *found.warnings])
    if lost := describe_losses(before, found.skill):
        message = f"This version drops {lost}. To undo that, restore the one before on the Versions tab."
        return replace(found, warnings=[Issue.in_file(Place(MANIFEST), message, "warning"), *found.warnings])
    return found


def _relocate(tree: Tree, folder: str, issues: Iterable[Issue]) -> list[Issue]:
    return [
        replace(each, place=tree.place(posixpath.join(folder, each.place.file), each.place.line))
        for each in issues
    ]


def _each_rule(rules: Rules) -> Iterator[str]:
    for flag in ("preload", "strict", "search"):
        if getattr(rules, flag):
            yield f"“{flag}”"
    for phase in rules.phases:
        yield f"the phase “{phase.name}”"
        if phase.confirm:
            yield f"the checkpoint of “{phase.name}”"
        for answer in (phase.collect or {}).get("properties", ()):
            yield f"the answer “{answer}” in “{phase.name}”"
        for tool in phase.tools:
            yield f"the lock on {tool} until “{phase.name}”"
    output = rules.output
    checks = {"template": output.template, "checklist": output.checklist, "schema": output.answer_schema}
    yield from (f"the {name} rule" for name, value in checks.items() if value)
