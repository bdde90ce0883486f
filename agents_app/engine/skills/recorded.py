"""What a log says of the skills that its session had."""

import json
from collections.abc import Iterable

from agents_app.engine.log import events
from agents_app.engine.log.events import Entry
from agents_app.engine.skills.package import ScriptRights
from agents_app.engine.team.spec import RUN_SCRIPT


def script_rights(log: Iterable[Entry]) -> ScriptRights:
    """Those of the server that it ran on, which need not be those of the one that reads it."""
    allowed, unsandboxed = set[str](), None
    for entry in log:
        event = entry.event
        if isinstance(event, events.ModelCalled) and event.tools in event.texts:
            for tool in json.loads(event.texts[event.tools]):
                if tool["name"] == RUN_SCRIPT:
                    allowed.update(tool["parameters"]["properties"]["skill_name"]["enum"])
        elif isinstance(event, events.ApprovalRequested) and any(
            reason.code == "no_sandbox" for reason in event.reasons
        ):
            unsandboxed = "it had none when this was recorded"
    return ScriptRights(frozenset(allowed), unsandboxed)


def contents(log: Iterable[Entry]) -> dict[tuple[str, str], str]:
    """By agent and file, the text that it was first sent."""
    found: dict[tuple[str, str], str] = {}
    for _, _, agent, event in log:
        if agent and isinstance(event, events.CallFinished) and (step := event.skill) and step.tokens:
            found.setdefault((agent, f"{step.skill}/{step.path}"), event.result)
    return found
