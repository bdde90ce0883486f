"""The tools that every team has. A tool that the team declares under one of these names replaces it."""

from typing import Any

from agents_app.engine.team import spec
from agents_app.engine.team.spec import BuiltinTool, Schema


def _all_required(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


FETCH_URL = BuiltinTool(
    name="fetch_url",
    description="Fetches a public web page or text file and returns its text.",
    parameters=_all_required(url={"type": "string", "description": "A full http:// or https:// address."}),
    read_only=True,
    timeout=30,
)

SEND_EMAIL = BuiltinTool(
    name="send_email",
    description="Sends a plain-text email, once the person has approved it.",
    parameters=_all_required(
        to={"type": "string", "description": "One address, or several with commas between them."},
        subject={"type": "string"},
        body={"type": "string"},
    ),
    require_confirmation=True,
)

SET_STATE = BuiltinTool(
    name="set_state",
    description="Stores a value under a key in the session's state, where later steps can read it.",
    parameters=_all_required(
        key={
            "type": "string",
            "description": "Start it with user: to keep the value for this person's later sessions.",
        },
        # The types are listed because not every provider accepts a parameter without a type.
        value={
            "anyOf": [
                {"type": "string"},
                {"type": "number"},
                {"type": "boolean"},
                {"type": "array", "items": {"type": "string"}},
            ]
        },
    ),
    read_only=True,
)

LIST_FILES = BuiltinTool(
    name="list_files",
    description="Lists the files that you were given or have written.",
    read_only=True,
)

READ_FILE = BuiltinTool(
    name=spec.READ_FILE,
    description="Reads one of your files: its start, or one page of a long one. It also shows a picture.",
    parameters={
        **_all_required(
            name={"type": "string"}, page={"type": "integer", "minimum": 1, "description": "Counted from 1."}
        ),
        "required": ["name"],
    },
    read_only=True,
)

WRITE_FILE = BuiltinTool(
    name="write_file",
    description="Saves text as a file, which goes along with your answer. Writing a name again replaces it.",
    parameters=_all_required(
        name={"type": "string", "description": "With a suffix and no folder, such as report.md."},
        text={"type": "string", "description": "The whole content."},
    ),
    read_only=True,
)

RUN_CODE = BuiltinTool(
    name="run_code",
    description=(
        "Runs a Python program and returns its exit code and what it printed. Your files are in its current "
        "folder, and files that it saves there become yours. It has no network, and nothing else is kept "
        "from one run to the next."
    ),
    parameters=_all_required(code={"type": "string", "description": "The whole program."}),
    read_only=True,  # in its sandbox; see `Team.lacks_sandbox`
)

# An agent has these while it has a file, whether or not it names them.
FILE_READERS = (LIST_FILES.name, READ_FILE.name)
# Operators' functions and MCP servers often use these names too, and theirs then come first in the catalog.
FILE_TOOLS = (*FILE_READERS, WRITE_FILE.name, RUN_CODE.name)

BUILTINS = {
    tool.name: tool
    for tool in (FETCH_URL, SEND_EMAIL, SET_STATE, LIST_FILES, READ_FILE, WRITE_FILE, RUN_CODE)
}


def without_wording(tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments without the text of a file, which a real model words anew like any answer."""
    return {name: value for name, value in arguments.items() if (tool, name) != (WRITE_FILE.name, "text")}
