"""What open streams and long polls cost the server, and how soon a model's first token reaches a client.

python -m tests.benchmarks.streams [CONNECTIONS]
"""

import resource
import socket
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tests.benchmarks import workload
from tests.support.programs import until
from tests.support.provider import ProviderStub
from tests.support.server import Server, provider_env
from tests.support.streams import open_stream, until_delta
from tests.support.teams import agent, say, team

CONNECTIONS, SESSIONS, SAMPLES = 1_000, 50, 20
THINKING = 0.2  # seconds before the provider's first token, in which a client opens its stream


def footprint(server):
    descriptors = len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))
    return workload.status(server, "Threads"), descriptors, workload.status(server, "VmRSS") / 1000


def first_token(server, provider, team_id, is_openai):
    """The milliseconds from the provider sending the first text to the client having it."""
    rest, sent = threading.Event(), []

    def reply(request):
        time.sleep(THINKING)
        sent.append(time.monotonic())
        return say("word " * 40, hold=rest)

    provider.scripts["probe"] = reply
    if is_openai:
        body = {"model": "probe", "stream": True, "messages": [{"role": "user", "content": "Go."}]}
        with server.http.stream("POST", "/v1/chat/completions", json=body) as response:
            next(line for line in response.iter_lines() if "word" in line)
            received = time.monotonic()
    else:
        session = workload.session_of(server, team_id)
        session.send("Go.")
        with open_stream(server.http, session.id) as events:
            until_delta(events)
            received = time.monotonic()
    rest.set()
    return (received - sent[0]) * 1000


def report_first_tokens(situation, *arguments):
    for name, is_openai in [("the event stream", False), ("a chat completion", True)]:
        times = [first_token(*arguments, is_openai) for _ in range(SAMPLES)]
        print(f"First token in {name}, {situation}: {median(times):.0f} ms, and {max(times):.0f} ms at worst")


def connect(server, stack, paths):
    for path in paths:
        client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        client.sendall(f"GET /api/v1{path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        yield client


def until_caught_up(streams):
    """Each has been sent its session's events, and then the text of the reply that has paused."""
    for client in streams:
        with client.makefile("rb") as lines:
            next(line for line in lines if line.startswith(b"event: delta"))


def main(count):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (min(most, 2 * count + 1_000), most)
    )  # The server inherits it.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProviderStub() as provider,
        Server(folder, env=provider_env(provider)) as server,
    ):
        probe, held = (
            server.api("/teams", team(agent("clerk"), name=name, model=f"openai/{name}"))["id"]
            for name in ("probe", "held")
        )
        server.api(f"/teams/{probe}/publish", {"version": 1})
        first_token(server, provider, probe, False)  # The first call imports LiteLLM.
        report_first_tokens("on an idle server", server, provider, probe)

        provider.scripts["held"] = lambda request: say("word " * 40, hold=threading.Event())
        sessions = [workload.session_of(server, held) for _ in range(min(SESSIONS, count))]
        for session in sessions:
            session.send("Go.")
        until(lambda: len(provider.requests["held"]) == len(sessions))
        for name, ending in [("long polls", "?wait=300"), ("streams", "/stream")]:
            with ExitStack() as stack:
                before = footprint(server)
                paths = [sessions[number % len(sessions)].path + ending for number in range(count)]
                unopened = workload.cpu_seconds(server)
                clients = list(connect(server, stack, paths))
                if name == "streams":
                    until_caught_up(clients)
                else:
                    time.sleep(2 + count / 200)  # A long poll gives no sign that it has begun.
                spent = workload.cpu_seconds(server)
                time.sleep(5)
                share = (workload.cpu_seconds(server) - spent) / 5
                threads, descriptors, memory = (b - a for a, b in zip(before, footprint(server), strict=True))
                print(
                    f"{len(clients):,} {name}: {threads:+} threads, {descriptors:+,} descriptors, "
                    f"{memory:+.0f} MB, {(spent - unopened) / count * 1000:.1f} ms of CPU to open each, "
                    f"and {share:.0%} of a core while they wait"
                )
                report_first_tokens(f"beside those {name}", server, provider, probe)
                if name == "streams":
                    began = time.monotonic()
                    server.terminate()
                    print(f"Stopping the server with them open: {time.monotonic() - began:.1f} s")
            time.sleep(2)  # for the server to notice that they are closed


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else CONNECTIONS)
