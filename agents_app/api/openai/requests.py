"""Reading a request for a chat completion: the new message, the history before it, and what is refused."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from agents_app.api.rest.files import read_base64
from agents_app.engine.commands import Refused
from agents_app.engine.files.references import NewFile
from agents_app.engine.log.events import MessageImported
from agents_app.engine.media import MediaType
from agents_app.engine.text import clean_text
from agents_app.engine.transcript import PARAGRAPH

DATA_URL = re.compile(r"data:([^,]{0,200});base64,", re.IGNORECASE)

BYTES_ONLY = "Send the file itself, as a data: URL in Base64. No URL is fetched, and no file id is known."
OWN_TOOLS = "A team calls only its own tools, so it cannot be given any, or their calls and results."
TEXT_ONLY = "A team answers in text."
# Ignoring these would give the caller something other than it asked for. Each has the values that ask for
# nothing, and the reason for refusing the others.
UNSUPPORTED: dict[str, tuple[tuple[Any, ...], str]] = {
    "n": ((1,), "A team gives one answer, because each one may have side effects."),
    "tools": (([],), OWN_TOOLS),
    "functions": (([],), OWN_TOOLS),
    "tool_choice": (("none", "auto"), OWN_TOOLS),
    "function_call": (("none", "auto"), OWN_TOOLS),
    "web_search_options": ((), OWN_TOOLS),
    "response_format": (({"type": "text"},), "Give the team's agent an output schema instead."),
    "stop": (([], ""), "A team's answer cannot be cut at a stop sequence."),
    "logprobs": ((False,), "A team's answer has no log probabilities."),
    "modalities": ((["text"],), TEXT_ONLY),
    "audio": ((), TEXT_ONLY),
}


class Open(BaseModel):
    """OpenAI keeps adding fields, and clients send them unasked, so those that we do not know are let by."""

    model_config = ConfigDict(extra="allow", strict=True)


class ImageUrl(Open):
    url: str


class FileContent(Open):
    filename: str | None = None
    file_data: str | None = None


class Part(Open):
    type: str
    text: str | None = None
    image_url: ImageUrl | None = None
    file: FileContent | None = None

    def attachment(self, field: str) -> NewFile | None:
        """The file in this part, or None if it is text. Raises Refused."""
        match self:
            case Part(type="text", text=str()):
                return None
            case Part(type="image_url", image_url=ImageUrl(url=url)) if DATA_URL.match(url):
                return _decoded(url, "", "picture", field)
            case Part(type="file", file=FileContent(file_data=str(data), filename=name)) if (
                "://" not in data[:20]
            ):
                return _decoded(data, name or "", "file", field)
            case Part(type="image_url" | "file"):
                raise Refused(BYTES_ONLY, field)
        raise Refused("Only parts of the types text, image_url and file are taken.", field)


def _decoded(data: str, name: str, default_name: str, field: str) -> NewFile:
    head = DATA_URL.match(data)
    name = name.strip() or MediaType.parse(head[1] if head else "").file_name("", default_name)
    return NewFile(name, read_base64(data[head.end() :] if head else data, field))


class Message(Open):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: list[Part] = []
    tool_calls: list[Any] | None = None
    function_call: Any = None

    @field_validator("content", mode="before")
    @classmethod
    def as_parts(cls, content: Any) -> Any:
        return [{"type": "text", "text": content or ""}] if isinstance(content, str | None) else content

    @property
    def text(self) -> str:
        return clean_text(PARAGRAPH.join(part.text for part in self.content if part.text))


class StreamOptions(Open):
    include_usage: bool | None = None


class CompletionRequest(Open):
    model: str
    messages: list[Message] = Field(min_length=1)
    user: str | None = None
    metadata: dict[str, Any] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    def check(self) -> None:
        """Raise Refused if the request asks for something that a team cannot do."""
        for name, value in (self.model_extra or {}).items():
            if value is not None and name in UNSUPPORTED and value not in UNSUPPORTED[name][0]:
                raise Refused(UNSUPPORTED[name][1], name)
        for position, message in enumerate(self.messages):
            if message.role in ("tool", "function") or message.tool_calls or message.function_call:
                raise Refused(OWN_TOOLS, f"messages.{position}")

    def files(self) -> tuple[list[NewFile], list[NewFile]]:
        """The files of the earlier messages, and those of the latest. Raises Refused.

        They are taken out of the request, which lives until the turn has ended.
        """
        latest, earlier, own = self.latest, list[NewFile](), list[NewFile]()
        for position, message in enumerate(self.messages):
            for index, part in enumerate(message.content):
                if file := part.attachment(f"messages.{position}.content.{index}"):
                    (own if message is latest else earlier).append(file)
                    part.image_url = part.file = None
        return list(dict.fromkeys(earlier)), own

    @property
    def latest(self) -> Message:
        """The message to answer. Raises Refused."""
        spoken = [message for message in self.messages if message.role in ("user", "assistant")]
        if not spoken or spoken[-1].role != "user":
            raise Refused("The last message must have the role user.", "messages")
        return spoken[-1]

    def history(self) -> Iterator[MessageImported]:
        """The other messages, except those without text."""
        latest = self.latest
        for message in self.messages:
            if message is not latest and message.text.strip():
                role = message.role if message.role in ("user", "assistant") else "system"
                yield MessageImported(role=role, text=message.text)
