"""Retinue as several processes on Redis and PostgreSQL, and a session that can be held at any step."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.support.programs import until
from tests.support.server import Process, Server, provider_env
from tests.support.services import PostgreSQL, Redis
from tests.support.teams import agent, say, team, tool, use

# The sweeper then looks once, as its worker starts. Any later turn is the work of a wake-up.
NO_SWEEPER = {"RETINUE_SWEEP_INTERVAL": "3600"}


class Cluster(ExitStack):
    def __init__(self, folder, provider):
        super().__init__()
        self.folder, self.provider = Path(folder), provider
        self.workers = []

    def __enter__(self):
        with ExitStack() as stack:
            self.redis, self.postgres = stack.enter_context(Redis()), stack.enter_context(PostgreSQL())
            self.push(stack.pop_all())
        self.env = {
            **provider_env(self.provider),
            "REDIS_URL": self.redis.url,
            "DATABASE_URL": self.postgres.url,
            "RETINUE_SECRET_KEY": "shared by the test cluster",
        }
        return self

    def start(self, webs=0, workers=0, **env):
        """All at once, as a deployment does it. Returns the web processes."""
        servers = [Server(self.folder, env=self.env) for _ in range(webs)]
        new_workers = [Process(self.folder, "worker", env=self.env | env) for _ in range(workers)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.enter_context, servers + new_workers))
        self.workers += new_workers
        return servers

    def keep_workers(self, count, **env):
        """Exactly that many, whatever an earlier test did to them."""
        self.workers = [worker for worker in self.workers if worker.process.poll() is None]
        while len(self.workers) > count:
            self.workers.pop().terminate()
        self.start(workers=count - len(self.workers), **env)

    def lease(self, session):
        """The name of the worker that had it last, and the epoch."""
        query = "SELECT lease_owner, lease_epoch FROM agents_app_session WHERE id = %s"
        return self.postgres.ask(query, session.id)[0]

    def worker_of(self, session):
        name, _ = self.lease(session)
        return next(worker for worker in self.workers if f"Worker {name} is ready" in worker.log)


class Payment:
    """A turn of three steps: the model calls `pay`, which is not idempotent, it runs, and the model answers.

    It halts in the step that `hold` names, "tool" or "answer", until `release`. `fields` are the tool's.
    """

    ANSWER = "The bill is paid."

    def __init__(self, server, provider, hold=None, **fields):
        self.provider, self.name, self.hold = provider, provider.fresh("pay"), hold
        self._gate = threading.Event()
        provider.scripts[self.name] = self._reply
        provider.tools[self.name] = {"hold": self._gate if hold == "tool" else None}
        pay = tool("pay", kind="http", method="POST", url=f"{provider.url}/tools/{self.name}", **fields)
        document = team(
            agent("clerk", tools=["pay"]), tools=[pay], name=self.name, model=f"openai/{self.name}"
        )
        self.session = server.start_session(document)

    def _reply(self, request):
        if request["messages"][-1]["role"] != "tool":
            return use("pay")
        return say(self.ANSWER, hold=self._gate if self.hold == "answer" else None)

    @property
    def payments(self):
        return len(self.provider.tool_runs[self.name])

    @property
    def model_calls(self):
        return len(self.provider.requests[self.name])

    @property
    def types(self):
        return [event["type"] for event in self.session.events()]

    def begin(self):
        """Returns once the turn has reached the step that is held."""
        self.session.send("Pay the bill.")
        if self.hold:
            until(lambda: self.payments if self.hold == "tool" else self.model_calls == 2)
        return self

    def release(self):
        self._gate.set()

    def assert_paid_once(self):
        assert self.session.settle()["status"] == "idle"
        assert (self.session.replies(), self.payments) == ([("clerk", self.ANSWER)], 1)
        seqs = [event["seq"] for event in self.session.events()]
        assert seqs == list(range(1, len(seqs) + 1))
        assert self.name not in self.provider.faults
