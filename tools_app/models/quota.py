from django.conf import settings
from django.db import models

from tools_app.models.agent_tool import Period


class QuotaUse(models.Model):
    """How many calls one user has made of one agent's tool, in one hour, day or month. See `calls.checking.quotas`."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    agent_id = models.CharField(max_length=64)
    tool_id = models.CharField(max_length=64)
    per = models.CharField(max_length=5, choices=Period)
    expires_at = models.DateTimeField(db_index=True)  # The period's end.
    calls = models.PositiveIntegerField()

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(
                fields=["user", "agent_id", "tool_id", "per", "expires_at"], name="exulu_one_count_per_period"
            ),
        )

    def __str__(self) -> str:
        return f"{self.tool_id} on {self.agent_id}: {self.calls}"
