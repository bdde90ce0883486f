"""The server's peak memory while it takes in, and gives out, as much as each limit allows.

    python -m tests.benchmarks.large_inputs [SHARE_OF_THE_LIMITS]

It runs on Linux. Set TEST_DATABASE_URL to measure an empty PostgreSQL database.
"""

import io
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks import workload
from tests.support import skills
from tests.support.provider import ProviderStub
from tests.support.server import RETINUE, Server, provider_env
from tests.support.teams import agent, say, team

MESSAGE = [20_000_000, 20_000_000, 10_000_000]  # the sizes of its files
SKILL = [19_900_000] * 10
RECORDING = [[20_000_000, 20_000_000], [20_000_000, 14_000_000]]  # just under 100 MB in Base64
TEXT = "Please read these 🙂"  # Python needs four bytes for each character of a string that has an emoji.
MCP_HEADERS = {"Accept": "application/json, text/event-stream"}


class Client:
    """Sends files that are all different, so that the server has to store each."""

    def __init__(self, server, share):
        self.server, self.http, self.share, self.random = server, server.http, share, random.Random(0)
        self.http.timeout = 600
        self.team = server.api("/teams", team(agent("clerk"), name="clerk", model="openai/clerk"))["id"]
        server.api(f"/teams/{self.team}/publish", {"version": 1})
        self.http.get("/skills/import/")

    def texts(self, sizes):
        """Text costs more than a picture or a PDF, since this process decodes it and cuts it into pages."""
        lines = (f"“{self.random.randbytes(12).hex()}” is on one of the lines.\n".encode() for _ in sizes)
        return {
            f"{number}.txt": line * int(size * self.share / len(line))
            for number, (line, size) in enumerate(zip(lines, sizes, strict=True))
        }

    def skill(self, name, sizes=SKILL):
        assets = {
            f"assets/{n}.bin": self.random.randbytes(int(size * self.share)) for n, size in enumerate(sizes)
        }
        return skills.encoded(skills.files(name, more=assets))

    def post(self, path, **options):
        headers = {"X-CSRFToken": self.http.cookies["csrftoken"], **options.pop("headers", {})}
        response = self.http.post(path, headers=headers, **options)
        assert response.status_code < 400, response.text[:1000]
        return response

    def get(self, path):
        return self.http.get(path).raise_for_status().content

    def session(self):
        return workload.session_of(self.server, self.team)

    def send_from_page(self, session, sizes):
        files = [("files", each) for each in self.texts(sizes).items()]
        self.post(f"{session.path}/messages/", data={"text": TEXT}, files=files)
        session.settle()

    def attachments(self, sizes):
        return [{"name": name, "data": encoded(data)} for name, data in self.texts(sizes).items()]

    def send_by_rest(self, session, sizes):
        self.post(f"/api/v1{session.path}/messages", json={"text": TEXT, "files": self.attachments(sizes)})
        session.settle()

    def send_by_openai(self, sizes):
        files = [
            {"filename": each["name"], "file_data": f"data:text/plain;base64,{each['data']}"}
            for each in self.attachments(sizes)
        ]
        content = [{"type": "text", "text": TEXT}, *({"type": "file", "file": each} for each in files)]
        body = {"model": "clerk", "messages": [{"role": "user", "content": content}]}
        self.post("/v1/chat/completions", json=body)

    def send_by_mcp(self, sizes):
        params = {"name": "clerk", "arguments": {"message": TEXT, "files": self.attachments(sizes)}}
        self.call("/mcp", "tools/call", params, MCP_HEADERS)

    def send_by_a2a(self, sizes):
        files = [{"filename": each["name"], "raw": each["data"]} for each in self.attachments(sizes)]
        message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": TEXT}, *files]}
        self.call("/a2a/clerk", "SendMessage", {"message": message}, {"A2A-Version": "1.0"})

    def call(self, path, method, params, headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answer = self.post(path, json=body, headers=headers).text
        assert "Noted." in answer, answer[:1000]


def encoded(data):
    return b64encode(data).decode()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return packed.getvalue()


def as_folder(files):
    """What the page's script sends for a folder."""
    listing = {"files": [[f"folder/{path}", len(data)] for path, data in files.items()], "unsent": []}
    return b"".join([json.dumps(listing).encode(), b"\n", *files.values()])


@contextmanager
def measuring(server, title):
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # Linux forgets the peak so far.
    yield
    time.sleep(1)
    peak, after = (workload.status(server, name) / 1000 for name in ("VmHWM", "VmRSS"))
    print(f"{title:50} peak {peak:5.0f} MB, afterwards {after:5.0f} MB", flush=True)


def measure_messages(server, client):
    session = client.session()
    with measuring(server, "Idle, once every protocol has been used"):
        for send in (client.send_by_openai, client.send_by_mcp, client.send_by_a2a):
            send([])
    with measuring(server, "50 MB of files from the page"):
        client.send_from_page(session, MESSAGE)
    with measuring(server, "50 MB of files by REST"):
        client.send_by_rest(session, MESSAGE)
    for name in ("OpenAI", "MCP", "A2A"):
        with measuring(server, f"50 MB of files by {name}"):
            getattr(client, f"send_by_{name.lower()}")(MESSAGE)
    with measuring(server, "Downloading a file of 20 MB, 20 times"):
        for _ in range(20):
            client.get(f"/api/v1{session.path}/files/0.txt")
    for _ in range(2):
        client.send_from_page(session, MESSAGE)
    with measuring(server, "Exporting a session with 200 MB of files"):
        client.get(f"{session.path}/export/")
        client.get(f"/sessions/export/?id={session.id}")


def measure_recording(server, client):
    session = client.session()
    for sizes in RECORDING:
        client.send_from_page(session, sizes)
    recording = client.get(f"{session.path}/export/")
    client.post(f"{session.path}/delete/")
    with measuring(server, "Importing a recording of 100 MB"):
        assert client.post("/sessions/import/", files={"file": ("session.json", recording)}).is_redirect


def measure_skills(server, client):
    with measuring(server, "A skill of 200 MB as a zip, from the page"):
        client.post("/skills/import/", files={"file": ("skill.zip", zipped(client.skill("zipped")))})
    with measuring(server, "A skill of 200 MB as a folder, from the page"):
        client.post("/skills/import/", files={"folder": ("folder", as_folder(client.skill("folder")))})
    with measuring(server, "Exporting it, as a zip and by REST"):
        client.get("/skills/1/versions/1/export/")
        client.get("/api/v1/skills/zipped/versions/1")
    with measuring(server, "A skill of 200 MB as files, by REST"):
        files = {path: {"base64": encoded(data)} for path, data in client.skill("files").items()}
        client.post("/api/v1/skills", json={"files": files})
    with measuring(server, "A skill of 200 MB as a zip, by REST"):
        client.post("/api/v1/skills/import", json={"zip": encoded(zipped(client.skill("archive")))})


def measure_command(server, title, *arguments):
    """Through a small process, because a child's peak starts at its parent's memory."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = subprocess.check_output([sys.executable, "-c", script, RETINUE, *arguments], env=server.env)
    print(f"{title:50} peak {int(peak) / 1000:5.0f} MB", flush=True)


def main(share):
    with tempfile.TemporaryDirectory() as folder, ProviderStub() as provider:
        provider.scripts["clerk"] = lambda request: say("Noted.")
        env = provider_env(provider) | {"DATABASE_URL": os.environ.get("TEST_DATABASE_URL", "")}
        with Server(folder, env=env) as server:
            client = Client(server, share)
            measure_messages(server, client)
            measure_command(server, "retinue backup of those sessions", "backup", Path(folder, "backup.zip"))
            measure_recording(server, client)
            measure_skills(server, client)
            with measuring(server, "A skill that is one file of 200 MB, from the page"):
                archive = zipped(client.skill("single", [sum(SKILL)]))
                client.post("/skills/import/", files={"file": ("skill.zip", archive)})
        skill = skills.write_tree(Path(folder, "skill"), client.skill("imported"))
        measure_command(server, "retinue import of a skill of 200 MB", "import", skill)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
