"""Team files."""

from typing import Any

from pydantic import BaseModel

from agents_app.adapters.files import reader, writer
from agents_app.adapters.files.reader import Source as TeamFile
from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.issues import Path
from agents_app.engine.team.checks.shape import TOOL_KINDS
from agents_app.engine.team.spec import AgentSpec, TeamSpec

__all__ = ["TeamFile", "UnreadableFile", "json_schema", "read_team", "write_team"]


def read_team(data: bytes | str) -> TeamFile:
    """Read YAML or JSON. Raises UnreadableFile; whether it is a sound team is for `engine.checks` to say."""
    return reader.read(data, _field_type)


def write_team(document: Any) -> str:
    return writer.write(document)


def json_schema() -> dict[str, Any]:
    """The team file's JSON Schema, for editors."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **TeamSpec.model_json_schema(),
        "title": "Retinue team",
    }


def _field_type(path: Path) -> type | None:
    """Knowing the fields lets `name: 1.10` stay as typed, and a bare `tools:` count as left out."""
    models: list[type[BaseModel]]
    match path:
        case (str(name),):
            models = [TeamSpec]
        case ("agents", int(), str(name)):
            models = [AgentSpec]
        case ("tools", int(), str(name)):
            models = list(TOOL_KINDS.values())
        case ("agents", int(), "sub_agents" | "agent_tools" | "tools" | "skills" | "cases", _):
            return str
        case ("skills", int(), "name" | "hash"):
            return str
        case ("tools", int(), "headers", _):
            return str
        case _:
            return None
    for model in models:
        if field := model.model_fields.get(name):
            return str if field.annotation is str else object
    return None
