"""The shape of rules.yaml."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from agents_app.engine.team import schemas
from agents_app.engine.team.spec import Line, Name, Schema, Spec

MOST_PHASES = 30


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
    phases: Annotated[list[Phase], Field(max_length=MOST_PHASES)] = []
    output: Output = Output()

    def document(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)
