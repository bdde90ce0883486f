"""What helps to find a session: its problems, ratings, tags and text."""

from hashlib import sha256
from typing import Self

from django.db import models

from agents_app.engine.log import problems
from agents_app.models.fields import JSONTextField
from agents_app.models.figures import SessionPart
from agents_app.models.sessions import Session


class Problem(SessionPart):
    """A copy of one problem that the fold found, or of a rating down."""

    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="problems")
    seq = models.PositiveIntegerField()
    time = models.DateTimeField()
    kind = models.CharField(max_length=16, choices=problems.LABELS.items())
    agent = models.CharField(max_length=64)
    text = models.TextField()
    cause = models.TextField()  # the text, with ids and numbers set aside
    fingerprint = models.CharField(max_length=16)  # equal for the same kind, agent and cause
    # A turn or a delegate that another problem made fail has that problem's cause and fingerprint.
    is_consequence = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["kind", "session"], name="problems_by_kind"),
            models.Index(fields=["fingerprint", "session"], name="problems_by_cause"),
            models.Index(
                fields=[
                    "team",
                    "started",
                    "version",
                    "fingerprint",
                    "agent",
                    "kind",
                    "is_consequence",
                    "session",
                ],
                name="problems_by_start",
            ),
            models.Index(fields=["fingerprint", "team", "version", "started"], name="problems_by_version"),
        ]

    def __str__(self) -> str:
        return self.text

    @classmethod
    def of(cls, session: Session, problem: problems.Problem) -> Self:
        root = problem.caused_by or problem
        cause = root.cause
        return cls(
            **cls.columns_of(session),
            seq=problem.seq,
            time=problem.time,
            kind=problem.kind,
            agent=problem.agent,
            text=problem.text,
            cause=cause,
            fingerprint=sha256(f"{root.kind} {root.agent} {cause}".encode()).hexdigest()[:16],
            is_consequence=root is not problem,
        )


class Rating(models.Model):
    """One user's opinion of one answer."""

    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="ratings", db_index=False)
    seq = models.PositiveIntegerField()  # of the answer
    agent = models.CharField(max_length=64)  # its author
    by = models.CharField(max_length=100, blank=True)  # the account's name; empty in local mode
    is_up = models.BooleanField()
    note = models.TextField(blank=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "seq", "by"], name="one_rating_per_user")]

    def __str__(self) -> str:
        return f"{'Up' if self.is_up else 'Down'} for event {self.seq}"


class Tag(models.Model):
    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="tags", db_index=False)
    name = models.CharField(max_length=64)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["session", "name"], name="one_tag_per_name")]
        indexes = [models.Index(fields=["name", "session"], name="tags_by_name")]

    def __str__(self) -> str:
        return self.name


class SearchSegment(models.Model):
    """A stretch of a session's text, as the search index holds it. Most sessions have only one.

    Rows are added and deleted, and never changed. The full-text index on `terms` is made by SQL in the
    migration. On SQLite it is filled by triggers, which a migration that rebuilds this table must make again.
    """

    # The first term of each segment. No text has these terms, because none starts with an underscore.
    ONLY, ONE_OF_SEVERAL = "_only", "_several"

    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="segments")
    is_closed = models.BooleanField(default=False)
    # Where indexing goes on: an event, and a passage of that event. 0 if the segment holds none of the log.
    next_seq = models.PositiveIntegerField(default=0)
    next_passage = models.PositiveIntegerField(default=0)
    terms = models.TextField()  # each followed by a space
    passages = JSONTextField()

    def __str__(self) -> str:
        return f"A segment of {self.session_id}"
