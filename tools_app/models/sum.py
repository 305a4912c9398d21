from django.db import models


class Sum(models.Model):
    """What has been counted towards one quota or one rule's total, in one period. See `calls.checking.sums`."""

    rule = models.CharField(max_length=64, blank=True)  # A rule's name, for a total.
    tool_id = models.CharField(max_length=64, blank=True)  # A tool's id, for a quota.
    key = models.CharField(max_length=400)  # It tells one user's sum from another's, for example.
    expires_at = models.DateTimeField(db_index=True)  # The period's end.
    # SQLite has no exact decimals, so the amount is kept as two integers.
    units = models.BigIntegerField()
    billionths = models.BigIntegerField()

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["rule", "tool_id", "key", "expires_at"], name="exulu_one_sum_per_period"),
        )

    def __str__(self) -> str:
        return f"The sum of {self.rule or self.tool_id} until {self.expires_at}"
