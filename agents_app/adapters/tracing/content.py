"""Adding messages, arguments and results to exported spans, where RETINUE_TRACE_CONTENT asks for them."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from agents_app.adapters.tracing.genai import Attributes, GenAISpan
from agents_app.engine import loop, transcript
from agents_app.engine.effects import AnsweredCall, Message, ModelRequest, UserMessage
from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.content import Excerpt, cut
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import as_text, to_json
from agents_app.engine.trace.spans import Trace

Part = dict[str, Any]


def add_content(spans: Sequence[GenAISpan], spec: TeamSpec, trace_at: Callable[[int], Trace]) -> None:
    """A model's input is not stored, but rebuilt from `trace_at`, which is asked for ascending seqs."""
    turn = spans[0]
    for seq, span in {span.opening.seq: span for span in spans}.items():
        if isinstance(span.opening.event, events.ModelCalled):
            state = trace_at(seq).state
            request = loop.build_effect(spec, state, state.in_flight[seq])
            assert isinstance(request, ModelRequest)
            span.attributes["gen_ai.system_instructions"] = to_json(_text(request.system))
            span.attributes["gen_ai.input.messages"] = to_json(
                [m for each in request.messages for m in _messages(each)]
            )
    assert turn.closing
    state = trace_at(turn.closing.seq).state
    turn.attributes |= _input(state.turn.prompt.text, state.turn.prompt.files)
    replies = (each for each in transcript.messages(state, turn.opening.seq) if each.author != "user")
    turn.attributes |= _output([part for each in replies for part in _text(each.text) + _files(each.files)])
    for span in spans:
        span.attributes |= _input_attributes(span.opening.event)
        if span.closing:
            result = span.closing.event
            span.attributes |= _output_attributes(result)
            if reason := getattr(result, "error", None) or getattr(result, "reason", None):
                span.attributes["retinue.reason"] = cut(reason)


def _input_attributes(event: events.Event) -> Attributes:
    match event:
        case events.FrameStarted() if event.input is not None:
            return _input(as_text(event.input))
        case events.RemoteCalled():
            return _input(event.text)
        case events.ToolStarted():
            return {"gen_ai.tool.call.arguments": to_json(event.arguments)}
    return {}


def _output_attributes(event: events.Event) -> Attributes:
    match event:
        case events.FrameEnded() if event.output is not None:
            return _output(_text(as_text(event.output)))
        case events.RemoteReplied() if not event.error:
            return _output(_text(event.text))
        case events.ModelReplied():
            reason = "length" if event.truncated else "tool_call" if event.calls else "stop"
            return _output([*_text(event.text), *map(_call, event.calls)], reason)
        case events.CallFinished() if not event.error:
            text = event.result.text if isinstance(event.result, Excerpt) else cut(as_text(event.result))
            return {"gen_ai.tool.call.result": text}
    return {}


def _messages(message: Message) -> Iterator[Part]:
    if isinstance(message, UserMessage):
        yield {"role": "user", "parts": _text(message.text) + _files(message.pictures)}
        return
    yield {"role": "assistant", "parts": [*_text(message.text), *map(_call, message.calls)]}
    for call in message.calls:
        part = {"type": "tool_call_response", "id": call.id, "response": call.result}
        yield {"role": "tool", "parts": [part, *_files(call.pictures)]}


def _call(call: AnsweredCall | events.LoggedCall) -> Part:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = call.arguments
    return {"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}


def _text(text: str) -> list[Part]:
    return [{"type": "text", "content": cut(text)}] if text else []


def _files(files: Iterable[File]) -> list[Part]:
    """A span names a file by its hash, and never holds its bytes."""
    return [
        {
            "type": "file",
            "modality": "image" if file.is_picture else "document",
            "mime_type": file.type,
            "file_id": file.hash,
            "name": file.name,
        }
        for file in files
    ]


def _input(text: str, files: Iterable[File] = ()) -> Attributes:
    return {"gen_ai.input.messages": to_json([{"role": "user", "parts": _text(text) + _files(files)}])}


def _output(parts: list[Part], reason: str = "stop") -> Attributes:
    return {
        "gen_ai.output.messages": to_json([{"role": "assistant", "parts": parts, "finish_reason": reason}])
    }
