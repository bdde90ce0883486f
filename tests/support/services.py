"""Redis and PostgreSQL servers of the tests' own, on free loopback ports.

`python -m tests.support.services COMMAND...` runs a command with TEST_DATABASE_URL set to such a PostgreSQL.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.programs import find_program, free_port, until


class Service:
    def __enter__(self):
        # Not under pytest's folder, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="retinue-service-"))
        self.port = free_port()
        self.process = None
        try:
            self.install()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def install(self):
        pass

    def launch(self, *argv, **options):
        log_path = self.folder / "log"
        with log_path.open("a") as log:
            self.process = subprocess.Popen(argv, cwd=self.folder, stdout=log, stderr=log, **options)
        until(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, log_path.read_text()

    def stop(self):
        """Abruptly, as in a crash."""
        if self.process:
            self.process.send_signal(self.crash_signal)
            self.process.wait()
            self.process = None


class Redis(Service):
    """It keeps nothing, so it comes back empty."""

    crash_signal = signal.SIGKILL

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        program = find_program("redis-server")
        self.launch(program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "")

    def is_ready(self):
        try:
            return self.ask("PING")
        except redis.ConnectionError:
            return False

    def ask(self, *command):
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*command)


class PostgreSQL(Service):
    crash_signal = signal.SIGQUIT  # The next start recovers from the write-ahead log.

    @property
    def url(self):
        return f"postgres://retinue@127.0.0.1:{self.port}/postgres"

    def install(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = Path(find_program("initdb", also_in=debian)).resolve().parent
        self.account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self.account = {"user": "postgres", "group": "postgres", "extra_groups": []}
            shutil.chown(self.folder, "postgres")
        options = ["--username=retinue", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [self.programs / "initdb", *options, "data"],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            check=True,
            **self.account,
        )

    def start(self):
        # Without fsync it still survives its own crash, though not the machine's.
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "fsync=off"]
        self.launch(self.programs / "postgres", "-D", "data", *options, **self.account)

    def is_ready(self):
        try:
            return self.ask("SELECT 1")
        except psycopg.OperationalError:
            return False

    def ask(self, query, *parameters):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None


if __name__ == "__main__":
    with PostgreSQL() as database:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "TEST_DATABASE_URL": database.url}))
