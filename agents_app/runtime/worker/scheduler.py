"""Starting the attempts of experiments, and ending an experiment when none is left.

Every worker has a scheduler, and none keeps anything: each looks at the rows, and takes an attempt under the
experiment's lock. From then on the attempt's session has a lease like any other.
"""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from uuid import UUID

from django.utils import timezone

from agents_app.engine import commands
from agents_app.engine.evals.driver import Result, say
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.log import events
from agents_app.engine.replay import forks
from agents_app.models import Attempt, Caller, Diagnosis, Experiment, Session
from agents_app.runtime import database
from agents_app.runtime.accounts import identity
from agents_app.runtime.evals import diagnoses, experiments, files, runs
from agents_app.runtime.sessions import cache, indexing, store
from agents_app.runtime.sessions.commands import signed
from agents_app.runtime.sessions.store import Log
from agents_app.runtime.worker import leases
from agents_app.runtime.worker.executor import Executor
from agents_app.runtime.worker.pacing import Pacer
from agents_app.runtime.worker.scope import Scope
from agents_app.runtime.worker.waiting import off_loop

logger = logging.getLogger(__name__)

# What each kind of experiment does, with its row locked, once all its attempts have finished. It either adds
# further attempts or calls `experiments.end`.
AFTER_ATTEMPTS: dict[str, Callable[[Experiment], None]] = {
    Experiment.Kind.EVAL: runs.finish,
    Experiment.Kind.DIAGNOSIS: diagnoses.advance,
}


class Scheduler:
    def __init__(
        self, scope: Scope, pacer: Pacer, has_room: Callable[[], bool], wake: Callable[[UUID], object]
    ) -> None:
        self._scope, self._pacer, self._has_room, self._wake = scope, pacer, has_room, wake
        self.is_due = asyncio.Event()  # set when `run` may have more to do, as after an attempt has finished

    async def run(self) -> None:
        """Do the next thing for each running experiment, so that they take turns."""
        self.is_due.clear()
        mine = Experiment.objects.filter(self._scope.experiments, status="running")
        active = await database.aread(lambda: list(mine.order_by("pk").values_list("pk", flat=True)))
        for experiment_id in active:
            try:
                if await self._advance(experiment_id):
                    self.is_due.set()
            except database.UNAVAILABLE:
                raise
            except Experiment.DoesNotExist:
                continue
            except Exception:
                logger.exception("Experiment %s cannot go on for now.", experiment_id)

    async def _advance(self, experiment_id: int) -> bool:
        """Do the next thing for one experiment. Return False if there is nothing to do for now."""
        match due := await database.aread(partial(_what_is_due, experiment_id)):
            case Attempt() if self._has_room():
                await self._pacer.pause()
                await self._start(due)
            case Experiment.Cause():
                await off_loop(partial(experiments.cancel, experiment_id, due))
            case True:
                await experiments.awrite(experiment_id, _settle)
            case _:
                return False
        return True

    async def _start(self, attempt: Attempt) -> None:
        try:
            log = await off_loop(partial(_new_log, attempt))
        except database.UNAVAILABLE:
            raise
        except Exception as error:
            if not isinstance(error, commands.Refused | InvalidTeam):
                logger.exception("Attempt %s cannot be started.", attempt.pk)
            result = Result.of_error(f"Its session cannot be started. {error}")
            await experiments.awrite(
                attempt.experiment_id, lambda _: experiments.store_result(attempt, result)
            )
            return
        if await experiments.awrite(attempt.experiment_id, partial(self._take, attempt, log)):
            cache.put_back(log)
            self._wake(log.session.pk)

    def _take(self, attempt: Attempt, log: Log, experiment: Experiment) -> bool:
        """Store the attempt's session, unless another worker was quicker or the experiment has no room."""
        session, row = log.session, experiment.attempts.filter(pk=attempt.pk, outcome="waiting")
        is_full = experiment.attempts.filter(outcome="running").count() >= experiment.concurrency
        if is_full or experiment.is_over_cost_limit or not row.exists():
            return False
        # Locking the origin keeps it from being deleted before the commit, which other sessions share.
        if session.origin_id and not Session.objects.select_for_update(no_key=True).filter(
            pk=session.origin_id
        ):
            return False
        session.lease_owner = self._scope.name
        session.save(force_insert=True)
        log.save(lease_until=leases.released(session))
        row.update(outcome=Attempt.Outcome.RUNNING, session=session)
        return True


def _what_is_due(experiment_id: int) -> Attempt | Experiment.Cause | bool:
    """An attempt to start, a cause to cancel for, or else whether the experiment has to be settled."""
    experiment = Experiment.objects.select_related("team", "owner").get(pk=experiment_id)
    if not experiment.is_running:
        return False
    if experiment.team.deleted and experiment.kind == Experiment.Kind.EVAL and not experiment.worker:
        return Experiment.Cause.TEAM_DELETED
    in_flight = list(experiment.attempts.filter(outcome="running").values_list("session", flat=True))
    if None in in_flight:
        return True
    if len(in_flight) >= experiment.concurrency or experiment.is_over_cost_limit:
        return not in_flight
    waiting = experiment.attempts.filter(outcome="waiting").select_related(
        "case", "version", "origin__version"
    )
    return waiting.first() or not in_flight


def _settle(experiment: Experiment) -> None:
    """Deal with attempts whose session was deleted, and with an experiment that has none in flight."""
    attempts = experiment.attempts
    for orphan in attempts.filter(outcome="running", session=None):
        experiments.store_result(orphan, Result.of_error("Its session was deleted while it ran."))
    if not experiment.is_running or attempts.filter(outcome="running").exists():
        return
    if not attempts.filter(outcome="waiting").exists():
        AFTER_ATTEMPTS[experiment.kind](experiment)
    elif experiment.is_over_cost_limit:
        experiments.end(experiment, Experiment.Cause.COST_LIMIT)


def _new_log(attempt: Attempt) -> Log:
    """The first events of an attempt's session, not stored yet. Raises Refused."""
    owner, case = attempt.experiment.owner, attempt.case.spec
    session = Session(
        version=attempt.version,
        owner=owner,
        source=Session.Source.EVAL,
        is_driven=True,
        index_version=indexing.VERSION,
    )
    log = Log(session)
    if attempt.fork_at is None:
        log.record(commands.start(attempt.version.spec, {}, case.state, str(session.pk), case.user))
        attached = files.attach(attempt.version.spec, case.turns[0].files)
        log.record(signed(say(log.state, case.turns[0].message, attached), Caller(owner)))
    else:
        plan = _plan_fork(attempt, attempt.fork_at, session)
        session.origin, session.forked_at = attempt.origin, plan.at
        # Nothing here has side effects, so there is nothing to ask about repeating one.
        log.copy(
            entry._replace(event=replace(entry.event, caused=(), remote_agents=(), stood_in=()))
            if isinstance(entry.event, events.Forked) and entry.event.session == str(session.pk)
            else entry
            for entry in plan.entries
        )
    log.encode()
    return log


def _plan_fork(attempt: Attempt, at: int, session: Session) -> forks.Plan:
    if (origin := attempt.origin) is None:
        raise commands.Refused("The session that it is a fork of was deleted.")
    ran_on, team = (Executor.load(version.spec).team for version in (origin.version, attempt.version))
    # What the user has written since the diagnosis began is no part of it.
    head = Diagnosis.objects.filter(pk=attempt.experiment_id).values_list("head", flat=True).first()
    return forks.plan(
        str(origin.pk),
        list(store.read(origin.pk, until=head)),
        ran_on,
        team,
        at,
        None,
        timezone.now(),
        by=identity.name_of(session.owner),
        session_id=str(session.pk),
        reuses_siblings=False,
    )
