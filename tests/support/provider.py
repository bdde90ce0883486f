"""A scripted OpenAI-compatible provider on loopback, which refuses a bad history as a real one does.

    with ProviderStub() as provider:
        provider.scripts["boss"] = [{"tool_calls": [{"name": "act", "arguments": {}}]}, {"text": "Done."}]

Point a connection, or OPENAI_API_BASE, at `provider.url` and use the model `openai/boss`. A script is a list
of replies, used in order, or a function from the request's body to a reply; "*" serves any other model.
A reply may have:

    text, reasoning   what the model says and thinks
    tool_calls        [{name, arguments | raw_arguments, id, index}]; an id of None is left out
    finish_reason     in place of "stop" or "tool_calls"
    usage             in place of USAGE; None for a server that reports none
    deltas            the stream's deltas as they stand, in place of text and calls
    events            the whole stream as it stands, with its ending
    chunks            how many pieces the text arrives in
    hold              a threading.Event that the stream waits for half way (an error, before it is sent)
    status, headers   an HTTP error with `text` as its message, or `body` as it stands
    cut               True: the connection drops before the end. "cleanly": the response just ends there
    error             a message, or a whole event, that arrives in mid-stream, in place of the end

POST or GET /tools/NAME is an HTTP tool: `tools[NAME]` may have result, status and hold.
"""

import itertools
import json
import re
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


class Refusal(Exception):
    """What a provider answers with 400."""


def require(condition, message):
    if not condition:
        raise Refusal(message)


def pieces(text, count=4):
    size = -(-len(text) // count) or 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def is_json_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except (TypeError, ValueError):
        return False


def subschemas(schema):
    if isinstance(schema, dict):
        yield schema
        named = [each for key in ("properties", "$defs") for each in schema.get(key, {}).values()]
        listed = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, [])]
        for child in [*named, *listed, schema.get("items")]:
            yield from subschemas(child)


class ProviderStub:
    """Other wire formats override `model_of`, `check`, `events` and `error`."""

    stream_type = "text/event-stream"

    def __init__(self):
        self.scripts = {}
        self.requests = defaultdict(list)  # bodies, by model
        self.headers = defaultdict(list)  # of the same requests
        self.faults = {}  # why requests were refused, by model: a test asserts that it is empty
        self.tools = {}
        self.tool_runs = defaultdict(list)
        self._numbers = itertools.count(1)
        self._closed = threading.Event()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def wait_for(self, hold):
        while hold and not hold.wait(0.02) and not self._closed.is_set():
            pass

    def fresh(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def reply_to(self, path, headers, body):
        model = self.model_of(path, body)
        self.headers[model].append(headers)
        self.requests[model].append(body)
        try:
            self.check(body)
        except Refusal as refusal:
            self.faults.setdefault(model, []).append(str(refusal))
            return {"status": 400, "text": str(refusal)}
        script = self.scripts.get(model, self.scripts.get("*", []))
        if callable(script):
            return script(body)
        return script.pop(0) if script else {"status": 400, "text": f"The script of {model} has run out."}

    def model_of(self, path, body):
        return body["model"]

    def check(self, body):
        require(body.get("stream"), "This stub only streams.")
        require(body.get("tools") != [], "`tools` may not be an empty list.")
        self.check_names([tool["function"]["name"] for tool in body.get("tools", [])])
        for one, other in itertools.pairwise(message["role"] for message in body["messages"]):
            require(one != other or one == "tool", "Conversation roles must alternate user/assistant.")
        used, waiting = set(), set()
        for message in body["messages"]:
            if message["role"] == "tool":
                require(message.get("tool_call_id") in waiting, "A tool message answers no open call.")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, f"The calls {waiting} have no result.")
            calls = message.get("tool_calls") or []
            require(message["role"] != "assistant" or message.get("content") or calls, "A reply is empty.")
            for call in calls:
                require(call.get("id") and call["id"] not in used, "A call's id is missing or used twice.")
                require(is_json_object(call["function"]["arguments"]), "Arguments are not a JSON object.")
                used.add(call["id"])
                waiting.add(call["id"])
        require(not waiting, f"The calls {waiting} have no result.")

    def check_names(self, names):
        require(len(set(names)) == len(names), f"Tool names must be unique: {names}")
        for name in names:
            require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"Invalid tool name: {name}")

    def error(self, message, status):
        return {"error": {"message": message, "code": status}}

    def events(self, body, reply):
        """The stream as two lists: the content, and the ending that a cut stream lacks."""
        head = {"id": self.fresh("chat-"), "object": "chat.completion.chunk", "created": 1}

        def chunk(delta, finish_reason=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            return {**head, "model": body["model"], "choices": [choice]}

        reason = reply.get("finish_reason", "tool_calls" if reply.get("tool_calls") else "stop")
        ending = [chunk({}, reason)]
        if (usage := reply.get("usage", USAGE)) and body.get("stream_options", {}).get("include_usage"):
            ending.append({**head, "model": body["model"], "choices": [], "usage": usage})
        return [chunk(delta) for delta in reply.get("deltas") or self.deltas(reply)], [*ending, "[DONE]"]

    def deltas(self, reply):
        yield {"role": "assistant"}
        for piece in pieces(reply.get("reasoning", "")):
            yield {"reasoning_content": piece}
        for piece in pieces(reply.get("text") or "", reply.get("chunks", 4)):
            yield {"content": piece}
        for position, call in enumerate(reply.get("tool_calls", [])):
            index = call.get("index", position)
            opening = {
                "index": index,
                "type": "function",
                "function": {"name": call["name"], "arguments": ""},
            }
            if call_id := call.get("id", self.fresh("call_")):
                opening["id"] = call_id
            yield {"tool_calls": [opening]}
            for piece in pieces(call.get("raw_arguments", json.dumps(call.get("arguments", {}))), 2):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    def frame(self, event):
        return f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests stop and kill clients on purpose.
            super().handle_error(request, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        self.run_tool(dict(parse_qsl(urlsplit(self.path).query)))

    def do_POST(self):
        stub = self.server.stub
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/token":  # Where google-auth signs in for Vertex.
            self.answer(200, json.dumps({"access_token": "a-token", "expires_in": 3600}), {})
            return
        body = json.loads(data or "{}")
        if self.path.startswith("/tools/"):
            self.run_tool(body)
            return
        reply = stub.reply_to(self.path, self.headers, body)
        if "status" in reply:
            stub.wait_for(reply.get("hold"))
            error = json.dumps(stub.error(reply.get("text", "A scripted failure."), reply["status"]))
            self.answer(reply["status"], reply.get("body", error), reply.get("headers", {}))
        elif "events" in reply:
            self.stream(reply, reply["events"], [])
        else:
            self.stream(reply, *stub.events(body, reply))

    def run_tool(self, arguments):
        stub = self.server.stub
        name = urlsplit(self.path).path.removeprefix("/tools/")
        stub.tool_runs[name].append(arguments)
        tool = stub.tools.get(name, {"status": 404, "result": {"error": f"There is no tool {name}."}})
        stub.wait_for(tool.get("hold"))
        self.answer(tool.get("status", 200), json.dumps(tool.get("result", {"ok": True})), {})

    def answer(self, status, text, headers):
        data = text.encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(data), **headers})
        self.wfile.write(data)

    def stream(self, reply, content, ending):
        stub = self.server.stub
        if reply.get("cut"):
            content, ending = content[:-1], []
        elif "error" in reply:
            error = reply["error"]
            ending = [stub.error(error, 500) if isinstance(error, str) else error]
        half = (len(content) + 1) // 2
        self.begin(200, {"Content-Type": stub.stream_type, "Transfer-Encoding": "chunked"})
        self.send_events(content[:half])
        stub.wait_for(reply.get("hold"))
        self.send_events(content[half:] + ending)
        if reply.get("cut") is True:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_events(self, events):
        frames = [self.server.stub.frame(event) for event in events]
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(frame), frame) for frame in frames))
