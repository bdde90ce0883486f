"""Performing a turn's effects: model calls, tool runs, hooks and remote calls."""

import asyncio
import random
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Self
from uuid import UUID

from agents_app.adapters.llm.client import OnProgress
from agents_app.adapters.remote.exchange import RemoteClient, RemoteError
from agents_app.adapters.tools import hooks, threads
from agents_app.adapters.tools.hooks import Hook
from agents_app.engine.effects import Effect, HookRequest, ModelRequest, Outcome, RemoteReply, RemoteRequest
from agents_app.engine.team.builtin_tools import SET_STATE
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import RUN_SCRIPT, BuiltinTool, PythonTool, TeamSpec
from agents_app.runtime import remote_agents
from agents_app.runtime.accounts import tool_permissions
from agents_app.runtime.connections import Models
from agents_app.runtime.rate_limits.backoff import JITTER, OnWait
from agents_app.runtime.rate_limits.limiter import RateLimitedModels
from agents_app.runtime.sessions.stream import PartialReply, publish_text
from agents_app.runtime.skills import pins, scripts
from agents_app.runtime.tools.catalog import python_functions
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.runtime.worker import remote

STREAM_INTERVAL = 0.05
STREAM_REPEAT = 1.0  # for a page that opens while the model pauses


@dataclass(frozen=True)
class Executor:
    team: Team
    models: RateLimitedModels
    toolbox: Toolbox
    hooks: Mapping[str, Hook]
    remotes: Mapping[str, RemoteClient | RemoteError]

    @classmethod
    def load(cls, spec: TeamSpec) -> Self:
        models, toolbox = Models.load(spec), Toolbox.load(spec)
        found = python_functions().hooks if spec.has_hooks else {}
        skills, permitted = pins.load(spec), tool_permissions.allowed_users(toolbox.tools.values())
        state_tools = frozenset(name for name in toolbox.tools if _uses_state(toolbox, name))
        rights = scripts.rights(skills.values())
        team = Team(spec, toolbox.tools, models.traits, skills, rights, permitted, state_tools)
        return cls(team, RateLimitedModels(models), toolbox, found, remote_agents.load(spec))

    @staticmethod
    def start_importing(spec: TeamSpec) -> Future[Any] | None:
        """The slow part of `load`, on a thread of its own. None for a team without Python."""
        has_functions = spec.has_hooks or any(isinstance(tool, PythonTool) for tool in spec.tools)
        return threads.start(python_functions) if has_functions else None

    async def perform(
        self, effect: Effect, session_id: UUID, seq: int, frame: int, notes: remote.ProgressBuffer
    ) -> Outcome:
        if isinstance(effect, HookRequest):
            return await hooks.run(self.hooks, effect)
        if not isinstance(effect, ModelRequest | RemoteRequest):
            if effect.tool == RUN_SCRIPT:
                return await scripts.run(self.team, effect)
            return await self.toolbox.run(replace(effect, session=str(session_id)))
        relay = StreamPublisher(session_id, PartialReply(seq, frame, effect.agent, "", ""))
        on_progress: OnProgress = relay.update if effect.streams else lambda *_: None
        try:
            if isinstance(effect, RemoteRequest):
                return await self._call_remote(effect, notes, on_progress)
            return await self.ask(effect, on_progress, relay.wait)
        finally:
            relay.close()

    async def ask(
        self,
        request: ModelRequest,
        on_progress: OnProgress = lambda *_: None,
        on_wait: OnWait = lambda _: None,
    ) -> Outcome:
        if request.delay:  # Jitter keeps sessions that failed together from all coming back together.
            await asyncio.sleep(request.delay * random.uniform(1, 1 + JITTER))
        has_fallback = request.model != self.team.models_for(self.team.agent(request.agent))[-1]
        return await self.models.call(request, on_progress, on_wait, has_fallback)

    async def _call_remote(
        self, request: RemoteRequest, notes: remote.ProgressBuffer, on_progress: OnProgress
    ) -> RemoteReply:
        member = self.remotes[request.agent]
        if isinstance(member, RemoteError):
            return RemoteReply(error=str(member))
        agent = self.team.agent(request.agent)
        return await remote.run(member, agent, request, notes, lambda text: on_progress(text, ""))


def _uses_state(toolbox: Toolbox, name: str) -> bool:
    function, tool = toolbox.function(name), toolbox.tools[name]
    return function.uses_state if function else isinstance(tool, BuiltinTool) and name == SET_STATE.name


class StreamPublisher:
    """Broadcasts a model's text as it grows, at a pace that pages can follow. None of it is stored."""

    def __init__(self, session_id: UUID, stream: PartialReply) -> None:
        self._session_id, self._stream = session_id, stream
        self._text = self._reasoning = self._waiting = ""
        self._timer: asyncio.TimerHandle | None = None
        self._has_news = False

    def update(self, text: str, reasoning: str) -> None:
        self._text, self._reasoning = text, reasoning
        self._send_soon()

    def wait(self, status: str) -> None:
        if status != self._waiting:
            self._waiting = status
            self._send_soon()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _send_soon(self) -> None:
        if not self._has_news:
            self._has_news = True
            self._send_in(STREAM_INTERVAL)

    def _send_in(self, seconds: float) -> None:
        self.close()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._send)

    def _send(self) -> None:
        self._has_news = False
        stream = replace(self._stream, text=self._text, reasoning=self._reasoning, waiting=self._waiting)
        publish_text(self._session_id, stream)
        self._send_in(STREAM_REPEAT)
