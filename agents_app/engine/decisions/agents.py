"""The loop of an LLM agent: ask the model, deal with its reply, ask again."""

from agents_app.engine import events
from agents_app.engine.decisions import attempts, calls, endings
from agents_app.engine.events import Event
from agents_app.engine.expectations import conform, result_schemas
from agents_app.engine.state import ANSWER, Frame, State
from agents_app.engine.team import Team

MOST_CORRECTIONS = 3


def decide(team: Team, state: State, frame: Frame) -> Event | None:
    if successor := frame.successor:
        return endings.like(frame, successor) if successor.ending else None
    if frame.round is None:
        return attempts.decide(team, state, frame)
    if not frame.round.is_complete:
        return calls.decide(team, state, frame)
    if not (frame.calls or frame.round.reply.miss):
        return _answer(team, frame, frame.round.reply.text)
    return (
        calls.take_control(team, state, frame) or _give_up(team, frame) or attempts.decide(team, state, frame)
    )


def _answer(team: Team, frame: Frame, text: str) -> Event:
    if frame.mode == "task":
        return events.QuestionAsked(frame=frame.id)
    output, _ = conform(result_schemas(team, frame), text)
    return endings.done(team, frame, output)


def _give_up(team: Team, frame: Frame) -> Event | None:
    assert frame.round
    for name, rounds in frame.misses.items():
        if len(rounds) > MOST_CORRECTIONS:
            errors = (call.error for call in frame.calls if call.name == name and call.error)
            what = "Its answer" if name == ANSWER else f"Its call to {name}"
            complaint = f"{what} still did not fit the schema after {MOST_CORRECTIONS} corrections"
            return endings.failed(
                frame, f"{frame.agent} gave up. {complaint}: {next(errors, frame.round.reply.miss)}"
            )
    if frame.calls and frame.repeats >= team.spec.limits.identical_calls:
        names = ", ".join(dict.fromkeys(call.name for call in frame.calls))
        repeated = f"{frame.repeats} times in a row with the same arguments and the same result"
        return events.LimitReached(reason=f"{frame.agent} called {names} {repeated}.")
    return None
