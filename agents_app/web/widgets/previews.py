"""The dialog that previews a stored file, and the file's download."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import get_conditional_response

from agents_app.adapters.documents.extraction import is_parsed
from agents_app.adapters.files import delimited
from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.files.references import File
from agents_app.runtime.sessions import downloads, files
from agents_app.web.widgets.files import Chip

TABLES = ("text/csv", "text/tab-separated-values")
# A table's preview shows its start. The download has the rest.
MAX_ROWS, MAX_COLUMNS, MAX_TABLE_LENGTH = 200, 50, 200_000


def preview(request: HttpRequest, file: File, chip: Chip, page: int) -> HttpResponse:
    """A picture, a table, or one page of the text that models read. Nothing in the file is run or loaded."""
    context: dict[str, Any] = {"file": file, "chip": chip}
    pages = files.pages_of(file)
    if file.type in TABLES and (rows := _table(pages))[1:]:
        # Rows of one cell above a wider one are the sheet's title.
        top = next((number for number, row in enumerate(rows[:-1]) if any(row[1:])), 0)
        context |= {"title": "\n".join(row[0] for row in rows[:top]), "heading": rows[top]}
        context |= {"rows": rows[top + 1 : MAX_ROWS + 1], "is_cut": _is_cut(pages, rows)}
    elif pages:
        number = min(max(page, 1), len(pages))
        context |= {"text": pages[number - 1], "page": number, "pages": len(pages)}
        is_extract = is_parsed(file.type, files.keeps_markup(file))
        context |= {"is_markdown": file.type == "text/markdown", "is_extract": is_extract}
    return render(request, "sessions/dialogs/file.html", context)


def download(request: HttpRequest, file: File) -> HttpResponse:
    """Always a download. An <img> element shows a picture all the same."""
    etag = f'"{file.hash}"'
    response = get_conditional_response(request, etag) or downloads.response(file)
    response["ETag"] = etag
    return response


def _table(pages: Sequence[str]) -> list[list[str]]:
    """The first rows, all with the same number of cells."""
    delimiter, text = delimited.find_delimiter("".join(pages)[:MAX_TABLE_LENGTH], _regularity)
    rows: list[list[str]] = []
    with suppress(UnreadableFile):  # A quotation mark that is never closed ends the table.
        rows.extend(row.cells for row in islice(delimited.split(text, delimiter), MAX_ROWS + 2))
    width = min(max(map(len, rows), default=0), MAX_COLUMNS)
    return [(row + [""] * width)[:width] for row in rows]


def _regularity(rows: list[delimited.Row]) -> tuple[int, int]:
    """The best delimiter gives most rows the same number of cells."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _is_cut(pages: Sequence[str], rows: list[list[str]]) -> bool:
    is_long = len(rows) > MAX_ROWS + 1 or sum(map(len, pages)) > MAX_TABLE_LENGTH
    return is_long or len(rows[0]) == MAX_COLUMNS
