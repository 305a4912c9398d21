from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from tools_app.models.application import ApplicationUser
from tools_app.models.call import Call, CallQuerySet
from tools_app.models.fields import VerbatimJSONField
from tools_app.models.file import StoredFile


class Conversation(models.Model):
    """One user's messages with one agent. Whoever changes it, or the state of a message, first locks this row."""

    class Status(models.TextChoices):
        IDLE = "idle"
        RUNNING = "running"
        WAITING = "waiting"  # It goes on by itself when one of its calls does.

    key = models.CharField("id", max_length=255)  # The client chooses it. Its calls have it as their `conversation`.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    agent_id = models.CharField("agent", max_length=64)
    title = models.CharField(max_length=100, blank=True)
    files = models.ManyToManyField(StoredFile, related_name="conversations", db_constraint=False)

    # These come from the latest request, for the turns that run without one.
    project = models.CharField(max_length=255, blank=True)
    context_items = VerbatimJSONField(null=True)
    is_confined = models.BooleanField(default=False)  # The token was for this agent alone.

    status = models.CharField(max_length=10, choices=Status, default=Status.IDLE)
    due_at = models.DateTimeField(null=True)  # When a process looks at it next. A turn's heartbeat moves this later.
    awaited = VerbatimJSONField(default=dict)  # The version of each unfinished call, as a turn last saw it, by its id.
    cut_calls = VerbatimJSONField(default=list)  # See `chat.cut_calls`.
    first_for_model = models.PositiveIntegerField(default=0)  # Messages with a lower number no longer fit the model.

    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["user", "agent_id", "key"], name="exulu_conversation_one_per_key"),
            models.CheckConstraint(
                condition=Q(status="idle") | Q(due_at__isnull=False), name="exulu_conversation_is_idle_or_due"
            ),
        )
        indexes = (
            models.Index(fields=["user", "agent_id", "updated_at"], name="exulu_conversation_newest"),
            models.Index(fields=["updated_at"], name="exulu_conversation_updated"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="exulu_conversation_due"),
        )

    def __str__(self) -> str:
        return f"Conversation {self.pk} with {self.agent_id}"

    @property
    def user_name(self) -> str:
        return ApplicationUser.name_of(self.user)

    def calls(self) -> CallQuerySet:
        """Its user's calls under its id, with those of the agents that its agent has asked."""
        labelled = Call.objects.filter(conversation__gt="")  # This condition lets the partial index be used.
        return labelled.filter(user=self.user_id, conversation=self.key)


class Message(models.Model):
    """What the user wrote, or the model's reply to it. A reply has its row before the model has said a word."""

    class Role(models.TextChoices):
        USER = "user"
        ASSISTANT = "assistant"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"  # One of its calls needs a person.
        DONE = "done"
        FAILED = "failed"
        STOPPED = "stopped"

    UNFINISHED = (State.QUEUED, State.RUNNING, State.WAITING)

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    number = models.PositiveIntegerField()  # From 0, with no gaps.
    key = models.CharField(max_length=255)  # Its id for clients.
    role = models.CharField(max_length=10, choices=Role)
    digest = models.CharField(max_length=64, blank=True)  # Of a user's message, to recognise it if it is sent again.
    created_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=10, choices=State, default=State.DONE)
    attempt = models.PositiveIntegerField(default=0)  # Each turn raises it, and writes only while it is unchanged.
    interruptions = models.PositiveSmallIntegerField(default=0)  # How often its process has died.
    is_unprompted = models.BooleanField(default=False)  # No request of the user's has started its turn.

    chars = models.PositiveIntegerField(default=0)  # The length of `content`.
    ciphertext = models.TextField(blank=True)  # The real content, if it holds one of a call's secret inputs.
    content = models.TextField()  # JSON, with stars for those secrets. See `chat.content`.

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["conversation", "number"], name="exulu_message_numbered_once"),
            models.UniqueConstraint(fields=["conversation", "key"], name="exulu_message_one_per_key"),
        )

    def __str__(self) -> str:
        return f"Message {self.number} of conversation {self.conversation_id}"
