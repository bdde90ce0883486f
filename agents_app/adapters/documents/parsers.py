"""The process that parses PDF, DOCX and HTML. `extraction.Extractor` starts it and speaks to it.

A request is a line of JSON followed by a file's bytes, and its answer is a line of JSON.
"""

import json
import logging
import re
import resource
import signal
import sys
import unicodedata
from io import BytesIO
from zipfile import ZipFile

import mammoth
from pypdf import PageObject, PdfReader
from pypdf.errors import LimitReachedError

from agents_app.adapters.documents import formats, pages
from agents_app.adapters.documents.formats import Limits, UnreadableDocument
from agents_app.adapters.documents.markup import DocumentText
from agents_app.engine.media import MediaType
from agents_app.engine.text import clean_text

_LOCKED = "It needs a password. Save a copy without one."
_SCANNED = "It has no text, as happens when pages are scanned. Run text recognition (OCR) on it first."
_DAMAGED = "It is damaged, or is not the kind of file that its name says."

# Word keeps an encrypted DOCX in a stream of this name, inside a file of its older format.
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
# Stands for a page break while the text is HTML. XML cannot hold this character, so no document has it.
_BREAK_MARK = "\uffff"
# LibreOffice puts a page break inside the heading or the list item that begins the next page.
_BREAK_AFTER_MARKER = re.compile(rf"(?m)^(#+ |- |\d+\. ){_BREAK_MARK}")
# Typesetting leaves these in a word that looks ordinary, and a guard's pattern would miss that word.
_SOFT_HYPHEN = re.compile("\xad\n?")
_LIGATURE_OR_RADICAL = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")


def read_pdf(data: bytes, limits: Limits) -> list[str]:
    reader = PdfReader(BytesIO(data))
    # A PDF that only restricts printing or copying opens with an empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise UnreadableDocument("locked", _LOCKED)
    pages.check_page_count(len(reader.pages), limits)
    texts, length, is_damaged = [], 0, not reader.pages
    for page in reader.pages:
        try:
            texts.append(_page_text(page))
        except (MemoryError, LimitReachedError):
            raise
        except Exception:  # One broken page does not cost the others. It counts as a page without text.
            texts.append("")
            is_damaged = True
        pages.check_length(length := length + len(texts[-1]), limits)
    if not length:
        raise (
            UnreadableDocument("damaged", _DAMAGED) if is_damaged else UnreadableDocument("scanned", _SCANNED)
        )
    return texts


def read_docx(data: bytes, limits: Limits) -> list[str]:
    if not data.startswith(b"PK") and _ENCRYPTED_PACKAGE in data:
        raise UnreadableDocument("locked", _LOCKED)
    # `zipfile` never unpacks more than a member's declared size.
    if sum(member.file_size for member in ZipFile(BytesIO(data)).infolist()) > limits.unpacked:
        message = f"Unpacked, it is larger than the limit of {limits.unpacked / 1e6:g} MB."
        raise UnreadableDocument("too_large", message)
    html = mammoth.convert_to_html(
        BytesIO(data),
        style_map="br[type='page'] => hr",
        include_embedded_style_map=False,
        convert_image=mammoth.images.img_element(lambda image: {}),
    ).value
    text = DocumentText().of(re.sub("(<hr />)+", _BREAK_MARK, html))
    if "<img" in html and not text.replace(_BREAK_MARK, "").strip():
        raise UnreadableDocument("scanned", _SCANNED)
    text = _BREAK_AFTER_MARKER.sub(rf"{_BREAK_MARK}\1", text)
    return pages.paginate(re.sub(f"\n?{_BREAK_MARK}\n?", pages.PAGE_BREAK, text), limits)


def read_html(data: bytes, limits: Limits) -> list[str]:
    return pages.paginate(DocumentText().of(MediaType(formats.HTML).decode(data)), limits)


def _page_text(page: PageObject) -> str:
    """The page's own text, and then what was filled into its form fields, which a PDF keeps apart."""
    lines = [page.extract_text().strip()]
    for annotation in page.annotations or ():
        field = annotation.get_object()
        if isinstance(field, dict) and field.get("/FT") == "/Tx" and isinstance(field.get("/V"), str):
            lines.append(f"{field.get('/TU') or field.get('/T', '')}: {field['/V']}")
    return "\n".join(lines).strip()


def _as_typed(text: str) -> str:
    text = _SOFT_HYPHEN.sub("", clean_text(text))
    return _LIGATURE_OR_RADICAL.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


_READERS = {formats.PDF: read_pdf, formats.DOCX: read_docx, formats.HTML: read_html}


def _answer(media_type: str, data: bytes, limits: Limits) -> dict[str, object]:
    try:
        return {"pages": [_as_typed(page) for page in _READERS[media_type](data, limits)]}
    except UnreadableDocument as error:
        return {"code": error.code, "message": error.message}
    except LimitReachedError:
        return {"code": "too_large", "message": "A part of it is too large to unpack."}
    except MemoryError:
        raise
    except Exception:  # On a malformed file, a parser can raise anything.
        return {"code": "damaged", "message": _DAMAGED}


def serve(limits: Limits) -> None:
    """Answer requests until the input ends. Past a limit the process dies, even if its parent is gone."""
    logging.disable()  # pypdf logs each flaw that it repairs.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (limits.memory, limits.memory))
    while line := sys.stdin.buffer.readline():
        media_type, size = json.loads(line)
        signal.setitimer(signal.ITIMER_PROF, limits.seconds)
        try:
            answer = json.dumps(_answer(media_type, sys.stdin.buffer.read(size), limits))
        except MemoryError:
            signal.raise_signal(signal.SIGKILL)  # as the system itself ends a process for want of memory
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.write(answer + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    serve(Limits(**json.loads(sys.argv[1])))
