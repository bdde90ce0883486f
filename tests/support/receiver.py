"""A server that webhooks are delivered to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from typing import NamedTuple

from standardwebhooks.webhooks import Webhook


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    def verified(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver(ThreadingHTTPServer):
    """Answers with `statuses` in order, and then with 204. While `may_answer` is clear, it keeps silent."""

    daemon_threads, request_queue_size = True, 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.statuses, self.received, self.may_answer = [], SimpleQueue(), threading.Event()
        self.may_answer.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def next(self):
        return self.received.get(timeout=60)

    def handle_error(self, request, client_address):
        """A sender that has given up waiting closes its connection."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        self.server.received.put(Received(self.path, dict(self.headers), body))
        self.server.may_answer.wait()
        self.send_response(status)
        self.send_header("Location", "/moved")
        self.end_headers()

    def log_message(self, *arguments):
        pass
