"""Splitting text into rows and cells, whichever delimiter a spreadsheet saved it with."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from agents_app.adapters.files.text import UnreadableFile

_DELIMITERS = ",;\t|"
_DELIMITER_LINE = re.compile(r'"?sep=(.)"?[,;]*\n', re.IGNORECASE)  # Excel's way to name the delimiter
_SAMPLE_LENGTH = 100_000  # of the text from which the delimiter is chosen


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: list[str]


def find_delimiter(text: str, fit: Callable[[list[Row]], tuple[int, ...]]) -> tuple[str, str]:
    """The delimiter that the text names, or else the one whose rows `fit` rates highest, and the table."""
    if named := _DELIMITER_LINE.match(text):
        return named[1], text[named.end() :]
    return max(_DELIMITERS, key=lambda each: fit(list(split(text[:_SAMPLE_LENGTH], each)))), text


def split(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not empty, without the empty cells at their ends. Raises UnreadableFile."""
    number = 0
    parser = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, record in enumerate(parser, 1):
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(number, cells)
    except csv.Error:
        limit = f"{csv.field_size_limit():,} characters"
        message = f"A cell in row {number + 1} is longer than {limit}. Is a quotation mark not closed?"
        raise UnreadableFile(message, number + 1) from None
