"""The checks of `retinue doctor`. They call no model and no tool, and print no secret."""

import os
import re
import shutil
import ssl
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import psycopg
import redis
from django.conf import settings
from django.db import DatabaseError, connection

from agents_app.adapters.environment import getenv
from agents_app.adapters.tools import sandbox
from agents_app.adapters.tools.errors import ToolError
from agents_app.models import Connection, McpServer, Person, RemoteKey, Session, Tool, Webhook, secrets
from agents_app.runtime import connections, disk, traces
from agents_app.runtime.tools import catalog, code, mcp
from agents_app.runtime.worker import heartbeats
from dashboard.management.base import migrate

MIN_FREE_BYTES = 500_000_000
REDIS_TIMEOUT = 5  # seconds


@dataclass(frozen=True)
class CheckResult:
    level: Literal["ok", "warning", "error"]
    text: str
    remedy: str = ""


NO_DATABASE = CheckResult("warning", "Not checked without the database.")


def run_checks() -> Iterator[tuple[str, CheckResult]]:
    yield "Disk", _disk()
    yield "Database", (database := _database())
    yield "Redis", _redis()
    stored: list[tuple[str, Callable[[], Iterator[CheckResult]]]] = [
        ("Workers", _workers),
        ("Sessions", _sessions),
        ("Keys", check_stored_keys),
        ("Models", _models),
        ("Sign-in", _sign_in),
    ]
    for subject, check in stored:
        results = [NO_DATABASE] if database.level == "error" else check()
        yield from ((subject, result) for result in results)
    yield from (("Tools", result) for result in _tools())
    yield "Sandbox", _sandbox()
    yield "Code", _code()
    yield "Traces", _traces()


def check_stored_keys() -> Iterator[CheckResult]:
    sealed = {f"connection {each}": each.sealed_key for each in Connection.objects.all()}
    sealed |= {f"tool {each}": each.sealed_headers for each in Tool.objects.all()}
    sealed |= {f"MCP server {each}": each.sealed_headers for each in McpServer.objects.all()}
    sealed |= {f"webhook {each} ({each.pk})": each.sealed for each in Webhook.objects.all()}
    for each in RemoteKey.objects.all():
        sealed[f"remote agent {secrets.origin(each.address)} ({each.pk})"] = each.sealed
    if lost := [name for name, text in sealed.items() if text and not secrets.is_readable(text)]:
        yield CheckResult(
            "error",
            f"This secret key cannot decrypt the keys of: {', '.join(lost)}.",
            "Set RETINUE_SECRET_KEY to the one that they were saved with, or enter them again.",
        )
    else:
        yield CheckResult("ok", f"Every stored key can be decrypted ({sum(map(bool, sealed.values()))}).")
    if connection.vendor == "postgresql" and not getenv("RETINUE_SECRET_KEY"):
        yield CheckResult(
            "warning",
            "The secret key is a file in this machine's data folder.",
            "If other machines use this database, set RETINUE_SECRET_KEY on each to that file's content.",
        )


def collector_address() -> str:
    """Where traces go, without the password or the key that the address may hold."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", settings.TRACES_URL)


def _disk() -> CheckResult:
    folder = settings.DATA_DIR
    if not os.access(folder, os.W_OK):
        return CheckResult(
            "error", f"{folder} is read-only.", "Give it to this user, or set RETINUE_DATA_DIR."
        )
    free = shutil.disk_usage(folder).free
    text = f"{folder} has {free / 1e9:,.1f} GB free."
    if free < disk.PROBE_KILOBYTES * 1000:
        return CheckResult("error", f"The disk that holds {folder} is full.", "Make room on it.")
    if free < MIN_FREE_BYTES:
        return CheckResult(
            "warning", text, "Make room, or delete old sessions with: retinue prune --older-than DAYS"
        )
    return CheckResult("ok", text)


def _database() -> CheckResult:
    is_sqlite = connection.vendor == "sqlite"
    try:
        if not is_sqlite:  # The pool would report only that it has waited, and not why.
            psycopg.connect(**connection.get_connection_params()).close()
            if result := _postgresql_setup():
                return result
        migrate()
        count = Session.objects.count()
        if disk.is_full():
            return CheckResult("error", disk.FULL, disk.REMEDY)
    except (DatabaseError, psycopg.Error, OSError) as error:
        if disk.is_cause_of(error):
            return CheckResult("error", f"{disk.FULL} ({error})", disk.REMEDY)
        remedy = (
            f"Check who may write {connection.settings_dict['NAME']}. If damaged, move it and restore."
            if is_sqlite
            else "Start PostgreSQL, and check the host, port, user, password and name in DATABASE_URL."
        )
        return CheckResult("error", f"It cannot be used: {error}", remedy)
    release = ".".join(map(str, connection.get_database_version()))
    return CheckResult("ok", f"{connection.display_name} {release}, migrated. Sessions: {count:,}.")


def _postgresql_setup() -> CheckResult | None:
    """Check for what a plain `createdb` can get wrong: the encoding, and the right to create tables."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT getdatabaseencoding(), has_schema_privilege(current_schema(), 'CREATE')")
        encoding, may_create = cursor.fetchone()
    if encoding != "UTF8":
        remedy = "Back up, and restore into one made with: createdb -O USER -E UTF8 -T template0 NAME"
        return CheckResult("error", f"Its encoding is {encoding}, and Retinue needs UTF8.", remedy)
    if not may_create:
        remedy = "Give it the database: ALTER DATABASE NAME OWNER TO USER"
        return CheckResult("error", "The user in DATABASE_URL may not create tables.", remedy)
    return None


def _redis() -> CheckResult:
    if not settings.REDIS_URL:
        return CheckResult("ok", "Not used, so `retinue serve` runs sessions itself.")
    try:
        with redis.Redis.from_url(
            settings.REDIS_URL, socket_connect_timeout=REDIS_TIMEOUT, socket_timeout=REDIS_TIMEOUT
        ) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        # A ValueError may quote the address, with its password.
        cause = "REDIS_URL is malformed." if isinstance(error, ValueError) else error
        remedy = (
            "In REDIS_URL, use the host on its certificate, and add a private CA as ?ssl_ca_certs=PATH"
            if isinstance(error.__context__, ssl.SSLCertVerificationError)
            else "Start Redis, and check the host, port and password in REDIS_URL."
        )
        return CheckResult("error", f"It cannot be used: {cause}", remedy)
    if re.search("ssl_cert_reqs=none|ssl_check_hostname=false", settings.REDIS_URL, re.IGNORECASE):
        remedy = (
            "Remove ssl_cert_reqs and ssl_check_hostname from REDIS_URL. For a private CA, add ssl_ca_certs."
        )
        return CheckResult("warning", "It answers, but its certificate is not checked.", remedy)
    return CheckResult("ok", "It answers.")


def _workers() -> Iterator[CheckResult]:
    if not settings.REDIS_URL:
        yield CheckResult("ok", "None is needed without Redis.")
    elif count := heartbeats.count():
        yield CheckResult("ok", f"Alive: {count}.")
    else:
        remedy = "Start one with the same DATABASE_URL and REDIS_URL: retinue worker"
        yield CheckResult("error", "None is alive, so messages are stored and not answered.", remedy)


def _sessions() -> Iterator[CheckResult]:
    if count := Session.objects.filter(is_set_aside=True).count():
        yield CheckResult(
            "warning",
            f"No worker could read the logs of some sessions that have work to do ({count:,}).",
            "Upgrade Retinue, and they go on. Each shows as failed, and its page names the event.",
        )
    else:
        yield CheckResult("ok", "None waits for a later release.")


def _models() -> Iterator[CheckResult]:
    teams_by_error: dict[str, set[str]] = defaultdict(set)
    for name, teams in connections.teams_by_model().items():
        if name and (reason := connections.check_model(name)):
            teams_by_error[reason].update(team.name for team in teams)
    for reason, names in teams_by_error.items():
        yield CheckResult("warning", f"These teams cannot run here: {', '.join(sorted(names))}.", reason)
    if not teams_by_error:
        yield CheckResult("ok", "No team's model lacks a key. To try one, press Test on the Models page.")


def _sign_in() -> Iterator[CheckResult]:
    has_accounts = Person.objects.exists()
    if not settings.IS_SHARED:
        yield CheckResult(
            "ok", "Required." if has_accounts else "Not required, so only this machine is served."
        )
    elif not has_accounts:
        yield CheckResult(
            "error", "It is required, and there is no account.", "Make one: retinue account NAME"
        )
    elif not settings.SESSION_COOKIE_SECURE:
        remedy = "Put a TLS proxy in front, and set RETINUE_URL to its https:// address."
        yield CheckResult("warning", "Passwords and tokens cross the network unencrypted.", remedy)
    else:
        yield CheckResult("ok", f"Required, at {settings.SITE_URL}.")


def _tools() -> Iterator[CheckResult]:
    errors = [(error.source, error.message) for error in catalog.python_functions().errors]
    errors += [(f"mcp.json {name}".strip(), message) for name, message in mcp.server_file().errors.items()]
    for source, message in errors:
        yield CheckResult(
            "error", f"{source}: {message}", "Fix the file. It is read again without a restart."
        )
    if not errors:
        yield CheckResult("ok", "The Python tools load, and mcp.json has no errors.")


def _sandbox() -> CheckResult:
    if not (reason := sandbox.unavailable_reason()):
        return CheckResult("ok", "Skill scripts and run_code run under bubblewrap.")
    variables = "RETINUE_SKILL_SCRIPTS and RETINUE_CODE_PYTHON"
    if not (settings.SKILL_SCRIPTS or settings.CODE_PYTHON):
        return CheckResult("ok", f"Not needed while {variables} are empty ({reason}).")
    remedy = f"Install bubblewrap, and let this user make user namespaces. Or empty {variables}."
    return CheckResult("warning", f"There is no sandbox, so each run needs approval: {reason}.", remedy)


def _code() -> CheckResult:
    if not settings.CODE_PYTHON:
        return CheckResult("ok", "run_code is off. To turn it on, name a Python in RETINUE_CODE_PYTHON.")
    try:
        return CheckResult("ok", f"run_code runs Python {code.trial_run()} from {settings.CODE_PYTHON}.")
    except ToolError as error:
        remedy = "Name a Python in RETINUE_CODE_PYTHON whose files every user may read."
        return CheckResult("error", str(error), remedy)


def _traces() -> CheckResult:
    if not settings.TRACES_URL:
        return CheckResult("ok", "Off.")
    if reason := traces.check_exporter():
        return CheckResult("error", "They are asked for, and cannot be sent.", reason)
    having = "with" if settings.TRACES_HAVE_CONTENT else "without"
    return CheckResult("ok", f"To {collector_address()}, {having} content. To try it: retinue trace SESSION")
