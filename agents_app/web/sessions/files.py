"""A session's files on its pages: the dialog that previews one, and its download."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import get_conditional_response
from django.views.decorators.http import require_safe

from agents_app.adapters.documents.extraction import is_parsed
from agents_app.engine.files.references import File
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import cache, downloads, files
from agents_app.web.sessions.rendering import parse_int
from agents_app.web.widgets.files import chip

TABLES = ("text/csv", "text/tab-separated-values")
DELIMITERS = ",;\t"
# A table's preview shows its start. The download has the rest.
MAX_ROWS, MAX_COLUMNS, MAX_TABLE_LENGTH = 200, 50, 200_000


@require_safe
def preview(request: HttpRequest, session_id: UUID) -> HttpResponse:
    """A picture, a table, or one page of the text that models read. Nothing in the file is run or loaded."""
    file = _find(request, session_id)
    assert request.resolver_match
    with cache.borrow(session_id) as log:
        shown = chip(session_id, log.state, file, request.resolver_match.namespace)
    context: dict[str, Any] = {"file": file, "chip": shown}
    pages = files.pages_of(file)
    if file.type in TABLES and (rows := _table(pages))[1:]:
        # Rows of one cell above a wider one are the sheet's title.
        top = next((number for number, row in enumerate(rows[:-1]) if any(row[1:])), 0)
        context |= {"title": "\n".join(row[0] for row in rows[:top]), "heading": rows[top]}
        context |= {"rows": rows[top + 1 : MAX_ROWS + 1], "is_cut": _is_cut(pages, rows)}
    elif pages:
        number = min(max(parse_int(request.GET.get("page")), 1), len(pages))
        context |= {"text": pages[number - 1], "page": number, "pages": len(pages)}
        is_extract = is_parsed(file.type, files.keeps_markup(file))
        context |= {"is_markdown": file.type == "text/markdown", "is_extract": is_extract}
    return render(request, "sessions/dialogs/file.html", context)


@require_safe
def download(request: HttpRequest, session_id: UUID) -> HttpResponse:
    """Always a download. An <img> element shows a picture all the same."""
    file = _find(request, session_id)
    etag = f'"{file.hash}"'
    response = get_conditional_response(request, etag) or downloads.response(file)
    response["ETag"] = etag
    return response


def _find(request: HttpRequest, session_id: UUID) -> File:
    name, digest = request.GET.get("name", ""), request.GET.get("hash", "")
    if (file := downloads.find(caller_of(request), session_id, name, digest)) is None:
        raise Http404("The session has no such file.")
    return file


def _table(pages: Sequence[str]) -> list[list[str]]:
    """The first rows, split by the delimiter that gives most of them the same number of cells."""

    def regularity(rows: list[list[str]]) -> tuple[int, int]:
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    text = "".join(pages)[:MAX_TABLE_LENGTH]
    rows = max((list(islice(_rows(text, each), MAX_ROWS + 2)) for each in DELIMITERS), key=regularity)
    width = min(max(map(len, rows), default=0), MAX_COLUMNS)
    return [(row + [""] * width)[:width] for row in rows]


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    with suppress(csv.Error):  # A quotation mark that is never closed ends the table.
        yield from filter(any, csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))


def _is_cut(pages: Sequence[str], rows: list[list[str]]) -> bool:
    is_long = len(rows) > MAX_ROWS + 1 or sum(map(len, pages)) > MAX_TABLE_LENGTH
    return is_long or len(rows[0]) == MAX_COLUMNS
