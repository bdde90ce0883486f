"""Converting an ADK agent's fields, model, tools and name, with a note for whatever cannot be converted."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from typing import Any

from agents_app.engine.agents import kinds
from agents_app.engine.agents.kinds import Kind
from agents_app.engine.issues import suggestion
from agents_app.engine.team.checks.references import RESERVED
from agents_app.engine.team.spec import TRANSFER
from agents_app.engine.text import as_text, shorten

KINDS: dict[str, Kind] = {
    "LlmAgent": "llm",
    "Agent": "llm",
    "SequentialAgent": "sequential",
    "ParallelAgent": "parallel",
    "LoopAgent": "loop",
}
DEFAULT_MAX_ITERATIONS = 10

_SCHEMAS = ("input_schema", "output_schema")
_SAME = (
    "description",
    "mode",
    "instruction",
    "output_key",
    "include_contents",
    "disallow_transfer_to_parent",
    "disallow_transfer_to_peers",
    "max_iterations",
    *_SCHEMAS,
)
# The team file's field for each of ADK's.
_FIELD_MAP = {field: field for field in (*_SAME, "name", "model", "sub_agents", "tools")} | {
    "agent_class": "kind",
    "model_code": "model",
    "static_instruction": "instruction",
}

_PADDED_KEY = re.compile(r"(?<![$\\{])(\{\{?)\s*+((?:(?:user|app|temp):)?[^\W\d]\w*+\??)\s*+(\}\}?)")
_ARTIFACT = re.compile(r"\{\s*+(artifact\.[^{}]*+)\}")


_MODEL_FIELDS = ("model", "model_code")

_GOOGLE_FAMILIES = ("gemini-", "gemma-")


_RUN_BY_GOOGLE = "Google runs it inside Gemini. Attach an HTTP or MCP tool that does the job."
_ASKING = "An agent asks the user in its reply; as a delegate it needs the mode task for that."
_TOOL_ADVICE = {
    "google_search": _RUN_BY_GOOGLE,
    "google_maps_grounding": _RUN_BY_GOOGLE,
    "enterprise_web_search": _RUN_BY_GOOGLE,
    "VertexAiSearchTool": _RUN_BY_GOOGLE,
    "get_user_choice": _ASKING,
    "request_input": _ASKING,
    "load_web_page": "The built-in fetch_url does the same job.",
    "url_context": "The built-in fetch_url does a similar job.",
    "ExampleTool": "Put its examples in the instruction.",
    TRANSFER: "An agent gets it by itself when it has someone to transfer to.",
}


MAX_NAME_LENGTH = 64


class UniqueNames:
    """Gives out unique ASCII names, since ADK allows any identifier and allows repeats.

    Agents and tools share one namespace, because a model calls both as functions.
    """

    def __init__(self) -> None:
        self.taken = set(RESERVED)

    def claim(self, wanted: str, fallback: str) -> str:
        stem = ascii_name(wanted) or fallback
        suffixes = ("" if number == 1 else f"_{number}" for number in count(1))
        names = (stem[: MAX_NAME_LENGTH - len(suffix)] + suffix for suffix in suffixes)
        self.taken.add(name := next(name for name in names if name not in self.taken))
        return name


def usable_fields(fields: dict[str, Any], kind: Kind) -> dict[str, Any]:
    """The fields that an agent of this kind can use."""
    return {
        field: value for field, value in fields.items() if _FIELD_MAP.get(field) in kinds.get(kind).fields
    }


def convert_fields(fields: dict[str, Any], kind: Kind) -> dict[str, Any]:
    fields = usable_fields(fields, kind)
    agent = {"kind": kind} | {
        field: fields[field] for field in _SAME if field in fields and not _is_class(field, fields[field])
    }
    if isinstance(instruction := agent.get("instruction"), str):
        # ADK fills `{{ key }}` too, which would stay as typed here.
        agent["instruction"] = _PADDED_KEY.sub(r"\1\2\3", instruction)
    if isinstance(static := fields.get("static_instruction"), str):
        agent["instruction"] = f"{static.rstrip()}\n\n{as_text(agent.get('instruction', ''))}"
    if kind == "loop":
        agent.setdefault("max_iterations", DEFAULT_MAX_ITERATIONS)
    return agent


def field_notes(fields: dict[str, Any], kind: Kind) -> Iterator[tuple[str, str]]:
    """Each field that could not be converted as it was, with a note that says why."""
    for field, value in fields.items():
        # ADK's visual builder writes empty lists for what was not chosen.
        if value != [] and (note := _field_note(field, value, kind)):
            yield field, note
    if kind == "loop" and "max_iterations" not in fields:
        yield "agent_class", f"a loop needs a limit, so max_iterations is now {DEFAULT_MAX_ITERATIONS}."


def model_name(fields: dict[str, Any]) -> str:
    """The agent's model as LiteLLM names it, or "" if it has none or only Python could tell."""
    written = fields.get("model_code", fields.get("model"))
    if "model_code" in fields or not isinstance(written, str):
        written = _model_arguments(written).get("model")
    name = written.strip() if isinstance(written, str) else ""
    bare = name.removeprefix("models/")
    return f"gemini/{bare}" if bare.startswith(_GOOGLE_FAMILIES) else name


def function_name(import_path: str) -> str:
    """The last part of `module.function`, `module:function` or TypeScript's `file#export`."""
    return re.split(r"[.:#]", import_path)[-1]


def omitted_tool_note(name: str, arguments: dict[str, Any]) -> str:
    """The note for a tool that is left out. Argument values are never quoted, since they may hold keys."""
    if name in ("McpToolset", "MCPToolset"):
        advice = _mcp_advice(arguments)
    elif name == "LongRunningFunctionTool":
        advice = (
            f"Nothing now waits for {code_names(arguments.get('func')) or 'its function'}. "
            "If that asked for approval, switch on approval for the tool that it guarded."
        )
    else:
        advice = _TOOL_ADVICE.get(name, "It needs ADK or Python.")
    return f"the tool {quoted(name)} was left out. {advice}"


def ascii_name(name: str) -> str:
    """As much of the name as a team file allows, or "" if no letter of it is left."""
    unaccented = "".join(
        each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each)
    )
    kept = "_".join(re.findall(r"[A-Za-z0-9_-]+", unaccented))[:MAX_NAME_LENGTH]
    return kept if kept == name or re.search("[A-Za-z]", kept) else ""


def short_name(written: Any) -> str:
    """The name without its module path, if it is one of ADK's own classes or tools."""
    name = as_text(written).strip()
    return name.rpartition(".")[2] if name.startswith("google.adk.") else name


def quoted(value: Any) -> str:
    return f"“{shorten(as_text(value), 100)}”"


def code_names(reference: Any) -> str:
    """The quoted names in one or more references to code, without arguments, which may hold keys."""
    entries = reference if isinstance(reference, list) else [reference]
    names = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
    return shorten(", ".join(quoted(name) for name in names if isinstance(name, str)), 500)


def _field_note(field: str, value: Any, kind: Kind) -> str | None:
    if field in _FIELD_MAP and _FIELD_MAP[field] not in kinds.get(kind).fields:
        return f"{field} was left out: an agent of kind {kind} has no use for it."
    if field in _MODEL_FIELDS:
        return _model_note(field, value)
    if _is_class(field, value):
        return (
            f"{field} is the Python class {code_names(value)} and was left out. "
            "Give its fields as a JSON Schema."
        )
    if field == "instruction" and (artifacts := _ARTIFACT.findall(as_text(value))):
        return f"there are no artifacts here, so nothing fills {code_names(artifacts)}."
    if field == "static_instruction" and not isinstance(value, str):
        return f"{field} was left out, since it is not plain text. Put its text in the instruction."
    if field in _FIELD_MAP:
        return None
    if field.endswith(("_callbacks", "_callback")):
        return (
            f"{field} needs Python, so {code_names(value)} will not run, nor any check made there. "
            "A guard or a hook may do the job."
        )
    if field == "generate_content_config":
        settings = f", with {code_names(list(value))}" if value and isinstance(value, dict) else ""
        return f"{field} was left out{settings}. Set such parameters on a connection, on the Models page."
    return f"{quoted(field)} was left out.{suggestion(field, _FIELD_MAP)}"


def _is_class(field: str, value: Any) -> bool:
    """Whether a schema field names a Python class. ADK decides this in the same way."""
    is_written_out = field in _SCHEMAS and isinstance(value, dict) and "name" not in value
    return field.removesuffix("_code") in _SCHEMAS and not is_written_out


def _model_note(field: str, value: Any) -> str | None:
    if field == "model" and isinstance(value, str):
        return None
    arguments = _model_arguments(value)
    if not isinstance(arguments.pop("model", None), str):
        return f"its model {code_names(value)} is made in Python and was left out. Choose a model for it."
    if arguments:
        return (
            f"its model's {code_names(list(arguments))} could not be carried over. "
            "Set that on a connection, on the Models page, and choose the connection as its model."
        )
    return None


def _model_arguments(reference: Any) -> dict[str, Any]:
    """The arguments of one of ADK's own model classes, in ADK 1's form: a list of {name, value}."""
    if not isinstance(reference, dict) or short_name(reference.get("name")) not in ("LiteLlm", "Gemini"):
        return {}
    listed = reference.get("args")
    entries = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    return {str(entry.get("name", "model")): entry.get("value") for entry in entries}


def _mcp_advice(arguments: dict[str, Any]) -> str:
    wanted = code_names(arguments.get("tool_filter")) or "the tools that it needs"
    if any(key.startswith("stdio") for key in arguments):
        return f"Its server is a command: name it in mcp.json in the data folder, then attach {wanted}."
    if any(key.startswith("sse") for key in arguments):
        return (
            "Its server is reached by SSE, which is not supported. "
            f"If it also has a streamable HTTP address, add that on the Tools page and attach {wanted}."
        )
    return f"Add its server on the Tools page and attach {wanted}."
