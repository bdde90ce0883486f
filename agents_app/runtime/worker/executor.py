"""Executing a turn's effects: model calls, tool runs, hooks and remote calls."""

import asyncio
import random
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self
from uuid import UUID

from agents_app.adapters.llm import text_calls
from agents_app.adapters.llm.client import OnProgress
from agents_app.adapters.remote.exchange import RemoteClient, RemoteError
from agents_app.adapters.tools import hooks, threads
from agents_app.adapters.tools.hooks import Hook
from agents_app.engine.effects import (
    Effect,
    HookRequest,
    ModelRequest,
    Outcome,
    RemoteReply,
    RemoteRequest,
    ToolResult,
)
from agents_app.engine.evals.stand_ins import StandIns, Withheld
from agents_app.engine.log.state import State
from agents_app.engine.skills.tools import reads_documents
from agents_app.engine.team.builtin_tools import SET_STATE
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import RUN_SCRIPT, BuiltinTool, PythonTool, TeamSpec
from agents_app.models import Blob, Session
from agents_app.runtime import blobs, database, remote_agents
from agents_app.runtime.accounts import tool_permissions
from agents_app.runtime.connections import Models
from agents_app.runtime.evals import experiments
from agents_app.runtime.evals.files import results_of
from agents_app.runtime.rate_limits.backoff import JITTER, OnWait
from agents_app.runtime.rate_limits.limiter import RateLimitedModels
from agents_app.runtime.sessions.stream import ReplyPublisher
from agents_app.runtime.skills import documents, pins, scripts
from agents_app.runtime.tools import files
from agents_app.runtime.tools.catalog import python_functions
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.runtime.worker import remote, waiting


@dataclass(frozen=True)
class Executor:
    """A team's models, tools, hooks and remote members, loaded once for a turn."""

    team: Team
    models: RateLimitedModels
    toolbox: Toolbox
    hooks: Mapping[str, Hook]
    remote_members: Mapping[str, RemoteClient | RemoteError]
    stand_ins: StandIns | None = None  # set for an isolated session

    @classmethod
    def load(cls, spec: TeamSpec, yields: bool = False) -> Self:
        models, toolbox = Models.load(spec), Toolbox.load(spec)
        hook_functions = python_functions().hooks if spec.has_hooks else {}
        skills, permitted = pins.load(spec), tool_permissions.allowed_users(toolbox.tools.values())
        state_tools = frozenset(name for name in toolbox.tools if _uses_state(toolbox, name))
        rights = scripts.rights(skills.values(), toolbox.tools)
        team = Team(spec, toolbox.tools, models.traits, skills, rights, permitted, state_tools)
        return cls(team, RateLimitedModels(models, yields), toolbox, hook_functions, remote_agents.load(spec))

    @classmethod
    def for_session(cls, session: Session, state: State) -> Self:
        executor = cls.load(session.version.spec, yields=session.policy.is_isolated)
        if not session.policy.is_isolated:
            return executor
        case = experiments.case_of(session)
        return replace(executor, stand_ins=StandIns(case, executor.team, state, results_of(case)))

    @staticmethod
    def start_importing(spec: TeamSpec) -> Future[Any] | None:
        """Start the slow part of `load` on its own thread. Return None if the team uses no Python."""
        has_functions = spec.has_hooks or any(isinstance(tool, PythonTool) for tool in spec.tools)
        return threads.start(python_functions) if has_functions else None

    async def run(
        self,
        effect: Effect,
        session_id: UUID,
        seq: int,
        frame: int,
        progress: remote.ProgressBuffer,
        streams_to_user: bool = False,
    ) -> Outcome | Withheld:
        """Perform the effect that event `seq` started, publishing a reply's text as it arrives."""
        outcome = await self._perform(effect, session_id, seq, frame, progress, streams_to_user)
        while isinstance(outcome, ToolResult | RemoteReply) and outcome.new_files:
            try:
                outcome = await files.store_new_files(outcome, session_id, self.team.spec)
            except database.UNAVAILABLE as error:
                await waiting.wait_for_database(error, unless=asyncio.Event())
        return outcome

    async def _perform(
        self,
        effect: Effect,
        session_id: UUID,
        seq: int,
        frame: int,
        progress: remote.ProgressBuffer,
        streams_to_user: bool,
    ) -> Outcome | Withheld:
        if isinstance(effect, HookRequest):
            return await hooks.run(self.hooks, effect)
        # Every effect passes here, so this is all that keeps an isolated session from causing side effects.
        if (
            self.stand_ins
            and not isinstance(effect, ModelRequest)
            and (given := self.stand_ins.answer(effect))
        ):
            return given
        if not isinstance(effect, ModelRequest | RemoteRequest):
            if reads_documents(effect.tool, self.team.tools):
                return await documents.run(self.team, effect)
            if effect.tool == RUN_SCRIPT:
                return await scripts.run(self.team, effect)
            return await self.toolbox.run(replace(effect, session=str(session_id)))
        publisher = ReplyPublisher(session_id, seq, frame, effect.agent)
        if streams_to_user and isinstance(effect, ModelRequest):
            publisher.for_user = text_calls.before_any_call if effect.tools else str
        on_progress: OnProgress = publisher.update if effect.streams else lambda *_: None
        try:
            if isinstance(effect, RemoteRequest):
                return await self._call_remote(effect, progress, on_progress)
            return await self.call_model(effect, on_progress, publisher.show_waiting)
        finally:
            publisher.close()

    async def call_model(
        self,
        request: ModelRequest,
        on_progress: OnProgress = lambda *_: None,
        on_wait: OnWait = lambda _: None,
    ) -> Outcome:
        if request.delay:  # Jitter keeps sessions that failed together from all coming back together.
            await asyncio.sleep(request.delay * random.uniform(1, 1 + JITTER))
        last_resort = self.team.models_for(self.team.agent(request.agent))[-1]
        has_fallback = request.purpose == "summary" or request.model != last_resort  # A summary's is a trim.
        return await self.models.call(request, on_progress, on_wait, has_fallback)

    async def _call_remote(
        self, request: RemoteRequest, progress: remote.ProgressBuffer, on_progress: OnProgress
    ) -> RemoteReply:
        member = self.remote_members[request.agent]
        if isinstance(member, RemoteError):
            return RemoteReply(error=str(member))
        try:
            data = {file.hash: await database.aread(partial(blobs.read, file.hash)) for file in request.files}
        except (Blob.DoesNotExist, *database.UNAVAILABLE):
            return RemoteReply(error="It was not called, because a file could not be read from the database.")
        agent, request = self.team.agent(request.agent), replace(request, file_data=data)
        return await remote.run(member, agent, request, progress, lambda text: on_progress(text, ""))


def _uses_state(toolbox: Toolbox, name: str) -> bool:
    function, tool = toolbox.function(name), toolbox.tools[name]
    return function.uses_state if function else isinstance(tool, BuiltinTool) and name == SET_STATE.name
