from django.db import models
from simple_history.models import HistoricalRecords

from tools_app.models import changes


class Suspension(models.Model):
    """Stops a tool on every agent at once. The agents' own switches stay as they are."""

    tool_id = models.CharField("tool", max_length=64, primary_key=True)
    reason = models.CharField(max_length=500)
    created_at = models.DateTimeField(auto_now_add=True)

    history = HistoricalRecords(bases=[changes.Record])

    def __str__(self) -> str:
        return f"Suspension of {self.tool_id}"


class Tool(Suspension):
    """Only gives the tool catalog its place in the admin. Tools are declared in code, and have no rows."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name_plural = "tool catalog"
