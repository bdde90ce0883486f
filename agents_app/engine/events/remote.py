"""Exchanges with members that run elsewhere."""

from typing import Literal

from agents_app.engine.effects import Handle, Usage
from agents_app.engine.events.base import FrameEvent


class RemoteCalled(FrameEvent):
    """Committed before anything is sent, so that a crash cannot hide that it may have been."""

    text: str = ""
    instruction: str = ""
    handle: Handle | None = None  # what it continues
    resumes: bool = False  # a new worker picks up the job, and sends nothing
    streams: bool = True
    redacted: bool = False  # a guard changed `text` or `instruction`


class RemoteProgressed(FrameEvent):
    text: str = ""
    handle: Handle | None = None  # given once, when it accepts the request
    uncancelled: bool = False  # its frame has ended, and `text` says why the job may still be running


class RemoteReplied(FrameEvent):
    """Its answer, its question or its failure. The last four fields are those of a model's reply."""

    text: str = ""
    asks: bool = False
    error: str | None = None
    handle: Handle | None = None
    is_open: bool = False  # its job waits for an answer, or may still be running
    usage: Usage | None = None
    spoken: bool = False
    miss: str | None = None
    guarded: Literal["redact", "block"] | None = None
    held: bool = False
