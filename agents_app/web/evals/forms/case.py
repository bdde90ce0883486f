"""The form for one case."""

from typing import Any

from django import forms

from agents_app.engine.evals import cases
from agents_app.engine.evals.cases import Case, InvalidEvals
from agents_app.web.evals.forms.checks import (
    ChecksField,
    RowEditor,
    StandInsField,
    name_field,
    text_field,
    values_field,
)
from agents_app.web.evals.forms.files import FilesField
from agents_app.web.evals.forms.rows import Document, DocumentForm, Kind, RowsField, RowType
from agents_app.web.widgets.fields import LITERAL


def _approve_field(label: str, yes: str, no: str) -> forms.TypedChoiceField:
    choices = [("True", yes), ("False", no)]
    return forms.TypedChoiceField(label=label, choices=choices, coerce=lambda text: text == "True")


DECISIONS = RowType(
    "decision",
    {
        "decision": Kind(
            "Decision",
            {
                "on": name_field("The tool or agent that waits", "callees"),
                "approve": _approve_field("Decision", "Approve", "Reject"),
                "reason": text_field("Reason", "Optional", required=False),
                "arguments": values_field("With these arguments instead", "argument", "arguments"),
            },
        )
    },
    validate=lambda document: cases.parse_case({"message": "Any.", "decisions": [document]}),
)


def _check_turn(turn: Document) -> None:
    if not (turn["message"].strip() or turn.get("files")):
        raise forms.ValidationError({"message": "Write the user’s message, or remove this turn."})
    cases.parse_case(turn)


TURNS = RowType(
    "turn",
    {
        "turn": Kind(
            "Turn",
            {
                "message": text_field("The user says", "Can I still send back order 1042?", required=False),
                "files": FilesField(),
                "expect": ChecksField(label="Checks"),
                "approve": _approve_field("If the team asks for approval", "Approve it", "Reject it"),
                "decisions": RowsField(DECISIONS, label="Except for these, in order"),
            },
            is_skipped_if_blank=False,
        )
    },
    validate=_check_turn,
)

ROW_TYPES = (*RowEditor.types, TURNS, DECISIONS)


class CaseForm(DocumentForm):
    """Once it is valid, `case` is what it describes."""

    name = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.TextInput({"placeholder": "By default, the start of the first message"}),
    )
    turns = RowsField(
        TURNS,
        label="Conversation",
        required=True,
        initial=[{}],
        at_most=cases.MAX_TURNS,
        error_messages={"required": "A case needs at least one turn."},
    )
    state = values_field(
        "Starting state", "state key", "keys", help_text="The session starts with these over the team’s own."
    )
    user = forms.CharField(
        label="End user",
        required=False,
        widget=forms.TextInput(LITERAL),
        help_text="An id for {session.user}. The case then runs as your customer would, with no account.",
    )
    tools = StandInsField(
        label="Stand-ins",
        help_text="A tool that may have side effects never runs. Calling one with no stand-in is an error.",
    )
    simulated_user = text_field(
        "Simulated user",
        "You want to return order 1042, which came last week.",
        required=False,
        rows=2,
        help_text="With a brief, the judge’s model plays the user and answers the team’s questions.",
    )
    forgets_recorded = forms.BooleanField(label="Forget these results", required=False)

    def __init__(self, data: Any, case: Case | None, files: Any = None) -> None:
        super().__init__(data, files)
        self.recorded = case.document().get("recorded", []) if case else []
        if case:
            self.fill(case.model_dump(mode="json", exclude_defaults=True, exclude={"recorded"}))

    def clean(self) -> None:
        if self.errors:
            return
        document = self.document()
        recorded = [] if document.pop("forgets_recorded") else self.recorded
        try:
            self.case = cases.parse_case({**document, "recorded": recorded})
        except InvalidEvals as error:
            self.add_issues(error)
