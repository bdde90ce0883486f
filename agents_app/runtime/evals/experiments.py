"""Experiments: batches of attempts, each an isolated session that is taken through a case and checked.

Everything that is still to do is in the rows, so any worker can go on with it. A change to an experiment or
to one of its attempts goes through `changing`, which locks the experiment and tells those who follow it.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.commands import Refused
from agents_app.engine.evals.cases import Case
from agents_app.engine.evals.driver import Result, outcome_of
from agents_app.engine.log.events import (
    Entry,
    Forked,
    ModelConsulted,
    ModelFailed,
    ModelReplied,
    RemoteReplied,
)
from agents_app.engine.log.state import UsageTotals
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean_text
from agents_app.models import Attempt, Experiment, ExperimentCase, Session, TeamVersion
from agents_app.runtime import connections, database
from agents_app.runtime.sessions import commands, pruning, store, stream
from agents_app.runtime.teams import edits, repository, server_checks

T = TypeVar("T")

MAX_CONCURRENCY = 32
MAX_ANSWER_LENGTH = 2_000  # of the copy in an attempt's row


# Preparing one


def on_model(version: TeamVersion, model: str, agent: str = "") -> TeamVersion:
    """An unnumbered copy of a version with every agent, or with one, on another model."""
    document = deepcopy(version.document)
    if agent:
        next(each for each in document["agents"] if each["name"] == agent)["model"] = model
    else:
        edits.use_model(document, model)
    return repository.unnumbered(version.team, document)


def default_judge(spec: TeamSpec) -> str:
    """The model that judges where none is named: the root agent's, or else the first agent's that has one."""
    agents = (spec.agents_by_name[spec.root], *spec.agents)
    return next(filter(None, (spec.model_of(agent) for agent in agents if agent.kind == "llm")), spec.model)


def check_cost_limit(max_cost: float | None) -> None:
    if max_cost is not None and not 0 < max_cost < float("inf"):
        raise Refused("A cost limit must be more than 0.", "max_cost")


def check_models(names: Iterable[str], field: str, needs_prices: bool = False) -> None:
    """Raise Refused, for `field`, unless each model can be called and, for a cost limit, has a price."""
    for name in sorted(names):
        if not name or len(name) > 200:
            raise Refused("Name a model: a connection, or a LiteLLM model string.", field)
        if reason := connections.check_model(name):
            raise Refused(reason, field)
        if needs_prices and not is_scripted(name) and server_checks.lacks_price(name):
            advice = "Give its connection a price on the Models page, or set no limit."
            raise Refused(f"No price is known for {name}, so a cost limit cannot hold. {advice}", "max_cost")


def case_of(session: Session) -> Case | None:
    """The case that an isolated session is, or was, taken through."""
    stored = ExperimentCase.objects.filter(attempts__session=session).first()
    return stored.spec if stored else None


# Changing one


def changing(experiment_id: int, change: Callable[[Experiment], T]) -> Callable[[], T]:
    """A job for the writer that calls `change` with the locked row, and stores the row afterwards.

    Give the writer `lock_name` with it. The job raises Experiment.DoesNotExist.
    """

    def job() -> T:
        experiment = Experiment.objects.select_for_update(no_key=True).get(pk=experiment_id)
        result = change(experiment)
        experiment.revision += 1
        experiment.save(update_fields=["status", "cancelled_by", "spent", "revision", "ended"])
        notice = {"type": "changed", "revision": experiment.revision, "status": str(experiment.status)}
        transaction.on_commit(partial(stream.publish, _group_name(experiment_id), notice))
        return result

    return job


def lock_name(experiment_id: int) -> str:
    """The writer takes locks in the order of these names, so that two processes cannot deadlock.

    The “#” sorts before any session's id, because a job that holds an experiment goes on to lock sessions.
    """
    return f"#experiment {experiment_id}"


def write(experiment_id: int, change: Callable[[Experiment], T]) -> T:
    return database.write(changing(experiment_id, change), lock_name(experiment_id))


async def awrite(experiment_id: int, change: Callable[[Experiment], T]) -> T:
    return await database.awrite(changing(experiment_id, change), lock_name(experiment_id))


def end(experiment: Experiment, cancelled_by: str = "") -> None:
    """Mark a locked experiment as done or as cancelled. Attempts that have not started never will."""
    experiment.status = Experiment.Status.CANCELLED if cancelled_by else Experiment.Status.DONE
    experiment.cancelled_by, experiment.ended = cancelled_by, timezone.now()
    experiment.attempts.filter(outcome__in=Attempt.UNFINISHED).update(outcome=Attempt.Outcome.CANCELLED)


@dataclass(frozen=True)
class Spending:
    """What a session has cost since its latest fork."""

    team: UsageTotals
    judge: UsageTotals

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        spending = cls(UsageTotals(), UsageTotals())
        for event in (entry.event for entry in entries):
            if isinstance(event, Forked):
                spending = cls(UsageTotals(), UsageTotals())
            elif isinstance(event, ModelConsulted) and event.usage:
                spending.judge.add(event.usage)
            elif isinstance(event, ModelReplied | ModelFailed | RemoteReplied) and event.usage:
                spending.team.add(event.usage)
        return spending


def store_spending(experiment: Experiment, attempt: Attempt, spending: Spending) -> None:
    """Bring an attempt's cost up to date, and its locked experiment's with it."""
    experiment.spent += (
        spending.team.known_cost + spending.judge.known_cost - attempt.cost - attempt.judge_cost
    )
    attempt.cost, attempt.is_priced = spending.team.known_cost, not spending.team.has_unknown_price
    attempt.judge_cost = spending.judge.known_cost
    attempt.is_judge_priced = not spending.judge.has_unknown_price
    attempt.save(update_fields=["cost", "judge_cost", "is_priced", "is_judge_priced"])


def store_result(attempt: Attempt, result: Result) -> None:
    """Finish an attempt whose experiment is locked, unless it is finished or cancelled already."""
    attempt.checks = result.checks
    Attempt.objects.filter(pk=attempt.pk, outcome__in=Attempt.UNFINISHED).update(
        outcome=outcome_of(result.checks),
        results=attempt.results,
        answer=clean_text(result.answer[:MAX_ANSWER_LENGTH]),
        seconds=result.seconds,
    )


def cancel(experiment_id: int, cause: Experiment.Cause = Experiment.Cause.USER) -> None:
    """End an experiment at once. Finished attempts keep their results. Raises Experiment.DoesNotExist."""

    def mark(experiment: Experiment) -> list[UUID]:
        if not experiment.is_running:
            return []
        driven = Session.objects.filter(attempt__experiment=experiment, is_driven=True)
        # Workers lock sessions in this order too, so the two cannot deadlock.
        locked = driven.select_for_update(of=["self"], no_key=True).order_by("pk")
        in_flight = list(locked.values_list("pk", flat=True))
        # A new epoch makes the session's worker drop the model call that it is waiting for.
        Session.objects.filter(pk__in=in_flight).update(is_driven=False, lease_epoch=F("lease_epoch") + 1)
        end(experiment, cause)
        return in_flight

    for session_id in write(experiment_id, mark):
        with suppress(Session.DoesNotExist, Attempt.DoesNotExist, store.Unreadable):
            commands.abort(session_id, f"The run that this session is part of has ended. {cause.label}")
            write(experiment_id, partial(_charge, session_id, Spending.of(store.read(session_id))))


def delete(experiment_id: int) -> None:
    """Cancel an experiment, and delete it with its sessions. Forks that users made of those stay."""
    with suppress(Experiment.DoesNotExist):
        cancel(experiment_id)
    pruning.prune(Session.objects.filter(attempt__experiment=experiment_id))
    database.write(Experiment.objects.filter(pk=experiment_id).delete, is_large=True)


def _charge(session_id: UUID, spending: Spending, experiment: Experiment) -> None:
    store_spending(experiment, experiment.attempts.get(session=session_id), spending)


# Following one


class ExperimentFeed(stream.Feed):
    """A feed that changes when an experiment or one of its attempts does."""

    def __init__(self, experiment_id: int) -> None:
        super().__init__()
        self.experiment_id = experiment_id
        self.revision = -1
        self.status: str = Experiment.Status.RUNNING
        self.is_deleted = False

    def receive(self, notice: dict[str, Any]) -> None:
        self._advance(notice["revision"], notice["status"])

    @classmethod
    async def poll(cls, feeds: Sequence[Self]) -> None:
        rows = Experiment.objects.filter(pk__in=[feed.experiment_id for feed in feeds])
        found = await database.aread(lambda: rows.only("revision", "status").in_bulk())
        for feed in feeds:
            if row := found.get(feed.experiment_id):
                feed._advance(row.revision, row.status)
            elif not feed.is_deleted:
                feed.is_deleted = True
                feed._announce()

    def _advance(self, revision: int, status: str) -> None:
        if revision > self.revision:
            self.revision, self.status = revision, status
            self._announce()


def subscribe(experiment_id: int) -> AbstractAsyncContextManager[ExperimentFeed]:
    return stream.shared_feed(_group_name(experiment_id), lambda: ExperimentFeed(experiment_id))


async def wait_until_ended(experiment_id: int, seconds: float) -> None:
    """Return once the experiment has ended or is deleted, or after `seconds`. Waiting holds no thread."""
    if not seconds:
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), subscribe(experiment_id) as feed:
            async for _ in feed.changes():
                if feed.is_deleted or feed.status != Experiment.Status.RUNNING:
                    return


def _group_name(experiment_id: int) -> str:
    return f"experiment.{experiment_id}"
