"""Finding Python tools and hooks: in the operator's folder, in plug-ins, and beside the examples."""

import inspect
import json
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import wait
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import invalidate_caches
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from agents_app.adapters.tools import threads
from agents_app.adapters.tools.errors import describe
from agents_app.adapters.tools.functions import Function
from agents_app.adapters.tools.hooks import Hook
from agents_app.engine.team.checks.references import RESERVED
from agents_app.engine.team.spec import NAME_PATTERN

ENTRY_POINT_GROUP = "retinue.tools"
EXAMPLES = Path(__file__).parents[2] / "examples" / "tools"
IMPORT_SECONDS = 20

T = TypeVar("T", Function, Hook)


@dataclass(frozen=True)
class LoadError:
    source: str
    message: str


@dataclass
class Discovered:
    functions: dict[str, Function] = field(default_factory=dict)
    errors: list[LoadError] = field(default_factory=list)
    hooks: dict[str, Hook] = field(default_factory=dict)

    def add(self, other: "Discovered") -> None:
        self.errors += other.errors
        self._merge(self.functions, other.functions)
        self._merge(self.hooks, other.hooks)

    def _merge(self, known: dict[str, T], new: dict[str, T]) -> None:
        for name, function in new.items():
            if (first := known.setdefault(name, function)) is not function:
                self.errors.append(
                    LoadError(function.source, f"{name} is left out: {first.source} has one too.")
                )


def discover(folder: Path) -> Discovered:
    """Find every tool and hook. A file is imported once, and again when it has changed."""
    own = [*_files(folder, "tools"), *map(_plug_in, _plug_ins())]
    examples = list(_files(EXAMPLES, "examples"))
    found = Discovered()
    for source in own:
        found.add(source.result())
    for source in examples:
        # The operator's own function may replace an example's without an error.
        example = source.result()
        found.errors += example.errors
        found.functions |= {n: f for n, f in example.functions.items() if n not in found.functions}
        found.hooks = {**example.hooks, **found.hooks}
    return found


class _Import:
    """The import of one file or plug-in. It has its own thread, since the code may hang or exit."""

    def __init__(self, source: str, version: Hashable, load: Callable[[], dict[str, Any]]) -> None:
        self.source = source
        self.version = version
        self._deadline = time.monotonic() + IMPORT_SECONDS
        self._future = threads.start(lambda: _describe_all(source, load()))

    def can_now_succeed(self) -> bool:
        """Whether the import failed for lack of a package that has since been installed."""
        error = self._future.exception() if self._future.done() else None
        if not (isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name):
            return False
        invalidate_caches()
        return error.name in sys.modules or find_spec(error.name) is not None

    def result(self) -> Discovered:
        if not wait([self._future], max(0, self._deadline - time.monotonic())).done:
            message = f"It is still being imported after {IMPORT_SECONDS} seconds."
        elif error := self._future.exception():
            message = _describe_with_line(error, self.source)
        else:
            return self._future.result()
        return Discovered(errors=[LoadError(self.source, message)])


_imports: dict[Hashable, _Import] = {}
_imports_lock = threading.Lock()


def _import(key: Hashable, source: str, version: Hashable, load: Callable[[], dict[str, Any]]) -> _Import:
    with _imports_lock:
        if key not in _imports or _imports[key].version != version or _imports[key].can_now_succeed():
            _imports[key] = _Import(source, version, load)
        return _imports[key]


def _files(folder: Path, label: str) -> Iterator[_Import]:
    for path in sorted(folder.glob("[!_.]*.py")):
        try:
            status = path.stat()
        except OSError:  # deleted just now, or a link to nothing
            continue
        version = (status.st_mtime_ns, status.st_size)
        yield _import(path, f"{label}/{path.name}", version, partial(_run_file, path, label))


@cache
def _plug_ins() -> list[EntryPoint]:
    return sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name)


def _plug_in(entry: EntryPoint) -> _Import:
    def load() -> dict[str, Any]:
        target = entry.load()
        return _public_functions(target) if inspect.ismodule(target) else {entry.name: target}

    return _import((entry.name, entry.value), f"plug-in {entry.value}", None, load)


def _run_file(path: Path, label: str) -> dict[str, Any]:
    if label == "tools" and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # Last, so that a file named email.py hides nothing.
    invalidate_caches()
    data = path.read_bytes()
    encoding = json.detect_encoding(data)
    source = data if encoding == "utf-8" else data.decode(encoding)  # Given bytes, Python obeys `# coding:`.
    module = ModuleType(f"retinue_{label}_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses and Pydantic look a class's module up there.
    # Not importlib: its bytecode cache misses an edit that keeps the size and falls in the same second.
    exec(compile(source, path, "exec"), vars(module))
    return _public_functions(module)


def _public_functions(module: ModuleType) -> dict[str, Any]:
    listed = getattr(module, "__all__", None)
    return {
        name: value
        for name, value in vars(module).items()
        if callable(value)
        and inspect.isfunction(inspect.unwrap(value))
        and (name in listed if listed is not None else name[0] != "_" and value.__module__ == module.__name__)
    }


def _describe_all(source: str, functions: dict[str, Any]) -> Discovered:
    found = Discovered()
    for name, function in functions.items():
        try:
            if name in RESERVED or not re.fullmatch(NAME_PATTERN, name):
                raise ValueError(
                    "its name must be up to 64 letters (a–z), digits or _, and not a reserved one"
                )
            if point := getattr(function, "hook_point", None):
                found.hooks[name] = Hook(name, point, function, source)
            else:
                found.functions[name] = Function(name, function, source)
        except Exception as error:
            cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
            role = "hook" if hasattr(function, "hook_point") else "tool"
            found.errors.append(LoadError(source, f"{name} cannot be a {role}: {cause}."))
    return found


def _describe_with_line(error: BaseException, source: str) -> str:
    name = Path(source).name
    if isinstance(error, SyntaxError) and Path(error.filename or "").name == name:
        return f"Line {error.lineno}: SyntaxError: {error.msg}"
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).name == name]
    return f"Line {lines[-1]}: {describe(error)}" if lines else describe(error)
