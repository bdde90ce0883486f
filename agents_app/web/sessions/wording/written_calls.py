"""Calls that a model spelt out in its reply, whether they were read as calls or stand as its answer."""

import json
import re

from agents_app.adapters.llm import private
from agents_app.engine.log import events
from agents_app.engine.trace.spans import Trace
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import ALWAYS, USUAL, Lines

# As JSON, or as a line of code.
_CALL = re.compile(
    r'"name": *"([\w-]{1,64})",\s*"(?:arguments|parameters)":|^[ `\[]*([\w-]{1,64})\(', re.MULTILINE
)


def written_call(reply: events.ModelReplied, seq: int, trace: Trace) -> Lines:
    if reply.private.get(private.CALLS_IN_TEXT):
        yield Line(
            "wrote its calls as text", detail="they were read as calls, and any words after them dropped"
        )
    names = [as_json or as_code for as_json, as_code in _CALL.findall(reply.text)]
    if reply.calls or not names:
        return
    offered = _offered(seq, trace)
    if name := next((name for name in names if name in offered), None):
        why = "Its model, or the server that runs it, may not handle tools. Test it on the Models page."
    elif reply.text.lstrip().startswith("<tool_call>"):
        name, why = names[0], "It was not offered that tool for this reply."
    else:
        return
    level = ALWAYS if reply.spoken else USUAL
    yield Line(f"wrote a call to {name} as text, so nothing ran", level, tone="wait", detail=why)


def _offered(seq: int, trace: Trace) -> set[str]:
    called = trace.entry(span.start).event if (span := trace.ended_by.get(seq)) else None
    if not isinstance(called, events.ModelCalled):
        return set()
    return {tool["name"] for tool in json.loads(trace.state.texts[called.tools])}
