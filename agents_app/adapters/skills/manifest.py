"""Reading and writing SKILL.md. Many public skills stray from the specification, which only warns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents_app.adapters.files import reader, writer
from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.skills import descriptions
from agents_app.engine.text import join_names, shorten

MAX_NAME_LENGTH = 64
STANDARD_DESCRIPTION_LENGTH = 1024
MAX_DESCRIPTION_LENGTH = 10_000
MAX_FRONT_MATTER_LENGTH = 30_000
MIN_SUBJECTS = 3

KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
MANUAL_ONLY = "disable-model-invocation"  # in other programs, stops a model from choosing the skill
VAGUE = "The description is vague. Say what the skill does and when to use it: a model chooses by that alone."

_PARTS = re.compile(
    r"(?P<lead>(?>\s*<!--.*?-->)*+\s*)---[^\S\n]*\n(?P<head>.*?)^[^\S\n]*---[^\S\n]*$\n?",
    re.DOTALL | re.MULTILINE,
)
_FIELD = re.compile(r"^(?P<key>[\w-]+)[ \t]*[:：](?P<value>.*(\n([ \t]|- |$).*)*)", re.MULTILINE)
_STANDARD_NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")

LineWarning = tuple[int, str]  # a line, and a warning


@dataclass(frozen=True)
class Manifest:
    name: str
    description: str
    instructions: str
    warnings: list[LineWarning]


def read(text: str, folder: str = "") -> Manifest:
    """Raises UnreadableFile."""
    lead, head, instructions = _split(text)
    first_line = lead.count("\n") + 1
    fields, lines, warnings = _fields(head)
    name, description = _name(fields, folder), fields.get("description")
    if not isinstance(description, str) or not description.strip():
        raise UnreadableFile("It has no description, so no model could tell when to use it.", first_line)
    if len(description) > MAX_DESCRIPTION_LENGTH:
        raise UnreadableFile(
            f"The description is past the limit of {MAX_DESCRIPTION_LENGTH:,} characters.",
            first_line + lines["description"],
        )
    warnings += [(lines.get(key, 0), message) for key, message in _check_specification(fields, name, folder)]
    placed = [(first_line + line, message) for line, message in warnings]
    if lead.strip():
        placed.insert(
            0, (1, "Other programs expect --- on the first line. Move the comment below the fields.")
        )
    return Manifest(name, " ".join(description.split()), instructions.strip(), placed)


def write(name: str, description: str, instructions: str, earlier: str = "") -> str:
    """Write SKILL.md. The other fields of the `earlier` text, and a comment above them, stay as typed."""
    lead, head, _ = _split(earlier) if earlier else ("", "", "")
    for key, value in (("description", description), ("name", name)):
        if _fields(head)[0].get(key) != value:
            line = writer.write({key: value})
            old = next((found for found in _FIELD.finditer(head) if found["key"] == key), None)
            head = f"{head[: old.start()]}{line}{head[old.end() + 1 :]}" if old else line + head
    return f"{lead.lstrip()}---\n{head}---\n\n{instructions.strip()}\n"


def is_standard_name(name: str) -> bool:
    return bool(_STANDARD_NAME.fullmatch(name)) and name == name.lower() and len(name) <= MAX_NAME_LENGTH


def _split(text: str) -> tuple[str, str, str]:
    """The text above the front matter, the front matter, and the instructions below it."""
    if not (found := _PARTS.match(text)):
        raise UnreadableFile("It must begin with its name and description, between two lines of ---.", 1)
    if len(found["head"]) > MAX_FRONT_MATTER_LENGTH:
        raise UnreadableFile(f"Its fields are past the limit of {MAX_FRONT_MATTER_LENGTH:,} characters.", 1)
    return found["lead"], found["head"], text[found.end() :]


def _fields(head: str) -> tuple[dict[str, Any], dict[str, int], list[LineWarning]]:
    """The fields, their lines and any warnings. If the whole is not valid YAML, each field is read alone."""
    written = list(_FIELD.finditer(head))
    lines = {found["key"]: head.count("\n", 0, found.start()) + 1 for found in written}
    try:
        source = reader.read(head, _field_type)
        if isinstance(source.document, dict):
            lines = {key: source.line_of((key,)) for key in source.document}
            return source.document, lines, list(_comments(written, source.document, lines))
    except UnreadableFile:
        pass
    fields: dict[str, Any] = {}
    warnings: list[LineWarning] = []
    for found in written:
        key = found["key"]
        if key in fields:
            raise UnreadableFile(f"“{key}” is given twice. Keep one.", lines[key] + 1)
        try:
            fields[key] = reader.read(f"{key}: {found['value']}", _field_type).document.get(key)
        except UnreadableFile:
            fields[key] = " ".join(found["value"].split())
            warnings.append(
                (lines[key], f"“{key}” is not valid YAML and was read as text. Put it in quotes.")
            )
    return fields, lines, warnings or [(0, "The fields are not valid YAML, and were read one by one.")]


def _comments(
    written: list[re.Match[str]], fields: dict[str, Any], lines: dict[str, int]
) -> Iterator[LineWarning]:
    for found in written:
        if found["key"] == "description" and found["value"].strip().startswith(
            f"{fields.get('description')} #"
        ):
            yield lines["description"], "The description ends at “ #”, a comment in YAML. Put it in quotes."


def _field_type(path: tuple[str | int, ...]) -> type | None:
    return str if path in (("name",), ("description",)) else None


def _name(fields: dict[str, Any], folder: str) -> str:
    given = fields.get("name")
    name = (given if isinstance(given, str) and given.strip() else folder).strip()
    if not re.fullmatch(r"[\w-]+", name):
        name = "-".join(re.findall(r"\w+", name.lower()))
    if not name:
        raise UnreadableFile("It has no name. Add a line such as “name: my-skill”.", 2)
    return name[:MAX_NAME_LENGTH]


def _check_specification(fields: dict[str, Any], name: str, folder: str) -> Iterator[tuple[str, str]]:
    """Each departure from the specification, with its field."""
    if name != str(fields.get("name", "")).strip():
        reason = "Its name is not one that a team file can hold" if fields.get("name") else "It has no name"
        yield "name", f"{reason}, so it is called “{name}”."
    elif not is_standard_name(name):
        yield "name", "Other programs expect a name of lower-case letters, digits and single hyphens."
    if folder and folder != name:
        yield "name", f"It is named “{name}”, unlike its folder “{shorten(folder, 80)}”. The name counts."
    if (length := len(fields["description"].strip())) > STANDARD_DESCRIPTION_LENGTH:
        limit = f"Other programs take {STANDARD_DESCRIPTION_LENGTH:,}"
        yield "description", f"The description has {length:,} characters, all sent with each call. {limit}."
    if descriptions.is_vague(fields["description"], MIN_SUBJECTS):
        yield "description", VAGUE
    if others := [key for key in fields if key not in (*KEYS, MANUAL_ONLY)]:
        named = join_names([f"“{shorten(key, 60)}”" for key in others])
        yield others[0], f"Kept, but not standard and so without effect: {named}."
    if fields.get(MANUAL_ONLY):
        yield MANUAL_ONLY, f"“{MANUAL_ONLY}” has no effect: an agent that has the skill may load it unasked."
    if "allowed-tools" in fields:
        yield "allowed-tools", "“allowed-tools” has no effect: an agent has the tools that its team gives it."
    metadata = fields.get("metadata") or {}
    if not (isinstance(metadata, dict) and all(isinstance(value, str) for value in metadata.values())):
        yield "metadata", "Other programs expect only text in “metadata”. Put numbers in quotes."
