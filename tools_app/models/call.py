import copy
import uuid
from collections.abc import Collection
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Q
from django.utils import timezone

from tools_app.definition import plain_json
from tools_app.models import encryption
from tools_app.models.application import ApplicationUser
from tools_app.models.fields import User, VerbatimJSONField


class Status(models.TextChoices):
    AWAITING_APPROVAL = "awaiting_approval", "Awaiting approval"
    AWAITING_AUTHORIZATION = "awaiting_authorization", "Awaiting consent"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DENIED = "denied"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


WAITING = (Status.AWAITING_APPROVAL, Status.AWAITING_AUTHORIZATION)
UNFINISHED = (*WAITING, Status.QUEUED, Status.RUNNING)
FINAL = tuple(status for status in Status if status not in UNFINISHED)


class Approver(models.TextChoices):
    USER = "user"
    REVIEWER = "reviewer"


class Origin(models.TextChoices):
    """The door that a call came in by."""

    REST = "rest", "REST"
    ADMIN = "admin"
    MCP = "mcp", "MCP"
    CHAT = "chat"
    MODEL = "model", "A pydantic-ai agent"
    DIRECT = "direct", "Direct execution"
    TOOL = "tool", "Another tool"
    SCHEDULE = "schedule"
    TEST = "test"


class Basis(models.TextChoices):
    """What a decision rests on."""

    PERSON = "person", "Decided by a person"
    REMEMBERED = "remembered", "Remembered for the conversation"
    DIRECT = "direct", "Direct execution stands in for the user's approval"


DECIDED_BY_SEVERAL = Q(decisions__contains="},{")  # The column is text, and this stands between two decisions.


class CallQuerySet(models.QuerySet["Call"]):
    def light(self) -> "CallQuerySet":
        """Leave out the large columns, which only the route for the whole result and the admin need."""
        return self.defer("whole_result", "whole_items", "traceback", "resolved", "ciphertext")

    def brief(self) -> "CallQuerySet":
        """Leave out every column that can be large, for work on many calls at once."""
        results = ("progress", "result", "items", "files", "job", "source_reply", "short_fields")
        return self.light().defer("inputs", "original_inputs", "corrections", "context_items", "memory", *results)

    def unfinished(self) -> "CallQuerySet":
        return self.filter(finished_at=None)

    def with_status(self, statuses: Collection[str]) -> "CallQuerySet":
        """Filter by status. For unfinished statuses it adds a condition that lets the small partial indexes be used."""
        calls = self
        if set(statuses) <= set(UNFINISHED):
            calls = self.unfinished()
        return calls.filter(status__in=statuses)

    def steps_of(self, parent_id: Any) -> "CallQuerySet":
        return self.filter(parent=parent_id, step__gt=0).order_by("step")

    def visible_to(self, user: User) -> "CallQuerySet":
        return self.filter(Q(user=user) | _put_to(reviewer_groups(user)))

    def decidable_by(self, user: User) -> "CallQuerySet":
        as_user = Q(approver=Approver.USER, user=user)
        as_reviewer = Q(approver=Approver.REVIEWER) & _put_to(reviewer_groups(user)) & ~Q(user=user)
        return self.filter(as_user | as_reviewer, blocked_on__isnull=True)

    def reviewed_by(self, user: User) -> "CallQuerySet":
        return self.filter(_put_to(reviewer_groups(user)))


def _put_to(groups: list[int]) -> Q:
    """The condition that one of these groups is, or was, asked to review the call."""
    asked = Q(reviewer_group__in=groups)
    if not groups:
        return asked
    among_others = Q(other_groups__regex=f" ({'|'.join(map(str, groups))}) ")
    return asked | (Q(other_groups__gt="") & among_others)  # With the first condition, the partial index is used.


def reviewer_groups(user: User) -> list[int]:
    """The groups that `user` may review for. An application's own users are never reviewers."""
    owner = ApplicationUser.of(user)
    if not user.is_active or (owner and owner.external_id):
        return []
    return list(user.groups.values_list("pk", flat=True))


def count_reviewers(group: Group) -> int:
    """How many of the group's members could review a call now."""
    return group.user_set.filter(is_active=True).exclude(exulu_owner__external_id__gt="").count()


class Call(models.Model):
    """One request to run a tool, from its submission to its end. Only `calls.states` changes its status."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)

    # What was asked. Agent, tool and user are kept by name too, so that the record outlives them.
    agent_id = models.CharField("agent", max_length=64)
    tool_id = models.CharField("tool", max_length=64)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False)
    username = models.CharField("user", max_length=255, blank=True)
    external_user_id = models.CharField(max_length=255, blank=True)
    origin = models.CharField(max_length=10, choices=Origin)
    parent = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, related_name="children", db_constraint=False, db_index=False
    )
    step = models.PositiveIntegerField(null=True)  # Its place among its parent's steps, from 1.
    depth = models.PositiveSmallIntegerField(default=0)
    inputs = VerbatimJSONField(default=dict)  # A secret input appears here as stars.
    resolved = VerbatimJSONField(null=True, db_column="shown")  # What it runs with. See `calls.checking.resolving`.
    # The real inputs, until the call ends, if one is secret.
    ciphertext = models.TextField(blank=True, default="", db_default="")
    fixed = VerbatimJSONField(null=True)  # The path and value of each input that an administrator has fixed.
    tool_revision = models.CharField(max_length=24, blank=True, default="", db_default="")  # Of an imported tool.
    # Of what its source's headers say of its user.
    identity_digest = models.CharField(max_length=24, blank=True, default="", db_default="")
    conversation = models.CharField(max_length=255, blank=True)
    project = models.CharField(max_length=255, blank=True)
    context_items = VerbatimJSONField(null=True)
    background = models.BooleanField("job", default=False)
    idempotency_key = models.CharField(max_length=255, blank=True)
    fingerprint = models.CharField(max_length=64)
    request_id = models.CharField(max_length=64, blank=True)
    traceparent = models.CharField(max_length=64, blank=True)  # With this, its runs join the request's trace.
    joinable = models.BooleanField(default=False)  # It has waited since it was made, so an identical request joins it.

    # Whether an MCP client has yet to get the outcome, and who waits for it. See `calls.repeating.listeners`.
    undelivered = models.BooleanField(default=False)
    listener = models.CharField(max_length=40, blank=True, default="", db_default="")
    listener_seen_at = models.DateTimeField(null=True)
    twin_number = models.PositiveIntegerField(null=True)  # Identical requests that miss each other's rows collide here.

    # Where it stands.
    status = models.CharField(max_length=24, choices=Status)
    version = models.PositiveIntegerField(default=0)  # Each change of status raises it.
    attempt = models.PositiveIntegerField(default=0)  # Each start of a run raises it.
    retries_used = models.PositiveSmallIntegerField(default=0)
    not_before = models.DateTimeField(null=True)  # The end of a retry's backoff.
    due_at = models.DateTimeField(null=True)  # When the sweeper looks at it next. Each heartbeat moves this later.
    expires_at = models.DateTimeField(null=True)
    blocked_on = VerbatimJSONField(null=True)  # While it is paused, this names the child that it waits for.
    memory = VerbatimJSONField(null=True)  # What a paused call needs in order to go on.
    provider = models.CharField(max_length=64, blank=True)  # Whose consent it last waited for.
    wanted_key = VerbatimJSONField(null=True)  # If it waited for the user's own key, the `label` and `help_url`.
    wanted_scopes = VerbatimJSONField(null=True)  # Those that its source asked for, beyond what its tool declares.

    # Whose approval it was last asked for, and what was decided. A new request clears the decision.
    approver = models.CharField(max_length=10, choices=Approver, blank=True)
    reviewer_group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="+", db_index=False)
    other_groups = models.TextField(blank=True, default="", db_default="")  # Rules may ask several, as in " 3 7 ".
    approved = models.BooleanField(null=True)
    basis = models.CharField(max_length=10, choices=Basis, blank=True)
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    decided_by_name = models.CharField(max_length=255, blank=True)
    decided_at = models.DateTimeField(null=True)
    reason = models.TextField(blank=True)
    decisions = VerbatimJSONField(null=True)  # All that people have made. See `calls.approving.decisions`.

    # What rules and approvers have done to it.
    rules = VerbatimJSONField(null=True)  # The names of those that have applied, watched ones too.
    demands = VerbatimJSONField(null=True)  # The approvals that it needs, if a rule asks for any.
    counted = VerbatimJSONField(null=True)  # What it has added to totals. See `calls.checking.totals`.
    edits = models.PositiveIntegerField(default=0, db_default=0)  # Each correction by an approver raises it.
    original_inputs = VerbatimJSONField(null=True)  # What `inputs` was before the first correction.
    corrections = VerbatimJSONField(null=True)  # Each corrected input, also of the calls that it has made.

    # What came of it, with secrets masked.
    settings_used = VerbatimJSONField(null=True)
    shaping = VerbatimJSONField(null=True)  # The tool's setting `result`, as it was when the call last began to run.
    progress = VerbatimJSONField(null=True)
    progress_count = models.PositiveIntegerField(default=0)
    progress_truncated = models.BooleanField(default=False)
    result = models.TextField(null=True)  # noqa: DJ001 - no result differs from an empty one
    truncated = models.BooleanField(default=False)
    whole_result = models.TextField(blank=True)  # Only when `result` is truncated.
    items = VerbatimJSONField(null=True)
    items_truncated = models.BooleanField(default=False, db_default=False)
    whole_items = VerbatimJSONField(null=True)  # Only when `items` is truncated.
    files = VerbatimJSONField(null=True)  # The id, name, media type and size of each file that the tool gave.
    stand_ins = VerbatimJSONField(null=True)  # What takes the place of a secret in all that. See `stand_ins.py`.
    source_reply = VerbatimJSONField(null=True)  # The status and useful headers that an imported tool was answered.
    short_fields = VerbatimJSONField(null=True)  # Those of an imported tool's long JSON result.
    job = models.TextField(blank=True)
    error_code = models.CharField(max_length=40, blank=True)
    error_message = models.TextField(blank=True)
    traceback = models.TextField(blank=True)

    timeline = VerbatimJSONField(default=list)  # An entry for each move. See `calls.timeline`.
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    objects = CallQuerySet.as_manager()

    class Meta:
        default_permissions = ("view",)
        permissions = (
            ("view_call_contents", "Can view the inputs, progress and results of calls"),
            ("cancel_call", "Can cancel any call"),
        )
        constraints = (
            models.CheckConstraint(
                condition=Q(status__in=UNFINISHED, finished_at=None, due_at__isnull=False)
                | Q(status__in=FINAL, finished_at__isnull=False, due_at=None),
                name="exulu_call_is_final_or_due",
            ),
            models.UniqueConstraint(
                fields=["user", "idempotency_key"], condition=Q(idempotency_key__gt=""), name="exulu_call_one_per_key"
            ),
            models.UniqueConstraint(fields=["fingerprint"], condition=Q(joinable=True), name="exulu_call_one_waiting"),
            models.UniqueConstraint(fields=["parent", "step"], condition=Q(step__gt=0), name="exulu_call_one_per_step"),
            models.UniqueConstraint(
                fields=["fingerprint", "twin_number"], condition=Q(undelivered=True), name="exulu_call_one_per_twin"
            ),
        )
        indexes = (
            models.Index(fields=["created_at"], name="exulu_call_created"),
            models.Index(fields=["user", "created_at"], name="exulu_call_user"),
            models.Index(fields=["due_at"], condition=Q(finished_at=None), name="exulu_call_due"),
            models.Index(fields=["user", "fingerprint"], condition=Q(finished_at=None), name="exulu_call_open"),
            models.Index(
                fields=["user", "conversation"], condition=Q(conversation__gt=""), name="exulu_call_conversation"
            ),
            models.Index(
                fields=["reviewer_group", "created_at"],
                condition=Q(reviewer_group__isnull=False),
                name="exulu_call_reviewer",
            ),
            models.Index(fields=["other_groups"], condition=Q(other_groups__gt=""), name="exulu_call_other_groups"),
            # These are the calls that didn't run as soon as they were made. A rule's `after` looks among them.
            models.Index(fields=["user", "finished_at"], condition=Q(version__gt=1), name="exulu_call_ran_later"),
            models.Index(fields=["parent"], condition=Q(parent__isnull=False), name="exulu_call_parent"),
            # These six serve the admin's search.
            models.Index(
                fields=["decided_by_name", "created_at"],
                condition=Q(approver=Approver.REVIEWER.value),
                name="exulu_call_decider",
            ),
            models.Index(fields=["created_at"], condition=DECIDED_BY_SEVERAL, name="exulu_call_several_deciders"),
            models.Index(fields=["error_code", "created_at"], condition=Q(error_code__gt=""), name="exulu_call_error"),
            models.Index(fields=["tool_id", "created_at"], name="exulu_call_tool"),
            models.Index(fields=["agent_id", "created_at"], name="exulu_call_agent"),
            models.Index(
                fields=["status", "created_at"],
                condition=Q(status__in=[status for status in FINAL if status != Status.SUCCEEDED]),
                name="exulu_call_unsuccessful",
            ),
            # Only deleting a user puts calls here.
            models.Index(fields=["created_at"], condition=Q(user=None, username__gt=""), name="exulu_call_orphaned"),
            # The pages of usage link to these.
            models.Index(fields=["created_at"], condition=Q(approver__gt=""), name="exulu_call_asked"),
            # For the daily totals.
            models.Index(fields=["finished_at"], condition=Q(finished_at__isnull=False), name="exulu_call_finished"),
        )

    def __str__(self) -> str:
        return f"{self.tool_id} call {self.id}"

    @property
    def is_final(self) -> bool:
        return self.status in FINAL

    @property
    def is_waiting(self) -> bool:
        """Whether it waits for a person."""
        return self.status in WAITING

    @property
    def groups_asked(self) -> list[int]:
        """The groups that are, or were, asked to review it."""
        first = [self.reviewer_group_id] if self.reviewer_group_id else []
        return [*first, *map(int, self.other_groups.split())]

    @property
    def revision(self) -> tuple[int, int]:
        """Grows with everything that a waiting client could want to hear of."""
        return self.version, self.progress_count

    @property
    def full_result(self) -> str | None:
        if self.truncated:
            return self.whole_result
        return self.result

    @property
    def full_items(self) -> Any:
        if self.items_truncated:
            return self.whole_items
        return self.items

    def snapshot(self) -> "Call":
        """The call as it stands now. A run keeps its object up to date from another thread, until it is final."""
        if self.is_final:
            return self
        return copy.copy(self)

    def has_lost_its_parent(self) -> bool:
        """Whether the call that made it has ended, or any call that it is a step of in turn. It asks the database."""
        parent = Call.objects.unfinished().only("parent", "step").filter(pk=str(self.parent_id)).first()
        return parent is None or (bool(parent.step) and parent.has_lost_its_parent())

    def real_inputs(self) -> Any:
        """The inputs with their secrets, while the call is unfinished. Raises `EncryptionKeyError`."""
        if not self.ciphertext:
            return self.inputs
        return plain_json.loads(encryption.decrypt(self.ciphertext, what=f"the secret inputs of the {self}"))


class Progress(models.Model):
    """One value that a tool yielded. A call's events are numbered from 1 with no gaps, across its retries."""

    call = models.ForeignKey(Call, models.CASCADE, related_name="events", db_index=False)
    number = models.PositiveIntegerField()
    data = VerbatimJSONField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["call", "number"], name="exulu_progress_numbered_once"),)

    def __str__(self) -> str:
        return f"Event {self.number} of {self.call_id}"
