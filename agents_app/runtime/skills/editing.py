"""Changes to a skill. Each is stored as its next version."""

from collections.abc import Mapping

from django.db import transaction

from agents_app import models
from agents_app.adapters.files.findings import Finding, Place, Refused
from agents_app.adapters.skills import manifest, patterns, reading
from agents_app.engine.skills.package import MANIFEST
from agents_app.runtime.skills import registry


def create(name: str, description: str, pattern: str) -> models.Skill:
    """Raises Refused."""
    starter = patterns.starter(pattern)
    text = manifest.write(name, description or starter.description, starter.instructions)
    return registry.store(reading.read({**starter.files, MANIFEST: text.encode()}).skill).version.skill


@transaction.atomic
def change(row: models.Skill, seen: str, changes: Mapping[str, bytes | None]) -> registry.Stored:
    """Write files, or with None remove them. `seen` is the hash that the editor was shown. Raises Refused."""
    row = models.Skill.objects.select_for_update().get(pk=row.pk)
    files = dict(registry.latest(row).files)
    before = registry.content(row.name, seen).files if row.versions.filter(hash=seen).exists() else {}
    for path, data in changes.items():
        if files.get(path) not in (before.get(path), data):
            message = (
                f"Someone has changed it meanwhile, in v{row.number}. Save again to replace their change."
            )
            raise Refused([Finding(Place(path), message)])
    kept = {path: data for path, data in {**files, **changes}.items() if data is not None}
    skill = reading.read(kept, row.name).skill
    if skill.name != row.name:
        raise Refused([Finding(Place(MANIFEST), "Teams know a skill by its name, so that cannot change.")])
    return registry.store(skill)
