"""Where the builder shows each issue of a draft, and in which words."""

from dataclasses import replace

from django.utils.text import capfirst

from agents_app.engine.issues import Issue, Path
from agents_app.models import Agent
from agents_app.runtime.teams.drafts import Draft


def agent_of(draft: Draft, issue: Issue) -> Agent | None:
    """None for an issue with the team's settings, tools or skills."""
    match issue.path:
        case ("agents", int(index), *_):
            return draft.agents[index]
    return None


def of_rules_for(draft: Draft, delegate: Agent, found: list[Issue]) -> list[Issue]:
    """The issues of the rules that its callers have for `delegate`, moved to its own `rule` field."""
    own = ("agents", draft.agents.index(delegate), "rule")
    return [
        replace(issue, path=(*own, caller.name))
        for issue in found
        if issue.path[2:] == ("delegation", "rules", delegate.name) and (caller := agent_of(draft, issue))
    ]


def field_of(issue: Issue) -> str:
    """The name of the form field that the issue belongs to."""
    return str(_form_path(issue)[0])


def path_in_field(issue: Issue) -> Path:
    """The part of that field which the issue is about, such as (0, "matches") in "guards"."""
    return _form_path(issue)[1:]


def text(issue: Issue) -> str:
    """The message beside a field, where the agent and the field need not be named."""
    # A team's tools share one field, so their messages must still say which tool is meant.
    return issue.message if issue.path[:1] in (("tools",), ("skills",)) else capfirst(issue.detail)


def summary(issue: Issue) -> str:
    """The message in the outline, where the agent is in sight but the field is not."""
    field, detail = field_of(issue), text(issue)
    if issue.code == "unapplied" and field == "guards":
        return detail  # GroupsField has already named the guard.
    return f"{capfirst(field.replace('_', ' '))}: {detail[:1].lower()}{detail[1:]}"


def _form_path(issue: Issue) -> Path:
    match issue.path:
        case ("agents", int(), "skip_unmatched"):  # It is one of the choices for a switch's default.
            return ("default",)
        case ("agents", int(), *rest) | ("limits", *rest):  # Each limit has a form field of its own.
            return tuple(rest)
    return issue.path
