"""What a command that has stopped wrote about the cause."""

import re

_MARGIN = re.compile(r"^[\s|]+")  # Python draws one beside the members of an exception group.
_CAUSE = re.compile(r"[\w.]*(Error|Exception)\b( \[\w+\])?(:|$)")
_STACK = re.compile(r"at .*(\)|:\d+)( \{)?$|Node\.js v\d|[\W\d_]*$")
LINES, CHARACTERS = 3, 600


def last_words(written: str) -> str:
    """The last lines, or the exception that they belong to: Node prints it above its stack."""
    lines = [_MARGIN.sub("", line).rstrip() for line in written.splitlines()[-40:]]
    has_stack = any(line.startswith(("at ", "File ")) for line in lines)
    lines = [line for line in lines if not _STACK.match(line)]
    causes = [index for index, line in enumerate(lines) if has_stack and _CAUSE.match(line)]
    if causes:
        return " ".join(lines[causes[-1] :][:LINES])[:CHARACTERS]
    return " ".join(lines[-LINES:])[-CHARACTERS:]
