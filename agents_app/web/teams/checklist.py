"""The control that fixes each item of a team's checklist."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import aget_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_safe

from agents_app.adapters.llm.providers import HOSTED, Provider
from agents_app.adapters.scripted import is_scripted
from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import shorten
from agents_app.models import Agent, Team
from agents_app.models.secrets import origin
from agents_app.runtime.connections import model_names
from agents_app.runtime.remote_agents import GEMINI
from agents_app.runtime.teams.checklist import Inventory, Item, checklist_of
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.tools import mcp


@dataclass(frozen=True)
class Fix:
    label: str
    url: str
    # A page leaves the builder and returns to it. The others are the builder's own.
    kind: Literal["page", "agent", "dialog", "model"] = "page"
    needs_administrator: bool = False
    model: str = ""  # the model that a fix of that kind switches to


class ChecklistPanel:
    """The `checklist` variable of teams/checklist.html. `spec` is the team's draft or one of its versions."""

    def __init__(
        self,
        draft: Draft,
        spec: TeamSpec,
        agent_url: Callable[[Agent, str], str],
        inventory: Inventory | None = None,
    ) -> None:
        self.draft, self.team, self.spec = draft, draft.team, spec
        self.inventory, self._agent_url = inventory or Inventory(), agent_url
        found = checklist_of(spec, self.inventory)
        self.items, self.missing, self.updates = found.items, found.missing, found.updates
        self.blocker = found.blocker
        self.url = checklist_url(self.team)

    @property
    def rows(self) -> list[tuple[Item, list[Fix]]]:
        return [(item, list(self._fixes(item))) for item in self.items]

    @property
    def is_scripted(self) -> bool:
        return any(map(is_scripted, model_names(self.spec)))

    @property
    def real_models(self) -> list[str]:
        return sorted(name for name in model_names(self.spec) if name and not is_scripted(name))

    @cached_property
    def and_save(self) -> str:
        """The end of the label of a button that switches models, which saves an otherwise unchanged draft."""
        latest = self.team.latest_version()
        return f" and save as v{(latest.number or 0) + 1}" if latest and self.draft.equals(latest) else ""

    def _fixes(self, item: Item) -> Iterator[Fix]:
        name, team = item.name, self.team.pk
        match item.code:
            case "model":
                yield from self._model_fixes(name)
            case "mcp_server":
                yield from self._server_fixes(item)
            case "mcp_tool":
                yield Fix("Ask it again", self._ask_url(name))
                yield from self._open_agent(item, "tools")
            case "secret_header":
                yield from self._secret_fixes(item)
            case "gemini_connection":
                yield from self._gemini_fixes(item)
            case "remote_key" if agent := self._first_agent(item):
                yield Fix("Enter the key", reverse("teams:remote_key", args=[team, agent.pk]), "dialog")
            case "hook" | "python_tool":
                yield from self._open_agent(item, "hooks" if item.code == "hook" else "tools")
            case "tool_update":
                yield Fix("Update…", reverse("teams:update_tool", args=[team, name]), "dialog")
            case "skill_update":
                yield Fix("Update…", reverse("teams:update_skill", args=[team, name]), "dialog")

    def _model_fixes(self, name: str) -> Iterator[Fix]:
        connections, ready = self.inventory.connections, self.inventory.ready_models
        provider, model = _provider_of(name)
        same = [each for each in ready if each in connections and connections[each].model == model]
        # A model string has a slash, which no connection's name may have, so the team must switch afterwards.
        wanted = {"name": name} if name and "/" not in name else {}
        switch = reverse("teams:switch_model", args=[self.team.pk])
        if name in connections:
            yield self._connect("Enter its key", "edit", connections[name].pk)
        elif provider and not same:
            yield self._connect(f"Connect {provider.label}", "new", provider.name, model=model, **wanted)
        elif wanted or not ready:
            yield self._connect("Connect a model", "list", **wanted)
        for choice in (same or ready)[:1]:
            yield Fix(f"Use {shorten(choice, 36)}{self.and_save}", switch, "model", model=choice)
        yield Fix("Choose a model", switch, "dialog")

    def _secret_fixes(self, item: Item) -> Iterator[Fix]:
        """Secrets are kept with the shared tool. If it has no field for them, the copy is shared first."""
        copy = next(dict(tool) for tool in self.spec.tools if tool.name == item.name)
        shared = self.inventory.tools.get(item.name)
        if (
            shared
            and origin(shared.definition.get("url", "")) == origin(copy["url"])
            and set(copy["secret_headers"]) <= set(shared.definition.get("secret_headers", []))
        ):
            url = reverse("tools:detail", args=[item.name], query={"next": self.url})
            yield Fix("Enter the secret", url, needs_administrator=shared.is_limited)
        elif agent := self._first_agent(item):
            url = reverse("teams:edit_tool", args=[self.team.pk, agent.pk, item.name])
            yield Fix("Edit the tool", url, "dialog")

    def _server_fixes(self, item: Item) -> Iterator[Fix]:
        name, then = item.name, {"next": self._ask_url(item.name)}
        if item.advice:
            return
        if name in self.inventory.mcp_servers.added:
            url = reverse("tools:server", args=[name], query=then)
            yield Fix("Enter the secret", url, needs_administrator=name in self._limited_servers)
        else:
            yield Fix("Add the server", reverse("tools:new_server", query={"name": name, **then}))

    def _gemini_fixes(self, item: Item) -> Iterator[Fix]:
        connection = self.inventory.connections.get(item.name or self.spec.model)
        if connection and connection.provider == GEMINI.name:
            yield self._connect("Enter its key", "edit", connection.pk)
        elif not (item.name and connection):
            yield self._connect("Connect Gemini", "new", GEMINI.name, name=item.name)
        yield from self._open_agent(item, "connection")

    def _connect(self, label: str, view: str, *args: object, **query: str) -> Fix:
        url = reverse(f"connections:{view}", args=args, query={**query, "next": self.url})
        return Fix(label, url + {"list": "#add", "edit": "#id_key"}.get(view, ""), needs_administrator=True)

    def _open_agent(self, item: Item, field: str) -> Iterator[Fix]:
        if agent := self._first_agent(item):
            yield Fix(f"Open {agent.name}", self._agent_url(agent, field), "agent")

    def _first_agent(self, item: Item) -> Agent | None:
        return self.draft.agent(item.agents[0])

    def _ask_url(self, server: str) -> str:
        return reverse("teams:ask_server", args=[self.team.pk, server])

    @cached_property
    def _limited_servers(self) -> set[str]:
        return {tool.definition.get("server") for tool in self.inventory.tools.values() if tool.is_limited}


@require_safe
async def ask_server(request: HttpRequest, team_id: int, name: str) -> HttpResponse:
    """Ask an MCP server for its tools, and return to the checklist, which then knows of any that are gone."""
    team = await aget_object_or_404(Team, pk=team_id)
    try:
        listed = await mcp.refresh_listing(name)
    except ToolError as error:
        messages.error(request, str(error))
    else:
        messages.success(request, f"{name} offers {len(listed)} tool{pluralize(listed)}.")
    return redirect(checklist_url(team))


def checklist_url(team: Team) -> str:
    return reverse("teams:builder", args=[team.pk], fragment="checklist")


def _provider_of(name: str) -> tuple[Provider | None, str]:
    """The hosted provider that a model's name points to, and that provider's own name for the model."""
    route, slash, model = name.partition("/")
    if slash:
        return HOSTED.get(route), model
    return next((each for each in HOSTED.values() if name.startswith(each.families)), None), name
