"""Eval files: what is read, what is written for git, and the errors that name a file and line."""

import json

import pytest

from agents_app.adapters.files import evals
from agents_app.adapters.files.issues import Refused

RETURNS = """\
format: 1
name: Returns
cases:
  - name: late return
    message: Can I send back order 1042 after 45 days?
    expect:
      - {contains: 1.10}
      - {never_calls: refund}
      - {judge: Declines politely.}
  - name: refund
    state: {tier: gold}
    tools: {refund: {result: {id: R-1}}, notify: {result: null}, bank: {error: 503}}
    turns:
      - message: Refund order 1042.
        approve: false
        expect:
          - {calls: refund, with: {order: 1042}}
          - {equals: R-1, state: refund.id}
          - {similar_to: Your refund is on its way., at_least: 0.5}
      - message: 42
        expect:
"""


def read(text, name="returns.yaml"):
    return evals.from_upload(name, text if isinstance(text, bytes) else text.encode()).check()


def test_a_file_reads_back_the_same_from_its_export_from_json_and_as_windows_saves_it():
    found = read(RETURNS)
    assert found.cases[0].turns[0].expect[0].contains == "1.10"
    assert found.cases[1].turns[1].message == "42"
    assert read(evals.write_evals(found)) == found
    assert read(json.dumps(found.document()), "returns.json") == found
    assert read(RETURNS.replace("\n", "\r\n").encode("utf-16")) == found
    assert "turns" not in found.document()["cases"][0]


def test_names_default_to_the_file_and_the_message():
    found = read("cases: [{message: Hello there}]", "smoke.eval.yaml")
    assert (found.name, found.cases[0].name) == ("smoke", "Hello there")


@pytest.mark.parametrize(
    ("before", "after", "line", "message"),
    [
        ("never_calls:", "never_call:", 8, "Case “late return”, check 2 is of no known kind"),
        ("never_calls:", "never_call:", 8, "Did you mean “never_calls”?"),
        ("{never_calls: refund}", "refund", 8, "must be a mapping such as"),
        ("{never_calls: refund}", "{contains: a, matches: b}", 8, "“matches” is another check."),
        ("{never_calls: refund}", "{matches: (a}", 8, "“matches” is not valid: missing )"),
        ("{never_calls: refund}", "{contains: ''}", 8, "“contains” cannot be empty."),
        ("    message: Can", "    mesage: Can", 5, "Did you mean “message”?"),
        ("with:", "wiht:", 17, "Case “refund”, turn 1, check 1: “wiht” is not a field. Did you mean “with”?"),
        ("equals: R-1, ", "", 18, "“equals” is missing."),
        ("0.5", "50", 19, "“at_least” is not valid"),
        ("message: 42", "message: ' '", 20, "Case “refund”, turn 2: “message” is not valid: it is empty."),
        ("    state: {tier: gold}", "    expect: []", 10, "“expect” belongs inside one of them."),
        ("{result: {id: R-1}}", "{id: R-1}", 12, "stand-in “refund”: “id” is not a field."),
        ("format: 1", "format: 2", 1, "“format” must be 1"),
    ],
)
def test_an_error_names_its_file_line_and_cause(before, after, line, message):
    with pytest.raises(Refused) as refusal:
        read(RETURNS.replace(before, after))
    found = [str(issue) for issue in refusal.value.issues]
    assert any(each.startswith(f"returns.yaml:{line}: error:") and message in each for each in found), found


@pytest.mark.parametrize(
    "text", ["[]", "a", "cases: 3", "cases: [3]", "cases: [{turns: 3}]", "cases: [{tools: {a b: 3}}]"]
)
def test_a_document_of_any_other_shape_is_refused(text):
    with pytest.raises(Refused):
        read(text)
