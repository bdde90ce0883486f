import asyncio

from django.conf import settings

from agents_app.runtime import broadcast
from agents_app.runtime.worker import presence
from dashboard import worker
from dashboard.access.gate import Message, Receive, Send


async def lifespan(scope: Message, receive: Receive, send: Send) -> None:
    """Without Redis, the web process runs the worker for as long as it serves."""
    await receive()
    broadcast.use_loop(asyncio.get_running_loop())
    heartbeat = presence.Heartbeat(presence.new_name("serve"))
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
