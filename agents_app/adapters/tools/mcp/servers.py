"""Where a server is, and the operator's mcp.json."""

import json
import os
import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from agents_app.adapters.files.text import UnreadableFile, decode, unfenced
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.engine.checks.tools import address_fault, header_fault
from agents_app.engine.text import as_text, clean, without_repeats

NO_SSE = "the old SSE transport is not supported; use the server's streamable HTTP address"

_SECRET_NAME = re.compile(
    r"key|token|secret|pass|auth|credential|cookie|(?<![a-z])pat(?![a-z])", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_EDITORS_VARIABLE = re.compile(r"\$\{(?:(?:input|config|command):(?!-)[^}]*|workspace[A-Z]\w+|userHome)\}")
_STRING = r'("(?:\\.|[^"\\\n])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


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


@dataclass
class ServerFile:
    servers: dict[str, Server] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # by server; under "" for the whole file


def is_server_name(name: str) -> bool:
    return len(name) <= 100 and name.isprintable() and any(map(str.isalnum, name))


def read_servers(path: Path) -> ServerFile:
    found = ServerFile()
    try:
        entries = _entries(path.read_bytes())
    except FileNotFoundError:
        return found
    except json.JSONDecodeError as error:
        return ServerFile(faults={"": f"Line {error.lineno} is not valid JSON: {error.msg}."})
    except (OSError, UnreadableFile, ValueError, RecursionError) as error:
        return ServerFile(faults={"": f"It cannot be read: {str(error).rstrip('.')}."})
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
            found.faults[name] = f"“{name}” is left out: {str(error).rstrip('.')}."
    return found


def _entries(data: bytes) -> dict[str, Any]:
    """Editors allow comments and trailing commas here. They are blanked, so lines keep their numbers."""
    text = unfenced(decode(data))
    text = _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    if text.lstrip().startswith('"'):  # READMEs give the section alone, to paste into a larger file.
        text = f"{{{text}\n}}"
    text = _TRAILING_COMMA.sub(lambda match: match[1] or "", text)
    document = clean(json.loads(text, object_pairs_hook=without_repeats)) if text.strip() else {}
    if document == {}:
        return {}
    match document:
        case {"mcpServers": dict(entries)} | {"servers": dict(entries)} | {"mcp": {"servers": dict(entries)}}:
            return entries
    raise ValueError('it must hold an object named “mcpServers”: {"mcpServers": {"NAME": {"command": …}}}')


def _stdio(name: str, entry: dict[str, Any], folder: Path) -> StdioServer:
    if not isinstance(entry["command"], str) or not entry["command"].strip():
        raise ValueError("“command” must be the name or path of a program")
    if not isinstance(entry.get("args") or [], list):
        raise ValueError("“args” must be a list")
    if entry.get("envFile"):
        raise ValueError("“envFile” is not read; give its values in “env”, as ${NAME} if they are secret")
    args = tuple(_expand(arg) for arg in entry.get("args") or [])
    env = _mapping(entry, "env")
    # Each argument with the one before it, for both --token=VALUE and --token VALUE.
    options = [arg.partition("=")[::2] for arg in args]
    options += [(flag, value) for flag, value in pairwise(args) if re.fullmatch(r"--[\w-]+", flag)]
    return StdioServer(
        name,
        command=os.path.expanduser(_expand(entry["command"]).strip()),  # noqa: PTH111 - Path drops “./”
        args=args,
        env=env,
        cwd=folder / os.path.expanduser(_expand(entry.get("cwd") or ".")),  # noqa: PTH111
        secrets=_secrets([*env.items(), *options], [*args, *env.values()]),
    )


def _http(name: str, entry: dict[str, Any]) -> HttpServer:
    url = _expand(entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl") or "").strip()
    if not url:
        raise ValueError("it needs a “command” or a “url”")
    if entry.get("type") == "sse":
        raise ValueError(NO_SSE)
    if fault := address_fault(url):
        raise ValueError(f"“url”: {fault}")
    headers = _mapping(entry, "headers")
    for header in headers.items():
        if fault := header_fault(*header):
            raise ValueError(fault)
    query = re.findall(r"[?&]([^=&]+)=([^&]+)", url)
    return HttpServer(name, url, headers, _secrets([*headers.items(), *query], []))


def _mapping(entry: dict[str, Any], key: str) -> dict[str, str]:
    mapping = entry.get(key) or {}
    if not isinstance(mapping, dict):
        raise ValueError(f"“{key}” must be an object")
    return {name: _expand(value) for name, value in mapping.items() if value is not None}


def _expand(value: Any) -> str:
    def variable(match: re.Match[str]) -> str:
        if (found := os.environ.get(match[1], match[2])) is None:
            raise ValueError(f"the environment variable {match[1]} is not set")
        return found

    if editors := _EDITORS_VARIABLE.search(as_text(value)):
        raise ValueError(
            f"only an editor can fill {editors[0]}; write the value, or ${{NAME}} for a variable"
        )
    return _VARIABLE.sub(variable, as_text(value))


def _secrets(named: list[tuple[str, str]], texts: list[str]) -> tuple[str, ...]:
    """The file does not say what is secret, and masking every value would hide folder names from results."""
    likely = [value for name, value in named if _SECRET_NAME.search(name) and len(value) >= 8]
    return (*likely, *(password for text in texts for password in _URL_PASSWORD.findall(text)))
