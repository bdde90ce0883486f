import socket
import threading
import webbrowser
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

import uvicorn
from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from agents_app.adapters.tools.mcp.client import stop_servers
from agents_app.runtime import examples
from dashboard import worker
from dashboard.local_mode import is_loopback
from dashboard.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Serves the dashboard and the API. Without REDIS_URL it also runs the worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="a loopback address (default: 127.0.0.1)")
        parser.add_argument("--port", type=int, default=8000, help="default: 8000")
        parser.add_argument("--no-browser", action="store_true", help="do not open the dashboard")

    def handle(self, *args: Any, host: str, port: int, no_browser: bool, **options: Any) -> None:
        if not is_loopback(host):
            raise CommandError(
                f"Retinue has no sign-in, so it serves only on loopback, not on {host}. "
                "To reach it from another machine, use an SSH tunnel."
            )
        listener = listen(host, port)
        examples.load_once()
        connection.close()
        name = f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS.append(name)
        url = f"http://{name}:{listener.getsockname()[1]}/"
        self.stdout.write(f"Retinue is at {url} with its data in {settings.DATA_DIR}")
        self.stdout.flush()
        if not no_browser:
            # A browser in the terminal would block, and this request waits in the socket's queue anyway.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        config = uvicorn.Config(
            "dashboard.asgi:application",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            ws_per_message_deflate=False,  # It would compress each small update once for every watcher.
            timeout_graceful_shutdown=1,
        )
        with suppress(KeyboardInterrupt):
            Server(config).run([listener])


class Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if not settings.REDIS_URL:
            worker.stop()  # Now, since the lifespan ends only after open requests have had their second.
        await super().shutdown(sockets)
        stop_servers()  # uvicorn now raises its signal again, and SIGTERM skips `atexit`.


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot serve on port {port}: {error}. Choose another with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
