"""What to say of an ADK tool that a team cannot have."""

import re
from typing import Any

from agents_app.adapters.files.adk import names
from agents_app.engine.team.spec import TRANSFER

_RUN_BY_GOOGLE = "Google runs it inside Gemini. Attach an HTTP or MCP tool that does the job."
_ASKING = "An agent asks the person in its reply; as a delegate it needs the mode task for that."
_ADVICE = {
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


def function_name(import_path: str) -> str:
    """Beside Python's dots there are `module:function`, and `file#export` from ADK for TypeScript."""
    return re.split(r"[.:#]", import_path)[-1]


def omission(name: str, arguments: dict[str, Any]) -> str:
    """Of the arguments only names are repeated: those of an MCP server often hold keys."""
    if name in ("McpToolset", "MCPToolset"):
        advice = _on_mcp(arguments)
    elif name == "LongRunningFunctionTool":
        advice = (
            f"Nothing now waits for {names.of_code(arguments.get('func')) or 'its function'}. "
            "If that asked for approval, switch on approval for the tool that it guarded."
        )
    else:
        advice = _ADVICE.get(name, "It needs ADK or Python.")
    return f"the tool {names.quoted(name)} was left out. {advice}"


def _on_mcp(arguments: dict[str, Any]) -> str:
    wanted = names.of_code(arguments.get("tool_filter")) or "the tools that it needs"
    if any(key.startswith("stdio") for key in arguments):
        return f"Its server is a command: name it in mcp.json in the data folder, then attach {wanted}."
    if any(key.startswith("sse") for key in arguments):
        return (
            "Its server is reached by SSE, which is not supported. "
            f"If it also has a streamable HTTP address, add that on the Tools page and attach {wanted}."
        )
    return f"Add its server on the Tools page and attach {wanted}."
