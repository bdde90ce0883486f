"""A session's files outside its log: making references to new ones, and storing and reading their bytes.

`prepare` and `pages_of` may parse a document, which takes seconds. Never call them on the engine's loop or
inside a write.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from uuid import UUID

from agents_app.adapters.documents import formats
from agents_app.adapters.documents.extraction import is_parsed
from agents_app.engine.caching import cached_up_to
from agents_app.engine.commands import TooLarge
from agents_app.engine.files import references, texts
from agents_app.engine.files.references import File, NewFile, size_text
from agents_app.engine.log.events import Entry, FilesEvent
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Blob, Extraction, Session, SessionBlob
from agents_app.runtime import blobs, database, extractions

CACHED_BYTES = 50_000_000

# A message with such a file is refused. Any other that cannot be read is kept, and said to be so.
_PAST_A_LIMIT: set[formats.Code] = {"too_many_pages", "too_large", "out_of_time", "out_of_memory"}
# These failures are not stored, because another attempt may find more time or memory.
_TEMPORARY: set[formats.Code] = {"out_of_time", "out_of_memory"}


@dataclass(frozen=True)
class Prepared:
    """New files as events will refer to them, with all that must be stored for that."""

    files: tuple[File, ...] = ()
    contents: dict[str, bytes] = field(default_factory=dict)  # by hash
    extractions: tuple[Extraction, ...] = ()  # those that are not stored yet

    @classmethod
    def together(cls, parts: Sequence["Prepared"]) -> "Prepared":
        return cls(
            tuple(file for part in parts for file in part.files),
            {digest: data for part in parts for digest, data in part.contents.items()},
            tuple(each for part in parts for each in part.extractions),
        )

    def store(self, session_id: UUID) -> None:
        """Store the files for a session, in a transaction that has locked it. Raises TooLarge."""
        if not self.contents:
            return
        sizes = dict(SessionBlob.objects.filter(session=session_id).values_list("blob", "size"))
        sizes |= {file.hash: file.size for file in self.files}
        if len(sizes) > references.MAX_SESSION_FILES:
            raise _session_is_full(f"{len(sizes):,} files", f"{references.MAX_SESSION_FILES:,}")
        if (size := sum(sizes.values())) > references.MAX_SESSION_SIZE:
            raise _session_is_full(f"{size_text(size)} of files", size_text(references.MAX_SESSION_SIZE))
        blobs.store(self.contents)
        extractions.store(self.extractions)
        keep(session_id, self.files)


def check_limits(sizes: Sequence[tuple[str, int]], max_files: int = references.MAX_MESSAGE_FILES) -> None:
    """Raise TooLarge unless files of these names and sizes can come together."""
    if len(sizes) > max_files:
        raise TooLarge(f"That is {len(sizes):,} files, and the limit is {max_files} at a time.", "files")
    for position, (name, size) in enumerate(sizes):
        if size > references.MAX_FILE_SIZE:
            limit = size_text(references.MAX_FILE_SIZE)
            message = f"“{references.clean_name(name)}” is larger than the limit of {limit} for a file."
            raise TooLarge(message, f"files.{position}")
    if sum(size for _, size in sizes) > references.MAX_MESSAGE_SIZE:
        limit = size_text(references.MAX_MESSAGE_SIZE)
        raise TooLarge(f"Together the files are larger than the limit of {limit} at a time.", "files")


def prepare(new_files: Sequence[NewFile], spec: TeamSpec) -> Prepared:
    """Read the files of one message or one result, for a session of this team. Raises TooLarge."""
    is_message = any(new.origin == "attached" for new in new_files)
    limit = references.MAX_MESSAGE_FILES if is_message else references.MAX_RESULT_FILES
    check_limits([(new.name, len(new.data)) for new in new_files], limit)
    described, contents = list[tuple[File, Sequence[str]]](), dict[str, bytes]()
    with extractions.Reader() as reader:
        for position, new in enumerate(new_files):
            name, digest = references.clean_name(new.name), blobs.hash_of(new.data)
            text = reader.read(name, digest, new.data, keeps_markup(new))
            if is_message and text.error_code in _PAST_A_LIMIT:
                raise TooLarge(f"“{name}”: {text.error}", f"files.{position}")
            file = File(
                name=name,
                hash=digest,
                size=len(new.data),
                type=text.type,
                origin=new.origin,
                is_picture=text.type in formats.PICTURES,
                pages=len(text.pages),
                error_code=text.error_code or None,
                error=text.error,
            )
            described.append((texts.with_matches(file, text.pages, spec), texts.first_pages(text.pages)))
            contents[digest] = new.data
            del text  # Otherwise it stays in memory while the next file is read.
    among = max(1, sum(bool(pages) for _, pages in described))
    files = tuple(texts.with_excerpt(file, pages, spec, among) for file, pages in described)
    lasting = (each for each in reader.parsed.values() if each.error_code not in _TEMPORARY)
    return Prepared(files, contents, tuple(lasting))


def keeps_markup(file: File | NewFile) -> bool:
    """Written HTML is read as its source, so that an agent can revise it and guards see all that it holds."""
    return file.origin == "written"


def keep(session_id: UUID, files: Iterable[File]) -> None:
    """Keep these files' blobs for a session. Something else must hold them until the commit."""
    sizes = {file.hash: file.size for file in files}
    rows = [SessionBlob(session_id=session_id, blob_id=digest, size=size) for digest, size in sizes.items()]
    SessionBlob.objects.bulk_create(rows, blobs.BATCH_SIZE, ignore_conflicts=True)


def content_of(file: File) -> bytes:
    """Raises Session.DoesNotExist, because a file's bytes go only with the last session that has them."""
    try:
        with database.connected():
            return blobs.read(file.hash)
    except Blob.DoesNotExist:
        raise Session.DoesNotExist from None


@cached_up_to(CACHED_BYTES, key=lambda file: (file.hash, file.type, keeps_markup(file)))
def pages_of(file: File) -> Sequence[str]:
    """A stored file's whole text. It has no pages if it is a picture or cannot be read."""
    return _pages(file, lambda: content_of(file))


def searched_for(
    spec: TeamSpec, entries: Iterable[Entry], contents: Mapping[str, bytes] | None = None
) -> Iterator[Entry]:
    """A log for another version of its team, whose guards have not seen the files' text yet.

    `contents` are the files' bytes by hash, if they are not stored.
    """

    def pages(file: File) -> Sequence[str]:
        return pages_of(file) if contents is None else _pages(file, lambda: contents[file.hash])

    for entry in entries:
        if isinstance(event := entry.event, FilesEvent) and event.files and spec.all_guards:
            files = tuple(texts.with_matches(file, pages(file), spec) for file in event.files)
            yield entry._replace(event=replace(event, files=files))
        else:
            yield entry


def _pages(file: File, content: Callable[[], bytes]) -> Sequence[str]:
    if not file.pages:
        return ()
    with extractions.Reader() as reader:
        known = reader.known(file.hash, file.type) if is_parsed(file.type, keeps_markup(file)) else None
        text = known or reader.read(file.name, file.hash, content(), keeps_markup(file))
    return tuple(text.pages)


def _session_is_full(amount: str, limit: str) -> TooLarge:
    return TooLarge(f"The session would have {amount}, and the limit is {limit}. Start a new one.", "files")
