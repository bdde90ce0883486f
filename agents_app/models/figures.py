"""The rows that the Overview adds up. Their indexes hold every column that it reads, so it visits no row."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, ClassVar, Self

from django.db import models

from agents_app.engine.log.state import AgentUsage, State, UsageTotals
from agents_app.models.sessions import Session

DRAFT = 0  # stands for the version of a session that tried a draft


class SessionPart(models.Model):
    """A row that repeats its session's team, version and start, so that figures need no join."""

    # No foreign key: on PostgreSQL each append would then wait for whoever is editing the team.
    team = models.BigIntegerField(null=True)  # None if the session is not counted
    version = models.PositiveIntegerField(default=DRAFT)  # its number
    started = models.BigIntegerField(default=0)  # in Unix seconds, which every database can divide into days

    class Meta:
        abstract = True

    @staticmethod
    def columns_of(session: Session) -> dict[str, Any]:
        columns = {"session_id": session.pk, "started": int(session.created.timestamp())}
        if not session.policy.is_counted:
            return columns
        return {**columns, "team": session.version.team_id, "version": session.version.number or DRAFT}


class Figures(SessionPart):
    """Totals so far. A new row replaces the one that has the same `KEY`."""

    KEY: ClassVar[list[str]]

    model_calls = models.BigIntegerField()
    tokens = models.BigIntegerField()
    cost = models.FloatField()  # US dollars, of the calls whose price is known
    unpriced = models.PositiveSmallIntegerField()  # 1 if some call's price is unknown
    times = models.TextField(null=True)  # noqa: DJ001  (Aggregates skip NULL.) See `pack_times`.

    class Meta:
        abstract = True

    @staticmethod
    def usage_columns(usage: UsageTotals) -> dict[str, Any]:
        return {
            "model_calls": usage.model_calls,
            "tokens": usage.tokens,
            "cost": round(usage.known_cost, 8),
            "unpriced": int(usage.has_unknown_price),
        }


class SessionFigures(Figures):
    """What a session has used. Its `times` are those of its answers."""

    KEY = ["session"]

    session = models.OneToOneField(Session, on_delete=models.CASCADE, related_name="figures")
    input_tokens = models.BigIntegerField()
    cached_tokens = models.BigIntegerField()
    user = models.BigIntegerField(null=True)  # a hash of its end user or chat user, if it has one

    class Meta:
        indexes = [
            models.Index(
                fields=[
                    *("team", "started", "version", "model_calls", "tokens", "cost", "unpriced"),
                    *("input_tokens", "cached_tokens", "times"),
                ],
                name="figures_by_start",
            ),
            models.Index(
                fields=["team", "started", "user"],
                condition=models.Q(user__isnull=False),
                name="figures_by_user",
            ),
        ]

    def __str__(self) -> str:
        return f"The figures of {self.session_id}"

    @classmethod
    def of(cls, session: Session, state: State) -> Self:
        return cls(
            **cls.columns_of(session),
            **cls.usage_columns(state.usage),
            input_tokens=state.usage.input_tokens,
            cached_tokens=state.usage.cached_tokens,
            times=pack_times(state.answer_seconds),
            user=_user_hash(session),
        )


class AgentFigures(Figures):
    """What one agent has used in a session. Its `times` are those of the runs that it completed."""

    KEY = ["session", "agent"]

    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="agents", db_index=False)
    agent = models.CharField(max_length=64)
    runs = models.PositiveIntegerField()
    model_seconds = models.FloatField()
    tool_seconds = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "agent"], name="one_row_per_agent")]
        indexes = [
            models.Index(
                fields=[
                    *("team", "agent", "started", "runs", "model_calls", "tokens", "cost", "unpriced"),
                    *("model_seconds", "tool_seconds", "times"),
                ],
                name="figures_by_agent",
            )
        ]

    def __str__(self) -> str:
        return f"The figures of {self.agent} in {self.session_id}"

    @classmethod
    def of(cls, session: Session, state: State, agent: str) -> Self:
        runs, usage = state.runs[agent], state.usage_by_agent.get(agent) or AgentUsage()
        return cls(
            **cls.columns_of(session),
            **cls.usage_columns(usage),
            agent=agent,
            runs=runs.count,
            model_seconds=round(usage.model_seconds, 3),
            tool_seconds=round(usage.tool_seconds, 3),
            times=pack_times(runs.seconds),
        )


def _user_hash(session: Session) -> int | None:
    """A number is quicker to count than an id of any length."""
    if not (session.end_user or session.is_chat):
        return None
    name = f"end user {session.end_user}" if session.end_user else f"account {session.owner_id}"
    return int.from_bytes(sha256(name.encode()).digest()[:8], signed=True)


def pack_times(times: Iterable[float]) -> str | None:
    """Seconds as text, such as "0.042,4.2,75".

    Each is rounded as pages show it. Many are then equal, so a percentile needs a count and no long sort.
    """
    return ",".join(f"{round(time, 3 if time < 0.1 else 1 if time < 60 else 0):g}" for time in times) or None
