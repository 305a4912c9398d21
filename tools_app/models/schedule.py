import uuid

from django.conf import settings
from django.db import models
from simple_history.models import HistoricalRecords

from tools_app.models import changes
from tools_app.models.call import Status
from tools_app.models.fields import VerbatimJSONField

BAD_ENDINGS = (Status.FAILED, Status.EXPIRED)  # A person knows of a call that was denied or cancelled.


class Schedule(models.Model):
    """A call that is made at set times. See `calls.scheduling`."""

    id = models.SlugField("name", primary_key=True, max_length=64)
    agent_id = models.CharField("agent", max_length=64)
    tool_id = models.CharField("tool", max_length=64)  # It is never an alias.
    inputs = VerbatimJSONField(default=dict, blank=True)  # A secret input appears here as stars.
    ciphertext = models.TextField(blank=True, editable=False)  # The real inputs, if one is secret.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+")
    cron = models.CharField(max_length=200)
    time_zone = models.CharField(max_length=64, default="UTC")
    paused = models.BooleanField(default=False)

    history = HistoricalRecords(bases=[changes.Record], excluded_fields=["ciphertext"])

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.id


class Occurrence(models.Model):
    """What came of one due time, or of one press of Run now."""

    KEPT = 20  # For each schedule.

    class Outcome(models.TextChoices):
        CALLED = "called"
        SKIPPED = "skipped"
        REFUSED = "refused"

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="occurrences")
    at = models.DateTimeField()
    is_by_hand = models.BooleanField(default=False)
    outcome = models.CharField(max_length=10, choices=Outcome)
    call_id = models.UUIDField(null=True)  # The call that it made, or the unfinished one that it was skipped for.
    problem = models.TextField(blank=True)  # Why it was refused.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.schedule_id} at {self.at}"


class ScheduleState(models.Model):
    """Where a schedule stands. It is apart from the schedule, because running is no change to the configuration."""

    schedule = models.OneToOneField(Schedule, models.CASCADE, primary_key=True, related_name="state")
    # It changes with each save and each occurrence. A process writes an occurrence only if it is still as it was read.
    stamp = models.UUIDField(default=uuid.uuid4)
    due_at = models.DateTimeField(null=True, db_index=True)  # It is None while the schedule is paused.
    due_by = models.CharField(max_length=300, blank=True)  # The expression and the zone that gave `due_at`.
    call_id = models.UUIDField(null=True)  # The last call that it made.
    latest = models.ForeignKey(Occurrence, models.DO_NOTHING, null=True, db_constraint=False, related_name="+")
    stopped_because = models.CharField(max_length=200, blank=True)  # If it wasn't a person who paused it.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"State of {self.schedule_id}"
