"""Sending each ended turn to an OpenTelemetry collector, from a thread, so that no turn waits for it."""

import functools
import logging
import queue
import threading
from contextlib import suppress
from importlib import import_module
from uuid import UUID

from django.conf import settings

from agents_app.adapters.tracing import content, genai
from agents_app.engine.log import events
from agents_app.models import Event, Session
from agents_app.runtime import connections, database
from agents_app.runtime.sessions import cache

logger = logging.getLogger(__name__)

MAX_QUEUED_TURNS = 10_000

_outbox: queue.Queue[tuple[UUID, int]] = queue.Queue(MAX_QUEUED_TURNS)
_sender_lock = threading.Lock()


@functools.cache
def check_exporter() -> str | None:
    """The reason why this process cannot send traces, if there is one."""
    try:
        import_module("agents_app.adapters.tracing.otlp")
    except ImportError:
        return "Traces need the otel extra. In Retinue's folder, run: pip install '.[otel]'"
    return None


def turn_ends(session: Session) -> list[int]:
    """The seq of each turn's end, except for the turns that a fork copied from its origin."""
    rows = Event.objects.filter(session=session, type__in=[events.TurnEnded.type, events.Forked.type])
    ends: list[int] = []
    for seq, type_name in rows.order_by("seq").values_list("seq", "type"):
        ends = [] if type_name == events.Forked.type else [*ends, seq]
    return ends


def send(session_id: UUID, end: int) -> bool:
    """Send the turn that ended with event `end`, and return whether the collector took it."""
    from agents_app.adapters.tracing import otlp

    try:
        spans = _spans(session_id, end)
    finally:
        database.release()
    return not spans or otlp.send(session_id, spans)


def send_soon(session_id: UUID, end: int, **signal: object) -> None:
    """Queue a turn for the sending thread. This receives the `turn_ended` signal."""
    with _sender_lock:
        _start_sender()
    try:
        _outbox.put_nowait((session_id, end))
    except queue.Full:
        _report_loss(session_id, "Too many traces are waiting to be sent.")


def flush(seconds: float = 5) -> None:
    """Wait a little for the queued turns to be sent, before the process exits."""
    if _outbox.unfinished_tasks:
        waiter = threading.Thread(target=_outbox.join, daemon=True)
        waiter.start()
        waiter.join(seconds)


def _spans(session_id: UUID, end: int) -> list[genai.GenAISpan]:
    session = Session.objects.select_related("version").defer("state").get(pk=session_id)
    spec, model_strings = session.version.spec, connections.model_strings()

    def of_turn(loaded: cache.LoadedSession) -> list[genai.GenAISpan]:
        loaded.latest.require(end)
        spans = genai.turn_spans(spec, loaded.latest, end, model_strings)
        if spans and settings.TRACES_HAVE_CONTENT:
            content.add_content(spans, spec, loaded.trace_at)
        return spans

    return cache.attempt(session, of_turn)


@functools.cache
def _start_sender() -> None:
    threading.Thread(target=_deliver, name="traces", daemon=True).start()


def _deliver() -> None:
    while True:
        session_id, end = _outbox.get()
        try:
            with suppress(Session.DoesNotExist):
                if check_exporter() or not send(session_id, end):
                    _report_loss(session_id, check_exporter() or "The collector did not take it.")
        except database.UNAVAILABLE as error:
            _report_loss(session_id, f"The database cannot be reached: {error}")
        except Exception:
            logger.exception("A trace of session %s could not be made.", session_id)
        finally:
            _outbox.task_done()


def _report_loss(session_id: UUID, reason: str) -> None:
    logger.warning("A trace was not sent. %s To send it later: retinue trace %s", reason, session_id)
