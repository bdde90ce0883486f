"""MCP servers and their HTTP sessions, and reading servers from the operator's mcp.json."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import json5

from agents_app.adapters.environment import read_env_file
from agents_app.adapters.files.text import UnreadableFile, decode, unfenced
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.caching import cached_up_to
from agents_app.engine.team.checks.tools import check_header, check_url
from agents_app.engine.text import as_text, clean, without_repeats

NO_SSE = "the old SSE transport is not supported; use the server's streamable HTTP address"

_SECRET_NAME = re.compile(
    r"key|token|secret|pass|auth|credential|cookie|(?<![a-z])pat(?![a-z])", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_EDITORS_VARIABLE = re.compile(r"\$\{(?:(?:input|config|command):(?!-)[^}]*|workspace[A-Z]\w+)\}")
_EDITORS_PATHS = {"${userHome}": "~", "${pathSeparator}": "/", "${/}": "/"}
# A path starts a value, follows “--option=”, or follows the colon in a list such as PATH.
_SHELL_VARIABLE = re.compile(r"(?<![^=:])\$([A-Za-z_]\w*)(?![^/:])")
_HOME = re.compile(r"(?<![^=])~[\w.-]*(?![^/])")
_SHELLS = ("sh", "bash", "dash", "zsh")


@dataclass(frozen=True)
class HttpServer:
    name: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    rules: AddressRules | None = None  # for an address that was typed in a browser


@dataclass(frozen=True)
class StdioServer:
    name: str
    command: str
    args: tuple[str, ...] = field(default=(), repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None
    secrets: tuple[str, ...] = field(default=(), repr=False)


Server = HttpServer | StdioServer


@dataclass(frozen=True)
class HttpSession:
    """The session in which an HTTP server keeps state. Any process can make a call with these fields."""

    id: str = field(repr=False)
    protocol_version: str
    cookies: str = field(default="", repr=False)  # A load balancer may route by one.

    def headers_for(self, server: HttpServer) -> dict[str, str]:
        headers = {name.lower(): value for name, value in server.headers.items()}
        if self.cookies:
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), self.cookies]))
        return {**headers, "mcp-session-id": self.id, "mcp-protocol-version": self.protocol_version}


class SessionExpired(ToolError):
    """The server no longer knows the session. It refused the call without running it."""

    def __init__(self, server: str) -> None:
        super().__init__(f"The MCP server “{server}” forgot its session before the call, which was not run.")


@dataclass
class ServerFile:
    servers: dict[str, Server] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # by server; under "" for the whole file


def is_server_name(name: str) -> bool:
    return len(name) <= 100 and name.isprintable() and any(map(str.isalnum, name))


def read_servers(path: Path) -> ServerFile:
    found = ServerFile()
    try:
        entries = _entries(unfenced(decode(path.read_bytes())))
    except FileNotFoundError:
        return found
    except SyntaxError as error:
        return ServerFile(errors={"": str(error)})
    except (OSError, UnreadableFile, ValueError, RecursionError) as error:
        return ServerFile(errors={"": f"It cannot be read: {str(error).rstrip('.')}."})
    for key, entry in entries.items():
        name = key.strip()
        try:
            if not is_server_name(name) or not isinstance(entry, dict):
                raise ValueError("it must be an object, under a name of 1 to 100 characters with a letter")
            if entry.get("disabled") is not True and entry.get("enabled") is not False:
                found.servers[name] = (
                    _stdio(name, entry, path.parent) if entry.get("command") else _http(name, entry)
                )
        except ValueError as error:
            found.errors[name] = f"“{name}” is left out: {str(error).rstrip('.')}."
    return found


@cached_up_to(5_000_000)  # The file is read for every turn, and json5 takes 20 ms for each kilobyte.
def _parse(text: str) -> Any:
    """Parse the file as JSON5, since editors allow comments and trailing commas in it.

    READMEs often leave out the outer braces, so of the two readings the one that gets further is used.
    """
    readings = [
        json5.parse(each, object_pairs_hook=without_repeats) for each in (text or "{}", f"{{{text}\n}}")
    ]
    document, error, _ = max(readings, key=lambda reading: (reading[1] is None, reading[2]))
    if located := re.fullmatch(r"<string>:(\d+) (.*)", error or "", re.DOTALL):
        raise SyntaxError(f"Line {located[1]} is not valid JSON: {located[2]}.")
    if error:
        raise ValueError(error)
    return clean(document)


def _entries(text: str) -> dict[str, Any]:
    document = _parse(text)
    if document == {}:
        return {}
    sections = list(_sections(document))
    if not sections:
        raise ValueError(
            'it must hold an object named “mcpServers”: {"mcpServers": {"NAME": {"command": …}}}'
        )
    entries: dict[str, Any] = {}
    for section in sections:
        entries |= {name: entry for name, entry in section.items() if name not in entries}
    return entries


def _sections(document: Any) -> Iterator[dict[str, Any]]:
    """The sections that list servers. A file that two editors share may have several, and the first wins."""
    if isinstance(document, dict):
        yield from (
            document[name] for name in ("mcpServers", "servers") if isinstance(document.get(name), dict)
        )
        yield from _sections(document.get("mcp"))


def _stdio(name: str, entry: dict[str, Any], folder: Path) -> StdioServer:
    if not isinstance(entry["command"], str) or not entry["command"].strip():
        raise ValueError("“command” must be the name or path of a program")
    if not isinstance(entry.get("args") or [], list):
        raise ValueError("“args” must be a list")
    cwd = folder / _expand_path(as_text(entry.get("cwd") or ".").strip() + "/", folder)
    env = _env_file(entry, folder) | {
        key: _expand(value)
        if _SECRET_NAME.search(key) and "/" not in as_text(value)
        else _expand_path(value, folder)
        for key, value in _mapping(entry, "env")
    }
    command, *args = _command_line(entry["command"].strip(), folder, cwd, env)
    # A shell's command, a remote command and a container's variable mean their own `~` and `$NAME`.
    program, written = Path(command).name, entry.get("args") or []
    args_go_to_a_shell = program == "ssh" or (
        program in _SHELLS and any(each in written for each in ("-c", "-lc"))
    )
    for flag, arg in pairwise(["", *written]):
        is_for_another_shell = args_go_to_a_shell or flag in ("-e", "--env")
        args.append(_expand_path(arg, folder, as_a_shell=not is_for_another_shell))
    # Each argument with the one before it, for both --token=VALUE and --token VALUE.
    options = [arg.partition("=")[::2] for arg in args]
    options += [(flag, value) for flag, value in pairwise(args) if re.fullmatch(r"--[\w-]+", flag)]
    secrets = _secrets([*env.items(), *options], [*args, *env.values()])
    return StdioServer(name, command, tuple(args), env, cwd, secrets)


def _command_line(written: str, folder: Path, cwd: Path, env: dict[str, str]) -> list[str]:
    """The program, and any arguments that were written in “command” with it, as some editors allow."""

    def program(word: str) -> str | None:
        if shutil.which(word if os.sep not in word else cwd / word, path=env.get("PATH")):
            return word
        return str(cwd / word) if shutil.which(cwd / word) else None

    whole = _expand_path(written, folder)
    if found := program(whole):
        return [found]
    with suppress(ValueError):  # An odd quotation mark is part of a name.
        first, *rest = (_expand_path(word, folder) for word in shlex.split(written))
        if found := program(first):
            return [found, *rest]
    return [whole]


def _env_file(entry: dict[str, Any], folder: Path) -> dict[str, str]:
    if not entry.get("envFile"):
        return {}
    path = folder / _expand_path(entry["envFile"], folder)
    try:
        return read_env_file(path, interpolate=True)
    except UnreadableFile as error:
        raise ValueError(f"“envFile” cannot be read: {path}: {error}") from None


def _http(name: str, entry: dict[str, Any]) -> HttpServer:
    url = _expand(entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl") or "").strip()
    if not url:
        raise ValueError("it needs a “command” or a “url”")
    if entry.get("type") == "sse":
        raise ValueError(NO_SSE)
    if error := check_url(url):
        raise ValueError(f"“url”: {error}")
    headers = {header.strip(): _expand(value) for header, value in _mapping(entry, "headers")}
    for header in headers.items():
        if error := check_header(*header):
            raise ValueError(error)
    query = re.findall(r"[?&]([^=&]+)=([^&]+)", url)
    return HttpServer(name, url, headers, _secrets([*headers.items(), *query], []))


def _mapping(entry: dict[str, Any], key: str) -> list[tuple[str, Any]]:
    mapping = entry.get(key) or {}
    if not isinstance(mapping, dict):
        raise ValueError(f"“{key}” must be an object")
    return [(name, value) for name, value in mapping.items() if value is not None]


def _expand_path(value: Any, folder: Path, as_a_shell: bool = True) -> str:
    """Expand variables and what a shell or an editor would expand in a path, since neither runs it."""
    text = as_text(value)
    for written, meaning in _EDITORS_PATHS.items():
        text = text.replace(written, meaning)
    # Only at the start of a path. Alone, it would give a file server the data folder with its keys.
    text = text.replace("${workspaceFolder}/", f"{folder}/")
    if not as_a_shell:
        return _expand(text)
    text = _SHELL_VARIABLE.sub(lambda match: f"${{{match[1]}}}" if match[1] in os.environ else match[0], text)
    text = _expand(text)
    paths = text.split(":") if text.startswith(("/", "~")) else [text]  # not “host:~/folder”
    return ":".join(_HOME.sub(lambda home: os.path.expanduser(home[0]), path) for path in paths)  # noqa: PTH111


def _expand(value: Any) -> str:
    def variable(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name not in os.environ and default is None:
            raise ValueError(f"the environment variable {name} is not set")
        return os.environ.get(name) or default or ""

    if editors := _EDITORS_VARIABLE.search(as_text(value)):
        raise ValueError(
            f"only an editor can fill {editors[0]}; write the value, or ${{NAME}} for a variable"
        )
    return _VARIABLE.sub(variable, as_text(value))


def _secrets(named: list[tuple[str, str]], texts: list[str]) -> tuple[str, ...]:
    """Guess which values are secret. Masking every value would hide folder names from results."""
    likely = [value for name, value in named if _SECRET_NAME.search(name) and len(value) >= 8]
    return (*likely, *(password for text in texts for password in _URL_PASSWORD.findall(text)))
