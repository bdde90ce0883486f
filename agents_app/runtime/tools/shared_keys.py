"""Changing one key for all the tools that use it.

Each tool stores its own secret headers. Tools share a key if they send the same value in the same header to
the same origin, however they were made.
"""

from collections.abc import Iterable, Mapping

from agents_app.models import Person, Role, Tool
from agents_app.models.secrets import UnreadableSecret, origin
from agents_app.runtime.accounts import identity


def changeable_http_tools(person: Person | None) -> list[Tool]:
    """The HTTP tools whose keys this user may change or reuse."""
    rows = Tool.objects.all()
    if not identity.has_role(person, Role.ADMINISTRATOR):
        rows = rows.filter(is_limited=False)
    return [row for row in rows if row.definition["kind"] == "http"]


def saved_values(row: Tool) -> dict[str, str]:
    """A tool's secret headers by their names in lower case, with empty text for one that has no value."""
    try:
        saved = {name.lower(): value for name, value in row.secrets_for(row.definition["url"]).items()}
    except UnreadableSecret:
        saved = {}
    return {name.lower(): saved.get(name.lower(), "") for name in row.definition.get("secret_headers", [])}


def sharing_with(row: Tool, person: Person | None) -> dict[Tool, set[str]]:
    """The other tools that have one of this tool's keys or still lack it, each with those headers.

    Any builder can make a tool that lacks a key, so a limited tool's key goes only to those that have it.
    """
    if not row.definition.get("secret_headers"):
        return {}
    own, home = saved_values(row), origin(row.definition["url"])
    found = {
        other: {
            name
            for name, value in saved_values(other).items()
            if name in own and (value == own[name] if value else not row.is_limited)
        }
        for other in changeable_http_tools(person)
        if other.pk != row.pk and origin(other.definition["url"]) == home
    }
    return {other: headers for other, headers in found.items() if headers}


def store(row: Tool, values: Mapping[str, str], headers: Iterable[str] | None = None) -> bool:
    """Save those of `values` that the tool sends, or only those among `headers`. Say if there were any."""
    saved = saved_values(row)
    wanted = saved.keys() if headers is None else set(headers)
    new = {name.lower(): value for name, value in values.items() if value and name.lower() in wanted}
    if new:
        saved |= new
        names = row.definition["secret_headers"]
        row.keep_secrets(
            {name: saved[name.lower()] for name in names if saved[name.lower()]}, row.definition["url"]
        )
        row.save()
    return bool(new)
