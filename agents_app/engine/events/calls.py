"""The calls in a reply, from start to result, and what they do with skills."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agents_app.engine.events.base import FrameEvent, Refuser
from agents_app.engine.events.models import LoggedCall


class CallPrepared(FrameEvent):
    """The one call of a tool step, which no model makes."""

    call: LoggedCall


class ToolStarted(FrameEvent):
    """Committed before the tool runs, so that a crash cannot hide that it may have."""

    call: str
    tool: str
    arguments: dict[str, Any]
    redacted: bool = False  # a guard changed `arguments`
    reviewed: bool = False  # a hook sees the result before the model does
    uses_state: bool = False  # no other such tool starts until this one has finished


@dataclass(frozen=True, kw_only=True)
class SkillStep:
    """What a call did with a skill, and how far the agent's job with it then is."""

    kind: Literal["load", "file", "phase"]
    skill: str
    hash: str
    path: str = ""
    tokens: int = 0  # about how many were sent; none where the model still had the text
    phases: tuple[str, ...] = ()
    done: int = 0
    strict: bool = False  # the agent cannot leave this job by answering, so Stop ends it


class CallFinished(FrameEvent):
    call: str
    result: Any = None
    error: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    miss: bool = False  # the arguments failed an agent's input or output schema
    refused_by: Refuser | None = None
    skill: SkillStep | None = None
    question: str = ""  # what an ask_user call puts to the person, once the reply's other calls have finished


class SkillPreloaded(FrameEvent):
    """A job starts without the model asking for it. The skill's instructions are in the system prompt."""

    skill: SkillStep


class SkillJobEnded(FrameEvent):
    """A chat agent's job is over though it has not completed the last phase, and its tools lock again."""

    skill: str
