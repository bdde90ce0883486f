"""Making a case from a session: its messages, decisions, starting state and tool results."""

from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from agents_app.engine.commands import Refused, TooLate
from agents_app.engine.evals.cases import MAX_TURNS, Case, CaseFile, Decision, RecordedCall, ResultFile, Turn
from agents_app.engine.evals.checks import AgreesWith, AnyCheck
from agents_app.engine.evals.turns import ObservedTurn, approvals_in, observe
from agents_app.engine.files.references import File
from agents_app.engine.log import events, fold, scopes
from agents_app.engine.team.builtin_tools import FILE_READERS, SET_STATE, WRITE_FILE
from agents_app.engine.team.spec import LOAD_RESOURCE, SEARCH_SKILL, TeamSpec
from agents_app.engine.text import canonical, shorten
from agents_app.engine.trace.spans import Trace


def case_from(spec: TeamSpec, trace: Trace, name: str = "", expect: Sequence[AnyCheck] = ()) -> Case:
    """`expect` is for the last turn. Without any, each turn must agree with its answer. Raises Refused."""
    if trace.state.status == "running":
        raise TooLate("This session is still running. Wait until its turn has ended.", "session")
    if not (observed := observe(trace)):
        raise Refused("This session has no message yet.", "session")
    if len(observed) > MAX_TURNS:
        raise Refused(
            f"This session has {len(observed):,} turns, and a case may have {MAX_TURNS}.", "session"
        )
    try:
        return _case(spec, trace, observed, name, expect)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refused(
            f"This session does not fit in a case, by its {first['loc'][0]}. {first['msg']}", "session"
        ) from None


def _case(
    spec: TeamSpec, trace: Trace, observed: list[ObservedTurn], name: str, expect: Sequence[AnyCheck]
) -> Case:
    awaits_approval = len(trace.state.pending) > len(trace.state.questions)
    turns = []
    for turn in observed:
        is_last = turn is observed[-1]
        is_answered = turn.answer.strip() and not (
            turn.failure or turn.error or (is_last and awaits_approval)
        )
        checks: list[AnyCheck] = list(expect) if is_last else []
        if is_answered and not expect:
            checks = [AgreesWith(agrees_with=turn.answer)]
        turns.append(_turn(turn, trace, checks))
    at_start = scopes.lasting(fold.fold(trace.entries[: observed[0].start]).values)
    return Case(
        name=shorten(name.strip() or observed[0].message.strip() or observed[0].files[0].name, 200),
        state=scopes.differing(at_start, spec.state),
        user=trace.state.end_user,
        turns=turns,
        recorded=_without_repeats(list(_recorded_calls(spec, trace))),
    )


def _turn(turn: ObservedTurn, trace: Trace, expect: list[AnyCheck]) -> Turn:
    decisions = list(_decisions(turn, trace))
    approve = not decisions or any(decision.approve for decision in decisions)
    are_plain = all(decision == Decision(on=decision.on, approve=approve) for decision in decisions)
    return Turn(
        message=turn.message,
        files=[CaseFile(name=file.name, hash=file.hash) for file in turn.files],
        approve=approve,
        decisions=[] if are_plain else decisions,
        expect=expect,
    )


def _decisions(turn: ObservedTurn, trace: Trace) -> Iterator[Decision]:
    for pending_id, subject in approvals_in(turn, trace).items():
        match answer := trace.outcome(trace.waits[pending_id]):
            case events.ApprovalDecided():
                yield Decision(
                    on=subject, approve=answer.approved, reason=answer.reason, arguments=answer.arguments
                )
            case events.MessageReceived():
                yield Decision(on=subject, approve=False, reason=answer.text)


def _recorded_calls(spec: TeamSpec, trace: Trace) -> Iterator[RecordedCall]:
    """A call that an eval withheld has no result to record. Its error is also why its turn was aborted."""
    withheld = {entry.event.reason for entry in trace.entries if isinstance(entry.event, events.TurnAborted)}
    # These built-in tools stay within the session or read a skill, so they run again.
    rerun = {SET_STATE.name, WRITE_FILE.name, *FILE_READERS, SEARCH_SKILL, LOAD_RESOURCE} - {
        each.name for each in (*spec.tools, *spec.agents)
    }
    return (call for call in _finished_calls(trace) if call.error not in withheld and call.tool not in rerun)


def _finished_calls(trace: Trace) -> Iterator[RecordedCall]:
    for seq, span in sorted(trace.ended_by.items(), key=lambda item: item[1].start):
        match trace.entry(span.start).event, trace.entry(seq).event:
            case events.ToolStarted(tool=tool, arguments=arguments), events.CallFinished() as finished:
                yield RecordedCall(
                    tool=tool,
                    arguments=arguments,
                    result=finished.result if finished.error is None else None,
                    error=finished.error,
                    state=finished.changes,
                    files=_result_files(finished.files),
                )
            case _, events.RemoteReplied(text=text, error=error, asks=asks, files=files):
                result = text if error is None else None
                yield RecordedCall(
                    tool=span.frame.agent, result=result, error=error, asks=asks, files=_result_files(files)
                )


def _result_files(files: Sequence[File]) -> list[ResultFile]:
    return [ResultFile(name=file.name, hash=file.hash, fetched=file.origin == "fetched") for file in files]


def _without_repeats(calls: list[RecordedCall]) -> list[RecordedCall]:
    """A call's last result is given again as often as needed, so it is enough to keep it once."""
    kept: list[RecordedCall] = []
    last: dict[tuple[str, str], RecordedCall | None] = {}  # None once an earlier result has differed from it
    for call in reversed(calls):
        key = call.tool, canonical(call.arguments)
        if last.get(key) != call:
            last[key] = None if key in last else call
            kept.append(call)
    return kept[::-1]
