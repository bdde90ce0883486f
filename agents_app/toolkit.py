"""The public API for the authors of Python tools and hooks."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.files import references, texts
from agents_app.engine.files.references import File
from agents_app.engine.team.spec import HookPoint

__all__ = ["Files", "HookContext", "Refuse", "ToolContext", "ToolError", "hook"]

F = TypeVar("F", bound=Callable[..., Any])


class Files(Mapping[str, bytes]):
    """Files' bytes by name. A name that the agent does not have raises an error that tells its model so."""

    def __init__(
        self,
        stored: Mapping[str, File] | None = None,
        read_bytes: Callable[[File], bytes] = lambda file: b"",
        read_text: Callable[[File], str] = lambda file: "",
    ) -> None:
        self._stored, self._read_bytes, self._read_text = stored or {}, read_bytes, read_text
        self.written: dict[str, bytes] = {}

    def __iter__(self) -> Iterator[str]:
        return iter({**self._stored, **self.written})

    def __len__(self) -> int:
        return len({*self._stored, *self.written})

    def __contains__(self, name: object) -> bool:
        return name in self._stored or name in self.written

    def __getitem__(self, name: str) -> bytes:
        return self.written[name] if name in self.written else self._read_bytes(self._find(name))

    def text(self, name: str) -> str:
        """All of a file's text, also of a PDF or a DOCX, without what the agent's guards redact."""
        if name in self.written:
            return self.written[name].decode()
        if not (file := self._find(name)).pages:
            raise ToolError(f"“{file.name}” has no text. {file.error or 'It is a picture.'}")
        return self._read_text(file)

    def write(self, name: str, data: bytes | str) -> None:
        """Add a file to the session when the function returns. Text is saved as UTF-8."""
        self.written[references.clean_name(name)] = data.encode() if isinstance(data, str) else bytes(data)

    def _find(self, name: str) -> File:
        if (file := references.find(self._stored, name)) is None:
            raise _NoSuchFile(texts.no_such_file(self._stored, name))
        return file


class _NoSuchFile(ToolError, KeyError):
    __str__ = ToolError.__str__  # A KeyError would put its message in quotes.


@dataclass(frozen=True)
class ToolContext:
    """Passed to a tool's parameter of this type. The model never sees that parameter."""

    state: MutableMapping[str, Any] = field(default_factory=dict)
    """A copy of the session's state. Changes are written to the log when the function returns."""

    agent: str = ""
    """The name of the agent that made the call."""

    session_id: str = ""
    """The session's id. It is empty when the tool is tried on the Tools page."""

    user: str = ""
    """The id of the session's end user, or empty if it has none. No model can set it."""

    files: Files = field(default_factory=Files)
    """The files that the agent has, and those that this call writes."""


@dataclass(frozen=True)
class HookContext:
    """A hook's one argument. It holds copies, so only what the hook returns changes anything."""

    agent: str
    state: Mapping[str, Any]
    name: str = ""
    """The name of the tool or the delegate."""
    arguments: Any = None
    result: Any = None
    error: str | None = None
    text: str = ""
    """The model's reply."""
    messages: list[str] = field(default_factory=list)
    max_steps: int | None = None
    session_id: str = ""
    user: str = ""
    """The id of the session's end user, or empty if it has none."""


class Refuse(Exception):
    """Raised by a hook to block the step. The message replaces the step's result."""


def hook(point: HookPoint) -> Callable[[F], F]:
    """Mark a function as a hook for `point`, so that it is not listed as a tool."""
    if point not in get_args(HookPoint):
        raise ValueError(f"write @hook(POINT), where POINT is one of: {', '.join(get_args(HookPoint))}")

    def mark(function: F) -> F:
        vars(function)["hook_point"] = point
        return function

    return mark
