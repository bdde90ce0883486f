"""Files in tool runs: the built-in file tools, reading for any tool, and storing the files of a result."""

import asyncio
from dataclasses import replace
from functools import partial
from uuid import UUID

from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.commands import TooLarge
from agents_app.engine.effects import RemoteReply, ToolRequest, ToolResult
from agents_app.engine.files import references, texts
from agents_app.engine.files.references import NewFile
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import as_text, counted, shorten
from agents_app.models import Session
from agents_app.runtime import database
from agents_app.runtime.sessions import files
from agents_app.toolkit import Files

Result = ToolResult | RemoteReply

MAX_QUOTED_RESULT = 2_000


def list_files(request: ToolRequest) -> ToolResult:
    return ToolResult(texts.listing(request.files.values()))


async def read_file(request: ToolRequest) -> ToolResult:
    name, page = request.arguments["name"], request.arguments.get("page")
    if (file := references.find(request.files, name)) is None:
        raise ToolError(texts.no_such_file(request.files, name))
    if file.is_picture:
        return ToolResult("It is a picture.", files=(file,))
    if file.error_code:
        raise ToolError(f"“{file.name}” cannot be read. {file.error}")
    if page and page > file.pages:
        raise ToolError(f"“{file.name}” has {counted(file.pages, 'page')}, so there is no page {page}.")
    reading = database.on_own_thread(
        lambda: texts.read(file, files.pages_of(file), page and int(page), request.redacted)
    )
    return ToolResult(await asyncio.wrap_future(reading))


def write_file(name: str, text: str) -> ToolResult:
    if not name.strip():
        raise ToolError("A file needs a name, such as report.md.")
    return ToolResult("Saved.", new_files=(NewFile(name, text.encode(), "written"),))


def for_function(request: ToolRequest) -> Files:
    """The files of a Python tool. They are read on another thread, as an event loop may make no query."""
    return Files(
        request.files,
        read_bytes=lambda file: database.on_own_thread(partial(files.content_of, file)).result(),
        read_text=lambda file: database.on_own_thread(
            lambda: texts.whole(file, files.pages_of(file), request.redacted)
        ).result(),
    )


async def store_new_files(outcome: Result, session_id: UUID, spec: TeamSpec) -> Result:
    """The outcome with references in place of its new files. It is safe to repeat after an outage."""

    def store() -> None:
        if Session.objects.select_for_update().filter(pk=session_id).values("pk"):  # unless it was deleted
            prepared.store(session_id)

    try:
        prepared = await asyncio.wrap_future(
            database.on_own_thread(partial(files.prepare, outcome.new_files, spec))
        )
        await database.awrite(store, session_id, is_large=True)
    except TooLarge as error:
        result = as_text(outcome.value if isinstance(outcome, ToolResult) else outcome.text)
        ran = f" It did run, and its result was: {shorten(result, MAX_QUOTED_RESULT)}"
        return replace(outcome, new_files=(), error=f"Its files were not kept. {error}{ran}")
    return replace(outcome, new_files=(), files=(*outcome.files, *prepared.files))
