"""Threads and the items in them. Chat agents share one thread, and each delegation has its own."""

from collections.abc import Mapping, MutableSequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from agents_app.engine.coercion import parse_json
from agents_app.engine.files import texts
from agents_app.engine.files.references import DOCX, PDF, File
from agents_app.engine.log.events import (
    WITHOUT_ACCOUNT,
    HookReturned,
    LoggedCall,
    ModelCalled,
    ModelReplied,
    Sender,
    SkillStep,
)
from agents_app.engine.log.partial import NotSaved, Omitted, present
from agents_app.engine.team.spec import DISPATCH, HookPoint
from agents_app.engine.text import as_text, to_json

MAX_RESULT_LENGTH = 50_000
CUT_NOTICE = "\n[Cut: these are the first "
TRUNCATED = "\n[Cut: the reply reached the model's length limit here.]"

# For each parallel workflow around a frame or an item, by name, the branch that it is in.
Branches = dict[str, str]


def cut(text: str, length: int | None = MAX_RESULT_LENGTH) -> str:
    if length is None or len(text) <= length:
        return text
    return f"{text[:length]}{CUT_NOTICE}{length:,} of {len(text):,} characters.]"


def with_files(text: str, files: tuple[File, ...], length: int | None = None) -> str:
    """A message as text alone, with each file's excerpt after it. With `length`, each of them is cut."""
    parts = [cut(text, length), *(texts.labelled(file, cut(file.excerpt, length)) for file in files)]
    return "\n\n".join(part for part in parts if part.strip()) if files else parts[0]


def with_labels(text: str, files: tuple[File, ...]) -> str:
    return "\n".join(filter(None, [text, *map(texts.label, files)]))


def as_result(value: Any) -> str:
    """A tool's result as a model gets it."""
    text = as_text(value)
    return cut(text if text.strip() else to_json(text))


@dataclass(frozen=True)
class Excerpt:
    """Stands for a large result in the events that a page has read, until the user opens that result."""

    text: str  # from `as_result`
    is_json: bool

    @property
    def beginning(self) -> Any:
        """Enough of the result for a preview."""
        start = self.text[:2_000]
        return from_json(start, allow_partial="trailing-strings") if self.is_json else start


@dataclass(frozen=True)
class Decision:
    approved: bool
    reason: str = ""


class HookResults(dict[HookPoint, HookReturned]):
    """What the hooks have returned about one call or reply."""

    def value(self, point: HookPoint) -> Any:
        """What the hook at `point` gave in place of the original, or None."""
        return returned.value if (returned := self.get(point)) else None

    @property
    def failure(self) -> HookReturned | None:
        """The result of a hook that refused or raised."""
        return next((returned for returned in self.values() if returned.error is not None), None)


@dataclass(eq=False)
class Call:
    """One tool call of a reply, from when the model made it until it has a result."""

    logged: LoggedCall
    decision: Decision | None = None
    edited_arguments: dict[str, Any] | None = None
    busy: bool = False  # the call waits for the user, a hook, a tool or a delegate
    lost: bool = False  # its tool was running when the work was dropped, and will never report
    is_repeat: bool = False  # the user was asked because a fork's origin has already made this call
    finished: bool = False
    result: NotSaved[Any] = None
    saved_text: str | None = None  # `result_text`, which a checkpoint keeps in place of `result`
    error: str | None = None
    started_with: Any = None
    ran_at: int = 0  # the seq at which it started or took effect; 0 if it did neither
    reported_at: int = 0  # the seq at which its tool gave the result; 0 if none did
    approved_with: dict[str, Any] | None = None  # the arguments that the user approved
    # The bound arguments that the user was shown or that it started with. State may have changed since.
    bound: dict[str, Any] = field(default_factory=dict)
    question: str = ""
    skill: SkillStep | None = None
    hook_results: NotSaved[HookResults] = field(default_factory=HookResults)
    review: tuple[HookPoint, str] | None = None  # the hook that must still see the result, and the tool
    files: tuple[File, ...] = ()  # those of its result
    delegate: str = ""  # the agent that it started

    def settle(self, result: Any, error: str | None) -> None:
        self.finished, self.busy, self.result, self.error = True, False, result, error
        vars(self).pop("result_text", None)

    def pass_review(self) -> None:
        self.review = None
        vars(self).pop("result_text", None)

    @property
    def id(self) -> str:
        return self.logged.id

    @property
    def name(self) -> str:
        return self.logged.name

    @property
    def target(self) -> str:
        """The tool or delegate that is called, also if the call goes through the dispatcher."""
        return str(self.arguments.get("name", "")).strip() if self.name == DISPATCH else self.name

    @cached_property
    def parsed(self) -> dict[str, Any] | ValueError:
        """The arguments, or why they are not a JSON object."""
        try:
            value = parse_json(self.logged.arguments.strip() or "{}")
            value = parse_json(value) if isinstance(value, str) else value
        except ValueError as error:
            return error.with_traceback(None)
        return {} if value is None else value if isinstance(value, dict) else ValueError("expected {…}")

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments as the model gave them, or {} if they are not a JSON object."""
        return self.parsed if isinstance(self.parsed, dict) else {}

    @cached_property
    def result_text(self) -> str:
        """The result as the model gets it, once the call has finished."""
        if self.saved_text is not None:
            return self.saved_text
        result = self.result if self.error is None else {"error": self.error}
        if self.review and self.error is None:  # The turn ended before the hook did.
            result = {"error": "It ran, but its result is withheld: the hook that checks it did not finish."}
        if self.edited_arguments is not None:
            if isinstance(result, Excerpt):
                raise Omitted
            result = {
                "note": "The person changed the arguments.",
                "arguments": self.edited_arguments,
                "result": result,
            }
        text = result.text if isinstance(result, Excerpt) else as_result(result)
        if self.withholds_result:
            return text
        # The text of any other file is the agent's own, or is in the result already.
        documents = tuple(file for file in self.shown_files if file.type in (PDF, DOCX))
        return with_files(with_labels(text, tuple(f for f in self.files if f not in documents)), documents)

    @property
    def withholds_result(self) -> bool:
        return self.error is not None or self.review is not None

    @property
    def shown_files(self) -> tuple[File, ...]:
        """The files whose content may go with the result. A delegate's are only named: it may have many."""
        return () if self.delegate or self.withholds_result else self.files

    @property
    def is_cut(self) -> bool:
        return self.finished and len(self.result_text) > MAX_RESULT_LENGTH


@dataclass(eq=False)
class Prompt:
    """A user's message, or the request that starts a delegation."""

    seq: int
    text: str
    blocked: bool = False
    by: str = ""  # the account that sent it
    sender: Sender = "staff"
    frame: int = 0  # the frame whose question it answers
    branches: Branches = field(default_factory=dict)  # those of that frame
    files: tuple[File, ...] = ()
    source: Literal["request", "message", "history"] = "request"  # `history` is what a caller brought
    depth: int = 0  # as in MessageReceived

    @property
    def contributor(self) -> str:
        """The name whose permissions apply to the turn that it starts."""
        return WITHOUT_ACCOUNT.get(self.sender, self.by)


@dataclass(eq=False)
class ContextItem:
    """A memory, or a message of its caller's, that a delegate is shown before its request."""

    seq: int
    text: str
    source: Literal["memory", "context"]


@dataclass(eq=False)
class Round:
    """One reply of a model, with its calls and their results."""

    seq: int
    frame: int  # 0 for a reply in the history that a caller brought
    agent: str
    branches: Branches
    reply: ModelReplied
    calls: list[Call]
    is_held: bool = False
    request: ModelCalled | None = None  # None for a tool step or a remote agent

    @property
    def is_complete(self) -> bool:
        return all(call.finished for call in self.calls)

    @property
    def is_empty(self) -> bool:
        """Whether the model had nothing to add. Providers refuse a history that holds such a reply."""
        return not (self.reply.text or self.calls)

    @property
    def is_final(self) -> bool:
        """Whether the round is complete, valid and released, so that other frames may see it."""
        return self.is_complete and not (self.reply.validation_error or self.is_held)

    @property
    def has_skill_text(self) -> bool:
        """Whether a call gave a skill's instructions, one of its files or its next phase."""
        return any(call.skill and call.skill.has_text for call in self.calls)

    @property
    def marked_text(self) -> str:
        """The reply's text, with a notice if it was cut, so that no later step takes a part for the whole."""
        return self.reply.text + (TRUNCATED if self.reply.truncated else "")

    @property
    def history_version(self) -> int:
        return self.request.history_version if self.request else 1

    @property
    def quoted(self) -> str:
        """The round as other agents are shown it."""
        text = self.marked_text if self.history_version > 1 else self.reply.text
        said = [text] if self.reply.text else []
        called = [
            # A loaded skill is an instruction, and no agent sees another's instructions.
            f"called {c.name}({to_json(c.arguments)})" + ("" if c.skill else f" and got: {c.result_text}")
            for c in self.calls
        ]
        return "\n".join(f"[From agent {self.agent}] {line}" for line in (*said, *called))

    def repeats(self, other: "Round") -> bool:
        mine, theirs = ([(c.name, c.arguments, c.result, c.error) for c in r.calls] for r in (self, other))
        return mine == theirs


@dataclass(eq=False)
class StepResult:
    """The result of a step that had its own thread, as it appears in its workflow's thread."""

    seq: int
    agent: str
    branches: Branches
    text: str

    @property
    def quoted(self) -> str:
        return f"[From agent {self.agent}] {self.text}"


Item = Prompt | ContextItem | Round | StepResult


def as_context(item: Item) -> str:
    if isinstance(item, Prompt | ContextItem):
        return f"[It was told] {with_labels(item.text, item.files if isinstance(item, Prompt) else ())}"
    return item.quoted


class Share(NamedTuple):
    """Files that have come into a thread together: with a message, a call's result or a step's."""

    files: tuple[File, ...]
    frame: int  # the frame that they came to; 0 if they came with the message or request that began a turn
    branches: Branches
    prompt: Prompt | None = None
    call: Call | None = None

    @property
    def is_withdrawn(self) -> bool:
        """Whether a guard or a hook has withheld the text that they came with."""
        return bool((self.prompt and self.prompt.blocked) or (self.call and self.call.withholds_result))


@dataclass(frozen=True)
class Job:
    """One use of a skill by an agent, from loading it to the answer that ends it."""

    since: int  # the seq of the reply or the event that started it
    phases: tuple[str, ...]
    done: int
    is_strict: bool


@dataclass(frozen=True, eq=False)
class Summary:
    """A model's summary of what one agent could see of the start of a thread. See `events.SummaryPiece`."""

    seq: int
    frame: int
    text: str
    previous: int
    end: int
    offset: int

    @property
    def size(self) -> int:
        return len(self.text.encode())

    def draws_on(self, position: int) -> bool:
        return position < self.end + bool(self.offset)


@dataclass(frozen=True)
class Window:
    """The part of a thread that fits one model."""

    start: int = 0
    cuts: Mapping[int, int] = field(default_factory=dict)  # by an item's position, the length to cut it to
    context_size: int | None = None  # the model's, when the window was chosen
    summary: Summary | None = None  # shown in place of the items that it covers
    pinned: tuple[int, ...] = ()  # the positions of items before `start` that are shown all the same


@dataclass(eq=False)
class Thread:
    items: MutableSequence[Item] = field(default_factory=list)
    windows: dict[tuple[str, str], Window] = field(default_factory=dict)  # by agent and model
    latest_windows: dict[str, Window] = field(default_factory=dict)  # by agent, that of its latest model call
    jobs: dict[tuple[str, str], Job] = field(default_factory=dict)  # the open jobs, by agent and skill
    summaries: dict[str, Summary] = field(default_factory=dict)  # by agent, its latest
    # By agent, the thread's length each time that compaction has failed since it last succeeded.
    failed_compactions: dict[str, list[int]] = field(default_factory=dict)
    shares: list[Share] = field(default_factory=list)
    # A checkpoint omits most items before the position `tallied`. It keeps those that have a skill's text,
    # and one example of each `history.visibility`. `tally` says, by its position, how many each stands for.
    tallied: int = 0
    tally: dict[int, int] = field(default_factory=dict)

    def position_of(self, item: Item) -> int | None:
        return next((position for position, each in present(self.items) if each is item), None)

    def add_prompt(self, prompt: Prompt) -> None:
        self.items.append(prompt)
        if prompt.files:
            self.shares.append(Share(prompt.files, prompt.frame, prompt.branches, prompt))

    def advance_job(self, agent: str, step: SkillStep, seq: int) -> None:
        earlier = self.jobs.get((agent, step.skill))
        self.jobs[agent, step.skill] = Job(
            earlier.since if earlier else seq, step.phases, step.done, step.strict
        )

    def end_jobs(self, agent: str | None = None) -> None:
        """End the jobs that have no phase left: one agent's, or by default everyone's."""
        for key, job in list(self.jobs.items()):
            if job.done == len(job.phases) and agent in (None, key[0]):
                del self.jobs[key]

    def end_strict_jobs(self) -> None:
        self.jobs = {key: job for key, job in self.jobs.items() if not job.is_strict}
