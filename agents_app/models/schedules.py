"""Schedules, which start a team's sessions at the times of a cron line, and what came of each time."""

from django.db import models
from django.utils import timezone

from agents_app.models.sessions import Session
from agents_app.models.teams import Team


class Schedule(models.Model):
    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="schedules")
    cron = models.CharField(max_length=200)
    timezone = models.CharField(max_length=200)
    message = models.TextField()  # the first message of each session
    next_time = models.DateTimeField(null=True, blank=True, db_index=True)  # None while it is paused

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.cron} in {self.timezone}"

    @property
    def is_paused(self) -> bool:
        return self.next_time is None


class ScheduleRun(models.Model):
    """One time at which a schedule was due, or was run by hand. Only the latest few are kept."""

    class Outcome(models.TextChoices):
        STARTED = "started"
        SKIPPED = "skipped"  # An earlier session had not finished.
        FAILED = "failed"  # No session could be started.

    schedule = models.ForeignKey(Schedule, on_delete=models.CASCADE, related_name="runs")
    due = models.DateTimeField(null=True, blank=True)  # None for Run now
    created = models.DateTimeField(default=timezone.now)
    outcome = models.CharField(max_length=16, choices=Outcome)
    # The session that it started, or the one that made it skip. None again once that is deleted.
    session = models.ForeignKey(
        Session, null=True, blank=True, on_delete=models.SET_NULL, related_name="schedule_runs"
    )
    reason = models.TextField(blank=True)  # why it started no session
    # Times in a row that started no session for one reason share a row, which has the latest time.
    count = models.PositiveIntegerField(default=1)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Run {self.pk} of schedule {self.schedule_id}"
