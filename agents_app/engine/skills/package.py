"""One version of a skill, read and ready to use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from itertools import pairwise
from typing import Annotated

from markdown_it import MarkdownIt
from pydantic import AfterValidator, Field, StringConstraints

from agents_app.engine.team import schemas
from agents_app.engine.team.spec import Line, Name, Schema, Spec

MANIFEST = "SKILL.md"
RULES = "rules.yaml"
SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs")

BYTES_PER_TOKEN = 4
NO_SANDBOX = "This script would run without a sandbox, with the server's files and network, because"


MAX_PHASES = 30


Fields = Annotated[Schema, AfterValidator(schemas.typed)]


class Phase(Spec):
    name: Annotated[Line, StringConstraints(min_length=1)]
    collect: Fields | None = None
    """What the result of completing it must satisfy."""
    confirm: bool = False
    """Completing it waits for the person's approval."""
    tools: list[Name] = []
    """Not offered and not run before this phase."""


class Output(Spec):
    template: str = ""
    """A file whose headings the answer must have, in order."""
    checklist: str = ""
    """A file whose items must each get a verdict."""
    answer_schema: Fields | None = Field(default=None, alias="schema")


class Rules(Spec):
    preload: bool = False
    """Loaded with the agent's first call, so that the model cannot avoid the skill's rules."""
    strict: bool = False
    """While its job is open, a chat agent reaches the user only through ask_user."""
    phases: Annotated[list[Phase], Field(max_length=MAX_PHASES)] = []
    output: Output = Output()

    def document(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    instructions: str
    rules: Rules
    files: Mapping[str, bytes] = field(repr=False)
    texts: Mapping[str, str] = field(repr=False)  # the files that are text

    @cached_property
    def hash(self) -> str:
        digest = sha256(self.name.encode())
        for path in sorted(self.files):
            digest.update(b"\0" + path.encode() + b"\0" + sha256(self.files[path]).digest())
        return digest.hexdigest()[:20]

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    @property
    def resources(self) -> list[str]:
        """The files besides the two that Retinue itself reads."""
        return sorted(path for path in self.files if path not in (MANIFEST, RULES))

    @property
    def scripts(self) -> list[str]:
        return [
            path for path in self.resources if path.startswith("scripts/") and path.endswith(SCRIPT_SUFFIXES)
        ]

    @cached_property
    def headings(self) -> list[str]:
        """Of its template."""
        return markdown_headings(self.texts.get(self.rules.output.template, ""))

    @cached_property
    def items(self) -> list[str]:
        """Of its checklist."""
        return markdown_items(self.texts.get(self.rules.output.checklist, ""))


@dataclass(frozen=True)
class ScriptRights:
    skills: frozenset[str] = frozenset()  # whose scripts the operator has allowed
    unsandboxed: str | None = None  # why there is no sandbox, so that each run needs approval


def estimate_tokens(text: str) -> int:
    """An estimate, since each model counts in its own way."""
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def normalize_path(path: str) -> str:
    """A path in a skill as models and people write it. It is only ever a key, so `..` finds nothing."""
    return path.strip().replace("\\", "/").removeprefix("./")


# Blocks only: inline markup is left as it was typed, and costs no time.
_blocks = MarkdownIt("commonmark", {"html": False}).disable("inline")
_CHECKBOX = re.compile(r"^\[[ xX]\]\s*")
_WRAPPED = re.compile(r"```(?:markdown|md)\n(.*)\n```", re.DOTALL)


def markdown_headings(text: str) -> list[str]:
    wrapped = _WRAPPED.fullmatch(text.strip())
    pairs = pairwise(_blocks.parse(wrapped[1] if wrapped else text))
    return [_line(inline.content) for tag, inline in pairs if tag.type == "heading_open" and inline.content]


def markdown_items(text: str) -> list[str]:
    """Of the outermost lists. What is nested under an item explains it."""
    found = _blocks.parse(text)
    lines = (
        _CHECKBOX.sub("", _line(inline.content))
        for item, inline in zip(found, found[2:], strict=False)
        if item.type == "list_item_open" and item.level == 1 and inline.type == "inline"
    )
    return list(dict.fromkeys(filter(None, lines)))


def _line(text: str) -> str:
    return " ".join(text.split())
