"""The header that tells a Retinue server how many teams' turns are waiting for a request.

A team can reach itself as an MCP tool, an A2A agent or a model. Each such call starts a session with limits
of its own, so only a count that travels with the calls can end the chain.
"""

import re
from contextvars import Context, ContextVar, copy_context

HEADER = "Retinue-Depth"

_depth = ContextVar("call_depth", default=0)


def context(depth: int) -> Context:
    """A context for a task whose requests carry this depth."""
    copied = copy_context()
    copied.run(_depth.set, depth)
    return copied


def headers() -> dict[str, str]:
    """There are none in a turn that no protocol started."""
    return {HEADER: str(depth)} if (depth := _depth.get()) else {}


def read(header: str) -> int:
    """The count guards against accidents and no attack, so a value that Retinue would not send is ignored."""
    return int(header) if re.fullmatch("[0-9]{1,9}", header) else 0
