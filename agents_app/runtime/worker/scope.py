"""What a worker serves. All workers run the same code, and differ only in the rows that they look at."""

from dataclasses import dataclass, field
from functools import partial
from typing import Self
from uuid import UUID

from django.conf import settings
from django.db.models import Q

from agents_app.runtime.worker import heartbeats

_nothing = partial(Q, pk__in=[])  # Django answers this filter without a query.


@dataclass(frozen=True)
class Scope:
    """A worker's name, and a filter for each kind of row that it looks for."""

    name: str
    sessions: Q  # that it runs without being told to
    experiments: Q = field(default_factory=_nothing)  # whose attempts it starts
    cancellations: Q = field(default_factory=_nothing)  # of remote jobs, which it delivers
    # A server's worker also indexes and tidies the database, and paces experiments for live sessions' sake.
    is_server: bool = False

    @classmethod
    def of_server(cls) -> Self:
        """Everything but the experiments that a command runs by itself."""
        name = heartbeats.new_name("" if settings.REDIS_URL else "serve")  # Without Redis, `serve` hosts it.
        return cls(name, sessions=Q(), experiments=Q(worker=""), cancellations=Q(), is_server=True)

    @classmethod
    def of_session(cls, session_id: UUID) -> Self:
        """The one session of `retinue run`."""
        return cls(heartbeats.new_name("run"), sessions=Q(pk=session_id), cancellations=Q(session=session_id))

    @classmethod
    def of_own_experiments(cls) -> Self:
        """The experiments that `retinue eval` stores under this worker's name, and their sessions."""
        name = heartbeats.new_name("eval")
        return cls(name, sessions=Q(lease_owner=name), experiments=Q(worker=name))
