import uuid
from collections.abc import Iterable
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Any

from django.contrib.auth.models import Group
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from simple_history.models import HistoricalRecords

from tools_app.models import changes
from tools_app.models.agent_tool import Period
from tools_app.models.fields import VerbatimJSONField

MAX_APPROVALS = 10
TOTAL_FIELDS = ("total_of", "total_over", "total_per", "total_by")


class Then(models.TextChoices):
    REVIEW = "review", "Ask reviewers"
    ASK = "ask", "Ask the user"
    DENY = "deny", "Deny the call"


class Rule(models.Model):
    """Terms for the calls of some tools. It applies to a call when all its parts do. See `agents.rules`."""

    id = models.SlugField("name", primary_key=True, max_length=64)
    # Each of these three holds ids, or patterns such as `billing_*`.
    tools = VerbatimJSONField(default=list, blank=True)
    agents = VerbatimJSONField("only on the agents", default=list, blank=True)
    after = VerbatimJSONField("only after the tools", default=list, blank=True)
    when = models.TextField("condition", blank=True)

    total_of = models.TextField("total of", blank=True)  # If it is empty, each call counts as 1.
    total_over = models.CharField("total's limit", max_length=30, blank=True)  # A decimal, or empty for no total.
    total_per = models.CharField("total's period", max_length=5, choices=Period, blank=True)
    total_by = models.TextField("one total for each", blank=True)

    then = models.CharField("action", max_length=10, choices=Then, default=Then.REVIEW)
    reviewer_group = models.ForeignKey(Group, models.PROTECT, null=True, blank=True, related_name="+")
    approvals = models.PositiveSmallIntegerField(
        default=1, validators=[MinValueValidator(1), MaxValueValidator(MAX_APPROVALS)]
    )
    reason = models.CharField(max_length=500, blank=True)
    watch = models.BooleanField("only watch", default=False)

    history = HistoricalRecords(bases=[changes.Record])

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.id

    def covers(self, agent_id: str, tool_id: str) -> bool:
        return matches(tool_id, self.tools) and (not self.agents or matches(agent_id, self.agents))

    @property
    def is_conditional(self) -> bool:
        return bool(self.when or self.after or self.total_over)


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_a_pattern(name: str) -> bool:
    return not set(name).isdisjoint("*?[")


class RuleStamp(models.Model):
    """One row, whose stamp changes with every rule. It tells a process whether the rules that it keeps still hold."""

    stamp = models.UUIDField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.stamp)


class RuleCount(models.Model):
    """How often a rule has applied on one day. Calls for which it couldn't be evaluated are counted by `problem`."""

    KEPT = timedelta(days=30)

    rule = models.ForeignKey(Rule, models.CASCADE, related_name="+", db_constraint=False, db_index=False)
    day = models.DateField(db_index=True)
    problem = models.CharField(max_length=300, blank=True)  # It never holds the value of an input.
    calls = models.PositiveBigIntegerField(default=0)
    is_current = models.BooleanField(default=True)  # The problem has occurred since the rule was last saved.

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["rule", "day", "problem"], name="exulu_one_count_per_rule"),)

    def __str__(self) -> str:
        return f"{self.rule_id} on {self.day}: {self.calls}"


@receiver([post_save, post_delete], sender=Rule)
def _renew_the_stamp(instance: Rule, **kwargs: Any) -> None:
    stamp = RuleStamp(pk=1, stamp=uuid.uuid4())
    RuleStamp.objects.bulk_create([stamp], update_conflicts=True, unique_fields=["id"], update_fields=["stamp"])
    RuleCount.objects.filter(rule=instance.pk).update(is_current=False)
