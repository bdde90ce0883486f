"""Matching guards against a text, a reply or a call. `input_guards` and `output_guards` act on the result."""

from collections.abc import Collection, Container, Iterable
from dataclasses import replace
from typing import Any

from agents_app.engine.coercion import parse_json
from agents_app.engine.effects import ModelReply, RawCall
from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.content import with_labels
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import patterns
from agents_app.engine.team.spec import FILES_ARGUMENT, Guard
from agents_app.engine.text import shorten, to_json

BLOCKED = {
    "input": "A guard blocked this message.",
    "output": "A guard blocked this answer.",
    "tool": "A guard blocked this call.",
}
WITHHELD = "[A guard withheld this message.]"


def is_match(guard: Guard, value: Any, files: Iterable[File] = ()) -> bool:
    """Whether a guard matches a value, or the name or any of the text of a file that comes with it."""
    return patterns.found(guard.matches, value) or any(
        guard.matches in file.matches or patterns.found(guard.matches, file.name) for file in files
    )


def first_match(
    guards: Iterable[Guard], action: str, value: Any, files: Collection[File] = ()
) -> Guard | None:
    return next((guard for guard in guards if guard.action == action and is_match(guard, value, files)), None)


def redacted(guards: Iterable[Guard], value: Any) -> Any:
    return patterns.redact((guard.matches for guard in guards if guard.action == "redact"), value)


def redacted_json(guards: list[Guard], arguments: str) -> str:
    """Redact a call's arguments, given as text. If they were valid JSON, they still are."""
    try:
        value = parse_json(arguments)
    except ValueError:
        return str(redacted(guards, arguments))
    return arguments if (changed := redacted(guards, value)) == value else to_json(changed)


def withholds(guards: Iterable[Guard], text: str) -> bool:
    """Whether to withhold a text that the user cannot be asked about. A `confirm` guard then blocks too."""
    return any(guard.action != "redact" and patterns.found(guard.matches, text) for guard in guards)


def refusal(guard: Guard) -> str:
    return guard.message or BLOCKED[guard.at]


def confirmation(
    state: State, frame: Frame, guards: Iterable[Guard], seq: int, value: Any, files: Collection[File] = ()
) -> Event | Guard | None:
    """Apply the `confirm` guards to the text of event `seq`.

    The result is the next request for approval, or the guard that the user rejected, or None if all pass.
    """
    for guard in guards:
        if guard.action == "confirm" and is_match(guard, value, files):
            gate = gate_of(guard, seq)
            if gate not in state.gates:
                what = "message" if guard.at == "input" else "answer"
                ask = guard.message or f"A guard holds this {what}. Let it through?"
                shown = shorten(" ".join(filter(None, value)) if isinstance(value, list) else value, 2000)
                shown = with_labels(shown, tuple(files))
                reasons = (events.ApprovalReason(code="guard", message=ask),)
                return events.ApprovalRequested(
                    frame=frame.id, gate=gate, text=f"{ask}\n\n{shown}", reasons=reasons
                )
            if not state.gates[gate].approved:
                return guard
    return None


def gate_of(guard: Guard, seq: int) -> str:
    return f"{seq} {guard.matches}"


def output_texts(
    text: str, calls: Iterable[RawCall | events.LoggedCall], output_tools: Container[str]
) -> list[str]:
    """The texts that output guards look at: the reply's own, and the arguments of tools that carry output."""
    return [text, *(_as_json(call.arguments) for call in calls if call.name in output_tools)]


def filter_reply(guards: list[Guard], reply: ModelReply, output_tools: Container[str] = ()) -> ModelReply:
    """Block or redact a reply before it is stored, so that the log never holds the original."""
    if guard := first_match(guards, "block", output_texts(reply.text, reply.calls, output_tools)):
        return ModelReply(refusal(guard), usage=reply.usage, guarded="block")
    calls = tuple(
        replace(call, arguments=redacted_json(guards, call.arguments)) if call.name in output_tools else call
        for call in reply.calls
    )
    changed = replace(reply, text=redacted(guards, reply.text), calls=calls)
    hidden = [guard.matches for guard in guards if guard.action != "confirm"]
    if (reasoning := patterns.redact(hidden, reply.reasoning)) != reply.reasoning or changed != reply:
        # The provider's private fields are dropped, because they may repeat the redacted text.
        return replace(changed, reasoning=reasoning, provider="", private={}, guarded="redact")
    return reply


def first_match_in_call(
    guards: list[Guard], action: str, name: str, arguments: dict[str, Any], files: Collection[File] = ()
) -> Guard | None:
    """`files` are those that the call hands to a delegate."""
    for guard in guards:
        watched_files = files if guard.argument in ("", FILES_ARGUMENT) else ()
        if guard.tool in (None, name) and first_match(
            [guard], action, _watched(guard, arguments), watched_files
        ):
            return guard
    return None


def redacted_arguments(guards: list[Guard], name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    for guard in guards:
        if guard.tool in (None, name):
            arguments = {
                key: redacted([guard], value) if guard.argument in ("", key) else value
                for key, value in arguments.items()
            }
    return arguments


def _watched(guard: Guard, arguments: dict[str, Any]) -> Any:
    return arguments.get(guard.argument) if guard.argument else list(arguments.values())


def _as_json(arguments: str) -> str:
    """Arguments as strict JSON. Looser spellings are accepted too, and their escapes could hide a match."""
    try:
        return to_json(parse_json(arguments))
    except ValueError:
        return arguments
