from django.db import models
from simple_history.models import HistoricalRecords

from tools_app.models import changes


class Toolset(models.Model):
    """Tools with their settings, which are edited once for all the agents that have the toolset."""

    id = models.SlugField(
        "name", primary_key=True, max_length=64, help_text="Such as erp_basics. It can't be changed later."
    )
    description = models.TextField(blank=True, help_text="For your colleagues. No model reads it.")

    history = HistoricalRecords(bases=[changes.Record])

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.pk
