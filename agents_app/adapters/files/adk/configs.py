"""The files of an ADK folder, each of which configures one agent."""

from dataclasses import dataclass
from typing import Any

from agents_app.adapters.files import reader
from agents_app.adapters.files.findings import Refused
from agents_app.adapters.files.folders import Folder, inside
from agents_app.adapters.files.text import MAX_BYTES, UnreadableFile
from agents_app.engine.issues import Issue, Path, Place
from agents_app.engine.text import as_text, shorten

ROOT_FILES = ("root_agent.yaml", "root_agent.yml")

_TEXT_FIELDS = {("name",), ("description",), ("instruction",), ("model",), ("output_key",)}


def is_config(filename: str, document: Any) -> bool:
    """Whether a file holds one ADK agent, and not a team."""
    fields = document.keys() if isinstance(document, dict) else set()
    is_team = bool(fields & {"format", "root", "agents"})
    return not is_team and (
        filename in ROOT_FILES or bool(fields & {"agent_class", "instruction", "sub_agents"})
    )


@dataclass(frozen=True)
class Config:
    name: str  # of the file, in the folder
    label: str  # the same, for messages
    source: reader.Source
    fields: dict[str, Any]

    def place(self, *path: str | int) -> Place:
        return Place(self.label, self.source.line_of(path))

    def refusal(self, path: Path, message: str) -> Refused:
        return Refused([Issue.in_file(self.place(*path), message)])

    def entries(self, field: str, key: str) -> list[tuple[Path, dict[str, Any]]]:
        """The mappings listed under `field`, with their paths. ADK lets plain text stand for {key: text}."""
        listed = self.fields.get(field, [])
        if not isinstance(listed, list) or not all(isinstance(entry, str | dict) for entry in listed):
            raise self.refusal((field,), f"“{field}” must be a list of entries such as “- {key}: …”.")
        return [
            ((field, index), {key: entry} if isinstance(entry, str) else entry)
            for index, entry in enumerate(listed)
        ]


class Configs:
    """Reads a folder's files, which together may be as large as one team file."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.bytes_left = MAX_BYTES

    def root(self, name: str) -> Config:
        try:
            return self._parse(name, self.folder.read(name))
        except UnreadableFile as error:
            raise Refused([Issue.in_file(Place(self.folder.label + name), error.message)]) from None

    def referred_to(self, referrer: Config, path: Path, config_path: Any) -> Config:
        try:
            name = inside(referrer.name, as_text(config_path))
            return self._parse(name, self.folder.read(name))
        except UnreadableFile as error:
            message = f"“{shorten(as_text(config_path), 200)}” cannot be read. {error.message}"
            raise referrer.refusal(path, message) from None

    def _parse(self, name: str, data: bytes) -> Config:
        label = self.folder.label + name
        self.bytes_left -= len(data)
        if self.bytes_left < 0:
            raise UnreadableFile(
                f"The agents' files are larger than the limit of {MAX_BYTES / 1e6:g} MB in all."
            )
        try:
            source = reader.read(data, lambda path: str if path in _TEXT_FIELDS else None)
        except UnreadableFile as error:
            raise Refused([Issue.in_file(Place(label, error.line), error.message)]) from None
        if not isinstance(source.document, dict) or not isinstance(source.document.get("name"), str):
            message = (
                "This is not in ADK's format, where a file is one agent with its “name” at the top level."
            )
            raise Refused([Issue.in_file(Place(label, 1), message)])
        fields = {key: value for key, value in source.document.items() if value is not None}
        return Config(name, label, source, fields)
