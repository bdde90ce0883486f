"""The common patterns of a skill, each with a small working starter."""

from dataclasses import dataclass
from pathlib import Path

from agents_app.adapters.skills import sources, trees
from agents_app.engine.skills.package import Skill
from agents_app.engine.team.spec import Schema

STARTERS = Path(__file__).parent / "starters"


@dataclass(frozen=True)
class Pattern:
    words: str
    meaning: str


PATTERNS = {
    "tool-wrapper": Pattern(
        "Tool wrapper", "Knows a library or a house style. Loads its references on demand."
    ),
    "generator": Pattern("Generator", "Asks what it needs, then fills every section of a template."),
    "reviewer": Pattern("Reviewer", "Gives each checklist item a verdict, with findings and a score."),
    "inversion": Pattern("Inversion", "Interviews you first, and cannot answer until that is complete."),
    "pipeline": Pattern("Pipeline", "Works in phases, and sends only what you have approved."),
    "documents": Pattern("Documents", "Searches your PDFs and other documents, and cites file and page."),
}


def starter(pattern: str) -> Skill:
    return trees.find_skills(sources.from_path(STARTERS / pattern)).skills[0].skill


@dataclass(frozen=True)
class Review:
    """The settings of a reviewer's answer. rules.yaml stores them as an ordinary JSON Schema."""

    severities: list[str]
    top_score: int

    @property
    def schema(self) -> Schema:
        verdict = _fields(item={"type": "string"}, verdict=_one_of(["pass", "fail", "n/a"]))
        finding = _fields(severity=_one_of(self.severities), finding={"type": "string"})
        return _fields(
            verdicts={"type": "array", "items": verdict},
            findings={"type": "array", "items": finding},
            score={"type": "integer", "minimum": 0, "maximum": self.top_score},
        )

    @classmethod
    def of(cls, schema: Schema | None) -> "Review | None":
        """Read the settings from a schema, or return None unless it is exactly a review's."""
        try:
            fields = (schema or {})["properties"]
            severities = fields["findings"]["items"]["properties"]["severity"]["enum"]
            review = cls(list(map(str, severities)), fields["score"]["maximum"])
        except (KeyError, TypeError):
            return None
        return review if review.schema == schema else None


def _fields(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _one_of(words: list[str]) -> Schema:
    return {"type": "string", "enum": words}
