"""Asking the model for a proposal until its answer passes the checks. Progress is kept in the row."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from django.db.models.functions import Now

from agents_app.engine.effects import (
    AssistantMessage,
    ModelFailure,
    ModelReply,
    ModelRequest,
    Usage,
    UserMessage,
)
from agents_app.engine.log.state import UsageTotals
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.engine.text import clean_text, shorten
from agents_app.models import Proposal
from agents_app.runtime import database
from agents_app.runtime.connections import Models
from agents_app.runtime.proposals import answers, prompt
from agents_app.runtime.proposals.answers import Answer
from agents_app.runtime.proposals.resources import Resources
from agents_app.runtime.rate_limits.limiter import RateLimitedModels
from agents_app.runtime.teams.documents import same
from agents_app.runtime.worker.waiting import off_loop

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
MAX_PROBLEMS = 20  # that are sent back, and shown
MAX_PROBLEM_LENGTH = 500
HEARTBEAT_INTERVAL = 1.0  # seconds; it also bounds how long a call outlasts Cancel

AGENT = "designer"
CUT_OFF = "The answer was cut off at the model's length limit. Make it shorter."


class Job:
    """The work on one proposal. It holds a database connection only for a moment at a time."""

    def __init__(self, proposal: Proposal) -> None:
        self._proposal = proposal
        self._row = Proposal.objects.filter(pk=proposal.pk, status=Proposal.Status.WORKING)
        self._activity = ""
        self._usage = UsageTotals()

    async def run(self) -> None:
        """Work until there is a result, or until the proposal is cancelled or deleted by any process."""
        work = asyncio.create_task(self._work())
        try:
            while not (await asyncio.wait([work], timeout=HEARTBEAT_INTERVAL))[0]:
                with suppress(*database.UNAVAILABLE):
                    if not await self._store(activity=self._activity):
                        return
            await self._store(**work.result())
        except Exception:
            logger.exception("Proposal %s failed.", self._proposal.pk)
            await self._store(**_failed("The server could not finish this. Its log has the cause."))
        finally:
            work.cancel()

    async def _work(self) -> dict[str, Any]:
        """Return the fields that record the result."""
        proposal = self._proposal
        resources, models, request = await off_loop(self._prepare)
        problems: list[str] = []
        for attempt in range(1, MAX_ATTEMPTS + 1):
            if not await self._store(attempt=attempt, problems=problems, activity=""):
                return {}
            reply = await self._call(models, request)
            if isinstance(reply, ModelFailure):
                return _failed(reply.reason)
            answer = await off_loop(partial(self._read, reply, resources))
            if not answer.problems:
                return self._result(answer)
            problems = [shorten(each, MAX_PROBLEM_LENGTH) for each in answer.problems[:MAX_PROBLEMS]]
            said = AssistantMessage(reply.text or "…", (), reply.provider, reply.reasoning, reply.private, 0)
            correction = UserMessage(prompt.correction(problems), 0)
            request = replace(request, messages=(*request.messages, said, correction))
        return _failed(f"{proposal.model} gave no valid team in {MAX_ATTEMPTS} attempts.", problems=problems)

    def _prepare(self) -> tuple[Resources, RateLimitedModels, ModelRequest]:
        proposal = self._proposal
        resources = Resources.load(TeamSpec.model_validate(proposal.base) if proposal.base else None)
        caller = TeamSpec(name=AGENT, root=AGENT, model=proposal.model, agents=[AgentSpec(name=AGENT)])
        task = UserMessage(prompt.task(proposal.request, proposal.base, resources), 0)
        request = ModelRequest(AGENT, proposal.model, prompt.system(), (task,), ())
        return resources, RateLimitedModels(Models.load(caller)), request

    async def _call(self, models: RateLimitedModels, request: ModelRequest) -> ModelReply | ModelFailure:
        while True:
            outcome = await models.call(request, self._note_progress, self._note_activity)
            self._activity = ""
            if outcome.usage or isinstance(outcome, ModelReply):
                self._usage.add(outcome.usage or Usage())
            if not (isinstance(outcome, ModelFailure) and outcome.can_be_waited_out):
                return outcome

    def _read(self, reply: ModelReply, resources: Resources) -> Answer:
        if reply.truncated:
            return Answer(problems=[CUT_OFF])
        proposal = self._proposal
        return answers.read(reply.text, proposal.request, proposal.base, resources, proposal.model)

    def _result(self, answer: Answer) -> dict[str, Any]:
        if not answer.document or same(answer.document, self._proposal.base):
            what = "no change" if self._proposal.base else "no team"
            return _failed(f"{self._proposal.model} proposed {what}.", summary=answer.summary, problems=[])
        return {
            "status": Proposal.Status.READY,
            "document": answer.document,
            "summary": answer.summary,
            "problems": [],
        }

    def _note_activity(self, activity: str) -> None:
        self._activity = activity

    def _note_progress(self, text: str, reasoning: str) -> None:
        self._activity = f"It has written {len(text):,} characters." if text else "It is thinking."

    async def _store(self, **fields: Any) -> bool:
        """Update the row, and say whether the proposal is still wanted."""
        fields |= {"heartbeat": Now(), "tokens": self._usage.tokens, "cost": self._usage.cost}
        return bool(await database.awrite(lambda: self._row.update(**fields)))


def _failed(error: str, **fields: Any) -> dict[str, Any]:
    return {"status": Proposal.Status.FAILED, "error": clean_text(error), **fields}
