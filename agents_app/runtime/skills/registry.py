"""Storing, editing and reading skills. Every change is stored as a new version."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from threading import Lock

from cachetools import LRUCache, cached
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from agents_app import models
from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import manifest, patterns, reading, rules
from agents_app.engine.issues import Issue, Place
from agents_app.engine.log.events import CallFinished, Entry, SkillPreloaded
from agents_app.engine.skills.package import MANIFEST, RULES, Rules, Skill
from agents_app.models import SkillFile, SkillVersion
from agents_app.runtime import blobs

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


def create(name: str, description: str, pattern: str) -> models.Skill:
    """Create a skill from a pattern's starter files. Raises Refused."""
    starter = patterns.starter(pattern)
    text = manifest.write(name, description or starter.description, starter.instructions)
    return store(reading.read({**starter.files, MANIFEST: text.encode()}).skill).version.skill


@transaction.atomic
def change(row: models.Skill, seen_hash: str, changes: Mapping[str, bytes | None]) -> Stored:
    """Write files, or remove those given as None. `seen_hash` is the version being edited. Raises Refused."""
    row = models.Skill.objects.select_for_update().get(pk=row.pk)
    files = dict(latest(row).files)
    before = content(row.name, seen_hash).files if row.versions.filter(hash=seen_hash).exists() else {}
    for path, data in changes.items():
        if files.get(path) not in (before.get(path), data):
            message = (
                f"Someone has changed it meanwhile, in v{row.number}. Save again to replace their change."
            )
            raise Refused([Issue.in_file(Place(path), message)])
    kept = {path: data for path, data in {**files, **changes}.items() if data is not None}
    skill = reading.read(kept, row.name).skill
    if skill.name != row.name:
        raise Refused(
            [Issue.in_file(Place(MANIFEST), "Teams know a skill by its name, so that cannot change.")]
        )
    return store(skill)


def delete(row: models.Skill) -> None:
    """Hide the skill and free its name. Teams keep the versions that they have pinned."""
    models.Skill.objects.filter(pk=row.pk).update(deleted=timezone.now())


@cached(LRUCache(CACHED_BYTES, getsizeof=lambda skill: 2 * skill.size), lock=Lock())
def content(name: str, digest: str) -> Skill:
    """Read a version that exists. A hash identifies its content, so the cache is never out of date."""
    version = SkillVersion.objects.filter(hash=digest).earliest("pk")
    files = version.files.values_list("path", "blob__data")
    return reading.read({path: bytes(data) for path, data in files}, name).skill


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
    hashes = {path: blobs.hash_of(data) for path, data in skill.files.items()}
    blobs.store({hashes[path]: data for path, data in skill.files.items()})
    SkillFile.objects.bulk_create(
        SkillFile(version=version, path=path, blob_id=digest) for path, digest in hashes.items()
    )
    return version
