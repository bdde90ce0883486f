"""A trace for each turn, read from the log once the turn has ended. No turn ever waits for a collector."""

import logging
import queue
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from uuid import UUID

from django.conf import settings

from agents_app.adapters.tracing import content, genai
from agents_app.engine.log import events
from agents_app.models import Event, Session
from agents_app.runtime import connections, database
from agents_app.runtime.sessions import store

logger = logging.getLogger(__name__)

MAX_QUEUED_TURNS = 10_000  # turns

_outbox: queue.Queue[tuple[UUID, int]] = queue.Queue(MAX_QUEUED_TURNS)
_sender_lock = threading.Lock()


@cache
def check_exporter() -> str | None:
    """Why traces cannot be sent from here."""
    try:
        import_module("agents_app.adapters.tracing.otlp")
    except ImportError:
        return "Traces need the otel extra. In Retinue's folder, run: pip install '.[otel]'"
    return None


def turn_ends(session: Session) -> list[int]:
    """The seq of each turn's end, but for the turns that a fork took over from its origin."""
    rows = Event.objects.filter(session=session, type__in=[events.TurnEnded.type, events.Forked.type])
    found: list[int] = []
    for seq, type_name in rows.order_by("seq").values_list("seq", "type"):
        found = [] if type_name == events.Forked.type else [*found, seq]
    return found


def send(session_id: UUID, end: int) -> bool:
    """Whether the collector took the turn that ended with event `end`."""
    from agents_app.adapters.tracing import otlp

    try:
        found = _spans(session_id, end)
    finally:
        database.release()
    return not found or otlp.send(session_id, found)


def send_soon(session_id: UUID, end: int, **signal: object) -> None:
    """A receiver of `turns.ended`."""
    with _sender_lock:
        _start_sender()
    try:
        _outbox.put_nowait((session_id, end))
    except queue.Full:
        _report_loss(session_id, "Too many are waiting.")


def flush(seconds: float = 5) -> None:
    """For a command that is about to end."""
    if _outbox.unfinished_tasks:
        waiter = threading.Thread(target=_outbox.join, daemon=True)
        waiter.start()
        waiter.join(seconds)


def _spans(session_id: UUID, end: int) -> list[genai.GenAISpan]:
    bounds = Event.objects.filter(session=session_id, type__in=[*genai.OPENINGS, events.TurnEnded.type])
    opening = bounds.filter(seq__lt=end).order_by("seq").last()
    if opening is None or opening.type not in genai.OPENINGS:
        return []  # Stop has dropped a message that was still queued.
    spec = Session.objects.select_related("version").defer("state").get(pk=session_id).version.spec
    found = genai.turn_spans(
        spec, list(store.read(session_id, opening.seq - 1, end)), connections.model_strings()
    )
    if settings.TRACES_HAVE_CONTENT:
        content.add_content(found, spec, store.read(session_id, 0, end))
    return found


@cache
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


def _report_loss(session_id: UUID, why: str) -> None:
    logger.warning("A trace was not sent. %s To send it later: retinue trace %s", why, session_id)
