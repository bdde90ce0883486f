"""Reading a file into pages of text. It blocks, for seconds at times, so never call it on an event loop.

A small PDF or DOCX can take a parser any amount of time and memory. So they are parsed in another process,
which has a cap on both. Plain text is only decoded, and needs none.
"""

import json
import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from threading import BoundedSemaphore
from typing import Self

from agents_app.adapters.documents import formats, pages
from agents_app.adapters.documents.formats import Document, Limits, UnreadableDocument
from agents_app.adapters.files.text import UnreadableFile, decode
from agents_app.engine.text import clean_text

DEFAULT_LIMITS = Limits()

_WAIT = 0.5  # seconds
_SUPPORTED = "PDF, DOCX, CSV, Markdown, HTML and other text"

# Each parser may use `Limits.memory`, so a burst of uploads waits here.
_parsing = BoundedSemaphore(4)


def is_parsed(media_type: str, keeps_markup: bool = False) -> bool:
    """Any other file is read as plain text. With `keeps_markup`, so is HTML."""
    return media_type in (formats.PDF, formats.DOCX) or (media_type == formats.HTML and not keeps_markup)


class Extractor:
    """Reads files one after another with one process, which it starts when a file first needs it.

    `while_waiting` is called regularly during a slow file. To give up, it can raise out of the `with` block.
    """

    def __init__(
        self, limits: Limits = DEFAULT_LIMITS, while_waiting: Callable[[], None] = lambda: None
    ) -> None:
        self._limits, self._while_waiting = limits, while_waiting
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()

    def extract(self, name: str, data: bytes, keeps_markup: bool = False) -> Document:
        """Raises UnreadableDocument, after which other files can still be read."""
        media_type = formats.media_type(name, data)
        if media_type in formats.PICTURES:
            return Document(media_type, ())
        if formats.type_by_name(name) in formats.PICTURES and media_type == formats.BINARY:
            raise UnreadableDocument("damaged", "It is damaged, or is not the picture that its name says.")
        if is_parsed(media_type, keeps_markup):
            while not _parsing.acquire(timeout=_WAIT):
                self._while_waiting()
            try:
                return Document(media_type, tuple(self._parse(media_type, data)))
            finally:
                _parsing.release()
        return Document(media_type, tuple(pages.paginate(_text(media_type, data), self._limits)))

    def _parse(self, media_type: str, data: bytes) -> list[str]:
        process = self._process = self._process or self._start()
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps([media_type, len(data)]).encode() + b"\n")
            process.stdin.write(data)
            process.stdin.flush()
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while not selector.select(_WAIT):
                self._while_waiting()
        if not (line := process.stdout.readline()).endswith(b"\n"):
            status = process.wait()
            self._stop()
            raise self._failure(status)
        answer = json.loads(line)
        if "code" in answer:
            raise UnreadableDocument(answer["code"], answer["message"])
        return list(answer["pages"])

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.parsers", json.dumps(asdict(self._limits))],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C in the server's terminal must not look like a file's fault.
        )

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()

    def _failure(self, status: int) -> Exception:
        if status == -signal.SIGPROF:
            message = f"Reading it took longer than the limit of {self._limits.seconds:g} s. Split it."
            return UnreadableDocument("out_of_time", message)
        # A library that is written in C or Rust may crash where Python would raise MemoryError.
        if status in (-signal.SIGKILL, -signal.SIGABRT, -signal.SIGSEGV):
            message = f"Reading it took more memory than the limit of {self._limits.memory // 2**20:,} MiB."
            return UnreadableDocument("out_of_memory", f"{message} Split it.")
        return ChildProcessError(f"The parser of documents ended with status {status}.")


def _text(media_type: str, data: bytes) -> str:
    if not (media_type.startswith("text/") or formats.looks_like_text(data)):
        if media_type.startswith("image/"):
            raise UnreadableDocument("unsupported", "Models take only PNG, JPEG, GIF and WebP pictures.")
        raise UnreadableDocument("unsupported", f"Its format cannot be read. These can: {_SUPPORTED}.")
    try:
        return clean_text(decode(data, limit=len(data)))
    except UnreadableFile as error:
        message = f"It is not UTF-8 text, from line {error.line:,}. Save it as UTF-8."
        raise UnreadableDocument("not_utf8", message) from None
