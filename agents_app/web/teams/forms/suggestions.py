"""What the pickers of an agent's form offer, and the attributes that give an input a picker.

A picker only suggests. The input accepts any text, because a tool may write state that no team file shows.
"""

from functools import cache
from typing import Literal
from zoneinfo import available_timezones

from agents_app.engine.team import placeholders
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.engine.team.state_keys import KnownPath, known_paths
from agents_app.web.widgets.fields import LITERAL

ListName = Literal["paths", "lists", "values", "zones"]
Suggestions = dict[str, str]  # each text, with where it comes from


def picker(name: ListName) -> dict[str, str]:
    """The attributes of an input whose whole value can be picked from the named list."""
    return {"data-suggests": name, "role": "combobox", "aria-expanded": "false", **LITERAL}


# The attributes of an input in which typing "{" offers the paths.
PLACEHOLDER_PICKER = {"data-suggests": "paths", "data-in-braces": "true", "aria-autocomplete": "list"}


def for_agent(spec: TeamSpec, agent: AgentSpec, tested: str) -> dict[ListName, Suggestions]:
    """`tested` is the path whose value a switch or a loop looks at."""
    known = known_paths(spec, agent)
    return {
        "paths": {path: each.source for path, each in known.items()},
        "lists": {path: each.source for path, each in known.items() if _may_be_list(path, each)},
        "values": dict.fromkeys(_values(known.get(tested)), f"A value of {tested}."),
    }


@cache
def for_team() -> dict[ListName, Suggestions]:
    zones = sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))
    return {"zones": dict.fromkeys(zones, "")}


def list_hint(known: dict[str, KnownPath], own_key: str = "") -> str:
    """How to get a list for a for_each, if the team has none apart from that for_each's own results."""
    if any(each.type == "array" for path, each in known.items() if path != own_key):
        return ""
    return (
        "No agent is set to return a list yet. Open a step before this one and, under Input and output, "
        "give it a field that is a list, such as topics, and a state key, such as plan. "
        "Then enter plan.topics."
    )


def _may_be_list(path: str, known: KnownPath) -> bool:
    return known.type in ("array", "") and path not in placeholders.BUILT_IN


def _values(known: KnownPath | None) -> tuple[str, ...]:
    if known is None:
        return ()
    return ("true", "false") if known.type == "boolean" else known.choices
