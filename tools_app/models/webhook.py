import uuid
from collections.abc import Collection
from fnmatch import fnmatchcase

from django.conf import settings
from django.db import models
from django.utils import timezone
from simple_history.models import HistoricalRecords

from tools_app.models import changes
from tools_app.models.call import Call
from tools_app.models.conversation import Conversation
from tools_app.models.fields import VerbatimJSONField


class Event(models.TextChoices):
    AWAITING_APPROVAL = "call.awaiting_approval", "A call waits for approval"
    AWAITING_AUTHORIZATION = "call.awaiting_authorization", "A call waits for its user's consent or key"
    FINISHED = "call.finished", "A call has ended"
    CONTINUED = "conversation.continued", "A conversation has gone on by itself"


TEST_EVENT = "webhook.test"


class Format(models.TextChoices):
    STANDARD = "standard", "Signed JSON (Standard Webhooks)"
    SLACK = "slack", "A Slack message"


class Webhook(models.Model):
    """An address that is told when calls wait or end, or a conversation has gone on."""

    id = models.SlugField("name", primary_key=True, max_length=64, help_text="It can't be changed later.")
    enabled = models.BooleanField("switched on", default=True)
    format = models.CharField(max_length=10, choices=Format, default=Format.STANDARD)
    url = models.CharField("address", max_length=1000, blank=True)
    url_variable = models.ForeignKey(
        "Variable",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        verbose_name="variable with the address",
        help_text="Use this instead if the address is itself a secret, as Slack's is.",
    )
    secret = models.ForeignKey(
        "Variable",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        verbose_name="signing secret",
        help_text="A variable that holds whsec_ and then base64. Slack needs none.",
    )
    events = VerbatimJSONField(default=list, blank=True)
    # Each holds ids, or patterns such as `billing_*`. An empty list stands for all.
    agents = VerbatimJSONField("only for the agents", default=list, blank=True)
    tools = VerbatimJSONField("only for the tools", default=list, blank=True)

    history = HistoricalRecords(bases=[changes.Record])

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.id

    @property
    def address(self) -> str:
        if self.url_variable:
            return self.url_variable.value.strip()
        return self.url

    def wants(self, event: str, agent_id: str, tool_ids: Collection[str]) -> bool:
        return self.enabled and event in self.events and _fits([agent_id], self.agents) and _fits(tool_ids, self.tools)


def _fits(names: Collection[str], patterns: Collection[str]) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


class WebhookPause(models.Model):
    """A webhook's receiver has asked us to wait. It is no configuration, so it has no history."""

    webhook = models.OneToOneField(Webhook, models.CASCADE, primary_key=True, related_name="+", db_constraint=False)
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Pause of {self.webhook_id}"


class Delivery(models.Model):
    """One piece of news for one webhook, or one mail for one reviewer. Its id is the `webhook-id` of every attempt."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    webhook = models.ForeignKey(
        Webhook, models.CASCADE, null=True, related_name="deliveries", db_constraint=False, db_index=False
    )
    reviewer = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+", db_constraint=False
    )
    call = models.ForeignKey(Call, models.CASCADE, null=True, related_name="+", db_constraint=False)
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="+", db_constraint=False)
    event = models.CharField(max_length=40)
    # How the call or the conversation stood at the time. Whose it is is read when it is sent, so that no copy of a name
    # outlasts an erasure.
    state = VerbatimJSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    due_at = models.DateTimeField(null=True, default=timezone.now)  # The next attempt. It is null once it is settled.
    give_up_at = models.DateTimeField()
    attempts = models.PositiveIntegerField(default=0)
    tried_at = models.DateTimeField(null=True)  # When the last attempt ended.
    problem = models.CharField(max_length=300, blank=True)  # Why that failed.

    class Meta:
        default_permissions = ()
        verbose_name_plural = "deliveries"
        indexes = (
            models.Index(
                fields=["webhook", "due_at"], condition=models.Q(due_at__isnull=False), name="exulu_delivery_due"
            ),
            models.Index(fields=["webhook", "created_at"], name="exulu_delivery_log"),
            models.Index(fields=["webhook", "tried_at"], name="exulu_delivery_tried"),
            models.Index(fields=["webhook"], condition=models.Q(problem__gt=""), name="exulu_delivery_troubled"),
        )

    def __str__(self) -> str:
        return f"Delivery {self.id} to {self.webhook_id or 'a reviewer'}"
