"""The text of sessions' and skills' files. What took a parser to read is stored beside the file's blob."""

from collections.abc import Sequence
from functools import cached_property, partial

from agents_app.adapters.documents import formats
from agents_app.adapters.documents.extraction import Extractor, is_parsed
from agents_app.adapters.documents.formats import UnreadableDocument
from agents_app.models import Extraction
from agents_app.runtime import blobs, database


class Reader(Extractor):
    """Reads files, and parses none whose text is already known. Never use it inside a write."""

    @cached_property
    def parsed(self) -> dict[tuple[str, str], Extraction]:
        """What it has parsed, by hash and type. Storing that is left to the caller."""
        return {}

    def known(self, digest: str, media_type: str) -> Extraction | None:
        stored = Extraction.objects.filter(blob=digest, type=media_type)
        with database.connected():
            return self.parsed.get((digest, media_type)) or stored.first()

    def read(self, name: str, digest: str, data: bytes, keeps_markup: bool = False) -> Extraction:
        """A file's pages, or why it has none."""
        text = Extraction(blob_id=digest, type=formats.media_type(name, data))
        needs_parser = is_parsed(text.type, keeps_markup)
        if needs_parser and (known := self.known(digest, text.type)):
            return known
        try:
            text.pages = list(self.extract(name, data, keeps_markup).pages)
        except UnreadableDocument as error:
            text.error_code, text.error = error.code, error.message
        if needs_parser:  # Plain text is quicker to decode again than to store.
            self.parsed[digest, text.type] = text
        return text


def store(extractions: Sequence[Extraction]) -> None:
    """Store the text of those blobs that are stored, in the caller's transaction."""
    stored = blobs.hold(each.blob_id for each in extractions)
    rows = [each for each in extractions if each.blob_id in stored]
    Extraction.objects.bulk_create(rows, batch_size=1, ignore_conflicts=True)  # This sets no ids.


def commit(extractions: Sequence[Extraction]) -> None:
    """Like `store`, in a transaction of its own."""
    if extractions:
        database.write(partial(store, extractions), is_large=True)
