"""Reading eval cases from CSV, as spreadsheets save it. Each row is a case with one message.

`read` gives the columns and rows, `guess_mapping` says what each column seems to hold, and `convert` makes
the cases from a mapping, which a person may have corrected.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from agents_app.adapters.files.delimited import Row, find_delimiter, split
from agents_app.adapters.files.folders import is_zip
from agents_app.adapters.files.issues import FoundEvals, Refused
from agents_app.adapters.files.text import UnreadableFile, decode, unfenced
from agents_app.engine.evals import cases
from agents_app.engine.evals.cases import InvalidEvals
from agents_app.engine.issues import Issue, Place
from agents_app.engine.text import clean_text, from_json, json_or_text, shorten

SUFFIXES = (".csv", ".tsv")
MAX_COLUMNS = 200

_MAX_ROWS_ABOVE_HEADER = 20
_MAX_PHRASE_LENGTH = 40  # a longer expected answer is unlikely to be given word for word
_MAX_ERRORS = 20

_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1", "approve"), True)
_YES_OR_NO |= dict.fromkeys(("no", "n", "false", "0", "reject"), False)


def _names(cell: str) -> list[str]:
    return [name for name in re.split(r"(?:[\s,;|→]|-?>)+", cell) if name]


def _number(cell: str) -> float:
    digits = cell.strip("$ ")
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        raise ValueError(f"“{cell}” could be thousands or a decimal. Leave out the separator, or add a 0.")
    if not re.fullmatch(r"(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", digits, re.IGNORECASE):
        raise ValueError(f"“{shorten(cell, 60)}” is not a number such as 6 or 0.05.")
    return float(digits.replace(",", "."))


def _yes_or_no(cell: str) -> bool:
    if cell.casefold() not in _YES_OR_NO:
        raise ValueError(f"“{shorten(cell, 60)}” is neither yes nor no.")
    return _YES_OR_NO[cell.casefold()]


def _json_object(cell: str) -> dict[str, Any]:
    try:
        if isinstance(value := from_json(cell), dict):
            return value
    except ValueError:
        pass
    raise ValueError(f'“{shorten(cell, 60)}” is not a JSON object such as {{"tier": "gold"}}.')


class Target(NamedTuple):
    """What a column can be read as: a field of the case, or a check."""

    label: str
    headings: str = ""  # that suggest it besides its own key, separated by commas
    parse: Callable[[str], Any] = str  # raises ValueError
    is_check: bool = True


TARGETS = {
    "name": Target("The case's name", "case, case name, test, test case, title, id", is_check=False),
    "message": Target(
        "The user's message",
        "question, questions, input, prompt, query, request, user, 问题, 消息",
        is_check=False,
    ),
    "simulated_user": Target("A brief for a simulated user", "persona", is_check=False),
    "approve": Target("Whether approvals are given", "approval, approved", _yes_or_no, is_check=False),
    "state": Target("The starting state, as JSON", "", _json_object, is_check=False),
    "state_key": Target("A state key, named by the column", "", json_or_text, is_check=False),
    "contains": Target(
        "The answer contains it",
        "must contain, must say, must include, must mention, includes, keyword, keywords",
    ),
    "not_contains": Target(
        "The answer does not contain it",
        "must not contain, must not say, must not include, must not mention, does not contain, forbidden",
    ),
    "equals": Target("The answer equals it", "exact, exact answer"),
    "matches": Target("The answer matches this pattern", "pattern, regex"),
    "similar_to": Target("The answer has similar words", "similar"),
    "agrees_with": Target(
        "A judge finds that the answer agrees with it",
        "expected, expected answer, expected output, expected response, answer, reference, reference answer, "
        "ideal, ground truth, 答案, 期望",
    ),
    "judge": Target("A judge finds that this holds", "criterion, criteria, rubric"),
    "calls": Target("These tools are called", "tool, tools, expected tool, expected tools", _names),
    "never_calls": Target("These tools are never called", "must not call, forbidden tools", _names),
    "delegates_to": Target("These agents are given work", "agent, expected agent", _names),
    "order": Target("These tools and agents come in this order", "", _names),
    "max_model_calls": Target("At most this many model calls", "", _number),
    "max_cost": Target("It costs at most this many dollars", "", _number),
    "max_seconds": Target("It takes at most this many seconds", "", _number),
}
_ONE_COLUMN_ONLY = ("name", "message", "simulated_user", "approve", "state")
_STATE_HEADING = re.compile(r"state\s*[.:]\s*", re.IGNORECASE)
_SPEAKER = re.compile(r"^(customer|client|user)( ?s)? (?=message|question|input|prompt|query|request)")
# A column named "order" far more often holds an order's number than a sequence of tools.
_BY_HEADING = {
    heading: key
    for key, target in TARGETS.items()
    for heading in (key.replace("_", " "), *target.headings.split(", "))
    if heading not in ("", "order")
} | {"call order": "order", "tool order": "order"}


@dataclass(frozen=True)
class Table:
    """Each row has one cell for each column. Empty rows, and any above the header, are left out."""

    columns: list[str]
    rows: list[Row]
    header_row: int


def read(data: bytes | str) -> Table:
    """Raises UnreadableFile."""
    if isinstance(data, bytes) and is_zip(data):
        raise UnreadableFile("This is a workbook. Save the sheet as “CSV UTF-8” and try again.")
    delimiter, text = find_delimiter(clean_text(unfenced(decode(data))), _fit)

    # The row that is added here goes missing if a quote is never closed, which the parser lets pass.
    *rows, last = split(f"{text}\nend", delimiter)
    if last.cells != ["end"]:
        raise UnreadableFile(f"A quotation mark in row {last.number} is never closed.", last.number)
    if not rows:
        raise UnreadableFile("The file is empty.")
    header = _header(rows)
    below = [row for row in rows if row.number > header.number]
    width = len(header.cells)
    if not below:
        raise UnreadableFile("The file has only one row. It needs a header, and a row for each case.")
    if width > MAX_COLUMNS:
        raise UnreadableFile(f"The file has {width:,} columns, and the limit is {MAX_COLUMNS}.")
    if len(below) > cases.MAX_CASES:
        raise UnreadableFile(f"The file has {len(below):,} rows, and the limit is {cases.MAX_CASES:,}.")
    if wide := next((row for row in below if len(row.cells) > width), None):
        message = (
            f"Row {wide.number} has more cells than the header in row {header.number}. "
            f"Give each column a heading, and put text that holds “{delimiter}” in quotes."
        )
        raise UnreadableFile(message, wide.number)
    columns = [" ".join(cell.split()) or f"Column {n}" for n, cell in enumerate(header.cells, 1)]
    padded = [Row(row.number, row.cells + [""] * (width - len(row.cells))) for row in below]
    return Table(columns, padded, header.number)


def _header(rows: list[Row]) -> Row:
    """The row with the most headings that are known, or else the first that is as wide as most rows."""
    widths = sorted(len(row.cells) for row in rows)
    usual = widths[len(widths) // 2]
    return max(
        rows[:_MAX_ROWS_ABOVE_HEADER],
        key=lambda row: (_known_headings(row) * (len(row.cells) >= usual), len(row.cells) >= usual),
    )


def _fit(rows: list[Row]) -> tuple[int, bool, int]:
    """How well a delimiter splits a file. `csv.Sniffer` is misled by the commas in people's sentences."""
    if not rows:
        return 0, False, 0
    header = _header(rows)
    width = len(header.cells)
    fits = all(len(row.cells) <= width for row in rows if row.number > header.number)
    return _known_headings(header), fits and width > 1, -header.number if fits else -len(rows) - header.number


def _known_headings(row: Row) -> int:
    return sum(bool(_target_of(cell)) for cell in row.cells)


def _target_of(heading: str) -> str:
    if _STATE_HEADING.match(heading):
        return "state_key"
    # A number at the end is dropped, so that "Contains 2" is a second column of the same kind.
    words = re.findall(r"[^\W_]+", heading[:100].casefold())
    plain = " ".join(words[:-1] if words[1:] and words[-1].isdigit() else words)
    plain = _SPEAKER.sub("", plain).replace("should ", "must ")
    return _BY_HEADING.get(plain, "")


def guess_mapping(table: Table) -> list[str]:
    """For each column, a key of `TARGETS`, or "" to leave the column out."""
    mapping: list[str] = []
    for index, heading in enumerate(table.columns):
        key = _target_of(heading)
        is_phrase = all(len(row.cells[index]) <= _MAX_PHRASE_LENGTH for row in table.rows)
        if key == "agrees_with" and is_phrase and "agrees" not in heading.casefold():
            key = "contains"
        mapping.append("" if key in _ONE_COLUMN_ONLY and key in mapping else key)
    return mapping


def convert(label: str, table: Table, name: str, mapping: Sequence[str] | None = None) -> FoundEvals:
    """Make a case of each row. Without a mapping, one is guessed and reported in a note. Raises Refused."""
    header, notes = Place(label, table.header_row), []
    if mapping is None:
        mapping = guess_mapping(table)
        pairs = zip(table.columns, mapping, strict=True)
        used = ", ".join(
            f"“{shorten(column, 40)}” {f'as {key}' if key else 'is left out'}" for column, key in pairs
        )
        notes.append(Issue.in_file(header, f"The columns are read like this: {used}.", "note"))
    if error := _check_mapping(table, mapping):
        raise Refused([*notes, Issue.in_file(header, error)])
    if not any(TARGETS[key].is_check for key in mapping if key):
        message = "No column is a check, so a case fails only if its turn does."
        notes.append(Issue.in_file(header, message, "warning"))

    documents, errors = [], list[Issue]()
    for row in table.rows:
        document, row_errors = _case(table.columns, mapping, row)
        documents.append(document)
        errors += [Issue.in_file(Place(label, row.number), error) for error in row_errors]
        if len(errors) >= _MAX_ERRORS:
            break
    if errors:
        raise Refused(errors)
    return FoundEvals(
        {"name": name, "cases": documents},
        lambda path: Place(label, table.rows[int(path[1])].number) if path[1:] else header,
        notes,
    )


def _check_mapping(table: Table, mapping: Sequence[str]) -> str | None:
    if len(mapping) != len(table.columns) or not set(mapping) <= {"", *TARGETS}:
        return "The mapping does not fit the file's columns."
    if "message" not in mapping:
        return "No column is the user's message. Choose one, or give one the heading “message”."
    if repeated := next((key for key in _ONE_COLUMN_ONLY if mapping.count(key) > 1), None):
        return f"Only one column can be “{TARGETS[repeated].label}”."
    return None


def _case(columns: Sequence[str], mapping: Sequence[str], row: Row) -> tuple[dict[str, Any], list[str]]:
    """The row as a case of our own format, and its errors."""
    case: dict[str, Any] = {"state": {}, "expect": []}
    errors = []
    for column, key, cell in zip(columns, mapping, row.cells, strict=True):
        if not key or not (cell or key == "message"):
            continue
        try:
            fields = _fields(key, column, cell)
            # Each cell is checked by itself, so that an error can name its column.
            cases.parse_case({"message": "Any.", **fields})
        except ValueError as error:
            errors.append(f"Row {row.number}, column “{shorten(column, 40)}”: {error}")
        except InvalidEvals as error:
            detail = error.issues[0].detail
            errors.append(f"Row {row.number}, column “{shorten(column, 40)}”: “{shorten(cell, 60)}” {detail}")
        else:
            case["expect"] += fields.pop("expect", [])
            case["state"] |= fields.pop("state", {})
            case |= fields
    return case, errors


def _fields(key: str, column: str, cell: str) -> dict[str, Any]:
    """What one cell adds to its case. Raises ValueError."""
    if not cell:
        raise ValueError("the message is missing.")
    value = TARGETS[key].parse(cell)
    if key == "state_key":
        return {"state": {_STATE_HEADING.sub("", column, count=1): value}}
    if not TARGETS[key].is_check:
        return {key: value}
    is_one_check_each = isinstance(value, list) and key != "order"
    return {"expect": [{key: each} for each in (value if is_one_check_each else [value])]}
