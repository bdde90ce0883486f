"""A team as a plain document, which is the form in which drafts are edited and compared."""

from typing import Any

from agents_app.engine.text import to_json

Document = dict[str, Any]


def same(one: Any, other: Any) -> bool:
    """Compare as JSON. `==` would ignore the order of a schema's fields, and treat true as 1."""
    return to_json(one) == to_json(other)
