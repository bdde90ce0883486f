"""What a remote member is sent. It keeps its own history, so it gets only what is new to it."""

from collections.abc import Iterator

from agents_app.engine import events, placeholders, prompts
from agents_app.engine.effects import Handle
from agents_app.engine.expectations import result_schemas
from agents_app.engine.spec import Guard
from agents_app.engine.state import Frame, State
from agents_app.engine.supervision import guards, release, screening
from agents_app.engine.team import Team
from agents_app.engine.text import to_json
from agents_app.engine.threads import Background, Item, Prompt, Round


def call(team: Team, state: State, frame: Frame) -> events.RemoteCalled:
    handle, items = _news(state, frame)
    watching = team.spec.guards_of(frame.agent, "input")
    text = "\n\n".join(_paragraphs(state, items, watching))
    if not (handle and frame.steps):
        for schema in result_schemas(team, frame):
            text += f"\n\nGive your final answer as JSON alone, fitting this JSON Schema:\n{to_json(schema)}"
    if isinstance(last := frame.thread.items[-1], Round) and last.reply.miss:
        text = f"{text}\n\n{_correction(last)}".lstrip()
    given = [text, instruction(team, state, frame)]
    sent = [screening.redacted_input(watching, each) for each in given]
    return events.RemoteCalled(
        frame=frame.id,
        text=sent[0],
        instruction=sent[1],
        handle=handle,
        streams=release.may_stream(team, state, frame),
        redacted=sent != given,
    )


def instruction(team: Team, state: State, frame: Frame) -> str:
    values = prompts.with_now(state.values, state.turn.now)
    return placeholders.fill(team.agent(frame.agent).instruction, values)


def _news(state: State, frame: Frame) -> tuple[Handle | None, list[Item]]:
    """The remote conversation to continue, and what it has not been told."""
    items = frame.thread.items
    if (errand := state.errands.get(frame.id)) and errand.handle and errand.told:
        return errand.handle, items[errand.told :]
    if frame.terms.memory == "session" and (handle := state.remote_memories.get(frame.agent)):
        return handle, [i for i in items if not (isinstance(i, Background) and i.source == "memory")]
    return None, items


def _paragraphs(state: State, items: list[Item], watching: list[Guard]) -> Iterator[str]:
    for item in items:
        if isinstance(item, Round):  # After a fork or a retry, a new conversation is told the old one.
            yield f"[You said] {item.reply.text}"
        elif not (isinstance(item, Prompt) and item.blocked):
            barred = guards.first(watching, "block", item.text) or screening.is_unconfirmed(
                watching, state, item
            )
            yield guards.WITHHELD if barred else item.text


def _correction(missed: Round) -> str:
    return f"That answer does not fit the schema: {missed.reply.miss}. Answer again."
