"""One version of a skill: its files, and the rules that its rules.yaml declares."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

from markdown_it import MarkdownIt
from pydantic import AfterValidator, Field, StringConstraints

from agents_app.engine.team import schemas
from agents_app.engine.team.spec import Line, Name, Schema, Spec

MANIFEST = "SKILL.md"
RULES = "rules.yaml"
SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs")
DOCUMENT_SUFFIXES = (".pdf", ".docx")
# A larger skill stays in the database: it is not held in memory, and recordings only pin it.
MAX_SMALL_BYTES = 10_000_000
BYTES_PER_TOKEN = 4
MAX_PHASES = 30
NO_SANDBOX = "would run without a sandbox, with the server's files and network, because"


# Parse only blocks. That is faster, and leaves inline markup as it was typed.
_block_parser = MarkdownIt("commonmark", {"html": False}).disable("inline")
_CHECKBOX = re.compile(r"^\[[ xX]\]\s*")
_WRAPPED = re.compile(r"```(?:markdown|md)\n(.*)\n```", re.DOTALL)


Fields = Annotated[Schema, AfterValidator(schemas.typed)]


class Phase(Spec):
    name: Annotated[Line, StringConstraints(min_length=1)]
    collect: Fields | None = None
    """The schema that the phase's result must satisfy."""
    confirm: bool = False
    """The phase is a checkpoint: completing it needs the user's approval."""
    tools: list[Name] = []
    """Tools that are neither offered nor run before this phase."""


class Output(Spec):
    template: str = ""
    """A file whose headings the answer must have, in order."""
    checklist: str = ""
    """A file whose items must each get a verdict."""
    answer_schema: Fields | None = Field(default=None, alias="schema")


class Rules(Spec):
    """The contents of rules.yaml."""

    preload: bool = False
    """Load the skill with the agent's first call, so that the model cannot avoid its rules."""
    strict: bool = False
    """While the skill's job is open, a chat agent reaches the user only through ask_user."""
    search: bool = False
    """Offer search_skill, which finds the best passages in the skill's files."""
    phases: Annotated[list[Phase], Field(max_length=MAX_PHASES)] = []
    output: Output = Output()

    def document(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)


class FileInfo(NamedTuple):
    hash: str
    size: int

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(sha256(data).hexdigest(), len(data))


class Files(Mapping[str, bytes]):
    """A skill's files by path. `read` may fetch from the database, so the engine uses only the listing."""

    def __init__(self, listing: Mapping[str, FileInfo], read: Callable[[str], bytes]) -> None:
        self.listing = dict(sorted(listing.items()))
        self.size = sum(info.size for info in listing.values())
        self._read = read

    @classmethod
    def of(cls, contents: Mapping[str, bytes]) -> "Files":
        return contents if isinstance(contents, Files) else cls.on_demand(contents, contents.__getitem__)

    @classmethod
    def on_demand(cls, paths: Iterable[str], read: Callable[[str], bytes]) -> Self:
        """Each file is read now for its hash, and again whenever it is wanted. None is kept in memory."""
        return cls({path: FileInfo.of(read(path)) for path in paths}, read)

    def renamed(self, old_paths: Mapping[str, str]) -> "Files":
        """The files that `old_paths` names, each under its key."""
        listing = {new: self.listing[old] for new, old in old_paths.items()}
        return Files(listing, lambda path: self._read(old_paths[path]))

    def without(self, *paths: str) -> "Files":
        return Files({path: self.listing[path] for path in self.listing.keys() - paths}, self._read)

    def __or__(self, other: "Files") -> "Files":
        return Files(self.listing | other.listing, lambda path: (other if path in other else self)[path])

    def __getitem__(self, path: str) -> bytes:
        if path not in self.listing:
            raise KeyError(path)
        return self._read(path)

    def __contains__(self, path: object) -> bool:
        return path in self.listing

    def __iter__(self) -> Iterator[str]:
        return iter(self.listing)

    def __len__(self) -> int:
        return len(self.listing)

    def __eq__(self, other: object) -> bool:
        return self.listing == other.listing if isinstance(other, Files) else NotImplemented


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    instructions: str
    rules: Rules
    files: Files = field(repr=False)
    # The files that are text. Of a large skill, only SKILL.md, the rules, the files they name, and scripts.
    texts: Mapping[str, str] = field(repr=False)

    @cached_property
    def hash(self) -> str:
        digest = sha256(self.name.encode())
        for path, info in self.files.listing.items():
            digest.update(b"\0" + path.encode() + b"\0" + bytes.fromhex(info.hash))
        return digest.hexdigest()[:20]

    @property
    def size(self) -> int:
        return self.files.size

    @property
    def is_large(self) -> bool:
        return self.size > MAX_SMALL_BYTES

    @cached_property
    def resources(self) -> list[str]:
        """The paths of all files but SKILL.md and rules.yaml."""
        return [path for path in self.files if path not in (MANIFEST, RULES)]

    @cached_property
    def scripts(self) -> list[str]:
        return list(filter(is_script, self.resources))

    @cached_property
    def documents(self) -> list[str]:
        """The files that are indexed: PDF and DOCX or, with `search`, all but scripts and output rules'."""
        if not self.rules.search:
            return list(filter(is_pdf_or_docx, self.resources))
        named = (self.rules.output.template, self.rules.output.checklist)
        return [path for path in self.resources if not (path in named or path.startswith("scripts/"))]

    @cached_property
    def paged(self) -> frozenset[str]:
        """The files that a model can get a page at a time."""
        unread = (path for path in self.resources if self.is_large and path not in self.texts)
        return frozenset([*self.documents, *unread])

    @cached_property
    def readable(self) -> list[str]:
        """The files that a model is told of."""
        return [path for path in self.resources if path in self.texts or path in self.paged]

    @cached_property
    def headings(self) -> list[str]:
        """The headings of the skill's output template."""
        return markdown_headings(self.texts.get(self.rules.output.template, ""))

    @cached_property
    def items(self) -> list[str]:
        """The items of the skill's checklist."""
        return markdown_items(self.texts.get(self.rules.output.checklist, ""))


@dataclass(frozen=True)
class ScriptRights:
    skills: frozenset[str] = frozenset()  # the skills whose scripts the operator has allowed
    unsandboxed: str | None = None  # why there is no sandbox, in which case each run needs approval
    code: bool = False  # the operator has named an interpreter for `run_code`


def is_script(path: str) -> bool:
    return path.startswith("scripts/") and path.endswith(SCRIPT_SUFFIXES)


def is_pdf_or_docx(path: str) -> bool:
    return path.lower().endswith(DOCUMENT_SUFFIXES)


def estimate_tokens(text: str) -> int:
    """Estimate from the size in bytes, because each model counts tokens in its own way."""
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def normalize_path(path: str) -> str:
    """Normalise a path that a model or a user wrote. It is only used as a key, so `..` finds nothing."""
    return path.strip().replace("\\", "/").removeprefix("./")


def markdown_headings(text: str) -> list[str]:
    """Return the headings outside code blocks. A text that is one `markdown` block is unwrapped first."""
    wrapped = _WRAPPED.fullmatch(text.strip())
    pairs = pairwise(_block_parser.parse(wrapped[1] if wrapped else text))
    return [
        _one_line(inline.content) for tag, inline in pairs if tag.type == "heading_open" and inline.content
    ]


def markdown_items(text: str) -> list[str]:
    """Return the items of the outermost lists. Nested lists only explain an item, so they are skipped."""
    found = _block_parser.parse(text)
    lines = (
        _CHECKBOX.sub("", _one_line(inline.content))
        for item, inline in zip(found, found[2:], strict=False)
        if item.type == "list_item_open" and item.level == 1 and inline.type == "inline"
    )
    return list(dict.fromkeys(filter(None, lines)))


def _one_line(text: str) -> str:
    return " ".join(text.split())
