"""Running this process as a Celery worker: alone in `retinue worker`, or inside `retinue serve`."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache

from celery.worker import WorkController, state
from django.conf import settings

from agents_app.runtime import connections
from agents_app.runtime.sessions import stream
from agents_app.runtime.worker import heartbeats, worker
from dashboard.asgi_utils import Message, Receive, Send
from dashboard.celery import app

HANDOVER_TIMEOUT = 2.0
WARM_UP_DELAY = 1.5  # seconds, so that importing LiteLLM does not slow down the first page


def start(on_ready: Callable[[], None] = lambda: None) -> None:
    warm_up = threading.Timer(0 if settings.REDIS_URL else WARM_UP_DELAY, connections.warm_up)
    warm_up.daemon = True
    warm_up.start()
    worker.process_worker().start()
    threading.Thread(target=_consume, args=[on_ready], name="celery", daemon=True).start()


@cache
def stop() -> Future[None]:
    """Begin to hand all sessions over. Asking again gives the same future."""
    state.should_stop = 0  # type: ignore[assignment]  # an exit code; the stubs know only of None
    return worker.process_worker().stop()


async def lifespan(scope: Message, receive: Receive, send: Send) -> None:
    """The ASGI lifespan. Without Redis, the web process runs the worker for as long as it serves."""
    await receive()
    stream.use_loop(asyncio.get_running_loop())
    heartbeat = heartbeats.Heartbeat(heartbeats.new_name("serve"))
    if settings.REDIS_URL:
        heartbeat.start()  # A restore is refused while any heartbeat is alive.
    else:
        start()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    if settings.REDIS_URL:
        await asyncio.to_thread(heartbeat.stop)
    else:
        await asyncio.wait([asyncio.wrap_future(stop())], timeout=HANDOVER_TIMEOUT)
    await send({"type": "lifespan.shutdown.complete"})


def _consume(on_ready: Callable[[], None]) -> None:
    WorkController(
        app=app,
        hostname=f"retinue@{worker.process_worker().name}",
        pool="threads",
        concurrency=settings.WORKER_CAPACITY,
        use_eventloop=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
        ready_callback=lambda consumer: on_ready(),
    ).start()
