"""The scopes of state keys. The prefix `user:`, `app:` or `temp:` says how far a key reaches."""

from collections.abc import Mapping
from typing import Any


def is_shared(key: str) -> bool:
    """Whether other sessions read the key too: that user's sessions, or everyone's."""
    return key.startswith(("user:", "app:"))


def lasting(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` without the keys that last for one turn."""
    return {key: value for key, value in values.items() if not key.startswith("temp:")}


def personal(values: Mapping[str, Any]) -> dict[str, Any]:
    """Only the keys that belong to the session's owner."""
    return {key: value for key, value in values.items() if key.startswith("user:")}


def differing(values: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
    """Only the keys that `known` lacks, or has with another value."""
    return {key: value for key, value in values.items() if key not in known or known[key] != value}
