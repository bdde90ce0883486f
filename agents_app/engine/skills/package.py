"""One version of a skill, read and ready to use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

from agents_app.engine.skills import outlines
from agents_app.engine.skills.rules import Rules

MANIFEST = "SKILL.md"
RULES = "rules.yaml"
SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs")

BYTES_PER_TOKEN = 4
NO_SANDBOX = "This script would run without a sandbox, with the server's files and network, because"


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
        return outlines.headings(self.texts.get(self.rules.output.template, ""))

    @cached_property
    def items(self) -> list[str]:
        """Of its checklist."""
        return outlines.items(self.texts.get(self.rules.output.checklist, ""))


@dataclass(frozen=True)
class ScriptRights:
    skills: frozenset[str] = frozenset()  # whose scripts the operator has allowed
    unsandboxed: str | None = None  # why there is no sandbox, so that each run needs approval


def tokens(text: str) -> int:
    """An estimate, since each model counts in its own way."""
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def tidy_path(path: str) -> str:
    """A path in a skill as models and people write it. It is only ever a key, so `..` finds nothing."""
    return path.strip().replace("\\", "/").removeprefix("./")
