"""People on a running server."""

import re
import subprocess

import httpx2
from websockets.sync.client import connect

from tests.support.server import RETINUE, RemoteSession, Server

PASSWORD = "correct horse battery"


def retinue(server, *arguments, stdin=f"{PASSWORD}\n"):
    """Run a command on the server's data."""
    return subprocess.run(
        [RETINUE, *arguments], input=stdin, env=server.env, cwd=server.folder, capture_output=True, text=True
    )


class Colleague:
    """Someone signed in, with a token. It calls the API as a Server does."""

    api, start_session = Server.api, Server.start_session

    def __init__(self, server, name):
        self.server, self.name = server, name
        self.pages = httpx2.Client(base_url=server.url, trust_env=False, timeout=90)
        self.pages.get("/sign-in/")
        assert self.post("/sign-in/", username=name, password=PASSWORD).status_code == 302
        self.token = re.search(r"rtn_[\w-]+", self.post("/account/tokens/", name="Tests").text)[0]
        bearer = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx2.Client(base_url=server.url, trust_env=False, timeout=90, headers=bearer)

    @classmethod
    def first(cls, server, name):
        made = retinue(server, "account", name)
        assert made.returncode == 0, made.stderr
        return cls(server, name)

    @property
    def log(self):
        return self.server.log

    def add(self, name, role):
        self.post("/people/new/", username=name, role=role, password1=PASSWORD, password2=PASSWORD)
        colleague = Colleague(self.server, name)
        colleague.pk = re.search(rf'/people/(\d+)/">{re.escape(name)}<', self.pages.get("/people/").text)[1]
        return colleague

    def post(self, path, /, **fields):
        return self.pages.post(path, data=fields, headers={"X-CSRFToken": self.pages.cookies["csrftoken"]})

    def join(self, session):
        return RemoteSession(self, session.id)

    def socket(self, path, **headers):
        cookies = "; ".join(f"{name}={value}" for name, value in self.pages.cookies.items())
        return open_socket(self.server, path, Cookie=cookies, **headers)

    def lend_cookies(self, page):
        cookies = self.pages.cookies.items()
        page.context.add_cookies([{"name": n, "value": v, "url": self.server.url} for n, v in cookies])


def open_socket(server, path, **headers):
    return connect(f"ws://127.0.0.1:{server.port}{path}", additional_headers=headers, proxy=None)
