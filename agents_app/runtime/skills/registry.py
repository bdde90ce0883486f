"""Storing, editing and reading skills. Every change is stored as a new version."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Length
from django.utils import timezone

from agents_app import models
from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import manifest, patterns, reading, rules
from agents_app.engine.caching import cached_up_to, size_of
from agents_app.engine.issues import Issue, Place
from agents_app.engine.log.events import CallFinished, Entry, SkillPreloaded
from agents_app.engine.skills.package import MANIFEST, MAX_SMALL_BYTES, RULES, FileInfo, Files, Rules, Skill
from agents_app.models import SkillFile, SkillVersion
from agents_app.runtime import blobs, database
from agents_app.runtime.skills import indexing

CACHED_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Stored:
    version: SkillVersion
    is_new: bool  # False if the latest version was the same already


@transaction.atomic
def store(skill: Skill) -> Stored:
    """Store the skill as the next version of its name, unless nothing differs."""
    row, _ = models.Skill.objects.select_for_update().get_or_create(name=skill.name)
    if row.hash == skill.hash:
        return Stored(row.versions.get(number=row.number), is_new=False)
    row.number, row.hash, row.description = row.number + 1, skill.hash, skill.description
    row.save()
    return Stored(_create_version(row, row.number, skill), is_new=True)


@transaction.atomic
def adopt(skill: Skill) -> None:
    """Store a skill that came with a team, without changing the registry's skill of that name."""
    row = models.Skill.objects.filter(name=skill.name).first()
    if row is None:
        store(skill)
    elif not row.versions.filter(hash=skill.hash).exists():
        _create_version(row, None, skill)


def create(
    name: str, description: str, pattern: str, more: Mapping[str, bytes] | None = None
) -> models.Skill:
    """Create a skill from a pattern's starter files, and `more`. Raises Refused."""
    starter = patterns.starter(pattern)
    text = manifest.write(name, description or starter.description, starter.instructions)
    files = Files.of(starter.files) | Files.of(more or {}) | Files.of({MANIFEST: text.encode()})
    return store(reading.read(files).skill).version.skill


@transaction.atomic
def change(row: models.Skill, seen_hash: str, changes: Mapping[str, bytes | None]) -> Stored:
    """Write files, or remove those given as None. `seen_hash` is the version being edited. Raises Refused."""
    row = models.Skill.objects.select_for_update().get(pk=row.pk)
    files = latest(row).files
    is_known = row.versions.filter(hash=seen_hash).exists()
    before = content(row.name, seen_hash).files.listing if is_known else {}
    for path in changes:
        if files.listing.get(path) != before.get(path) and files.get(path) != changes[path]:
            message = (
                f"Someone has changed it meanwhile, in v{row.number}. Save again to replace their change."
            )
            raise Refused([Issue.in_file(Place(path), message)])
    paths = [path for path in changes if changes[path] is not None]
    written = Files.on_demand(paths, lambda path: changes[path] or b"")
    skill = reading.read(written, row.name, kept=files.without(*changes)).skill
    if skill.name != row.name:
        raise Refused(
            [Issue.in_file(Place(MANIFEST), "Teams know a skill by its name, so that cannot change.")]
        )
    return store(skill)


def delete(row: models.Skill) -> None:
    """Hide the skill and free its name. Teams keep the versions that they have pinned."""
    models.Skill.objects.filter(pk=row.pk).update(deleted=timezone.now())


def _memory_of(skill: Skill) -> int:
    held = size_of(skill.texts) + (0 if skill.is_large else skill.size)
    return held + 500 * len(skill.files)


@cached_up_to(CACHED_BYTES, size=_memory_of)
def content(name: str, digest: str) -> Skill:
    """Read a version that exists. A hash identifies its content, so the cache is never out of date."""
    rows = SkillVersion.objects.filter(hash=digest).earliest("pk").files
    sizes = rows.values_list("path", "blob", Length("blob__data"))
    listing = {path: FileInfo(blob, size) for path, blob, size in sizes}
    files = Files(listing, lambda path: _fetch(listing[path].hash))
    if files.size <= MAX_SMALL_BYTES:
        contents = {path: bytes(data) for path, data in rows.values_list("path", "blob__data")}
        files = Files(listing, contents.__getitem__)
    return reading.read({}, name, kept=files).skill


def find_by_hash(digest: str) -> Skill | None:
    name = SkillVersion.objects.filter(hash=digest).values_list("skill__name", flat=True).first()
    return content(name, digest) if name else None


def latest(row: models.Skill) -> Skill:
    return content(row.name, row.hash)


def find(name: str) -> Skill | None:
    """Return the latest version of the skill with this name, if there is one."""
    row = models.Skill.objects.filter(name=name).first()
    return latest(row) if row else None


def latest_rules(rows: Iterable[models.Skill]) -> dict[str, Rules]:
    """Map each skill's name to its latest rules, in one query that reads no other file."""
    names = {row.hash: row.name for row in rows}
    files = SkillFile.objects.filter(path=RULES, version__hash__in=names)
    texts = {
        digest: bytes(data).decode() for digest, data in files.values_list("version__hash", "blob__data")
    }
    return {name: rules.read_stored(texts.get(digest, "")) for digest, name in names.items()}


def count_loads(entries: Iterable[Entry]) -> None:
    steps = (entry.event.skill for entry in entries if isinstance(entry.event, CallFinished | SkillPreloaded))
    loads = Counter(step.skill for step in steps if step and step.kind == "load")
    for name in sorted(loads):
        models.Skill.objects.filter(name=name).update(loads=F("loads") + loads[name])


def _create_version(row: models.Skill, number: int | None, skill: Skill) -> SkillVersion:
    version = row.versions.create(number=number, hash=skill.hash)
    blobs.store(skill.files.renamed({info.hash: path for path, info in skill.files.listing.items()}))
    SkillFile.objects.bulk_create(
        SkillFile(version=version, path=path, blob_id=info.hash) for path, info in skill.files.listing.items()
    )
    if skill.documents:
        indexing.request(skill)
    return version


@database.connected()
def _fetch(digest: str) -> bytes:
    return blobs.read(digest)
