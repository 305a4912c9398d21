from datetime import timedelta

from django.db import models
from django.utils import timezone


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        return self.filter(alive_until__gt=timezone.now())


class Worker(models.Model):
    """A Celery worker's sign of life. The database holds it because not every broker can ping workers."""

    name = models.CharField(max_length=255, primary_key=True)
    alive_until = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Stall(models.Model):
    """A web process or worker could no longer work. The admin's front page shows it for a day."""

    process = models.CharField(max_length=255)
    reason = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    KEPT = timedelta(days=1)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Stall of {self.process}"


class Ticket(models.Model):
    """A call waits for a worker. See `calls.running.turns`."""

    call_id = models.UUIDField(primary_key=True)
    queue = models.CharField(max_length=255, blank=True)
    user_key = models.CharField(max_length=255, blank=True)
    lane = models.CharField(max_length=64)  # Its tool's source, or else its tool. A lane can be held up.
    asked_at = models.DateTimeField()
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["queue", "user_key", "asked_at", "lane"], name="exulu_ticket_turn"),)

    def __str__(self) -> str:
        return f"Ticket of call {self.call_id}"
