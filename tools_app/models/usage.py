from datetime import date

from django.db import models

ALL_TIME = date(1970, 1, 1)  # The rows of this day hold the sums of all days, for the metrics.
MAX_KEY_CHARS = 255

# Keys of `Measure.FIELD` that are no field's name.
UNDECLARED, WHOLE = "(undeclared)", "(whole)"
# Keys of `Measure.APPROVED_BY` and `Measure.DENIED_BY` that are no user's primary key.
NOBODY, APPLICATION_USERS = "", "(application)"


class Measure(models.TextChoices):
    """What a row counts. Each comment says what its `key` is, and what its `amount` adds up."""

    OUTCOME = "outcome"  # A final status.
    FAILURE = "failure"  # An error code.
    TIME = "time"  # A bucket. Microseconds from start to end, without waits for people.
    SIZE = "size"  # A bucket. Characters of a result, as a model is given it.
    ANSWER = "answer"  # An `Answer`.
    WAIT = "wait"  # A bucket. Microseconds until a person decided.
    APPROVED_BY = "approved_by"  # A user's primary key, so that no name is kept here.
    DENIED_BY = "denied_by"
    REFUSAL = "refusal"  # A refusal's code.
    FIELD = "field"  # An input that was invalid.
    TOKENS = "tokens"  # "input" or "output". Tokens.


class Answer(models.TextChoices):
    """What came of asking a person for approval."""

    APPROVED = "approved"
    CORRECTED = "corrected"
    DENIED = "denied"
    EXPIRED = "expired"


class UsageTotal(models.Model):
    """One figure about one tool on one agent on one day, in the project's time zone. It holds nothing that was sent."""

    measure = models.CharField(max_length=16, choices=Measure)
    day = models.DateField()
    tool_id = models.CharField("tool", max_length=64, blank=True)
    agent_id = models.CharField("agent", max_length=64, blank=True)
    key = models.CharField(max_length=MAX_KEY_CHARS, blank=True)
    count = models.PositiveBigIntegerField(default=0)
    amount = models.PositiveBigIntegerField(default=0)

    class Meta:
        default_permissions = ()
        verbose_name_plural = "usage"
        constraints = (
            models.UniqueConstraint(fields=["measure", "day", "tool_id", "agent_id", "key"], name="exulu_usage_once"),
        )
        indexes = (
            models.Index(fields=["tool_id", "day"], name="exulu_usage_tool"),
            models.Index(fields=["agent_id", "day"], name="exulu_usage_agent"),
        )

    def __str__(self) -> str:
        return f"{self.measure} of {self.tool_id} on {self.day}"


class UsageMark(models.Model):
    """One row: `UsageTotal` holds every call that ended up to this moment, and no other."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    counted_until = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Counted until {self.counted_until}"
