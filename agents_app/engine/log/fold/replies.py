"""Marking where the reply to each message from outside the staff begins and ends.

The handlers of turns call these functions. `engine/transcript.py` reads the marks.
"""

from agents_app.engine.log.state import Mark, Outcome, ReplySpan, Rest, State


def open_reply(state: State) -> None:
    """Open the reply to the message that is being folded. It begins where the previous reply ended."""
    previous = state.replies[next(reversed(state.replies))] if state.replies else None
    span = ReplySpan(start=previous.rest.mark if previous and previous.rest else None)
    state.replies[state.seq] = span
    state.open_replies.append(span)


def take_up(state: State, message: int) -> None:
    """Note that the team has begun to act on the message with this seq."""
    if span := state.replies.get(message):
        span.is_taken_up, span.start = True, span.start or _mark(state)


def come_to_rest(state: State, outcome: Outcome, error: str | None = None) -> None:
    """End the replies to the messages that were taken up. An approval also holds up those that are queued."""
    if not state.open_replies:
        return
    awaits_approval = len(state.questions) < len(state.pending)
    rest, previous = Rest(_mark(state), outcome, error, awaits_approval), None
    for span in state.open_replies:
        span.start = span.start or previous
        if span.is_taken_up or outcome == "approval":
            span.start, span.rest = span.start or rest.mark, span.rest or rest
        if span.is_taken_up and outcome != "approval":
            span.final_rest = rest
        previous = span.rest.mark if span.rest else None
    state.open_replies = [span for span in state.open_replies if not span.final_rest]


def _mark(state: State) -> Mark:
    usage = state.usage
    return Mark(state.seq, usage.input_tokens, usage.output_tokens, usage.cached_tokens)
