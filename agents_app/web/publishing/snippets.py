"""Code that calls a team, written for this server's address and the team's slug."""

import json
import shlex
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from agents_app.adapters import scripted
from agents_app.models import Team, TeamVersion
from agents_app.runtime.accounts import identity

TOKEN_VARIABLE = "RETINUE_TOKEN"
TOKEN_PLACEHOLDER = "YOUR_TOKEN"
_SET_TOKEN = f"Set {TOKEN_VARIABLE} to a token first."

_json = partial(json.dumps, ensure_ascii=False)


@dataclass(frozen=True)
class Snippet:
    key: str
    title: str
    code: str
    about: str
    access_advice: str = ""
    needs_publishing: bool = True

    @property
    def lines(self) -> int:
        return self.code.count("\n") + 1


@dataclass(frozen=True)
class Target:
    """What a client needs to know to call a team."""

    site: str  # the server's address, without a closing slash
    slug: str
    message: str
    needs_token: bool

    def curl(self, path: str, *options: str, body: Any = None) -> str:
        lines = [" ".join(["curl -sS", *options, f'"{self.site}{path}"'])]
        if self.needs_token:
            lines.append(f'-H "Authorization: Bearer ${TOKEN_VARIABLE}"')
        if body is not None:
            lines += ["-H 'Content-Type: application/json'", f"-d {shlex.quote(_json(body))}"]
        return " \\\n  ".join(lines)

    def advice(self, text: str = _SET_TOKEN) -> str:
        return text if self.needs_token else ""


def for_team(request: HttpRequest, team: Team, version: TeamVersion | None) -> list[Snippet]:
    site = settings.SITE_URL or request.build_absolute_uri("/").rstrip("/")
    target = Target(site, team.slug, suggested_message(version) or "Hello!", identity.requires_sign_in())
    return [write(target) for write in (_curl, _openai, _mcp, _a2a, _chat)]


def suggested_message(version: TeamVersion | None) -> str:
    """A message that the team's scripted model can answer. For a real model there is none."""
    return next(iter(scripted.suggestions_for(version.spec, version.spec.root)), "") if version else ""


def _curl(target: Target) -> Snippet:
    start = target.curl("/api/v1/sessions", body={"team": target.slug})
    # The answer has no closing line break, and would run into the first line of the stream.
    send = target.curl("/api/v1/sessions/$SESSION/messages", r"-w '\n'", body={"text": target.message})
    stream = target.curl("/api/v1/sessions/$SESSION/stream", "-N")
    # No comments: an interactive zsh would run them as commands.
    code = f"SESSION=$({start} | cut -d '\"' -f 4)\n\n{send}\n\n{stream}"
    about = "Starts a session, sends it a message, and prints its events as they happen."
    return Snippet("curl", "curl", code, about, target.advice(), needs_publishing=False)


def _openai(target: Target) -> Snippet:
    key = f'os.environ["{TOKEN_VARIABLE}"]' if target.needs_token else '"unused"'
    lines = [
        *(["import os"] if target.needs_token else []),
        "from openai import OpenAI",
        "",
        "client = OpenAI(",
        f'    base_url="{target.site}/v1",',
        f"    api_key={key},",
        ")",
        "stream = client.chat.completions.create(",
        f'    model="{target.slug}",',
        f'    messages=[{{"role": "user", "content": {_json(target.message)}}}],',
        '    user="customer-42",',
        "    stream=True,",
        ")",
        "for chunk in stream:",
        '    print(chunk.choices[0].delta.content or "", end="", flush=True)',
    ]
    about = "The team is a model for any OpenAI client, such as the package openai."
    return Snippet("openai", "Python", "\n".join(lines), about, target.advice())


def _mcp(target: Target) -> Snippet:
    server: dict[str, Any] = {"type": "http", "url": f"{target.site}/mcp"}
    if target.needs_token:
        server["headers"] = {"Authorization": f"Bearer {TOKEN_PLACEHOLDER}"}
    about = f"Add this to an MCP client’s configuration. The team is the tool {target.slug}."
    advice = target.advice(f"Replace {TOKEN_PLACEHOLDER} with a token.")
    return Snippet("mcp", "MCP", _json({"mcpServers": {"retinue": server}}, indent=2), about, advice)


def _a2a(target: Target) -> Snippet:
    path = f"/a2a/{target.slug}"
    about = f"Fetches the agent’s card. Give an A2A client the address {target.site}{path}."
    return Snippet("a2a", "A2A", target.curl(f"{path}/.well-known/agent-card.json"), about, target.advice())


def _chat(target: Target) -> Snippet:
    about = "The address of a plain chat page, which shows no prompts, tools or state."
    advice = target.advice("People need an account, and the role chat user is enough.")
    return Snippet("chat", "Chat", target.site + reverse("chat:new", args=[target.slug]), about, advice)
