"""Writing JSON values as readable YAML that any YAML reader reads back unchanged."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import Node
from ruamel.yaml.representer import SafeRepresenter

# Words that a reader of YAML 1.1 or 1.2 might not take for text.
_AMBIGUOUS = re.compile(r"[^\w/].*|[\d_].*|y|n|yes|no|on|off|true|false|null|", re.IGNORECASE)
_NEEDS_ESCAPES = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_WORD = re.compile(r"[\w-]+")
_MAX_INLINE_LIST_LENGTH = 80


def write(document: Any, *, prefers_blocks: bool = False) -> str:
    """`prefers_blocks` keeps the lines of a text apart, for a diff, even if it has blank space at an end."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _BlockRepresenter if prefers_blocks else _Representer
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = 2**30  # Folded lines make poor diffs.
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(document, output := io.StringIO())
    return output.getvalue()


def _style(text: str) -> str | None:
    # A block that starts or ends with blank lines or indentation is too easily changed by an editor.
    if _NEEDS_ESCAPES.search(text) or text.removesuffix("\n") != text.strip() or text == "\n":
        return '"'
    if "\n" in text:
        return "|"
    return "'" if _AMBIGUOUS.fullmatch(text) else None


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, _style(text))

    def decimal(self, number: float) -> Node:
        # YAML 1.1 takes 1e+20 for text unless it has a point.
        return self.represent_scalar("tag:yaml.org,2002:float", re.sub(r"^(-?\d+)e", r"\1.0e", repr(number)))

    def sequence(self, items: list[Any]) -> Node:
        are_words = all(isinstance(item, str) and _WORD.fullmatch(item) for item in items)
        inline = are_words and len(", ".join(items)) <= _MAX_INLINE_LIST_LENGTH
        return self.represent_sequence("tag:yaml.org,2002:seq", items, inline)


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(float, _Representer.decimal)
_Representer.add_representer(list, _Representer.sequence)


class _BlockRepresenter(_Representer):
    def text(self, text: str) -> Node:
        if "\n" in text.strip() and not _NEEDS_ESCAPES.search(text):
            return self.represent_scalar("tag:yaml.org,2002:str", text, "|")
        return super().text(text)


_BlockRepresenter.add_representer(str, _BlockRepresenter.text)
