"""Searching a skill's documents and reading their pages, for agents, pages and the API."""

import asyncio
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from threading import Lock

from agents_app.adapters.documents import index
from agents_app.adapters.documents.formats import UnreadableDocument
from agents_app.engine.effects import ToolRequest, ToolResult
from agents_app.engine.skills import citations
from agents_app.engine.skills.citations import Passage
from agents_app.engine.skills.package import Skill, normalize_path
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import SEARCH_SKILL
from agents_app.engine.text import counted
from agents_app.runtime import database
from agents_app.runtime.skills import indexing, registry

MAX_WAIT = 120  # seconds that an agent's search waits for an index

_fetches: dict[str, Future[Path]] = {}  # by the skill's hash
_fetches_lock = Lock()


def search(skill: Skill, query: str) -> list[Passage] | None:
    """What an agent would get, or None while the documents are being indexed."""
    if not (indexing.local_copy(skill) or indexing.request(skill).finished):
        return None
    return index.search(indexing.fetch(skill), query)


async def run(team: Team, request: ToolRequest) -> ToolResult:
    """Answer a call to search_skill, or to load_skill_resource for a page."""
    skill, arguments = team.skills[request.arguments["skill_name"]], request.arguments
    if request.tool == SEARCH_SKILL:
        return await _search(skill, arguments["query"])
    path, number = normalize_path(arguments["file_path"]), int(arguments.get("page", 1))
    return await asyncio.wrap_future(database.on_own_thread(partial(_page, skill, path, number)))


async def index_waiting() -> None:
    """Build the indexes that nobody is building, one after another. Each worker calls this regularly."""
    for row in await database.aread(lambda: list(indexing.unattended().order_by("-created"))):
        skill = await database.aread(partial(registry.find_by_hash, row.skill_hash))
        if skill is None or indexing.key_of(skill) != row.key:
            # It is of a team file that has gone, or in an earlier release's format.
            await database.awrite(indexing.unattended().filter(pk=row.key).delete)
        elif await database.aread(indexing.unattended().filter(pk=row.key).exists):
            await asyncio.wrap_future(database.on_own_thread(partial(indexing.finish, skill)))


async def _search(skill: Skill, query: str) -> ToolResult:
    path = await asyncio.to_thread(indexing.local_copy, skill)
    try:
        path = path or await asyncio.wait_for(asyncio.wrap_future(_fetch(skill)), MAX_WAIT)
    except TimeoutError:
        row = await database.aread(partial(indexing.request, skill))
        progress = f"{row.files_read:,} of {counted(row.files, 'file')} are read"
        return ToolResult(error=f"The documents are still being indexed ({progress}). Tell the person so.")
    passages = await asyncio.to_thread(index.search, path, query)
    return ToolResult(citations.search_result(skill, passages))


def _fetch(skill: Skill) -> Future[Path]:
    """One thread fetches an index for all of this process's sessions, and goes on if they stop waiting."""
    with _fetches_lock:
        for done in [digest for digest, future in _fetches.items() if future.done()]:
            del _fetches[done]
        if skill.hash not in _fetches:
            _fetches[skill.hash] = database.on_own_thread(partial(indexing.fetch, skill))
        return _fetches[skill.hash]


def _page(skill: Skill, path: str, number: int) -> ToolResult:
    try:
        pages = indexing.pages_of(skill, path)
    except UnreadableDocument as error:
        return ToolResult(error=f"{path} cannot be read. {error.message}")
    if number > len(pages):
        return ToolResult(error=f"{path} has only {counted(len(pages), 'page')}.")
    text = pages[number - 1].strip() or "(This page has no text.)"
    return ToolResult({"file": path, "page": number, "pages": len(pages), "text": text})
