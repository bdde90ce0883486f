"""Building the search index of a skill's documents, once for all processes.

Whoever needs an index takes its lease, builds it in a file, and stores that file in the database. Each
machine then keeps a copy in its data folder. If a builder is killed, its lease runs out and the next one
starts again, without parsing any file twice. Everything here blocks, so none of it may run on an event loop.
"""

import math
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

from django.conf import settings
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from agents_app.adapters.documents import extraction, formats, index
from agents_app.adapters.documents.formats import UnreadableDocument
from agents_app.engine.skills.package import Skill
from agents_app.engine.text import join_names, to_json
from agents_app.models import SkillIndex, SkillIndexPart
from agents_app.runtime import database, extractions
from agents_app.runtime.extractions import Reader

# Nobody waits for one file of a skill as they do for an attachment, so it may take longer.
LIMITS = replace(extraction.DEFAULT_LIMITS, seconds=300)
MAX_CHARACTERS = 200_000_000  # in one index
KEPT_INDEXES = 5  # of one skill. An older version's is built again if a team still needs it.
COPY_LIFETIME = timedelta(days=7)  # of an unused file in the data folder
LEASE = timedelta(seconds=10)
REPORT_INTERVAL = 1.0  # seconds between a builder's reports, each of which renews its lease
POLL_INTERVAL = 0.1
PART_BYTES = 4_000_000


class _Interrupted(Exception):
    """The builder's time is up, or its lease has gone to another."""


def key_of(skill: Skill) -> str:
    documents = [(path, skill.files.listing[path].hash) for path in skill.documents]
    return sha256(to_json([index.FORMAT, documents]).encode()).hexdigest()


def request(skill: Skill) -> SkillIndex:
    """The row of the skill's index. A worker soon builds one that is not finished."""
    key = key_of(skill)
    new = {"skill_name": skill.name, "skill_hash": skill.hash, "files": len(skill.documents)}
    rows = SkillIndex.objects.filter(pk=key)
    return rows.first() or database.write(lambda: rows.get_or_create(key=key, defaults=new)[0])


def unattended() -> QuerySet[SkillIndex]:
    return SkillIndex.objects.filter(Q(lease_until=None) | Q(lease_until__lt=Now()), finished=None)


def finish(skill: Skill, seconds: float = math.inf) -> SkillIndex:
    """Build the index, or wait for whoever does. After `seconds`, return it unfinished."""
    deadline = time.monotonic() + seconds
    while not (row := request(skill)).finished and time.monotonic() < deadline:
        if not _Builder(skill, row.key, deadline).run():
            database.release()
            time.sleep(POLL_INTERVAL)
    return row


def local_copy(skill: Skill) -> Path | None:
    """The index's file, if this machine has it."""
    with suppress(FileNotFoundError):
        (path := _folder() / key_of(skill)).stat()
        path.touch()  # marks it as in use
        return path
    return None


def fetch(skill: Skill) -> Path:
    """The index's file, once it has been built or copied from the database."""
    while not (path := local_copy(skill)):
        parts = list(finish(skill).parts.order_by("number").values_list("pk", flat=True))
        # The index may be deleted meanwhile, as an old one. It is then built again.
        with suppress(SkillIndexPart.DoesNotExist), _scratch_file() as scratch:
            with scratch.open("wb") as file:
                file.writelines(zlib.decompress(SkillIndexPart.objects.get(pk=pk).data) for pk in parts)
            if parts:
                scratch.replace(_folder() / key_of(skill))
    return path


def pages_of(skill: Skill, path: str, reader: Reader | None = None) -> Sequence[str]:
    """The pages of one of the skill's files. Raises UnreadableDocument."""
    if reader is None:
        with Reader(LIMITS) as own:
            return pages_of(skill, path, own)
    digest = skill.files.listing[path].hash
    # The name nearly always tells the type, which saves fetching a file whose text is known.
    if not (text := reader.known(digest, formats.type_by_name(path) or "")):
        data = skill.files[path]
        media_type = formats.media_type(path, data)
        if media_type.startswith("image/") and not media_type.endswith("+xml"):  # An SVG is text.
            raise UnreadableDocument("unsupported", "It is a picture, and a skill's pictures are not read.")
        text = reader.read(path, digest, data)
        extractions.commit(list(reader.parsed.values()))
        reader.parsed.clear()
    if text.error_code:
        raise UnreadableDocument(cast(formats.Code, text.error_code), text.error)
    return list(text.pages)


class _Builder:
    def __init__(self, skill: Skill, key: str, deadline: float) -> None:
        self._skill, self._key, self._deadline = skill, key, deadline
        self._owner = uuid4()
        self._row = SkillIndex.objects.filter(pk=key, lease_owner=self._owner)
        self._reported = time.monotonic()
        self._files_read = self._pages = self._characters = 0
        self._problems: list[dict[str, str]] = []

    def run(self) -> bool:
        """Return False if another builder has the lease."""
        free = unattended().filter(pk=self._key)
        claim = partial(free.update, lease_owner=self._owner, lease_until=Now() + LEASE)
        if not (free.exists() and database.write(claim)):
            return False
        try:
            with _scratch_file() as scratch:
                self._write(scratch)
                self._store(scratch)
                scratch.replace(_folder() / self._key)
        except _Interrupted:
            database.write(partial(self._row.update, lease_owner=None, lease_until=None))
        return True

    def _write(self, path: Path) -> None:
        with Reader(LIMITS, self._report) as reader, index.Writer(path, self._report) as writer:
            for file in self._skill.documents:
                if pages := self._read(file, reader):
                    writer.add(file, pages)
                self._pages += len(pages)
                self._files_read += 1
                self._report()
            writer.finish()

    def _read(self, file: str, reader: Reader) -> Sequence[str]:
        """A file's pages. One that cannot be read is noted, and has none."""
        try:
            pages = pages_of(self._skill, file, reader)
            if self._characters + (length := sum(map(len, pages))) > MAX_CHARACTERS:
                message = f"The skill's documents pass the limit of {MAX_CHARACTERS:,} characters with it."
                raise UnreadableDocument("too_large", message)
        except UnreadableDocument as error:
            self._problems.append({"path": file, "code": error.code, "message": error.message})
            return []
        self._characters += length
        if length and (blank := [str(number) for number, page in enumerate(pages, 1) if not page]):
            message = f"These of its pages have no text, and may be scanned: {join_names(blank, 10)}."
            self._problems.append({"path": file, "code": "blank_pages", "message": message})
        return pages

    def _store(self, path: Path) -> None:
        parts = SkillIndexPart.objects.filter(index=self._key)

        def add(part: SkillIndexPart) -> None:
            self._update()
            parts.filter(number__gte=part.number).delete()  # A builder that was killed may have left some.
            parts.bulk_create([part])

        with path.open("rb") as file:
            for number, data in enumerate(iter(partial(file.read, PART_BYTES), b"")):
                part = SkillIndexPart(index_id=self._key, number=number, data=zlib.compress(data, 1))
                database.write(partial(add, part), is_large=True)
        database.write(self._finish, is_large=True)

    def _finish(self) -> None:
        self._update(finished=Now())
        others = SkillIndex.objects.filter(skill_name=self._skill.name).exclude(finished=None)
        old = list(others.order_by("-finished").values_list("pk", flat=True)[KEPT_INDEXES:])
        SkillIndex.objects.filter(pk__in=old).delete()

    def _report(self) -> None:
        now = time.monotonic()
        if now > min(self._reported + REPORT_INTERVAL, self._deadline):
            self._reported = now
            database.write(self._update)
        if now > self._deadline:
            raise _Interrupted

    def _update(self, **fields: Any) -> None:
        progress = {"files_read": self._files_read, "pages": self._pages, "problems": self._problems}
        if not self._row.update(lease_until=Now() + LEASE, **progress, **fields):
            raise _Interrupted


@contextmanager
def _scratch_file() -> Iterator[Path]:
    """A path for a new index. Unused ones make room for it, and so does what a killed process has left."""
    (folder := _folder()).mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > COPY_LIFETIME.total_seconds():
                path.unlink()
    scratch = folder / f"{uuid4().hex}.new"
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


def _folder() -> Path:
    return Path(settings.DATA_DIR, "indexes")
