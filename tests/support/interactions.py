"""A stub of Google's Interactions API on loopback, in the shapes that LiteLLM's types give.

`scripts[AGENT_ID]` is a list of runs, used in order. A run may have:

    text      its answer
    cites     the annotations of its answer
    media     a part that is not text, which ends its answer
    status    in place of "completed", with `error` as the reason
    refuse    an HTTP status in place of the run, with `headers`
    before    a threading.Event to wait for before the interaction's id is sent
    hold      one to wait for after its search, before it answers
    cut       True: the stream drops after the search, and the run goes on
    outages   how many polls get a 503 first
"""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "gemini-stub-key-0123456789"
USAGE = {
    "total_input_tokens": 100,
    "total_output_tokens": 20,
    "total_thought_tokens": 5,
    "total_tool_use_tokens": 40,
}
SEARCH = {"type": "google_search_call", "arguments": {"queries": ["tides"]}}


def words(text, cites=(), media=None):
    content = [{"type": "text", "text": text, "annotations": list(cites)}, *filter(None, [media])]
    return {"type": "model_output", "content": content}


class InteractionsStub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.runs, self.bodies, self.cancelled, self.paths = {}, {}, {}, [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def sent_to(self, agent_id):
        return {job: body for job, body in self.bodies.items() if body["agent"] == agent_id}

    def describe(self, job):
        run = self.runs[job]
        found = {"id": job, "environment_id": "env-1", "steps": [words("Let me look."), SEARCH]}
        if job in self.cancelled:
            return {**found, "status": "cancelled"}
        if "hold" in run and not run["hold"].is_set():
            return {**found, "status": "in_progress"}
        found["steps"].append(words(run.get("text", ""), run.get("cites", ()), run.get("media")))
        error = {"error": {"message": run["error"]}} if "error" in run else {}
        return {**found, "status": run.get("status", "completed"), "usage": USAGE, **error}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        if self.admit():
            job = self.path.removeprefix("/v1beta/interactions/")
            if job not in self.server.runs:
                self.refuse(404)
            elif self.server.paths.count(self.path) <= self.server.runs[job].get("outages", 0):
                self.refuse(503)
            else:
                self.answer(200, self.server.describe(job))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if not self.admit():
            return
        if self.path.endswith("/cancel"):
            self.cancel(self.path.split("/")[-2])
        elif self.path != "/v1beta/interactions?alt=sse" or not self.server.scripts.get(body["agent"]):
            self.refuse(404)
        else:
            job, run = f"job-{len(self.server.bodies) + 1}", self.server.scripts[body["agent"]].pop(0)
            self.server.bodies[job], self.server.runs[job] = body, run
            with suppress(ConnectionError):
                self.refuse(run["refuse"], run.get("headers")) if "refuse" in run else self.stream(job, run)

    def cancel(self, job):
        if self.server.runs.get(job, {}).get("stubborn"):
            self.refuse(400)
        else:
            self.server.cancelled.append(job)
            self.answer(200, {"id": job, "status": "cancelled"})

    def admit(self):
        self.server.paths.append(self.path)
        if (key := self.headers.get("x-goog-api-key")) != KEY:
            self.answer(403, {"error": {"message": f"API key {key} is not valid."}})
        return key == KEY

    def refuse(self, status, headers=None):
        self.answer(status, {"error": {"message": "The stub refuses."}}, headers)

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def stream(self, job, run):
        if "before" in run:
            run["before"].wait(60)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.emit("interaction.created", interaction={"id": job, "status": "in_progress"})
        self.step(0, "model_output", {"type": "text", "text": "Let me look."})
        self.step(1, SEARCH["type"], SEARCH)
        if run.get("cut"):
            return
        if "hold" in run:
            run["hold"].wait(60)
        text = run.get("text", "")
        deltas = [{"type": "text", "text": piece} for piece in (text[:3], text[3:])]
        deltas += [{"type": "text_annotation_delta", "annotations": [note]} for note in run.get("cites", ())]
        self.step(2, "model_output", *deltas, *filter(None, [run.get("media")]))
        ending = {name: value for name, value in self.server.describe(job).items() if name != "steps"}
        self.emit("interaction.completed", interaction=ending)

    def step(self, index, kind, *deltas):
        self.emit("step.start", index=index, step={"type": kind})
        for delta in deltas:
            self.emit("step.delta", index=index, delta=delta)
        self.emit("step.stop", index=index)

    def emit(self, kind, **fields):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'event_type': kind, **fields})}\n\n".encode())
