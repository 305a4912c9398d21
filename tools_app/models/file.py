import uuid
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from tools_app.models.application import ApplicationUser
from tools_app.models.call import Call
from tools_app.models.fields import User


class FileQuerySet(models.QuerySet["StoredFile"]):
    def of(self, user: User | None) -> "FileQuerySet":
        """The user's files. With no user, those of calls that the developer's code made for nobody.

        A token that is for one agent reaches only what was stored with such a token, or that this agent's calls use.
        """
        agent_id = ApplicationUser.only_agent_of(user)
        if agent_id:
            uses = FileUse.objects.filter(file=models.OuterRef("pk"), call__agent_id=agent_id)
            return self.filter(models.Q(agent_id=agent_id) | models.Exists(uses), owner=user)
        if user:
            return self.filter(owner=user)
        return self.filter(owner=None, had_owner=False)

    def whole(self) -> "FileQuerySet":
        return self.filter(is_whole=True)


class StoredFile(models.Model):
    """A file whose content is in the storage. The row is there before the content is written, and until it is gone."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False)
    had_owner = models.BooleanField()  # A deleted user's files stay with the record of their calls.
    # The agent of the token that stored it, if that was for one alone.
    agent_id = models.CharField(max_length=64, blank=True, default="", db_default="")
    name = models.CharField(max_length=255)
    media_type = models.CharField(max_length=255)
    size = models.BigIntegerField()
    sha256 = models.CharField(max_length=64)
    is_whole = models.BooleanField(default=False)  # It is false while the content is being written or deleted.
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True)  # Then the sweeper deletes it, unless a call or a chat uses it.

    objects = FileQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = (
            models.Index(fields=["owner", "sha256", "created_at"], name="exulu_file_same"),
            models.Index(fields=["owner", "created_at"], name="exulu_file_newest"),
            models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="exulu_file_due"),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def described(self) -> dict[str, Any]:
        return {"id": str(self.pk), "name": self.name, "media_type": self.media_type, "size": self.size}


class FileTotal(models.Model):
    """What one user's files count for. See `files.allowance`."""

    owner = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    bytes = models.BigIntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"The files of user {self.owner_id}"


class FileUse(models.Model):
    """A call took or gave this file, which therefore stays for as long as the call is on record."""

    # A file may be deleted while a call is being written, and that must not make the writing fail.
    file = models.ForeignKey(StoredFile, models.CASCADE, related_name="uses", db_constraint=False)
    call = models.ForeignKey(Call, models.CASCADE, related_name="file_uses", db_constraint=False, db_index=False)
    is_input = models.BooleanField()

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["call", "file", "is_input"], name="exulu_file_used_once"),)

    def __str__(self) -> str:
        return f"File {self.file_id} of call {self.call_id}"
