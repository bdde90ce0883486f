"""Teams: their editable drafts and their saved versions."""

from functools import cached_property
from typing import Any, Self, TypeVar

from django.db import IntegrityError, models, transaction

from agents_app.engine.team.spec import TeamSpec
from agents_app.models import slugs
from agents_app.models.accounts import Caller
from agents_app.models.fields import JSONTextField

M = TypeVar("M", bound=models.Model)


class UndeletedManager(models.Manager[M]):
    """Leaves out the rows that are marked as deleted."""

    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().filter(deleted=None)


class TeamQuerySet(models.QuerySet["Team"]):
    def visible_to(self, caller: Caller) -> Self:
        """Staff see every team, a run-only token sees its own, and a chat user those that are published."""
        if caller.is_run_only:
            return self.filter(tokens=caller.token)
        return self.published() if caller.is_restricted else self.all()

    def published(self) -> Self:
        return self.exclude(published=None)

    def identified_by(self, id_or_slug: int | str) -> Self:
        """The one team with this id or slug, or none. Any text may be given, straight from a request."""
        if isinstance(id_or_slug, int):
            return self.filter(pk=id_or_slug)
        return self.filter(slug=id_or_slug) if slugs.PATTERN.fullmatch(id_or_slug) else self.none()


TeamManager = UndeletedManager.from_queryset(TeamQuerySet)


class Team(models.Model):
    """A team and, with its agents, its draft. The draft has a team file's shape but may break its rules."""

    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    root = models.CharField(max_length=64)
    model = models.CharField(max_length=200, blank=True)
    # The other fields of a team file: state, limits and the team's own copy of each tool.
    settings = JSONTextField(default=dict)

    # The YAML as it was typed, comments and all, until the draft changes some other way.
    source = models.TextField(blank=True)
    # Invalid input that was typed into the builder, with its error, by field.
    unapplied = JSONTextField(default=dict)
    # Counts changes to the draft, so that a browser tab cannot overwrite one that it has not seen.
    revision = models.PositiveIntegerField(default=0)
    # The latest version when the draft last equalled it. A higher one came from outside the builder.
    based_on = models.PositiveIntegerField(default=0)

    # What programs call the team. It is made from the first name, and does not follow a later one.
    slug = models.CharField(max_length=slugs.MAX_LENGTH, db_default="", default="")
    published = models.ForeignKey(
        "TeamVersion", null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    # The set that a version must pass before it is published.
    required_evals = models.ForeignKey(
        "EvalSet", null=True, blank=True, on_delete=models.SET_NULL, related_name="+"
    )

    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)
    # The row outlives its deletion because past sessions need its versions.
    deleted = models.DateTimeField(null=True, blank=True)

    objects = TeamManager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(deleted=None), name="one_team_per_name"
            ),
            models.UniqueConstraint(
                fields=["slug"], condition=models.Q(deleted=None), name="one_team_per_slug"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, **kwargs: Any) -> None:
        """Give a new team its slug. If another new team takes that one meanwhile, it gets the next."""
        if self.slug or self.deleted:
            return super().save(**kwargs)
        while True:
            self.slug = slugs.free_slug(self.name, set(Team.objects.values_list("slug", flat=True)))
            try:
                with transaction.atomic():
                    return super().save(**kwargs)
            except IntegrityError:
                if not Team.objects.filter(slug=self.slug).exists():
                    raise

    def history(self) -> models.QuerySet["TeamVersion"]:
        """Return the saved versions, newest first."""
        return self.versions.exclude(number=None).order_by("-number")

    def latest_version(self) -> "TeamVersion | None":
        return self.history().first()

    def running_version(self) -> "TeamVersion | None":
        """The version that a new session gets: the published one, or else the latest."""
        return self.published or self.latest_version()


class PresentAgents(models.Manager["Agent"]):
    def get_queryset(self) -> models.QuerySet["Agent"]:
        return super().get_queryset().filter(removed_at=None)


class Agent(models.Model):
    """One agent of a team's draft."""

    class Mode(models.TextChoices):
        CHAT = "chat"
        TASK = "task"
        SINGLE_TURN = "single_turn"

    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="agents")
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=64)
    title = models.CharField(max_length=200, blank=True)
    kind = models.CharField(max_length=20, default="llm")  # No choices, so a new kind needs no migration.
    mode = models.CharField(max_length=20, choices=Mode, blank=True)
    description = models.TextField(blank=True)
    model = models.CharField(max_length=200, blank=True)
    instruction = models.TextField(blank=True)
    # The agent's other team-file fields. Agents and tools are given by name, since a draft may lack them.
    settings = JSONTextField(default=dict)

    # Fields that the current kind does not use. They are restored if the kind is changed back.
    shelved = JSONTextField(default=dict)
    # Invalid input that was typed into the builder, with its error, by field.
    unapplied = JSONTextField(default=dict)

    # The revision at which it left the draft. The row and its trigger test stay while undo can bring it back.
    removed_at = models.PositiveIntegerField(null=True, blank=True)

    objects = PresentAgents()
    with_removed = models.Manager["Agent"]()

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(
                fields=["team", "name"], condition=models.Q(removed_at=None), name="one_agent_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name


class DraftStep(models.Model):
    """One step of a draft's undo history."""

    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="steps")
    revision = models.PositiveIntegerField()  # the one that its first edit made
    label = models.CharField(max_length=200)  # follows “Undo:”, as in “move refunds”
    merge_key = models.CharField(max_length=200, blank=True)  # Further edits with this key join the step.
    is_undone = models.BooleanField(default=False)
    size = models.PositiveIntegerField()  # of the snapshot, in characters
    snapshot = JSONTextField()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.label


class TeamVersion(models.Model):
    """A saved team. Sessions run on one of these, so nothing but its note ever changes."""

    team = models.ForeignKey(Team, on_delete=models.PROTECT, related_name="versions")
    # None for a snapshot taken to try the draft.
    number = models.PositiveIntegerField(null=True, blank=True)
    document = JSONTextField()
    note = models.CharField(max_length=200, blank=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"{self.document['name']} {self.label}"

    def save(self, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("A team version cannot be changed.")
        super().save(**kwargs)

    @property
    def label(self) -> str:
        return f"v{self.number}" if self.number else "draft"

    @cached_property
    def spec(self) -> TeamSpec:
        return TeamSpec.model_validate(self.document)


class Publication(models.Model):
    """One change of a team's published version."""

    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="publications")
    # None where the team was unpublished.
    version = models.ForeignKey(
        TeamVersion, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    is_rollback = models.BooleanField(default=False)
    by = models.CharField(max_length=150, blank=True)  # a user's name; empty in local mode
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Publication {self.pk}"


class LoadedExample(models.Model):
    """An example team that was loaded once. It is not loaded again, even if the team was deleted."""

    name = models.CharField(max_length=200, unique=True)

    def __str__(self) -> str:
        return self.name
