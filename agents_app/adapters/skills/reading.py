"""Building one skill from its files, and checking their paths, sizes and contents."""

import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from agents_app.adapters.files.issues import Refused, refusing_unreadable
from agents_app.adapters.files.text import UnreadableFile, decode
from agents_app.adapters.skills import manifest, rules
from agents_app.engine.issues import Issue, Place
from agents_app.engine.log.content import MAX_RESULT_LENGTH
from agents_app.engine.skills.package import (
    MANIFEST,
    MAX_SMALL_BYTES,
    RULES,
    Files,
    Skill,
    is_pdf_or_docx,
    is_script,
)
from agents_app.engine.text import clean_text, join_names, shorten

MAX_BYTES = 200_000_000
MAX_FILES = 2000
MAX_PARSED_BYTES = 500_000  # SKILL.md and rules.yaml
MAX_PATH_LENGTH = 200
NO_FILES = Files.of({})

_SPELLINGS = {"skill.md": MANIFEST, "rules.yaml": RULES, "rules.yml": RULES}
_MENTION = re.compile(r"(?<![\w/.-])(?:\./)?((?:references|assets|scripts)/[\w./-]{1,200}\.\w+)")
_OUTSIDE = re.compile(r"(?<![\w/.-])(?:\.\./)++[\w./-]{1,200}\.md\b")


@dataclass(frozen=True)
class FoundSkill:
    skill: Skill
    warnings: list[Issue]


def read(uploaded: Mapping[str, bytes], folder: str = "", kept: Files = NO_FILES) -> FoundSkill:
    """Build a skill. `folder` is the name of its own folder, if it has one. Raises Refused.

    `uploaded` is added to `kept`, the files of a stored version. A large skill reads few of those.
    """
    given = Files.of(uploaded)
    check_sizes([info.size for info in given.listing.values()])
    given = given.renamed(_normalize_paths(uploaded, kept))
    added = Files.on_demand(filter(_is_cleaned, given), lambda path: _cleaned(path, given[path]))
    warnings = []
    if MANIFEST in added and added.listing[MANIFEST] != given.listing[MANIFEST]:
        warnings.append(_warning(MANIFEST, "It is stored as UTF-8, with no byte-order mark and no CRLF."))
    added = given | added
    files = kept | (Files.of(dict(added)) if added.size <= MAX_SMALL_BYTES else added)
    check_sizes([info.size for info in files.listing.values()])
    _check_paths(files)
    texts = _texts(files)
    with refusing_unreadable(MANIFEST):
        head = manifest.read(texts[MANIFEST], folder)
    skill = Skill(head.name, head.description, head.instructions, rules.read(texts), files, texts)
    warnings += [_warning(MANIFEST, message, line) for line, message in head.warnings]
    return FoundSkill(skill, [*warnings, *_check_contents(skill)])


def check_sizes(sizes: Collection[int]) -> None:
    """Raises Refused if files of these sizes are too many or too large for one skill."""
    if len(sizes) > MAX_FILES:
        raise _refusal(MANIFEST, f"The skill has {len(sizes):,} files, past the limit of {MAX_FILES:,}.")
    if sum(sizes) > MAX_BYTES:
        raise _refusal(MANIFEST, f"The skill is larger than the limit of {MAX_BYTES // 10**6} MB.")


def text_of(skill: Skill, path: str, limit: int) -> str | None:
    """None if the file is missing, is not text, or has more than `limit` bytes. It may be fetched."""
    if path not in skill.files or skill.files.listing[path].size > limit:
        return None
    if path in skill.texts or not skill.is_large or is_pdf_or_docx(path):
        return skill.texts.get(path)
    return _text(path, skill.files[path])


def checked_path(path: str) -> str:
    """The path as it is stored. Raises UnreadableFile unless it stays in its folder on any system."""
    tidy = unicodedata.normalize("NFC", path.replace("\\", "/"))
    if tidy.startswith("/") or ".." in tidy.split("/") or re.match(r"[A-Za-z]:", tidy):
        raise UnreadableFile("The path leads out of its folder.")
    if re.search("[\x00-\x1f\x7f\ud800-\udfff]", tidy):
        raise UnreadableFile("The path holds a character that no file name may.")
    return posixpath.normpath(tidy)


def is_manifest(path: str) -> bool:
    return posixpath.basename(path).lower() == MANIFEST.lower()


def _is_cleaned(path: str) -> bool:
    """Rules and Markdown are stored as clean UTF-8, so a skill's hash does not depend on the editor."""
    return path == RULES or path.lower().endswith(".md")


def _cleaned(path: str, data: bytes) -> bytes:
    return data if (text := _text(path, data)) is None else text.encode()


def _normalize_paths(uploaded: Iterable[str], kept: Files) -> dict[str, str]:
    """Each path as it was typed, by the path that it is stored under."""
    files: dict[str, str] = {}
    for typed in uploaded:
        try:
            path = checked_path(typed)
        except UnreadableFile as error:
            raise _refusal(typed, error.message) from None
        path = _SPELLINGS.get(path.lower(), path)
        if path == "." or len(path) > MAX_PATH_LENGTH:
            raise _refusal(typed, f"A path has 1 to {MAX_PATH_LENGTH} characters.")
        if path in files or path in kept:
            raise _refusal(typed, f"It clashes with {path}.")
        files[path] = typed
    return files


def _check_paths(files: Files) -> None:
    for path in files:
        folder = path
        while folder := posixpath.dirname(folder):
            if folder in files:
                raise _refusal(path, f"It clashes with {folder}.")
    if MANIFEST not in files:
        raise _refusal(MANIFEST, "A skill needs this file.")


def _texts(files: Files) -> dict[str, str]:
    paths = list(files)
    if files.size > MAX_SMALL_BYTES:
        needed = {MANIFEST, RULES}
        with suppress(Refused):  # The rules are read again, and refused then.
            output = rules.read_stored(_text(RULES, files.get(RULES, b"")) or "").output
            needed |= {output.template, output.checklist}
        paths = [path for path in paths if path in needed or is_script(path)]
    texts = ((path, _text(path, files[path])) for path in paths if not is_pdf_or_docx(path))
    return {path: text for path, text in texts if text is not None}


def _text(path: str, data: bytes) -> str | None:
    """None if the file is not text. Raises Refused for SKILL.md and rules.yaml, which must be."""
    is_parsed = path in (MANIFEST, RULES)
    try:
        text = decode(data, MAX_PARSED_BYTES if is_parsed else MAX_BYTES)
    except UnreadableFile as error:
        if is_parsed:
            raise _refusal(path, error.message, error.line) from None
        return None
    return None if "\0" in text and not is_parsed else clean_text(text)


def _check_contents(skill: Skill) -> Iterator[Issue]:
    if not skill.instructions:
        yield _warning(MANIFEST, "It has no instructions below its fields.")
    if RULES in skill.files and not skill.rules.document():
        yield _warning(RULES, "It holds no rule, so nothing is enforced.")
    mentioned = dict.fromkeys(_MENTION.findall(skill.instructions))
    if missing := [path for path in mentioned if path not in skill.files]:
        yield _warning(MANIFEST, f"It mentions {join_names(missing)}, which the skill does not have.")
    if outside := list(dict.fromkeys(_OUTSIDE.findall(skill.instructions))):
        yield _warning(
            MANIFEST, f"It mentions {join_names(outside)}. A model can load nothing outside the skill."
        )
    # What is wrong with a document is found when it is indexed.
    binary = [path for path in skill.files if path not in skill.texts and path not in skill.paged]
    yield from _on_files(binary, "It is not UTF-8 text: it is kept, but no model can load it.")
    # Files under scripts/ are read by programs and not by models.
    for_models = {path: text for path, text in skill.texts.items() if not path.startswith("scripts/")}
    long = [
        path for path, text in for_models.items() if len(text) > MAX_RESULT_LENGTH and path not in skill.paged
    ]
    yield from _on_files(long, f"A model gets only its first {MAX_RESULT_LENGTH:,} characters. Split it.")


def _on_files(paths: list[str], message: str) -> Iterator[Issue]:
    """One warning for all, so that a folder of pictures does not bury the others."""
    if paths:
        others = f" The same goes for {join_names(paths[1:])}." if paths[1:] else ""
        yield _warning(paths[0], message + others)


def _warning(path: str, message: str, line: int | None = None) -> Issue:
    return Issue.in_file(Place(path, line), message, "warning")


def _refusal(path: str, message: str, line: int | None = None) -> Refused:
    return Refused.at(Place(shorten(clean_text(path), MAX_PATH_LENGTH), line), message)
