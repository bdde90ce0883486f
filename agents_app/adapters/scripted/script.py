"""The shape of a script: for each agent, rules of which the first that applies is followed."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from agents_app.adapters.files.reader import read
from agents_app.engine.team.spec import Spec

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

# A pattern's named groups become {placeholders}.
Pattern = Annotated[re.Pattern[str], BeforeValidator(lambda text: re.compile(text, re.IGNORECASE))]


class Rule(Spec):
    hear: Pattern | None = None
    """Found in the latest message to the agent."""
    asked: Pattern | None = None
    """Found in the first."""
    after: str | None = None
    """The tool whose results have just come in. Without one, the rule is for a new message."""
    error: Pattern | None = None
    """Found in the error, where each of those calls failed."""
    got: Pattern | None = None
    """Found in those results."""
    noted: Pattern | None = None
    """Found in what Retinue has told the agent since its last reply."""
    sees: Pattern | None = None
    """Found in the agent's instruction."""
    given: dict[str, Any] = {}
    """Placeholders and the values that they must have."""

    say: str = ""
    line: str = "{result}"
    """The wording of one result. {results} is a list of these."""
    call: str | None = None
    arguments: dict[str, Any] = {}
    each: str | None = None
    """A placeholder that holds “a, b and c”: the call is made for each {item}, all at once."""


class Part(Spec):
    suggestions: list[str] = []
    reads: Pattern | None = None
    """Searched for in the agent's instruction, which is where a model sees state."""
    rules: list[Rule]


class Script(Spec):
    agents: dict[str, Part]
    tour: list[str | bool] = []
    """What its recording plays: messages, and true or false for an approval. By default, one suggestion."""


@cache
def scripts() -> dict[str, Script]:
    paths = sorted(EXAMPLES.glob("*/script.yaml"))
    return {path.parent.name: Script.model_validate(read(path.read_bytes()).document) for path in paths}
