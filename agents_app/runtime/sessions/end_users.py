"""Finding and deleting all that is stored about one end user.

An end user's id is one account's own name for someone, so the same id under another account is someone else.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet

from agents_app.engine import commands as engine
from agents_app.models import Caller, EvalCase, Memory, Person, Role, Session, SharedValue, Team
from agents_app.runtime import database
from agents_app.runtime.accounts import identity
from agents_app.runtime.evals import diagnoses
from agents_app.runtime.sessions import commands, pruning


class Counts(NamedTuple):
    sessions: int
    state_keys: int
    memories: int


@dataclass(frozen=True)
class EndUser:
    id: str
    owner: Person | None  # None in local mode
    team: Team | None = None  # None for every team

    def __post_init__(self) -> None:
        engine.checked_end_user(self.id)  # An empty id would stand for the owner's own data.

    def sessions(self) -> QuerySet[Session]:
        """Their sessions, and every copy of one: anybody's forks, and recordings that carry the id."""
        same_id = Session.objects.filter(Q(version__team=self.team) if self.team else Q(), end_user=self.id)
        strangers = same_id.filter(source=Session.Source.STARTED).exclude(owner=self.owner)
        of_strangers, copies = set(strangers.values_list("pk", flat=True)), list[UUID]()
        # A fork is younger than its origin, so one pass in that order follows forks of forks.
        for fork, origin in same_id.exclude(origin=None).order_by("created").values_list("pk", "origin"):
            if origin in of_strangers:
                of_strangers.add(fork)
                copies.append(fork)
        return same_id.exclude(pk__in=strangers.values("pk")).exclude(pk__in=copies)

    def eval_cases(self) -> QuerySet[EvalCase]:
        """The cases that were made from their sessions. Deleting the end user keeps these."""
        return EvalCase.objects.filter(session__in=self.sessions().values("pk"))

    def counts(self) -> Counts:
        memories = Memory.objects.filter(self._own_rows)
        return Counts(
            self.sessions().count(), SharedValue.objects.filter(self._own_rows).count(), memories.count()
        )

    def may_be_deleted_by(self, by: Caller) -> bool:
        return by.person == self.owner or by.has_role(Role.ADMINISTRATOR)

    def delete(self, by: Caller) -> Counts:
        """Delete their sessions, running or not, and their state. If cut short, it can be repeated."""
        if not self.may_be_deleted_by(by):
            raise engine.Forbidden(
                f"Only {self.owner} or an administrator can delete this end user.", "owner"
            )
        counts, sessions = self.counts(), self.sessions()
        pruning.prune(sessions)
        for in_progress in list(sessions.values_list("pk", flat=True)):
            with suppress(Session.DoesNotExist):
                commands.delete(in_progress)
        # Memories go with their sessions. State goes last, when no turn of theirs can write it again.
        database.delete_in_batches(SharedValue.objects.filter(self._own_rows))
        diagnoses.delete_orphans()
        return counts

    @property
    def _own_rows(self) -> Q:
        # Naming every team lets the indexes that begin with the team serve all teams too.
        teams = [self.team] if self.team else Team._base_manager.values("pk")
        return Q(team__in=teams, person=identity.name_of(self.owner), end_user=self.id)


def with_id(end_user: str, by: Caller, team: Team | None = None) -> list[tuple[EndUser, Counts]]:
    """The end users who have this id and anything stored, one for each account."""
    started = Session.objects.filter(end_user=end_user, source=Session.Source.STARTED)
    values = SharedValue.objects.filter(end_user=end_user)
    names = {*started.values_list("owner__username", flat=True), *values.values_list("person", flat=True)}
    # If only copies are left they belong to no account, and the caller may delete them.
    owners: Sequence[Person | None] = list(Person.objects.filter(username__in=names)) or [by.person]
    found = (EndUser(end_user, owner, team) for owner in owners)
    return [(each, counts) for each in found if any(counts := each.counts())]
