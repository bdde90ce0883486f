"""Sessions, their events, and the rows that are derived from those events."""

import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from django.db import models
from django.utils import timezone

from agents_app.engine.commands import MAX_END_USER_LENGTH
from agents_app.models.accounts import Caller, Person, Token
from agents_app.models.fields import JSONTextField
from agents_app.models.teams import Team, TeamVersion


@dataclass(frozen=True)
class SessionPolicy:
    """What a session may do, and where it shows. Code asks this, and never where the session came from."""

    is_runnable: bool = True  # Workers run it, and events can be added to it.
    is_writable: bool = True  # Users can write in it, and what it asks of them is in the inbox.
    is_isolated: bool = False  # It causes no side effect: stand-ins answer its calls, or it ends in an error.
    shares_data: bool = True  # Its `app:` and `user:` state and its memories reach other sessions.
    is_counted: bool = True  # It counts in its team's figures.
    is_listed: bool = True  # Lists and searches show it without being asked to.
    is_reported: bool = True  # The end of a turn goes to the server's log, the trace collector and webhooks.


class SessionQuerySet(models.QuerySet["Session"]):
    def visible_to(self, caller: Caller) -> Self:
        """Staff see every session. A restricted caller sees those that it started, on teams that it sees."""
        if not caller.is_restricted:
            return self.all()
        own = models.Q(token=caller.token) if caller.token else models.Q(owner=caller.person, is_chat=True)
        return self.filter(own, version__team__in=Team.objects.visible_to(caller))

    def runnable(self) -> Self:
        return self.filter(Session.with_policy("is_runnable"))

    def listed(self) -> Self:
        return self.filter(Session.with_policy("is_listed"))

    def counted(self) -> Self:
        return self.filter(Session.with_policy("is_counted"))


def _list_index(name: str, *order: str) -> models.Index:
    """An index in this order that also holds every column that the list filters by."""
    filtered = ("source", "status", "version", "created", "cost")
    return models.Index(fields=list(dict.fromkeys([*order, *filtered])), name=name)


class Session(models.Model):
    """The row that is locked to append to a log. Its facts about the log are copies, updated each time."""

    class Status(models.TextChoices):
        IDLE = "idle"
        RUNNING = "running"
        WAITING = "waiting"
        FAILED = "failed"
        STOPPED = "stopped"

    class Source(models.TextChoices):
        STARTED = "started"
        FORKED = "forked"
        IMPORTED = "imported"  # a recording
        EVAL = "eval"  # an attempt of an eval run or of a diagnosis

    POLICIES: dict[str, SessionPolicy] = {
        Source.STARTED: SessionPolicy(),
        # A fork is an experiment, and its log repeats its origin's. Reading shared data would undo its edits.
        Source.FORKED: SessionPolicy(shares_data=False, is_counted=False),
        Source.IMPORTED: SessionPolicy(
            is_runnable=False, is_writable=False, shares_data=False, is_counted=False
        ),
        Source.EVAL: SessionPolicy(
            is_writable=False,
            is_isolated=True,
            shares_data=False,
            is_counted=False,
            is_listed=False,
            is_reported=False,
        ),
    }

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    version = models.ForeignKey(TeamVersion, on_delete=models.PROTECT, related_name="sessions")
    # The user whose `user:` state and memory apply. None in local mode, a recording or a terminal run.
    owner = models.ForeignKey(
        Person, null=True, blank=True, on_delete=models.PROTECT, related_name="sessions"
    )
    # The owner's own id for the person whom the session serves. Its `user:` state and memory are then theirs.
    end_user = models.CharField(max_length=MAX_END_USER_LENGTH, blank=True, default="", db_default="")
    # Nobody knows whom it serves, so it reads no stored `user:` state or memory, and stores none.
    is_anonymous = models.BooleanField(default=False, db_default=False)
    metadata = JSONTextField(default=dict, db_default={})  # the caller's own, which no agent sees
    # The API token that started it, until that is revoked. A constraint would make the revocation fail if the
    # token started a session at that moment.
    token = models.ForeignKey(
        Token,
        null=True,
        blank=True,
        on_delete=models.SET_NULL,
        related_name="sessions",
        db_index=False,
        db_constraint=False,
    )
    is_chat = models.BooleanField(default=False, db_default=False)  # It was started on the chat page.
    title = models.CharField(max_length=200, blank=True)
    # The title that a restricted caller sees. Staff can rename the other, or write the message behind it.
    user_title = models.CharField(max_length=200, blank=True, default="", db_default="")
    source = models.CharField(max_length=16, choices=Source, default=Source.STARTED)
    origin = models.ForeignKey("self", null=True, blank=True, on_delete=models.SET_NULL, related_name="forks")
    forked_at = models.PositiveIntegerField(null=True, blank=True)
    # Set before the row is saved, because the rows that are derived from the log repeat it.
    created = models.DateTimeField(default=timezone.now, editable=False)

    head = models.PositiveIntegerField(default=0)  # the seq of the last event
    updated = models.DateTimeField(auto_now_add=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.IDLE)
    pending_count = models.PositiveIntegerField(default=0)
    cost = models.FloatField(default=0, db_default=0)  # US dollars, of the calls whose price is known
    running_seconds = models.FloatField(default=0, db_default=0)  # without waits for the user
    preview = models.TextField(blank=True, db_default="", default="")  # the start of the latest answer
    summary = JSONTextField(default=dict)
    # Kept out of the summary because it can be large. Lists defer it, and most appends leave it alone.
    state = JSONTextField(default=dict)
    # The `indexing.VERSION` of the rows derived from its log. 0 if an earlier release stored it.
    index_version = models.PositiveSmallIntegerField(default=0, db_default=0)
    # When it last got text that the search index lacks. None once the index has caught up.
    search_due = models.DateTimeField(null=True, blank=True)

    lease_owner = models.CharField(max_length=200, blank=True)
    lease_epoch = models.PositiveIntegerField(default=0)
    lease_until = models.DateTimeField(null=True, blank=True)
    # The session has work, but no worker could read its log. It shows as failed until one can.
    is_set_aside = models.BooleanField(default=False, db_default=False)
    # The session is being taken through a case, so it has work for a worker even while it is not running.
    is_driven = models.BooleanField(default=False, db_default=False)

    objects = SessionQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["status", "updated"], name="sessions_by_status"),
            models.Index(fields=["index_version", "updated"], name="sessions_to_index"),
            models.Index(fields=["end_user"], name="sessions_by_end_user"),
            # One for each order of the list.
            _list_index("sessions_by_activity", "updated", "id"),
            _list_index("sessions_by_start", "created", "id"),
            _list_index("sessions_by_cost", "cost", "updated", "id"),
            _list_index("sessions_by_duration", "running_seconds", "updated", "id"),
            models.Index(
                fields=["search_due"],
                condition=models.Q(search_due__isnull=False),
                name="sessions_search_due",
            ),
            models.Index(
                fields=["updated"], condition=models.Q(pending_count__gt=0), name="sessions_that_ask"
            ),
            models.Index(
                fields=["updated"], condition=models.Q(is_set_aside=True), name="sessions_set_aside"
            ),
            models.Index(fields=["updated"], condition=models.Q(is_driven=True), name="sessions_driven"),
            models.Index(
                fields=["token", "updated"], condition=models.Q(token__isnull=False), name="sessions_of_token"
            ),
            models.Index(
                fields=["owner", "updated"], condition=models.Q(is_chat=True), name="sessions_in_chat"
            ),
        ]

    def __str__(self) -> str:
        return self.title or "New session"

    @property
    def policy(self) -> SessionPolicy:
        return self.POLICIES[self.source]

    @property
    def is_queued(self) -> bool:
        """Whether it has a turn to run, which no worker has taken yet."""
        return self.status == self.Status.RUNNING and self.lease_until is None and self.policy.is_runnable

    @property
    def is_kept_waiting(self) -> bool:
        """Whether it has been queued for long enough to say so. Every turn waits a moment for its worker."""
        return self.is_queued and timezone.now() - self.updated > timedelta(seconds=1)

    @property
    def plays_end_user(self) -> bool:
        """Whether whoever writes on its page does so as its end user, as in a trial."""
        return bool(self.end_user) and self.is_anonymous

    @property
    def stores_personal_data(self) -> bool:
        """Whether its `user:` state and memories are stored, for the other sessions of its user."""
        return self.policy.shares_data and not self.is_anonymous

    @classmethod
    def with_policy(cls, flag: str) -> models.Q:
        """Match the sessions whose policy has this flag set."""
        return models.Q(source__in=[source for source, each in cls.POLICIES.items() if getattr(each, flag)])


class Event(models.Model):
    """One event in a session's log. Rows are added and never changed."""

    pk = models.CompositePrimaryKey("session", "seq")
    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    time = models.DateTimeField()
    type = models.CharField(max_length=64)
    agent = models.CharField(max_length=64, blank=True)
    frame = models.PositiveIntegerField(null=True, blank=True)
    payload = models.TextField()  # JSON

    def __str__(self) -> str:
        return f"{self.seq} {self.type}"


class EventExcerpt(models.Model):
    """A `call_finished` event again, with only the start of its large result, for pages to read instead."""

    pk = models.CompositePrimaryKey("session", "seq")
    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="+", db_index=False)
    seq = models.PositiveIntegerField()
    time = models.DateTimeField()
    agent = models.CharField(max_length=64)
    payload = models.TextField()  # JSON

    def __str__(self) -> str:
        return f"An excerpt of event {self.seq}"


class Checkpoint(models.Model):
    """What later turns need of a session's state after event `seq`. It can be made again from the log."""

    pk = models.CompositePrimaryKey("session", "seq")
    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="+", db_index=False)
    seq = models.PositiveIntegerField()
    checksum = models.PositiveBigIntegerField()
    data = models.BinaryField()  # JSON

    def __str__(self) -> str:
        return f"The checkpoint of {self.session_id} at {self.seq}"


class Trial(models.Model):
    """The session in which a user is trying a team's draft. The row is deleted when the trial ends."""

    session = models.OneToOneField(Session, on_delete=models.CASCADE, related_name="trial")
    agent = models.CharField(max_length=64, blank=True)  # empty if the whole team is tried
    digest = models.CharField(max_length=64)  # of what is tried, to tell when the draft has changed

    def __str__(self) -> str:
        return f"The trial {self.session_id}"


class SharedValue(models.Model):
    """The latest value of an `app:` or `user:` state key, for the team's other sessions to read."""

    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="shared_values")
    person = models.CharField(max_length=100, blank=True)  # the name of a `user:` key's owner
    end_user = models.CharField(max_length=MAX_END_USER_LENGTH, blank=True, default="", db_default="")
    key = models.TextField()
    digest = models.CharField(max_length=64)  # of the key, which may be too long for an index
    value = JSONTextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["team", "person", "end_user", "digest"], name="one_value_per_key")
        ]

    def __str__(self) -> str:
        return self.key


class Memory(models.Model):
    """A request to a delegate and its answer, which the delegate remembers in the user's later sessions."""

    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="memories")
    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="memories")
    person = models.CharField(max_length=100, blank=True)  # the name of its owner
    end_user = models.CharField(max_length=MAX_END_USER_LENGTH, blank=True, default="", db_default="")
    delegate = models.CharField(max_length=64)
    request = models.TextField()
    answer = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["team", "person", "end_user"], name="memories_by_user")]

    def __str__(self) -> str:
        return f"A memory of {self.delegate}"


class IdempotencyKey(models.Model):
    """The answer to a request that started or wrote in a session, to give again if it is repeated."""

    digest = models.CharField(primary_key=True, max_length=64)  # of the token, the route and the key
    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="idempotency_keys")
    answer = JSONTextField()
    created = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.digest


class TranscriptDigest(models.Model):
    """The hash of an end user's id and transcript, by which a request that repeats it finds the session."""

    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="digests")
    digest = models.CharField(max_length=64)
    seq = models.PositiveIntegerField()  # the transcript has the team's messages up to this event
    is_logged = models.BooleanField()  # the transcript is the log's, and not the one that a caller was given

    class Meta:
        indexes = [models.Index(fields=["digest"], name="sessions_by_transcript")]

    def __str__(self) -> str:
        return self.digest


class Cancellation(models.Model):
    """An abandoned remote job. The row lasts until a worker has asked the agent to cancel it."""

    session = models.UUIDField()  # no foreign key: deleting the session must not leave the job running
    version = models.ForeignKey(TeamVersion, on_delete=models.CASCADE, related_name="+")
    agent = models.CharField(max_length=64)
    handle = JSONTextField(default=dict)

    def __str__(self) -> str:
        return f"{self.agent} in {self.session}"
