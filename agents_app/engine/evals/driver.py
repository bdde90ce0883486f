"""Taking a session through a case: what the user does next, and at the end, how the session did.

`next_step` reads only the case and the log, so any worker can go on from any point, a fork's included.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from agents_app.engine import commands
from agents_app.engine.evals import consulting
from agents_app.engine.evals.cases import Case, CaseFile, Decision, Turn
from agents_app.engine.evals.checks import Check, Finding, JudgedCheck, with_averages
from agents_app.engine.evals.consulting import Consultation
from agents_app.engine.evals.turns import ObservedTurn, approvals_in, observe
from agents_app.engine.files.references import File
from agents_app.engine.log.events import Event, ModelConsulted
from agents_app.engine.log.state import Pending, State
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.trace.spans import Trace

MAX_SIMULATED_MESSAGES = 10  # in one turn

Outcome = Literal["passed", "failed", "error"]
Attach = Callable[[Sequence[CaseFile]], Sequence[File]]  # gives the references to a turn's files


@dataclass(frozen=True)
class Overruling:
    by: str  # the account's name; empty in local mode
    judge_passed: bool | None  # what the judge had said


@dataclass(frozen=True)
class CheckResult:
    title: str
    passed: bool | None  # None if the check could not be made
    reason: str
    turn: int = 1  # counted from 1
    score: float | None = None
    is_judged: bool = False  # a judge was asked, so a user may overrule it
    overruled: Overruling | None = None

    @property
    def has_judge_verdict(self) -> bool:
        """Whether `reason` is the judge's own, and not the account of why it gave no verdict."""
        return self.is_judged and (self.overruled.judge_passed if self.overruled else self.passed) is not None

    def overrule(self, passed: bool | None, by: str) -> "CheckResult":
        """With None, or with the judge's own verdict, that verdict holds again."""
        judged = self.overruled.judge_passed if self.overruled else self.passed
        if passed in (None, judged):
            return replace(self, passed=judged, overruled=None)
        return replace(self, passed=passed, overruled=Overruling(by, judged))


@dataclass(frozen=True)
class Result:
    checks: list[CheckResult] = field(default_factory=list)
    answer: str = ""  # of the first turn that did not pass, or else of the last
    seconds: float = 0

    @classmethod
    def of_error(cls, reason: str, turn: int = 1) -> "Result":
        return cls([CheckResult("The case could not be run", None, reason, turn)])


def outcome_of(checks: Iterable[CheckResult]) -> Outcome:
    """A run with a check that could not be made is an error, whatever its other checks found."""
    found = {check.passed for check in checks}
    return "error" if None in found else "failed" if False in found else "passed"


def next_step(
    case: Case, spec: TeamSpec, trace: Trace, attach: Attach = lambda files: ()
) -> Iterator[Event] | Consultation | Result:
    """What is due in a session that is not running: the user's events, a model call, or nothing more."""
    state, turns = trace.state, observe(trace, spec)[: len(case.turns)]
    if not turns:
        return say(state, case.turns[0].message, attach(case.turns[0].files))
    turn, is_last = turns[-1], len(turns) == len(case.turns)
    if not is_last and turn.ended and turn.ended < max(state.forks, default=0):
        turn.error = turn.failure = None  # A fork's origin went on after this turn, so the fork does too.
    if not (turn.error or turn.failure):
        if approval := next((each for each in state.pending.values() if each.kind != "question"), None):
            return _decide(case.turns[len(turns) - 1], turn, trace, approval)
        if case.simulated_user and (question := _simulate_user(case, spec, turns, trace)):
            return question
    if turn.error:
        return replace(Result.of_error(turn.error, len(turns)), answer=turn.answer)
    if not (is_last or turn.failure):
        following = case.turns[len(turns)]
        return say(state, following.message, attach(following.files))
    return _check(case, spec, turns, trace)


def say(state: State, text: str, files: Sequence[File] = ()) -> Iterator[Event]:
    """Send a message as the case's user."""
    return commands.send(state, text, sender="end_user" if state.end_user else "staff", files=files)


def _decide(wanted: Turn, turn: ObservedTurn, trace: Trace, pending: Pending) -> Iterator[Event]:
    if pending.kind != "approval":
        # Repeating a call is safe, since none has side effects. The team's own cost limit is kept to.
        return commands.decide(trace.state, pending.id, approve=pending.kind != "budget")
    asked = approvals_in(turn, trace)
    subject = asked[pending.id]
    position = [each for each in asked if asked[each] == subject].index(pending.id)
    given = [decision for decision in wanted.decisions if decision.on == subject][position:]
    decision = given[0] if given else Decision(on=subject, approve=wanted.approve)
    return commands.decide(trace.state, pending.id, decision.approve, decision.reason, decision.arguments)


def _simulate_user(
    case: Case, spec: TeamSpec, turns: Sequence[ObservedTurn], trace: Trace
) -> Consultation | None:
    """The simulated user answers an open question, and in the last turn also an answer that asks one."""
    turn, is_open = turns[-1], bool(trace.state.questions)
    replies = [entry.event for entry in turn.entries if isinstance(entry.event, ModelConsulted)]
    replies = [reply for reply in replies if reply.purpose == "simulated_user"]
    if replies and not replies[-1].is_sent:
        if error := replies[-1].error:
            turn.error = f"The simulated user, {replies[-1].model}, gave no reply. {error}"
        return None
    if len(replies) >= MAX_SIMULATED_MESSAGES:
        if is_open:
            turn.failure = f"The team still had a question after {MAX_SIMULATED_MESSAGES} answers."
        return None
    asks = len(turns) == len(case.turns) and any(mark in turn.answer for mark in "?？؟")
    return consulting.ask_user(spec, case.simulated_user, turns, not is_open) if is_open or asks else None


def _check(case: Case, spec: TeamSpec, turns: Sequence[ObservedTurn], trace: Trace) -> Consultation | Result:
    own = (entry.event for entry in trace.entries[max(trace.state.forks, default=0) : trace.seq])
    verdicts = {event.check: event for event in own if isinstance(event, ModelConsulted)}
    failure, last = turns[-1].failure, len(turns)
    numbered = [(number, check) for number, turn in enumerate(case.turns, 1) for check in turn.expect]
    findings: list[tuple[Check, Finding]] = []
    for position, (number, check) in enumerate(numbered):
        if number > last or (failure and number == last and isinstance(check, JudgedCheck)):
            findings.append((check, Finding(False, f"Not checked, because turn {last} failed.")))
        elif (finding := check.evaluate(turns[number - 1])) is not None:
            findings.append((check, finding))
        elif position in verdicts:
            findings.append((check, consulting.verdict_of(verdicts[position])))
        else:
            assert isinstance(check, JudgedCheck)
            return consulting.ask_judge(spec, check, position, turns[:number])

    results = [CheckResult("Finishes", False, f"The turn failed. {failure}", last)] if failure else []
    for position, (passed, reason, score) in enumerate(with_averages(findings)):
        number, check = numbered[position]
        results.append(CheckResult(check.title, passed, reason, number, score, position in verdicts))
    shown = min((result.turn for result in results if not result.passed), default=last)
    return Result(results, turns[min(shown, last) - 1].answer, sum(turn.seconds for turn in turns))
