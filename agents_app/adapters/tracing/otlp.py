"""Sending spans with OpenTelemetry's exporter, which takes its address and headers from OTEL_ variables."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from uuid import UUID

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from agents_app.adapters.tracing.genai import GenAISpan

BATCH_SIZE = 100


def send(session_id: UUID, spans: Sequence[GenAISpan]) -> bool:
    """Return whether the collector took them all. Ids come from the log, so resending gives the same ones."""
    trace_id = _stable_id(f"{session_id} {spans[0].opening.seq}", 16)
    contexts = {
        span: SpanContext(
            trace_id, _stable_id(f"{trace_id} {index}", 8), False, TraceFlags(TraceFlags.SAMPLED)
        )
        for index, span in enumerate(spans)
    }
    readable = [_readable_span(span, contexts, session_id) for span in spans]
    batches = (readable[start : start + BATCH_SIZE] for start in range(0, len(readable), BATCH_SIZE))
    return all(_exporter().export(batch) is SpanExportResult.SUCCESS for batch in batches)


def _readable_span(span: GenAISpan, contexts: dict[GenAISpan, SpanContext], session_id: UUID) -> ReadableSpan:
    attributes = {**span.attributes, "gen_ai.conversation.id": str(session_id)}
    status = Status()
    if span.error_type:
        attributes["error.type"] = span.error_type
        status = Status(StatusCode.ERROR, str(attributes.pop("retinue.reason", "")))
    return ReadableSpan(
        span.name,
        contexts[span],
        contexts[span.parent] if span.parent else None,
        _resource(),
        attributes,
        events=[
            Event(entry.event.type, {"retinue.seq": entry.seq}, _nanoseconds(entry.time))
            for entry in span.span_events
        ],
        kind=SpanKind.CLIENT if span.is_client else SpanKind.INTERNAL,
        status=status,
        start_time=_nanoseconds(span.opening.time),
        # A turn may move between machines whose clocks differ.
        end_time=_nanoseconds(max(span.end, span.opening.time)),
        instrumentation_scope=_scope(),
    )


@cache
def _exporter() -> OTLPSpanExporter:
    return OTLPSpanExporter()


@cache
def _resource() -> Resource:
    resource = Resource.create()  # from OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES
    is_named = not str(resource.attributes[SERVICE_NAME]).startswith("unknown_service")
    return resource if is_named else resource.merge(Resource({SERVICE_NAME: "retinue"}))


@cache
def _scope() -> InstrumentationScope:
    return InstrumentationScope("retinue", version("retinue"))


def _stable_id(text: str, size: int) -> int:
    return int.from_bytes(sha256(text.encode()).digest()[:size])


def _nanoseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6) * 1000
