"""A web server on loopback that records what it is asked and answers as it is told."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Visit:
    method: str
    target: str
    headers: Message
    body: bytes


class Site:
    def __init__(self, tls=None):
        """`tls` is the SSLContext to serve HTTPS with."""
        self._tls = tls
        self.visits = []
        self._answers = {}
        self._closed = threading.Event()

    def answer(self, path, body="", status=200, headers=None, hang=False):
        """`body` is bytes, text, or a value to send as JSON. A header of None is left out."""
        if not isinstance(body, str | bytes):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **(headers or {})}
        body = body.encode() if isinstance(body, str) else body
        self._answers[path] = (status, {"Content-Length": len(body), **(headers or {})}, body, hang)

    def redirect(self, path, to, status=302):
        self.answer(path, status=status, headers={"Location": to})

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self._server.site = self
        self.port = self._server.server_port
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        site = self.server.site
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        site.visits.append(Visit(self.command, self.path, self.headers, sent))
        status, headers, body, hang = site._answers.get(self.path.partition("?")[0], (200, {}, b"ok", False))
        if hang:
            site._closed.wait()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *arguments):
        pass
