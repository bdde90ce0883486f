"""The definitions of the tools through which an agent uses its skills."""

from collections.abc import Container, Iterator, Sequence
from typing import Any

from agents_app.engine.effects import ToolDefinition
from agents_app.engine.skills.package import Phase, ScriptRights, Skill
from agents_app.engine.team.spec import (
    ASK_USER,
    COMPLETE_PHASE,
    LOAD_RESOURCE,
    LOAD_SKILL,
    RUN_SCRIPT,
    SEARCH_SKILL,
    Schema,
)
from agents_app.engine.text import canonical

# No other tool may have these names. Teams from before search_skill may have a tool of that name.
NAMES = (LOAD_SKILL, LOAD_RESOURCE, RUN_SCRIPT, COMPLETE_PHASE)

_PATH = {"type": "string", "description": "Its path in the skill, as load_skill lists it."}
_PAGE = {"type": "integer", "minimum": 1, "description": "The page of a document. The first is 1."}
_QUERY = {"type": "string", "description": "A question or a few words, in the documents' language."}
_QUESTION = {"type": "string", "description": "All that the person is to read."}

ASK = ToolDefinition(
    ASK_USER,
    "Ask the person a question, and wait for their answer.",
    {"type": "object", "properties": {"question": _QUESTION}, "required": ["question"]},
)


def definitions(skills: Sequence[Skill], rights: ScriptRights) -> Iterator[ToolDefinition]:
    if not skills:
        return
    yield ToolDefinition(LOAD_SKILL, "Get the instructions of one of your skills.", _parameters(skills))
    parameters = _parameters(skills, file_path=_PATH)
    if any(skill.paged for skill in skills):
        parameters["properties"]["page"] = _PAGE
    yield ToolDefinition(LOAD_RESOURCE, "Get one file of a skill.", parameters)
    if searchable := [skill for skill in skills if skill.rules.search]:
        description = "Search a skill's documents, and get the best passages, each with its file and page."
        yield ToolDefinition(SEARCH_SKILL, description, _parameters(searchable, query=_QUERY))
    if runnable := [skill for skill in skills if skill.name in rights.skills]:
        parameters = _parameters(runnable, file_path=_PATH)
        parameters["properties"]["args"] = {"type": "array", "items": {"type": "string"}, "maxItems": 100}
        yield ToolDefinition(RUN_SCRIPT, "Run a script of a skill, and get its output.", parameters)
    if phased := [skill for skill in skills if skill.rules.phases]:
        description = "Complete the current phase of a skill with its result, and move on by one."
        yield ToolDefinition(COMPLETE_PHASE, description, _parameters(phased, result=_any_result(phased)))


def reads_documents(tool: str, own_tools: Container[str]) -> bool:
    """Whether a tool that has started is a search or gets a page. Either only reads a skill's own files."""
    return tool in (SEARCH_SKILL, LOAD_RESOURCE) and tool not in own_tools


def for_phase(skill: Skill, phase: Phase) -> ToolDefinition:
    """Return the definition that validates a call. The model's covers all phases, so it never changes."""
    parameters = _parameters([skill], result=_nested_at(phase.collect or {}, "/properties/result"))
    if not phase.collect:
        parameters["required"].remove("result")
    return ToolDefinition(COMPLETE_PHASE, "", parameters)


def _parameters(skills: Sequence[Skill], **more: Schema) -> Schema:
    properties = {"skill_name": {"type": "string", "enum": [skill.name for skill in skills]}, **more}
    return {"type": "object", "properties": properties, "required": list(properties)}


def _any_result(skills: Sequence[Skill]) -> Schema:
    """List every phase's result type, because not every provider accepts a parameter without a type."""
    wanted = (phase.collect or {"type": "string"} for skill in skills for phase in skill.rules.phases)
    options = list({canonical(schema): schema for schema in wanted}.values())
    if len(options) == 1:
        return dict(_nested_at(options[0], "/properties/result"))
    return {"anyOf": [_nested_at(each, f"/properties/result/anyOf/{n}") for n, each in enumerate(options)]}


def _nested_at(node: Any, pointer: str) -> Any:
    """Rewrite a schema's local `$ref`s so that they still resolve when it is nested at `pointer`."""
    if isinstance(node, list):
        return [_nested_at(item, pointer) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _nested_at(item, pointer) for key, item in node.items()}
    if isinstance(reference := node.get("$ref"), str) and (reference == "#" or reference.startswith("#/")):
        moved["$ref"] = f"#{pointer}{reference[1:]}"
    return moved
