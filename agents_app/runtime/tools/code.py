"""The built-in tool `run_code`, which runs a model's Python on the interpreter that the operator names."""

import asyncio
from collections.abc import Mapping
from functools import partial
from itertools import islice

from django.conf import settings

from agents_app.adapters.tools import sandbox
from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.effects import ToolRequest, ToolResult
from agents_app.engine.files import references
from agents_app.engine.files.references import NewFile, size_text
from agents_app.engine.text import shorten
from agents_app.runtime import database
from agents_app.runtime.sessions import files

OFF = "run_code is off, because the server’s operator has not named an interpreter for it."
REDACTED = "run_code cannot be used here, because a guard redacts text in this agent’s files."
NOT_APPROVED = "Not run: this server has no sandbox, so each run needs approval."
KEEP = sandbox.Keep(references.MAX_RESULT_FILES, references.MAX_FILE_SIZE, references.MAX_MESSAGE_SIZE)
WHY_NOT_KEPT = {
    "count": f"A run keeps {KEEP.count} files at most.",
    "size": f"It is larger than {size_text(KEEP.size)}.",
    "total": f"A run keeps {size_text(KEEP.total)} of files at most.",
    "not_a_file": "It is a link, or not a regular file.",
    "unreadable": "It cannot be read.",
}
MAX_NAMED_NOT_KEPT = 20


def interpreter() -> sandbox.Interpreter:
    """Raises ToolError if the tool is off, or the setting is wrong."""
    if not settings.CODE_PYTHON:
        raise ToolError(OFF)
    try:
        return sandbox.Interpreter.find(settings.CODE_PYTHON)
    except ToolError as error:
        raise ToolError(f"RETINUE_CODE_PYTHON is wrong: {error}") from None


def check() -> str | None:
    """Why this server cannot run code, if it cannot."""
    try:
        interpreter()
    except ToolError as error:
        return str(error)
    return None


def needs_approval() -> bool:
    """Whether code would run without a sandbox."""
    return bool(settings.CODE_PYTHON and sandbox.unavailable_reason())


async def run(request: ToolRequest, seconds: float) -> ToolResult:
    """Run the request's code among its agent's files. Raises ToolError where it could not run to its end."""
    if request.redacted:  # The team's checks refuse an agent's own such guard, but a caller's applies too.
        raise ToolError(REDACTED)
    if not request.needed_approval and await asyncio.to_thread(needs_approval):
        raise ToolError(NOT_APPROVED)
    contents = {
        name: await database.aread(partial(files.content_of, file)) for name, file in request.files.items()
    }
    ran = await _run(request.arguments["code"], contents, seconds)
    not_kept = {name: WHY_NOT_KEPT[code] for name, code in islice(ran.left.items(), MAX_NAMED_NOT_KEPT)}
    return ToolResult(
        ran.output | ({"not_kept": not_kept} if not_kept else {}),
        new_files=tuple(NewFile(name, data, "written") for name, data in ran.files.items()),
    )


def trial_run() -> str:
    """Run a line of code as an agent would, and return the version of Python. Raises ToolError."""
    ran = asyncio.run(_run("import platform; print(platform.python_version())", {}, sandbox.Limits().seconds))
    if ran.exit_code:
        raise ToolError(f"{settings.CODE_PYTHON} does not start in the sandbox: {shorten(ran.stderr, 300)}")
    return ran.stdout.strip()


async def _run(code: str, contents: Mapping[str, bytes], seconds: float) -> sandbox.Result:
    # Each of these starts a process the first time.
    python, no_sandbox = await asyncio.to_thread(lambda: (interpreter(), sandbox.unavailable_reason()))
    limits = sandbox.Limits(seconds=seconds)
    return await sandbox.run_code(python, code, contents, limits, KEEP, sandboxed=not no_sandbox)
