"""The case that is selected on a run's page: one run from each side, their answers and their checks."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

from django.http import QueryDict

from agents_app.engine.evals.cases import Case
from agents_app.engine.evals.turns import observe
from agents_app.engine.trace.spans import Trace
from agents_app.models import Attempt, EvalRun, ExperimentCase
from agents_app.runtime.evals.experiments import MAX_ANSWER_LENGTH
from agents_app.runtime.evals.results import CaseResult
from agents_app.runtime.sessions import store
from agents_app.web import diffs
from agents_app.web.evals.diagnoses import DiagnosisView

MAX_SHOWN_LENGTH = 4_000  # of an answer; its session has the rest
MIN_SHARED = 0.3  # of two answers' text. With less in common nearly every word would be marked, so none is.

Marked = list[tuple[bool, str]]  # the pieces of an answer, each with whether the other answer lacks it


@dataclass
class ShownSide:
    arm: str
    name: str
    attempts: list[Attempt]
    attempt: Attempt  # the one that is shown
    turn_count: int

    @property
    def failed_checks(self) -> int:
        return sum(check.passed is False for check in self.attempt.checks)

    @cached_property
    def answers(self) -> dict[int, str]:
        """By the turn's number. The attempt itself keeps only the start of one answer."""
        attempt = self.attempt
        if not attempt.has_result:
            return {}
        if attempt.session_id and (self.turn_count > 1 or len(attempt.answer) >= MAX_ANSWER_LENGTH):
            with suppress(store.Unreadable):
                turns = observe(Trace.of(list(store.read(attempt.session_id))))
                return {number: turn.answer for number, turn in enumerate(turns, 1)}
        # The judge's own verdict chose which answer was kept, even if it has been overruled since.
        failed = (
            c.turn for c in attempt.checks if not (c.overruled.judge_passed if c.overruled else c.passed)
        )
        return {min(failed, default=self.turn_count): attempt.answer}


class Answer(NamedTuple):
    side: ShownSide
    pieces: Marked | None  # None if the turn was not reached, or its answer is no longer kept


@dataclass
class SelectedCase:
    result: CaseResult
    names: tuple[str, str]
    query: QueryDict  # may name an attempt for each arm

    @cached_property
    def case(self) -> Case:
        return ExperimentCase.objects.get(pk=self.result.id).spec

    @cached_property
    def candidate(self) -> ShownSide:
        """By default, the two runs that are shown are ones that show the case's change."""
        wanted = ("passed",) if self.result.change == "better" else ("failed", "error", "passed")
        return self._side(EvalRun.CANDIDATE, self.names[0], self.result.runs, wanted)

    @cached_property
    def baseline(self) -> ShownSide | None:
        wanted = ("failed",) if self.result.change == "better" else ("passed", "failed", "error")
        attempts = self.result.baseline_runs
        return self._side(EvalRun.BASELINE, self.names[1], attempts, wanted) if attempts else None

    @property
    def failed_session(self) -> UUID | None:
        """The candidate's session, if its cause can be looked for."""
        attempt = self.candidate.attempt
        return attempt.session_id if attempt.outcome == Attempt.Outcome.FAILED else None

    @cached_property
    def diagnosis(self) -> DiagnosisView | None:
        return DiagnosisView.latest(self.failed_session) if self.failed_session else None

    @property
    def sides(self) -> list[ShownSide]:
        return [self.baseline, self.candidate] if self.baseline else [self.candidate]

    @property
    def turns(self) -> list[tuple[str, list[Answer]]]:
        """Each message, with each side's answer."""
        shown = []
        for number, turn in enumerate(self.case.turns, 1):
            texts = [side.answers.get(number) for side in self.sides]
            pairs = zip(self.sides, _with_differences(texts), strict=True)
            attached = f"[{', '.join(file.name for file in turn.files)}]" if turn.files else ""
            shown.append((f"{turn.message} {attached}".strip(), [Answer(*pair) for pair in pairs]))
        return shown

    def _side(self, arm: str, name: str, attempts: list[Attempt], outcomes: tuple[str, ...]) -> ShownSide:
        named = [each for each in attempts if str(each.pk) == self.query.get(arm)]
        likely = [each for outcome in outcomes for each in attempts if each.outcome == outcome]
        return ShownSide(arm, name, attempts, [*named, *likely, *attempts][0], len(self.case.turns))


def _with_differences(answers: list[str | None]) -> list[Marked | None]:
    texts = [text and (text[:MAX_SHOWN_LENGTH] + "…" * (len(text) > MAX_SHOWN_LENGTH)) for text in answers]
    if len(texts) == 2 and texts[0] and texts[1]:
        pieces = diffs.pieces(texts[0], texts[1])
        shared = sum(len(text.strip()) for kind, text in pieces if kind == "same")
        if shared >= MIN_SHARED * min(len(texts[0]), len(texts[1])):
            return [_marked(pieces, "del"), _marked(pieces, "ins")]
    return [None if text is None else [(False, text)] * bool(text) for text in texts]


def _marked(pieces: list[diffs.Piece], own: str) -> Marked:
    """One side of a difference. Changed words that have only a space between them are one mark."""
    kept = [(kind == own, text) for kind, text in pieces if kind in ("same", own)]
    joined = [
        (is_changed or (text == " " and 0 < n < len(kept) - 1 and kept[n - 1][0] and kept[n + 1][0]), text)
        for n, (is_changed, text) in enumerate(kept)
    ]
    return [(key, "".join(text for _, text in run)) for key, run in groupby(joined, lambda piece: piece[0])]
