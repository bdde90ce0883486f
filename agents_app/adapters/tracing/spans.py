"""From the events of one turn to spans, named as in OpenTelemetry's conventions for generative AI."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from agents_app.adapters.llm import private
from agents_app.engine.effects import Usage
from agents_app.engine.log import events
from agents_app.engine.log.events import Entry
from agents_app.engine.team.spec import TeamSpec

# A turn that is retried or forked goes on in a trace of its own.
OPENINGS = (events.TurnStarted.type, events.RetryRequested.type, events.Forked.type)

# LiteLLM's names, where the conventions have another.
PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}

Attributes = dict[str, str | int | float]


@dataclass(eq=False)
class Span:
    """Its name and attributes hold nothing that anyone wrote in the session. Its two events do."""

    name: str
    parent: "Span | None"
    opening: Entry
    attributes: Attributes
    is_client: bool = False
    closing: Entry | None = None  # None for work that never reported
    end: datetime | None = None
    error_type: str = ""
    marks: list[Entry] = field(default_factory=list)  # what else happened in it


def derive(spec: TeamSpec, entries: Sequence[Entry], connections: Mapping[str, str]) -> list[Span]:
    """`entries` run from one of the OPENINGS to the turn's end. The first span is the turn.

    `connections` gives each connection's model string, for the calls that have no reply to name their model.
    """
    tracer = _Tracer(spec, entries[0], connections)
    for entry in entries[1:]:
        tracer.take(entry)
    return tracer.spans


class _Tracer:
    def __init__(self, spec: TeamSpec, opening: Entry, connections: Mapping[str, str]) -> None:
        self.spec = spec
        self.connections = connections
        self.spans: list[Span] = []
        self.frames: dict[int, Span] = {}
        self.work: dict[tuple[int, str], Span] = {}  # by frame, and call id or "" for the frame's reply
        self.tool_names: dict[str, str] = {}  # of calls that the engine may answer by itself
        self.turn = self._open(
            "invoke_workflow", spec.name, None, opening, {"gen_ai.workflow.name": spec.name}
        )

    def take(self, entry: Entry) -> None:
        match event := entry.event:
            case events.FrameEvent():
                self._take_in_frame(event, entry)
            case events.WorkerLost():
                self.turn.marks.append(entry)
                self._abandon(list(self.work.values()), entry)
            case events.TurnEnded():
                self.turn.attributes["retinue.turn.status"] = event.status
                _close(self.turn, entry, "failed" if event.status == "failed" else "")
                self._abandon(self.spans, entry)
            case _:
                self.turn.marks.append(entry)

    def _take_in_frame(self, event: events.FrameEvent, entry: Entry) -> None:
        frame = self.frames.get(event.frame) or self._open_frame(event, entry)
        match event:
            case events.FrameStarted():
                self.tool_names.pop(event.call or "", None)  # This frame stands for the call.
            case events.FrameEnded():
                frame.attributes["retinue.ending"] = event.ending
                _close(frame, entry, "failed" if event.ending == "failed" else "")
                self._abandon([span for span in self.work.values() if span.parent is frame], entry)
            case events.ModelCalled() | events.RemoteCalled():
                self.work[event.frame, ""] = self._open_request(frame, entry)
            case events.ModelReplied() | events.ModelFailed() | events.RemoteReplied():
                self._close_request(event, entry)
            case events.ToolStarted():
                self.work[event.frame, event.call] = self._open_tool(event.tool, event.call, frame, entry)
            case events.CallFinished():
                self._close_tool(event, frame, entry)
            case _:
                frame.marks.append(entry)

    def _open(
        self, operation: str, subject: str, parent: Span | None, entry: Entry, more: Attributes
    ) -> Span:
        attributes = {"gen_ai.operation.name": operation, "retinue.seq": entry.seq, **more}
        self.spans.append(Span(f"{operation} {subject}", parent, entry, attributes))
        return self.spans[-1]

    def _open_frame(self, event: events.FrameEvent, entry: Entry) -> Span:
        """After a retry or a fork, a frame may have started before this trace did."""
        name, parent = entry.agent or "", self.turn
        agent = self.spec.agents_by_name.get(name)
        attributes: Attributes = {}
        if isinstance(event, events.FrameStarted):
            parent = self.frames.get(event.parent or 0, self.turn)
            attributes = {"retinue.mode": event.mode, "retinue.via": event.via}
        subject = "workflow" if agent and agent.is_workflow else "agent"
        attributes[f"gen_ai.{subject}.name"] = name
        self.frames[event.frame] = self._open(f"invoke_{subject}", name, parent, entry, attributes)
        return self.frames[event.frame]

    def _open_request(self, frame: Span, entry: Entry) -> Span:
        agent = entry.agent or ""
        if isinstance(event := entry.event, events.ModelCalled):
            span = self._open("chat", "", frame, entry, {"retinue.attempt": event.attempt})
            if event.model in self.connections:
                span.attributes["retinue.connection"] = event.model
            _name_model(span, self.connections.get(event.model, event.model))
        else:
            span = self._open("invoke_agent", agent, frame, entry, {})
        span.attributes["gen_ai.agent.name"] = agent
        span.is_client = True
        return span

    def _close_request(
        self, event: events.ModelReplied | events.ModelFailed | events.RemoteReplied, entry: Entry
    ) -> None:
        if isinstance(event, events.ModelReplied):
            self.tool_names |= {call.id: call.name for call in event.calls}
        if (span := self.work.pop((event.frame, ""), None)) is None:
            return
        if event.usage:
            span.attributes |= _usage(event.usage)
        if isinstance(event, events.ModelReplied):
            if model := event.private.get(private.MODEL):  # The connection may have changed since.
                _name_model(span, model)
            if written := event.private.get(private.CACHE_WRITE_TOKENS):
                span.attributes["gen_ai.usage.cache_creation.input_tokens"] = written
            _name_provider(span, event.provider.partition("@")[0])
            _close(span, entry)
        elif isinstance(event, events.ModelFailed):
            _close(span, entry, event.kind)
        else:
            _close(span, entry, "failed" if event.error else "")

    def _open_tool(self, name: str, call: str, frame: Span, entry: Entry) -> Span:
        name = name[:64]  # A model may have made it up.
        return self._open(
            "execute_tool", name, frame, entry, {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call}
        )

    def _close_tool(self, event: events.CallFinished, frame: Span, entry: Entry) -> None:
        span, name = self.work.pop((event.frame, event.call), None), self.tool_names.pop(event.call, None)
        if span is None and name:
            span = self._open_tool(name, event.call, frame, entry)
        if span:
            _close(span, entry, (event.refused_by or "tool_error") if event.error else "")

    def _abandon(self, spans: list[Span], entry: Entry) -> None:
        for span in spans:
            if span.end is None:
                span.end, span.error_type = entry.time, "interrupted"
        self.work = {key: span for key, span in self.work.items() if span.end is None}


def _close(span: Span, entry: Entry, error_type: str = "") -> None:
    span.closing, span.end, span.error_type = entry, entry.time, error_type


def _name_model(span: Span, model_string: str) -> None:
    route, slash, model = model_string.partition("/")
    span.name = f"chat {model or route}"
    span.attributes["gen_ai.request.model"] = model or route
    _name_provider(span, route if slash else "")


def _name_provider(span: Span, route: str) -> None:
    if route:
        span.attributes["gen_ai.provider.name"] = PROVIDERS.get(route, route)


def _usage(usage: Usage) -> Attributes:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        **({} if usage.cost is None else {"retinue.cost": usage.cost}),
    }
