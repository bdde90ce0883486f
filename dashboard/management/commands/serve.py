"""`retinue serve` runs the web server."""

import asyncio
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
from agents_app.models import Person
from agents_app.runtime import traces
from agents_app.runtime.teams import examples
from dashboard import worker
from dashboard.access.origins import is_loopback
from dashboard.limits import MAX_SOCKET_MESSAGE
from dashboard.management.base import DatabaseCommand

EVERY_ADDRESS = ("0.0.0.0", "::", "")
GRACE = 0.8  # seconds that open requests get when the server stops


class Command(DatabaseCommand):
    help = "Serves the dashboard and the API. Without REDIS_URL it also runs the worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--host", default="127.0.0.1", help="default: 127.0.0.1; any but loopback requires sign-in"
        )
        parser.add_argument("--port", type=int, default=8000, help="default: 8000")
        parser.add_argument("--no-browser", action="store_true", help="do not open the dashboard")

    def handle(self, *args: Any, host: str, port: int, no_browser: bool, **options: Any) -> None:
        listener = listen(host, port)
        examples.load_once()
        settings.IS_SHARED |= not is_loopback(host)
        name = socket.gethostname().lower() if host in EVERY_ADDRESS else f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS.append(name)
        url = f"{settings.SITE_URL}/" if settings.SITE_URL else f"http://{name}:{listener.getsockname()[1]}/"
        self.stdout.write(f"Retinue is at {url} with its data in {settings.DATA_DIR}")
        if settings.IS_SHARED:
            self._advise()
        connection.close()
        self.stdout.flush()
        if not no_browser:
            # A browser in the terminal would block, and this request waits in the socket's queue anyway.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        config = uvicorn.Config(
            "dashboard.asgi:application",
            lifespan="on",
            log_config=None,
            access_log=False,
            forwarded_allow_ips=settings.TRUSTED_PROXIES,
            ws_per_message_deflate=False,  # It would compress each small update once for every watcher.
            ws_max_size=MAX_SOCKET_MESSAGE,
            timeout_graceful_shutdown=GRACE + 0.5,  # type: ignore[arg-type]
        )
        with suppress(KeyboardInterrupt):
            Server(config).run([listener])

    def _advise(self) -> None:
        if not Person.objects.exists():
            self.stdout.write("Sign-in is required. Make the first administrator with: retinue account NAME")
        if not settings.SESSION_COOKIE_SECURE:
            self.stdout.write(
                "Passwords and tokens cross the network unencrypted. "
                "Put a TLS proxy in front, and set RETINUE_URL to its https:// address."
            )


class Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if not settings.REDIS_URL:
            worker.stop()  # Now, since the lifespan ends only after open requests have had their time.
        asyncio.get_running_loop().call_later(GRACE, self._disconnect)
        await super().shutdown(sockets)
        traces.flush(1)
        stop_servers()  # uvicorn now raises its signal again, and SIGTERM skips `atexit`.

    def _disconnect(self) -> None:
        """Drop the streams and long polls. uvicorn would cancel them, and log a traceback for each."""
        for client in list(self.server_state.connections):
            client.transport.abort()


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise CommandError(
            f"Cannot serve on {host}, port {port}: {error}. Choose another with --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
