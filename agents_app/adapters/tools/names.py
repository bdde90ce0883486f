"""Naming the tools of an MCP server or of an OpenAPI file."""

import hashlib
import re
from collections.abc import Container


def local_name(server: str, tool: str, taken: Container[str], fallback: str = "mcp") -> str:
    """A name that every provider accepts and that is not taken, as close to the server's own as can be."""
    plain, prefix = (re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_") for name in (tool, server))
    qualified = "_".join(filter(None, [prefix, plain]))
    for name in (plain, qualified):
        if plain and len(name) <= 64 and re.match("[A-Za-z]", name) and name not in taken:
            return name
    stem = plain if re.match("[A-Za-z]", plain) else f"{fallback}_{plain or prefix}".rstrip("_")
    digest = tool
    while True:
        digest = hashlib.sha256(f"{server}/{digest}".encode()).hexdigest()[:6]
        if (name := f"{stem[:57]}_{digest}") not in taken:
            return name
