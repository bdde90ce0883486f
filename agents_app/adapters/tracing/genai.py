"""A turn of the span tree, named and described by OpenTelemetry's conventions for generative AI."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from agents_app.adapters.llm import private
from agents_app.engine.agents import kinds
from agents_app.engine.effects import Usage
from agents_app.engine.log import events
from agents_app.engine.log.events import Entry
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.trace.spans import Span, Trace, TurnSpan

MAX_TOOL_NAME_LENGTH = 64  # A model may have made the name up.

# The conventions' names for providers, by LiteLLM's, where they differ.
PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}

Attributes = dict[str, str | int | float]
TraceStart = events.TurnStarted | events.RetryRequested | events.Forked


@dataclass(eq=False)
class GenAISpan:
    """A span to export. Its name and attributes hold nothing that anyone wrote, but its entries do."""

    name: str
    parent: "GenAISpan | None"
    opening: Entry
    end: datetime
    attributes: Attributes
    is_client: bool = False
    closing: Entry | None = None  # None if it was interrupted
    error_type: str = "interrupted"  # until `close` is called
    span_events: list[Entry] = field(default_factory=list)  # such as approvals and hooks

    def close(self, entry: Entry, error_type: str = "") -> None:
        self.closing, self.end, self.error_type = entry, entry.time, error_type


def turn_spans(spec: TeamSpec, trace: Trace, end: int, connections: Mapping[str, str]) -> list[GenAISpan]:
    """The spans of the turn that ended with event `end`, in the order that they began. The turn is first.

    A turn that was retried or forked is exported from that point on, as a trace of its own.
    `connections` gives each connection's model string, for calls that have no reply to name their model.
    """
    turn = trace.turn_at(end)
    bounds = (e for e in reversed(turn.entries) if isinstance(e.event, TraceStart | events.TurnEnded))
    opening = next(entry for entry in bounds if entry.seq < end)
    if not isinstance(opening.event, TraceStart):
        return []  # Stop has dropped a message that was still queued.
    exporter = _Exporter(spec, trace, opening, trace.entry(end), connections)
    exporter.add_turn(turn)
    return sorted(exporter.spans, key=lambda span: span.opening.seq)


class _Exporter:
    """Converts the part of a turn's tree that lies between two events."""

    def __init__(
        self, spec: TeamSpec, trace: Trace, first: Entry, last: Entry, connections: Mapping[str, str]
    ) -> None:
        self.spec, self.trace, self.first, self.last, self.connections = spec, trace, first, last, connections
        self.spans: list[GenAISpan] = []

    def add_turn(self, turn: TurnSpan) -> None:
        name, ended = self.spec.name, self.last.event
        assert isinstance(ended, events.TurnEnded)
        attributes: Attributes = {"gen_ai.workflow.name": name, "retinue.turn.status": ended.status}
        root = self._open("invoke_workflow", name, None, self.first, attributes)
        root.span_events = self._within(turn.entries)
        root.close(self.last, "failed" if ended.status == "failed" else "")
        exported: dict[Span | TurnSpan, GenAISpan] = {}
        for span in turn.descendants():
            if span.kind == "agent" and (entries := self._within(span.entries)):
                # After a retry or a fork, an agent that had already started goes directly under the turn.
                # So does one whose parent has not yet appeared in this trace.
                parent = exported.get(span.parent, root)
                if span.start < self.first.seq or span.start < parent.opening.seq:
                    parent = root
                exported[span] = self._add_agent(span, entries, parent)

    def _add_agent(self, agent: Span, entries: list[Entry], parent: GenAISpan) -> GenAISpan:
        frame = agent.frame
        subject = "workflow" if kinds.get(frame.kind).is_workflow else "agent"
        attributes: Attributes = {f"gen_ai.{subject}.name": frame.agent}
        span = self._open(f"invoke_{subject}", frame.agent, parent, entries[0], attributes)
        # By call id. A CallFinished closes a tool's span even if Stop has ended its run.
        tools: dict[str, GenAISpan] = {}
        for entry in entries:
            match event := entry.event:
                case events.FrameStarted():
                    span.attributes |= {"retinue.mode": event.mode, "retinue.via": event.via}
                case events.FrameEnded():
                    span.attributes["retinue.ending"] = event.ending
                    span.close(entry, "failed" if event.ending == "failed" else "")
                case events.WorkStarted(work_kind="model" | "remote"):
                    self._add_request(self.trace.spans[entry.seq], span)
                case events.ToolStarted():
                    work = self.trace.spans[entry.seq]
                    tool = self._open_tool(event.tool, event.call, span, entry)
                    if isinstance(self.trace.outcome(work), events.WorkerLost):
                        tool.end = self._ending(work).time
                    else:
                        tools[event.call] = tool
                case events.CallFinished():
                    finished = tools.pop(event.call, None) or self._open_unrun_tool(event.call, span, entry)
                    if finished:
                        finished.close(entry, (event.refused_by or "tool_error") if event.error else "")
                case events.WorkFinished(work_kind="model" | "remote"):
                    pass  # `_add_request` has read it.
                case _:
                    span.span_events.append(entry)
        return span

    def _add_request(self, work: Span, parent: GenAISpan) -> None:
        """Add a call to a model or to a remote member."""
        agent, opening, ending = work.frame.agent, self.trace.entry(work.start), self._ending(work)
        if isinstance(called := opening.event, events.ModelCalled):
            span = self._open("chat", "", parent, opening, {"retinue.attempt": called.attempt})
            if called.is_summary:
                span.attributes["retinue.purpose"] = called.purpose
            if called.model in self.connections:
                span.attributes["retinue.connection"] = called.model
            _set_model(span, self.connections.get(called.model, called.model))
        else:
            span = self._open("invoke_agent", agent, parent, opening, {})
        span.attributes["gen_ai.agent.name"] = agent
        span.is_client, span.end = True, ending.time
        match result := ending.event:
            case events.ModelReplied():
                if model := result.private.get(private.MODEL):  # The connection may have changed since.
                    _set_model(span, model)
                if written := result.private.get(private.CACHE_WRITE_TOKENS):
                    span.attributes["gen_ai.usage.cache_creation.input_tokens"] = written
                _set_provider(span, result.provider.partition("@")[0])
                span.close(ending)
            case events.ModelFailed():
                span.close(ending, result.kind)
            case events.RemoteReplied():
                span.close(ending, "failed" if result.error else "")
            case _:
                return
        if result.usage:
            span.attributes |= _usage(result.usage)

    def _open_unrun_tool(self, call_id: str, parent: GenAISpan, entry: Entry) -> GenAISpan | None:
        """A span of no length, for a model's call that was refused or that the engine answered itself."""
        made_in, call = self.trace.calls[call_id]
        if call.name and made_in.request and made_in.seq > self.first.seq:
            return self._open_tool(call.name, call_id, parent, entry)
        return None

    def _open_tool(self, name: str, call_id: str, parent: GenAISpan, entry: Entry) -> GenAISpan:
        name = name[:MAX_TOOL_NAME_LENGTH]
        attributes: Attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id}
        return self._open("execute_tool", name, parent, entry, attributes)

    def _open(
        self, operation: str, subject: str, parent: GenAISpan | None, entry: Entry, attributes: Attributes
    ) -> GenAISpan:
        attributes = {"gen_ai.operation.name": operation, "retinue.seq": entry.seq, **attributes}
        span = GenAISpan(f"{operation} {subject}", parent, entry, self.last.time, attributes)
        self.spans.append(span)
        return span

    def _ending(self, work: Span) -> Entry:
        return self.trace.entry(work.end) if work.end else self.last

    def _within(self, entries: list[Entry]) -> list[Entry]:
        return [entry for entry in entries if self.first.seq < entry.seq < self.last.seq]


def _set_model(span: GenAISpan, model_string: str) -> None:
    route, slash, model = model_string.partition("/")
    span.name = f"chat {model or route}"
    span.attributes["gen_ai.request.model"] = model or route
    _set_provider(span, route if slash else "")


def _set_provider(span: GenAISpan, route: str) -> None:
    if route:
        span.attributes["gen_ai.provider.name"] = PROVIDERS.get(route, route)


def _usage(usage: Usage) -> Attributes:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        **({} if usage.cost is None else {"retinue.cost": usage.cost}),
    }
