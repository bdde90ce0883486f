"""The loop of an LLM agent: ask the model, deal with its reply, ask again."""

from agents_app.engine import events
from agents_app.engine.decisions import attempts, calls, endings
from agents_app.engine.events import Event
from agents_app.engine.expectations import conform, result_schemas
from agents_app.engine.skills import jobs
from agents_app.engine.state import ANSWER, Frame, State
from agents_app.engine.supervision import hooks, release
from agents_app.engine.team import Team
from agents_app.engine.text import shorten
from agents_app.engine.threads import Round

MOST_CORRECTIONS = 3


def decide(team: Team, state: State, frame: Frame) -> Event | None:
    if successor := frame.successor:
        return endings.like(frame, successor) if successor.ending else None
    if frame.round is None:
        return attempts.decide(team, state, frame)
    if frame.round.is_held:
        return release.decide(team, state, frame)
    if review := hooks.review(team.agent(frame.agent), frame):
        return review
    if not frame.round.is_complete:
        return calls.decide(team, state, frame)
    if any(call.busy for call in frame.calls):  # A hook has its result.
        return None
    if not (frame.calls or frame.round.reply.miss):
        return jobs.end(team, state, frame) or _answer(team, frame, frame.round)
    return (
        calls.take_control(team, state, frame) or _give_up(team, frame) or attempts.decide(team, state, frame)
    )


def _answer(team: Team, frame: Frame, answer: Round) -> Event:
    reply = answer.reply
    if reply.guarded == "block":
        return events.FrameEnded(frame=frame.id, ending="declined", error=reply.text)
    if frame.mode == "task":
        return _out_of_steps(frame) or events.QuestionAsked(frame=frame.id)
    if wanted := result_schemas(team, frame):
        return endings.done(team, frame, conform(wanted, reply.text or frame.words_beside_calls())[0])
    return endings.done(team, frame, answer.marked_text or frame.words_beside_calls())


def _out_of_steps(frame: Frame) -> Event | None:
    if frame.steps_left != 0:
        return None
    assert frame.round
    words = f" Its last words: {shorten(text, 2000)}" if (text := frame.round.reply.text) else ""
    return endings.failed(frame, f"{frame.agent} used its {frame.steps} steps without concluding.{words}")


def _give_up(team: Team, frame: Frame) -> Event | None:
    assert frame.round
    for name, rounds in frame.misses.items():
        if len(rounds) > MOST_CORRECTIONS:
            errors = (call.error for call in frame.calls if call.name == name and call.error)
            what = "Its answer" if name == ANSWER else f"Its call to {name}"
            complaint = f"{what} was still not accepted after {MOST_CORRECTIONS} corrections"
            return endings.failed(
                frame, f"{frame.agent} gave up. {complaint}: {next(errors, frame.round.reply.miss)}"
            )
    if frame.calls and frame.repeats >= team.spec.limits.identical_calls:
        names = ", ".join(dict.fromkeys(call.name for call in frame.calls))
        repeated = f"{frame.repeats} times in a row with the same arguments and the same result"
        return events.LimitReached(reason=f"{frame.agent} called {names} {repeated}.")
    return _out_of_steps(frame)
