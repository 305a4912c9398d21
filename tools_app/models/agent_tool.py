from typing import Any, ClassVar

from django.contrib.auth.models import Group
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.template.defaultfilters import pluralize
from simple_history.models import HistoricalRecords

from tools_app.models import changes
from tools_app.models.agent import Agent
from tools_app.models.fields import VerbatimJSONField
from tools_app.models.toolset import Toolset

# These fields have code of their own in the tool's form, in manifests and in the history.
_SPECIAL_FIELDS = (
    *("tool_id", "config", "variables"),
    "input_descriptions",
    *("fixed", "from_user", "editable", "result", "groups", "quota_calls", "quota_per"),
)


class Policy(models.TextChoices):
    DEFAULT = "default", "As the code says"
    NEVER = "never", "No approval"
    USER = "user", "The user approves"
    REVIEWER = "reviewer", "A reviewer approves"


class UserValue(models.TextChoices):
    """What a tool or a source can be told of its caller."""

    EXTERNAL_ID = "external_id", "id in their application"
    USERNAME = "username", "username"
    EMAIL = "email", "email address"
    APPLICATION = "application", "application's name"


class Period(models.TextChoices):
    HOUR = "hour", "an hour"
    DAY = "day", "a day"
    MONTH = "month", "a month"


class ToolSettings(models.Model):
    """One tool's switch, settings and policy. They outlive a tool or param that leaves the code."""

    OWNER: ClassVar[str]  # The field that holds the agent or toolset whose tool this is.

    tool_id = models.CharField("tool", max_length=64)
    enabled = models.BooleanField("switched on", default=False)
    approval = models.CharField(max_length=10, choices=Policy, default=Policy.DEFAULT)
    reviewer_group = models.ForeignKey(
        Group,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Its members decide when a reviewer must approve. Nobody reviews their own call.",
    )
    alias = models.CharField(
        max_length=64,
        blank=True,
        default="",
        db_default="",
        validators=[RegexValidator(r"\A[A-Za-z_][A-Za-z0-9_]*\Z", "Use letters, digits and '_', and no digit first.")],
        help_text="The name that the model and callers get, such as my_account. Empty keeps the tool's id.",
    )
    hidden = models.BooleanField(
        "only for other tools",
        default=False,
        db_default=False,
        help_text="It is in no list, and no model or client can call it. A tool that wraps it still can.",
    )
    description = models.TextField(blank=True, help_text="What the model reads. Empty keeps the code's description.")
    input_descriptions = VerbatimJSONField(default=dict, db_default={}, blank=True)  # An input's name: the text.
    config = VerbatimJSONField(default=dict, blank=True)  # Param name: value.
    variables = VerbatimJSONField(default=dict, blank=True)  # Param name: the variable's primary key.
    # Inputs that callers don't choose. The name of one inside another has dots, as in `body.labels`.
    fixed = VerbatimJSONField("fixed inputs", default=dict, db_default={}, blank=True)
    # Fixed inputs whose value is the caller's. An input's name: a `UserValue`.
    from_user = VerbatimJSONField("inputs that are the caller's", default=dict, db_default={}, blank=True)
    editable = VerbatimJSONField("inputs that an approver may correct", default=list, db_default=[], blank=True)
    # `select`, `hide`, `redact` and `max_chars`, each only if it is set. See `agents.shaping`.
    result = VerbatimJSONField(default=dict, db_default={}, blank=True)
    # The primary keys of the groups that it is limited to. A deleted group stays listed, so that deleting the last one
    # closes the tool, and doesn't open it to everybody.
    groups = VerbatimJSONField("only for the groups", default=list, db_default=[], blank=True)
    quota_calls = models.PositiveIntegerField("quota", null=True, blank=True, validators=[MinValueValidator(1)])
    quota_per = models.CharField(
        "quota's period", max_length=5, choices=Period, default=Period.DAY, db_default=Period.DAY, blank=True
    )

    class Meta:
        abstract = True

    @property
    def all_fixed(self) -> dict[str, Any]:
        """Every input that callers don't choose. Those that are the caller's have None for a value."""
        return {**self.fixed, **dict.fromkeys(self.from_user)}

    @property
    def owner_id(self) -> str:
        return str(getattr(self, f"{self.OWNER}_id"))

    @property
    def settings(self) -> dict[str, Any]:
        """The tool's id and all its settings, as arguments for another row."""
        return {name: getattr(self, name) for name in setting_names()}

    @property
    def quota_in_words(self) -> str:
        """Such as "5 calls a day". It is empty if there is no quota."""
        if not self.quota_calls:
            return ""
        return f"{self.quota_calls:,} call{pluralize(self.quota_calls)} {Period(self.quota_per).label}"


class _OwnRecords(HistoricalRecords):  # type: ignore[misc]
    def post_delete(self, instance: Any, using: str | None = None, **kwargs: Any) -> None:
        if not instance.is_a_copy:
            super().post_delete(instance, using, **kwargs)


class AgentTool(ToolSettings):
    """A tool on one agent. This is the row that a call reads.

    It is either the agent's own, or a copy of a toolset's tool, which `setup/copies.py` keeps in step. What happens to
    a copy is only in the toolset's history.
    """

    OWNER = "agent"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="tools")
    # A constraint would lock the toolset after the agent. An edit of the toolset takes them in the other order.
    from_toolset = models.ForeignKey(
        Toolset, models.CASCADE, null=True, blank=True, editable=False, db_constraint=False, related_name="copies"
    )

    history = _OwnRecords(bases=[changes.Record])

    class Meta:
        ordering = ("agent_id", "tool_id")
        constraints = (
            models.UniqueConstraint(fields=["agent", "tool_id"], name="exulu_one_row_per_agent_tool"),
            models.UniqueConstraint(
                fields=["agent", "alias"], condition=models.Q(alias__gt=""), name="exulu_one_tool_per_alias"
            ),
        )

    def __str__(self) -> str:
        return f"{self.tool_id} on {self.agent_id}"

    @property
    def is_a_copy(self) -> bool:
        return self.from_toolset_id is not None


class ToolsetTool(ToolSettings):
    """A tool in a toolset. No call reads it."""

    OWNER = "toolset"
    agent_id = ""  # Code that is shared with `AgentTool` asks for these two.
    is_a_copy = False

    toolset = models.ForeignKey(Toolset, models.CASCADE, related_name="tools")

    history = HistoricalRecords(bases=[changes.Record])

    class Meta:
        ordering = ("toolset_id", "tool_id")
        constraints = (models.UniqueConstraint(fields=["toolset", "tool_id"], name="exulu_one_row_per_toolset_tool"),)

    def __str__(self) -> str:
        return f"{self.tool_id} in {self.toolset_id}"


TOOL_MODELS: dict[Any, Any] = {Agent: AgentTool, Toolset: ToolsetTool}  # By their owner's model.


def setting_names() -> list[str]:
    """The attributes that a toolset's tool and its copies have in common."""
    return [field.attname for field in ToolSettings._meta.concrete_fields]


def plain_fields() -> list[Any]:
    """The settings that need no other code. Each gets a control, a manifest key and a history from its definition."""
    return [field for field in ToolSettings._meta.concrete_fields if field.name not in _SPECIAL_FIELDS]


@receiver(pre_delete, sender=AgentTool)
def _mark_cascade(instance: Any, origin: object, **kwargs: Any) -> None:
    """Mark the rows that are deleted with their agent. Restoring the agent brings back only those."""
    if getattr(origin, "model", type(origin)) is Agent:
        changes.explain_deletion(instance, changes.Kind.DELETED_WITH_AGENT)


@receiver(pre_delete, sender=ToolsetTool)
def _mark_cascade_of_a_toolset(instance: Any, origin: object, **kwargs: Any) -> None:
    if getattr(origin, "model", type(origin)) is Toolset:
        changes.explain_deletion(instance, changes.Kind.DELETED_WITH_TOOLSET)
