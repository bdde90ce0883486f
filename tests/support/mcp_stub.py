"""An MCP server over HTTP, written by hand so that it can do what the SDK's servers will not.

pages     by cursor, the results of tools/list
result    that of every call, or {"error": …}. Without one, a call gives its session's calls so far
sessions  by id, the tools that were called in each. Clear it to have them expire
unknown   the status and body with which a session that it does not know is refused
pings     True: it pings each session on its GET stream, and notes the answers in `pongs`
"""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANDSHAKE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "stub", "version": "1"},
}


class McpStub(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.pages, self.result, self.unknown, self.pings = {}, None, (404, ""), False
        self.sessions, self.opened, self.closed, self.calls, self.cookies, self.pongs = {}, [], [], [], [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    @property
    def session(self):
        return self.headers.get("Mcp-Session-Id")

    def do_GET(self):
        if self.server.pings and self.session in self.server.sessions:
            ping = json.dumps({"jsonrpc": "2.0", "id": "ping", "method": "ping"})
            self.answer(200, f"retry: 20\ndata: {ping}\n\n", {"Content-Type": "text/event-stream"})
        else:
            self.answer(405)

    def do_DELETE(self):
        self.server.sessions.pop(self.session, None)
        self.server.closed.append(self.session)
        self.answer(200)

    def do_POST(self):
        stub, message = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, params = message.get("method"), message.get("params") or {}
        if method == "initialize":
            stub.opened.append(session := uuid.uuid4().hex)
            stub.sessions[session] = []
            self.reply(message, HANDSHAKE, {"Mcp-Session-Id": session, "Set-Cookie": f"route={session}"})
        elif self.session not in stub.sessions:
            self.answer(*stub.unknown)
        elif method == "tools/list":
            refusal = {"error": {"code": -32602, "message": "Invalid cursor"}}
            self.reply(message, stub.pages.get(params.get("cursor"), refusal))
        elif method == "tools/call":
            stub.calls.append((self.session, params["name"], params.get("arguments")))
            stub.cookies.append(self.headers["Cookie"])
            stub.sessions[self.session].append(params["name"])
            history = {"content": [{"type": "text", "text": " ".join(stub.sessions[self.session])}]}
            self.reply(message, stub.result or history)
        else:
            if "result" in message:
                stub.pongs.append(self.session)
            self.answer(202)

    def reply(self, request, result, headers=None):
        answer = {
            "jsonrpc": "2.0",
            "id": request["id"],
            **(result if "error" in result else {"result": result}),
        }
        self.answer(200, json.dumps(answer), {"Content-Type": "application/json", **(headers or {})})

    def answer(self, status, body="", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body.encode()), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass
