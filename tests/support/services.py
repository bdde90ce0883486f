"""Redis, PostgreSQL and PgBouncer servers of the tests' own, on free loopback ports.

`python -m tests.support.services COMMAND...` runs a command with TEST_DATABASE_URL set to such a PostgreSQL.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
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


class RedisWithTls(Redis):
    """Its certificate is for 127.0.0.1 alone, and is its own CA: the file `authority`."""

    @property
    def url(self):
        return f"rediss://127.0.0.1:{self.port}/0?ssl_ca_certs={self.authority}"

    def install(self):
        self.authority = self.folder / "certificate.pem"
        request = ["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        subject = ["-subj", "/CN=Test", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", "key.pem", "-out", self.authority]
        argv = [find_program("openssl"), *request, *subject, *files]
        subprocess.run(argv, cwd=self.folder, capture_output=True, check=True)

    def start(self):
        ports = ["--bind", "127.0.0.1", "--port", "0", "--tls-port", str(self.port)]
        keys = ["--tls-cert-file", self.authority, "--tls-key-file", "key.pem", "--tls-auth-clients", "no"]
        self.launch(find_program("redis-server"), *ports, *keys, "--save", "")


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


class PgBouncer(Service):
    """Transaction pooling over two connections, which forget their settings after each transaction."""

    crash_signal = signal.SIGKILL

    def __init__(self, database):
        self.database = database

    @property
    def url(self):
        return f"postgres://retinue@127.0.0.1:{self.port}/postgres"

    def start(self):
        settings = f"""
            [databases]
            postgres = host=127.0.0.1 port={self.database.port} user=retinue
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {self.port}
            unix_socket_dir =
            auth_type = any
            pool_mode = transaction
            default_pool_size = 2
            server_round_robin = 1
            server_reset_query_always = 1
        """
        (self.folder / "pgbouncer.ini").write_text(textwrap.dedent(settings))
        self.folder.chmod(0o755)
        program = find_program("pgbouncer", also_in=["/usr/sbin"])
        self.launch(program, "pgbouncer.ini", **self.database.account)  # It too refuses to run as root.

    is_ready, ask = PostgreSQL.is_ready, PostgreSQL.ask


if __name__ == "__main__":
    with PostgreSQL() as database:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "TEST_DATABASE_URL": database.url}))
