import asyncio

from django.conf import settings

from agents_app.runtime.sessions import stream
from agents_app.runtime.worker import heartbeats
from dashboard import worker
from dashboard.access.gate import Message, Receive, Send


async def lifespan(scope: Message, receive: Receive, send: Send) -> None:
    """Without Redis, the web process runs the worker for as long as it serves."""
    await receive()
    stream.use_loop(asyncio.get_running_loop())
    heartbeat = heartbeats.Heartbeat(heartbeats.new_name("serve"))
    if settings.REDIS_URL:
        heartbeat.start()  # so that a restore is refused; a worker has a heartbeat of its own
    else:
        worker.start()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    if settings.REDIS_URL:
        await asyncio.to_thread(heartbeat.stop)
    else:
        await asyncio.wait([asyncio.wrap_future(worker.stop())], timeout=worker.HANDOVER_TIMEOUT)
    await send({"type": "lifespan.shutdown.complete"})
