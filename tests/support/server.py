"""The real `retinue` command in a process of its own, and a client for its API."""

import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import httpx2

from tests.support.programs import free_port, until

RETINUE = str(Path(sys.executable).with_name("retinue"))


class Process:
    """`retinue ARGUMENTS` on the data folder `folder`/data."""

    def __init__(self, folder, *arguments, env=None, command=RETINUE):
        self.folder, self.data_dir = Path(folder), Path(folder, "data")
        self.argv = [command, *arguments]
        self.env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "dashboard.settings",
            "RETINUE_DATA_DIR": str(self.data_dir),
            "DATABASE_URL": "",
            **(env or {}),
        }
        self.log_path = self.folder / f"{arguments[0]}-{uuid.uuid4().hex[:6]}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()

    @property
    def log(self):
        return self.log_path.read_text()

    def start(self):
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(self.argv, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        try:
            until(lambda: self.process.poll() is not None or self.is_ready(), 120)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.kill()
            raise

    def is_ready(self):
        return "is ready" in self.log

    def signal(self, number):
        self.process.send_signal(number)

    def terminate(self):
        self.signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


def provider_env(provider):
    """Sends models named openai/... to a ProviderStub."""
    return {"OPENAI_API_KEY": "sk-stub-key", "OPENAI_API_BASE": f"{provider.url}/v1"}


class Server(Process):
    def __init__(self, folder, **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=90)
        super().__init__(folder, "serve", "--port", str(self.port), "--no-browser", **options)

    def __exit__(self, *error):
        self.http.close()
        super().__exit__(*error)

    def is_ready(self):
        try:
            return self.http.get("/healthz").is_success
        except httpx2.TransportError:
            return False

    def api(self, path, body=None):
        """GET, or POST where there is a body."""
        response = self.http.request("GET" if body is None else "POST", f"/api/v1{path}", json=body)
        assert response.is_success, f"{path}: {response.status_code} {response.text[:500]}"
        return response.json()

    def add_team_as_model(self, slug):
        """Add a connection, named by the slug, to this server's own OpenAI-compatible API."""
        path, fields = "/models/new/compatible/", {"name": slug, "model": slug, "address": f"{self.url}/v1"}
        with httpx2.Client(base_url=self.url, trust_env=False) as browser:
            browser.get(path)
            browser.post(path, data=fields, headers={"X-CSRFToken": browser.cookies["csrftoken"]})

    def start_session(self, team, **fields):
        """Save a team document and open a session on it."""
        team_id = self.api("/teams", team)["id"]
        return RemoteSession(self, self.api("/sessions", {"team": team_id, **fields})["id"])


class RemoteSession:
    def __init__(self, server, session_id):
        self.server, self.id, self.path = server, session_id, f"/sessions/{session_id}"

    def send(self, text):
        self.server.api(f"{self.path}/messages", {"text": text})

    def settle(self):
        session = self.server.api(f"{self.path}?wait=60")
        assert session["status"] != "running", self.server.log
        return session

    def say(self, text):
        self.send(text)
        return self.settle()

    def decide(self, approve, **fields):
        pending = self.settle()["pending"][0]
        self.server.api(f"{self.path}/approvals/{pending['id']}", {"approve": approve, **fields})
        return self.settle()

    def events(self):
        return self._all("events")

    def replies(self):
        return [(item["author"], item["text"]) for item in self._all("messages") if item["author"] != "user"]

    def _all(self, name):
        items = []
        while page := self.server.api(f"{self.path}/{name}?after={items[-1]['seq'] if items else 0}")[
            "items"
        ]:
            items += page
        return items
