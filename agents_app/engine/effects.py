"""Effects and outcomes: the requests that the engine makes of adapters, and their responses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from agents_app.engine.files.references import File, NewFile
from agents_app.engine.team.spec import HookPoint, Schema


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    """A tool as it is described to a model."""

    name: str
    description: str
    parameters: Schema


@dataclass(frozen=True, slots=True)
class ModelTraits:
    """What the engine needs to know of a model."""

    context_size: int | None = None  # in tokens
    fallback: str | None = None


@dataclass(frozen=True, slots=True)
class UserMessage:
    text: str
    seq: int  # the event that it came from
    pictures: tuple[File, ...] = ()


@dataclass(frozen=True, slots=True)
class AnsweredCall:
    """A past call with its result, so that no history can hold one without the other."""

    id: str  # nine letters and digits, unique in the session: every provider accepts it
    provider_id: str  # the provider's own id; empty if it was missing or used before
    name: str
    arguments: str  # a valid JSON object
    result: str
    private: Mapping[str, Any]
    pictures: tuple[File, ...] = ()  # those of the result


@dataclass(frozen=True, slots=True)
class AssistantMessage:
    text: str
    calls: tuple[AnsweredCall, ...]
    provider: str  # `reasoning`, `private` and each call's `provider_id` go back to this provider alone
    reasoning: str
    private: Mapping[str, Any]
    seq: int


Message = UserMessage | AssistantMessage


# Why an agent's model call is made: for the agent's next reply, or to summarise its older history.
Purpose = Literal["reply", "summary"]


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """One attempt at a model call. `messages` starts with a user message and never ends on a plain reply."""

    agent: str
    model: str
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolDefinition, ...]
    delay: float = 0  # seconds of back-off that the runner waits first
    streams: bool = True  # False while the reply may yet be changed or held back
    purpose: Purpose = "reply"
    # The bytes of the pictures in `messages`, by hash. They are filled in just before the call.
    picture_data: Mapping[str, bytes] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # the part of `input_tokens` that came from the provider's cache
    cost: float | None = None  # US dollars; None where the price is unknown


@dataclass(frozen=True, slots=True)
class RawCall:
    """A call exactly as the model made it: the id may be missing and the arguments broken."""

    id: str
    name: str
    arguments: str
    private: dict[str, Any] = field(default_factory=dict)
    is_doubtful: bool = False  # parsed from the middle of the text, where it may only be an example


@dataclass(frozen=True, slots=True)
class ModelReply:
    """A reply whose stream reached its end. It may be empty, which the engine deals with."""

    text: str = ""
    calls: tuple[RawCall, ...] = ()
    reasoning: str = ""
    provider: str = ""
    private: dict[str, Any] = field(default_factory=dict)
    truncated: bool = False  # it ended for length
    usage: Usage | None = None
    guarded: Literal["redact", "block"] | None = None  # set by the engine: an output guard changed it
    waited: float = 0  # set by the worker: seconds before the call went out
    was_accepted: bool = False  # the reply is from a log, whose failed attempts a replay skips


# What may cure a failure. transient: another attempt. rate_limited: waiting, which also cures an overloaded
# provider. too_long: less history. no_pictures: leaving out all pictures. bad_picture: leaving out one.
# permanent: nothing.
FailureCode = Literal["no_credit", "no_reply", "cut_off", "unreachable", "timeout", "other"]
PictureRefusal = Literal["no_pictures", "bad_picture"]
FailureKind = Literal["transient", "rate_limited", "too_long", "permanent"] | PictureRefusal


@dataclass(frozen=True, slots=True)
class ModelFailure:
    kind: FailureKind
    reason: str  # a sentence for the user, with the provider's own words
    retry_after: float | None = None
    usage: Usage | None = None
    gave_up: bool = False  # set by the worker: it has waited for this rate limit as long as it may
    code: FailureCode = "other"  # the cause, where `kind` and `status` do not tell it
    status: int | None = None  # of the provider's HTTP response
    provider_message: str = ""  # the part of `reason` that quotes the provider

    @property
    def can_be_waited_out(self) -> bool:
        return self.kind == "rate_limited" and not self.gave_up


@dataclass(frozen=True, slots=True)
class ToolRequest:
    agent: str
    tool: str
    arguments: dict[str, Any]  # already valid for the tool's parameters
    state: Mapping[str, Any]
    session: str = ""  # the session's id, which the worker fills in; empty for a trial on the Tools page
    needed_approval: bool = False
    user: str = ""  # the end user's id
    files: Mapping[str, File] = field(default_factory=dict)  # those that the agent has, by name
    redacted: tuple[str, ...] = ()  # the patterns that guards keep from the agent, in those files too


@dataclass(frozen=True, slots=True)
class ToolResult:
    value: Any = None
    error: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)  # writes to the session's state
    new_files: tuple[NewFile, ...] = ()  # The worker stores these, and adds a reference to each to `files`.
    files: tuple[File, ...] = ()


@dataclass(frozen=True, slots=True)
class HookRequest:
    hook: str
    point: HookPoint
    given: dict[str, Any]  # the other fields of its HookContext
    # These two are apart from `given`, by which a fork recognises a hook's call although its id is another.
    session: str = ""
    user: str = ""


@dataclass(frozen=True, slots=True)
class HookResult:
    value: Any = None  # None changes nothing; anything else is valid for the hook's point
    error: str | None = None
    refused: bool = False  # the hook raised Refuse, and `error` is its message


@dataclass(frozen=True, slots=True)
class Handle:
    """The ids by which a remote agent knows its job, so that we can continue, poll or cancel it."""

    job: str = ""  # an interaction, or an A2A task
    context: str = ""  # an environment, or an A2A context, which outlasts the job
    question: str = ""  # identifies the question that the job waits on


@dataclass(frozen=True, slots=True)
class RemoteRequest:
    agent: str
    text: str
    instruction: str = ""
    handle: Handle | None = None  # the remote conversation that this request continues
    resumes: bool = False  # nothing is sent, because the job is already running and only its result is wanted
    streams: bool = True
    files: tuple[File, ...] = ()
    # The bytes of `files`, by hash. They are filled in just before the call.
    file_data: Mapping[str, bytes] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class RemoteProgress:
    """Progress of a remote job that is still running. A handle means that the request was accepted."""

    text: str = ""
    handle: Handle | None = None


@dataclass(frozen=True, slots=True)
class RemoteReply:
    text: str = ""
    asks: bool = False
    error: str | None = None
    handle: Handle | None = None
    is_open: bool = False  # the job waits for an answer, or may still be running
    usage: Usage | None = None
    guarded: Literal["redact", "block"] | None = None  # as in ModelReply
    new_files: tuple[NewFile, ...] = ()  # These two are as in ToolResult.
    files: tuple[File, ...] = ()


Effect = ModelRequest | ToolRequest | HookRequest | RemoteRequest
Outcome = ModelReply | ModelFailure | ToolResult | HookResult | RemoteReply
