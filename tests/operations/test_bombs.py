"""Input past the limits, sent to a server whose memory and processor time are capped."""

import base64
import http.client
import io
import json
import os
import re
import sys
import threading
import zipfile
from html import unescape
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from agents_app.engine import commands
from dashboard import limits
from tests.support.programs import until
from tests.support.server import Server, provider_env
from tests.support.teams import DONE, agent, team

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can cap another process.")

MORE_MEMORY, MORE_SECONDS = 600_000_000, 60
TEAM = team(agent("clerk"), name="Capped", model="openai/capped")
MANIFEST = "---\nname: big\ndescription: Use it for large things.\n---\nGo."
LAUGHS = "a0: &a0 [lol]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))


@pytest.fixture(scope="module")
def capped(tmp_path_factory, provider):
    import resource

    with Server(tmp_path_factory.mktemp("capped"), env=provider_env(provider)) as server:
        provider.scripts["capped"] = [DONE]
        server.start_session(TEAM).say("Load all that a turn needs")
        server.http.get("/teams/import/")
        process = Path(f"/proc/{server.process.pid}")
        memory = int(re.search(r"VmData:\s+(\d+)", (process / "status").read_text())[1]) * 1024
        ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
        caps = {
            resource.RLIMIT_DATA: memory + MORE_MEMORY,
            resource.RLIMIT_CPU: ticks // os.sysconf("SC_CLK_TCK") + MORE_SECONDS,
        }
        for kind, most in caps.items():
            resource.prlimit(server.process.pid, kind, (most, most))
        yield server
        assert server.is_ready()
        assert "Traceback" not in server.log


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def post(server, path, content):
    response = server.http.post(
        f"/api/v1{path}", content=content, headers={"Content-Type": "application/json"}
    )
    return response.status_code, response.text


@pytest.mark.parametrize(
    ("path", "limit"),
    [
        ("/api/v1/teams", "5,000,000"),
        ("/nowhere", "5,000,000"),
        ("/api/v1/skills", "280,000,000"),
        ("/sessions/import/", "101,000,000"),
    ],
)
def test_a_body_is_refused_before_a_byte_of_it_is_sent(capped, path, limit):
    connection = http.client.HTTPConnection("127.0.0.1", capped.port, timeout=60)
    connection.request("POST", path, headers={"Content-Length": str(10**12)})
    response = connection.getresponse()
    assert (response.status, f"limit of {limit} bytes" in response.read().decode()) == (413, True)
    connection.close()


@pytest.mark.parametrize("declares_length", [True, False])
def test_a_client_that_reads_only_once_it_has_sent_everything_is_told_too(capped, declares_length):
    chunks = [b" " * 10**6] * 40
    connection = http.client.HTTPConnection("127.0.0.1", capped.port, timeout=60)
    body = b"".join(chunks) if declares_length else chunks
    connection.request("POST", "/api/v1/teams", body, {"Connection": "close"})
    with connection.getresponse() as response:
        assert (response.status, "5,000,000" in response.read().decode()) == (413, True)


def test_a_body_that_does_not_declare_its_length_is_cut_off(capped):
    assert post(capped, "/teams", (b" " * 10**6 for _ in range(8)))[0] == 413


BODIES = {
    "values": ("/skills", lambda: "[" + "[]," * 9_000_000 + "0]", 413, "100,000 values"),
    "depth": (
        "/sessions",
        lambda: '{"team": 1, "state": ' + '{"a": ' * 70 + "1" + "}" * 71,
        422,
        "64 levels",
    ),
    "open text": ("/teams", lambda: '"' + '\\",' * 1_000_000, 422, "not valid JSON"),
    "state": ("/sessions", lambda: json.dumps({"team": 1, "state": {"a": "x" * 10**6}}), 413, "1,000,000"),
    "agents": ("/teams", lambda: json.dumps(team(*(agent(f"a{n}") for n in range(201)))), 422, "200"),
    "files": (
        "/skills",
        lambda: json.dumps({"files": {"SKILL.md": MANIFEST} | dict.fromkeys(map(str, range(2000)), "")}),
        422,
        "limit of 2,000",
    ),
    "rules": (
        "/skills",
        lambda: json.dumps({"files": {"SKILL.md": MANIFEST, "rules.yaml": LAUGHS}}),
        422,
        "100,000",
    ),
    "zip": (
        "/skills/import",
        lambda: json.dumps({"zip": base64.b64encode(zipped({"SKILL.md": bytes(201 * 10**6)})).decode()}),
        422,
        "200 MB",
    ),
}


@pytest.mark.parametrize(("path", "make", "status", "words"), BODIES.values(), ids=BODIES)
def test_the_api_names_the_limit(capped, path, make, status, words):
    answer, message = post(capped, path, make())
    assert (answer, words in message) == (status, True), message[:500]


UPLOADS = {
    "aliases": ("/teams/import/", lambda: LAUGHS, "100,000 keys and values"),
    "long aliases": (
        "/teams/import/",
        lambda: f"a: &a {'x' * 10**5}\nb: [{'*a,' * 9000}]",
        "larger than 2 MB",
    ),
    "depth": ("/teams/import/", lambda: "a: " + "[" * 10**6, "64 levels"),
    "size": ("/teams/import/", lambda: "#" * 3 * 10**6, "limit of 2 MB"),
    "zip": ("/teams/import/", lambda: zipped({"root_agent.yaml": b" " * 10**8}), "limit of 2 MB"),
    "recording": ("/sessions/import/", lambda: "[" + "[]," * 20_000_000, "6,000,000 values"),
}


@pytest.mark.parametrize(("path", "make", "words"), UPLOADS.values(), ids=UPLOADS)
def test_an_upload_form_names_the_limit(capped, path, make, words):
    form = {"csrfmiddlewaretoken": capped.http.cookies["csrftoken"]}
    response = capped.http.post(path, data=form, files={"file": ("file.yaml", make())})
    assert words in unescape(response.text)


def test_what_is_just_within_the_limits_is_taken_and_one_more_is_not(capped, provider):
    picture = {"base64": base64.b64encode(b"\xff" * 9_990_000).decode()}
    assert capped.api("/skills", {"files": {"SKILL.md": MANIFEST, "a.png": picture}})["version"] == 1
    provider.scripts["capped"] = [{"text": "Wait for it.", "hold": (hold := threading.Event())}]
    session = capped.start_session(TEAM, state={"a": "x" * (commands.MAX_STATE_LENGTH - 20)})

    def send(text):
        return post(capped, f"{session.path}/messages", json.dumps({"text": text}))[0]

    assert [send("😀" * (commands.MAX_MESSAGE_LENGTH + more)) for more in (1, 0)] == [413, 202]
    until(lambda: not provider.scripts["capped"])
    assert [send("More") for _ in range(commands.MAX_QUEUED_MESSAGES + 1)][-2:] == [202, 413]
    capped.api(f"/sessions/{session.id}/stop", {})
    hold.set()


def test_a_socket_is_closed_for_a_message_past_the_limit(capped):
    with connect(f"ws://127.0.0.1:{capped.port}/activity/", proxy=None) as socket:
        socket.send("x" * (limits.MAX_SOCKET_MESSAGE + 1))
        with pytest.raises(ConnectionClosedError, match="1009"):
            list(iter(lambda: socket.recv(60), None))
