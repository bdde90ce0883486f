"""The tools that every team has. A tool that the team declares under one of these names replaces it."""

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

BUILTINS = {tool.name: tool for tool in (FETCH_URL, SEND_EMAIL, SET_STATE)}
