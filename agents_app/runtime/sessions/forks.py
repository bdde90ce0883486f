"""Forking: continuing from any event of a session in a new session. The origin never changes."""

from django.utils import timezone

from agents_app.engine.evals import stand_ins
from agents_app.engine.replay import forks
from agents_app.engine.replay.forks import Edit, Plan
from agents_app.models import LOCAL, Caller, Session, TeamVersion
from agents_app.runtime.accounts import identity
from agents_app.runtime.sessions import commands, files, projections, store
from agents_app.runtime.teams import publishing
from agents_app.runtime.worker.executor import Executor


def version_numbered(origin: Session, number: int | None) -> TeamVersion:
    """Return that version of the origin's team, or by default the one it ran on. Raises Refused."""
    if number is None:
        return origin.version
    return publishing.numbered(origin.version.team, number, "team_version")


def plan(
    origin: Session,
    at: int,
    edit: Edit | None = None,
    version: TeamVersion | None = None,
    by: Caller = LOCAL,
    session_id: str = "",
) -> Plan:
    """Work out what `fork` would reuse, run again and ask about, without storing anything. Raises Refused."""
    ran_on = Executor.load(origin.version.spec).team
    team = Executor.load(version.spec).team if version and version != origin.version else ran_on
    entries = store.read_all(origin.pk)
    if team is not ran_on:
        entries = list(files.searched_for(team.spec, entries))
    name, version = by.name, version or origin.version
    stored = projections.personal_data_of(version, name) if by.person or origin.end_user else None
    owner = identity.owner_of(origin)
    stood_in = stand_ins.with_side_effects(team) if origin.policy.is_isolated else None
    return forks.plan(
        str(origin.pk),
        entries,
        ran_on,
        team,
        at,
        edit,
        timezone.now(),
        name,
        owner,
        stored,
        session_id,
        stood_in=stood_in,
    )


def fork(
    origin: Session,
    at: int,
    edit: Edit | None = None,
    version: TeamVersion | None = None,
    by: Caller = LOCAL,
) -> Session:
    """Create a session that keeps the events before `at`, and continues from there. Raises Refused."""
    session = Session(
        version=version or origin.version,
        source=Session.Source.FORKED,
        origin=origin,
        owner=by.person,
        metadata=origin.metadata,
    )
    planned = plan(origin, at, edit, version, by, str(session.pk))
    session.forked_at = planned.at
    forked = store.Log(session)
    forked.copy(planned.entries)
    return commands.create(forked)
