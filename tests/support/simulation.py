"""A team run in memory, with the engine alone: no database, no threads, no waiting."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from agents_app.adapters.documents.extraction import Extractor
from agents_app.adapters.skills import embedded
from agents_app.engine import commands, loop
from agents_app.engine.effects import (
    AssistantMessage,
    HookRequest,
    HookResult,
    ModelReply,
    ModelRequest,
    RawCall,
    RemoteReply,
    RemoteRequest,
    ToolResult,
    Usage,
    UserMessage,
)
from agents_app.engine.files import texts as file_texts
from agents_app.engine.files.references import File, NewFile
from agents_app.engine.log import codec, events
from agents_app.engine.log.fold import fold, record
from agents_app.engine.loop import decide
from agents_app.engine.team.builtin_tools import LIST_FILES, READ_FILE, WRITE_FILE
from agents_app.engine.team.checks import check
from agents_app.engine.team.resolved import Team

START = datetime(2030, 5, 6, 9, 30, tzinfo=UTC)
STATE_TOOLS = frozenset(["add_to_basket"])  # as a worker finds from the signatures of functions
FILE_TOOLS = {tool.name: tool for tool in (LIST_FILES, READ_FILE, WRITE_FILE)}
CONTENTS, PAGES = {}, {}  # of every file so far, by hash


def as_outcome(reply):
    """A reply in the provider stub's spelling, or an outcome as it is."""
    if not isinstance(reply, dict):
        return reply
    calls = tuple(
        RawCall(
            call.get("id", ""), call["name"], call.get("raw_arguments", json.dumps(call.get("arguments", {})))
        )
        for call in reply.get("tool_calls", [])
    )
    return ModelReply(
        reply.get("text", ""), calls, truncated=reply.get("truncated", False), usage=Usage(10, 5)
    )


def texts(request):
    """Every text in a request's history."""
    for message in request.messages:
        yield message.text
        for call in getattr(message, "calls", ()):
            yield from (call.arguments, call.result)


def sent(request):
    return "\n".join([request.system, *texts(request)])


def run_file_tool(request):
    name = request.arguments.get("name")
    if request.tool == LIST_FILES.name:
        return ToolResult(file_texts.listing(request.files.values()))
    if request.tool == WRITE_FILE.name:
        return ToolResult("Saved.", new_files=(NewFile(name, request.arguments["text"].encode(), "written"),))
    if not (file := request.files.get(name)) or (page := request.arguments.get("page") or 0) > file.pages:
        return ToolResult(error=file_texts.no_such_file(request.files, name))
    if file.is_picture:
        return ToolResult("It is a picture.", files=(file,))
    return ToolResult(file_texts.read(file, PAGES[file.hash], page, request.redacted))


def assert_acceptable(request):
    """What every provider demands of a history."""
    assert isinstance(request.messages[0], UserMessage)
    assert isinstance(last := request.messages[-1], UserMessage) or last.calls
    assert all(message.text.strip() or getattr(message, "calls", ()) for message in request.messages)
    calls = [call for m in request.messages if isinstance(m, AssistantMessage) for call in m.calls]
    for ids in ([call.id for call in calls], [call.provider_id for call in calls if call.provider_id]):
        assert len(set(ids)) == len(ids)
    for call in calls:
        assert isinstance(json.loads(call.arguments), dict)
        assert call.name.isascii()
        assert call.name.replace("-", "_").replace("_", "a").isalnum()
        assert call.result.strip()
    assert "\x00" not in sent(request).encode().decode()


class Simulation:
    """`scripts` maps an agent to a list of replies or to a function of the request; or it is one function.

    `run_tool` takes a ToolRequest and gives a ToolResult. Without it, tools return their `result`.
    `hooks` maps a name to a function from what the hook is given to its value, or to a HookResult.
    """

    def __init__(
        self,
        document,
        scripts,
        *,
        state=None,
        tools=None,
        run_tool=None,
        models=None,
        log=None,
        hooks=None,
        user="",
    ):
        self.spec = check(document).valid_spec()
        skills = {pin.name: embedded.read(pin) for pin in self.spec.skills}
        self.team = Team(
            self.spec,
            FILE_TOOLS | (tools or {tool.name: tool for tool in self.spec.tools}),
            models or {},
            skills,
            state_tools=STATE_TOOLS,
        )
        self.scripts = (
            scripts
            if callable(scripts)
            else {name: script if callable(script) else list(script) for name, script in scripts.items()}
        )
        self.run_tool = run_tool or (lambda request: ToolResult(self.team.tools[request.tool].result))
        self.requests, self.tool_runs = defaultdict(list), defaultdict(list)
        self.hooks = hooks or {}
        self.log = list(log or [])
        self.state = fold(self.log)
        if log is None:
            self.append(commands.start(self.spec, {}, state or {}, end_user=user))

    def append(self, new_events):
        for event in new_events:
            stored = json.dumps(codec.encode(event), ensure_ascii=False, allow_nan=False).encode()
            assert codec.decode(event.type, json.loads(stored)) == codec.parse(event.type, stored) == event
            self.log.append(record(self.state, event, START + timedelta(seconds=len(self.log))))
        return self

    def settle(self):
        """Append every decision that needs no outcome."""
        return self.append(iter(lambda: decide(self.team, self.state), None))

    def perform(self, seq=None):
        """Complete one piece of work in flight: by default the oldest."""
        item = self.state.in_flight[seq or min(self.state.in_flight)]
        outcome = self._outcome(loop.build_effect(self.spec, self.state, item))
        return self.append([loop.outcome_event(self.team, self.state, item, outcome)]).settle()

    def run(self):
        self.settle()
        while self.state.in_flight:
            self.perform()
        return self

    def send(self, text, answers=None, sender="staff", files=()):
        attached = tuple(map(self.stored, files))
        return self.append(commands.send(self.state, text, answers, sender=sender, files=attached)).settle()

    def say(self, text, answers=None, sender="staff", files=()):
        return self.send(text, answers, sender, files).run()

    def with_stored_files(self, result):
        return replace(result, new_files=(), files=(*result.files, *map(self.stored, result.new_files)))

    def stored(self, new):
        """The reference to a NewFile of text or a picture, as a worker makes it."""
        document, digest = Extractor().extract(new.name, new.data), sha256(new.data).hexdigest()
        CONTENTS[digest], PAGES[digest] = new.data, document.pages
        file = File(
            name=new.name,
            hash=digest,
            size=len(new.data),
            type=document.media_type,
            origin=new.origin,
            is_picture=document.is_picture,
        )
        file = file_texts.with_matches(replace(file, pages=len(document.pages)), document.pages, self.spec)
        return file_texts.with_excerpt(file, document.pages, self.spec)

    def decide(self, approve, pending=None, **fields):
        return self.append(
            commands.decide(self.state, pending or next(iter(self.state.pending)), approve, **fields)
        ).run()

    def stop(self):
        return self.append(commands.stop(self.state))

    def retry(self):
        return self.append(commands.retry(self.state)).run()

    def crash(self):
        """Forget all but the log, as the next worker would."""
        self.state = fold(self.log)
        return self.append([events.WorkerLost()] if self.state.in_flight else []).settle()

    @property
    def status(self):
        return self.state.status

    @property
    def replies(self):
        return [(told.author, told.text) for told in self.state.transcript if told.author != "user"]

    def logged(self, event_class):
        return [entry.event for entry in self.log if isinstance(entry.event, event_class)]

    def saw(self, agent, index=-1):
        return sent(self.requests[agent][index])

    def _outcome(self, effect):
        if isinstance(effect, HookRequest):
            value = self.hooks[effect.hook](effect.given)
            return value if isinstance(value, HookResult) else HookResult(value)
        if isinstance(effect, RemoteRequest):
            self.requests[effect.agent].append(effect)
            reply = self.scripts[effect.agent].pop(0)
            return RemoteReply(reply) if isinstance(reply, str) else reply
        if not isinstance(effect, ModelRequest):
            self.tool_runs[effect.tool].append(effect.arguments)
            is_builtin = self.team.tools.get(effect.tool) in FILE_TOOLS.values()
            return self.with_stored_files(run_file_tool(effect) if is_builtin else self.run_tool(effect))
        assert_acceptable(effect)
        self.requests[effect.agent].append(effect)
        script = self.scripts if callable(self.scripts) else self.scripts[effect.agent]
        return as_outcome(script(effect) if callable(script) else script.pop(0))
