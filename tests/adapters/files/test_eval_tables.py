"""Eval cases from CSV, as spreadsheets save it."""

import pytest

from agents_app.adapters.files import eval_tables, evals
from agents_app.adapters.files.issues import Refused

CLEAN = """\
Name,Question,Expected,Tools,state.tier,Max cost,Notes
late,"Hello, can I return it; or not?",30 days,"look_up, refund",gold,0.05,
two lines,"Say ""hi""
twice",007,,2,,ask Sam
"""
CASES = [
    {
        "name": "late",
        "state": {"tier": "gold"},
        "message": "Hello, can I return it; or not?",
        "expect": [{"contains": "30 days"}, {"calls": "look_up"}, {"calls": "refund"}, {"max_cost": 0.05}],
    },
    {
        "name": "two lines",
        "state": {"tier": 2},
        "message": 'Say "hi"\ntwice',
        "expect": [{"contains": "007"}],
    },
]
SEMICOLONS = """\
Name;Question;Expected;Tools;state.tier;Max cost;Notes
late;"Hello, can I return it; or not?";30 days;look_up, refund;gold;0,05;
two lines;"Say ""hi""
twice";007;;2;;ask Sam
"""


def read(text, encoding="utf-8"):
    return evals.from_upload("returns.csv", text.encode(encoding)).check().document()["cases"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (SEMICOLONS, "utf-8"),
        (f"```csv\n{CLEAN.replace('0.05', '5.0E-02')}```\n", "utf-8"),
        (f"sep=;\n{SEMICOLONS}", "utf-8"),
        (SEMICOLONS.replace(";", "\t").replace("it\t", "it;"), "utf-16"),
        (f"Questions,,,,,,\n,,,,,,\n{CLEAN},,,,,,\n\n", "utf-8"),
        (f"Returns, for May\n\n{SEMICOLONS}", "utf-8"),
        (CLEAN.replace("Name,", " NAME , ").replace("late,", " late , ").rstrip(), "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, encoding):
    assert read(text, encoding) == CASES


def test_a_single_column_keeps_its_commas_and_warns_that_nothing_is_checked():
    found = evals.from_upload("a.csv", b"message\nHello, you\nWell, well\n")
    assert [case.turns[0].message for case in found.check().cases] == ["Hello, you", "Well, well"]
    assert [note.severity for note in found.notes] == ["note", "warning"]


def test_columns_that_are_not_known_are_mapped_by_hand():
    table = eval_tables.read("Mai\nFrage;Antwort;Kunde\nWie lange, bitte?;30 Tage;Sam\nUnd dann?;nie\n")
    assert (table.columns, table.header_row) == (["Frage", "Antwort", "Kunde"], 2)
    assert eval_tables.guess_mapping(table) == ["", "", ""]
    found = eval_tables.convert("a.csv", table, "A", ["message", "not_contains", "state_key"])
    assert found.check().document()["cases"][0] == {
        "name": "Wie lange, bitte?",
        "state": {"Kunde": "Sam"},
        "message": "Wie lange, bitte?",
        "expect": [{"not_contains": "30 Tage"}],
    }


def test_the_headings_that_people_write_are_known():
    table = eval_tables.read("Customer's question;Should mention;Must not say;Customer id;User\na;b;c;d;e\n")
    assert eval_tables.guess_mapping(table) == ["message", "contains", "not_contains", "", ""]


def test_a_long_expected_answer_is_judged_and_an_order_number_is_not_a_check():
    table = eval_tables.read(f"input,answer,order,Contains 2\nHi,{'word ' * 20},1042,a\n")
    assert eval_tables.guess_mapping(table) == ["message", "agrees_with", "", "contains"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "The file is empty."),
        ("message,contains\n", "only one row"),
        ("a,b\n1,2\n", "returns.csv:1: error: No column is the user's message."),
        ('message,contains\nHi,a\n"Oh,b\nMore,c\n', "A quotation mark in row 3 is never closed."),
        ("message,contains\nHi,a\nWell, well,b\nOh,c\n", "Row 3 has more cells than the header in row 1."),
        (
            "message,contains\n\n,a\n",
            "returns.csv:3: error: Row 3, column “message”: the message is missing.",
        ),
        ("message,regex\nHi,(\n", "Row 2, column “regex”: “(” is not valid"),
        ("message,max model calls\nHi,1.000\n", "“1.000” could be thousands or a decimal."),
        ("message,max model calls\nHi,2.5\n", "column “max model calls”: “2.5” must be"),
        ("message,approve\nHi,maybe\n", "Row 2, column “approve”: “maybe” is neither yes nor no."),
        ("message,state\nHi,gold\n", "“gold” is not a JSON object"),
        ("PK\x03\x04", "This is a workbook."),
        ("message\n" + "Hi\n" * 5001, "5,001 rows, and the limit is 5,000"),
        ("message\n" + "x" * 140_000, "A cell in row 2 is longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_table_is_refused_with_its_row_and_column(text, message):
    with pytest.raises(Refused) as refusal:
        read(text)
    assert message in str(refusal.value)
