"""Storing, finding and deleting files.

A file's row is written before its content and deleted after it. So whatever a crash leaves in the storage has a row,
by which the sweeper finds it.
"""

import contextlib
import functools
import threading
import time
import uuid
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from tools_app.definition import config
from tools_app.definition.config import page_url
from tools_app.definition.errors import Conflict, Refusal, TooLarge
from tools_app.definition.file import File
from tools_app.files import allowance, storage
from tools_app.models import ApplicationUser, Conversation, FileUse, StoredFile
from tools_app.models.call import UNFINISHED
from tools_app.models.fields import User
from tools_app.runtime import database, threads

KEPT_UNUSED = timedelta(days=1)
KEPT_UNFINISHED = timedelta(hours=1)

_pruning = threading.Lock()


def save(file: File, owner: User | None, *, name: str | None = None) -> StoredFile:
    """Store the file, or raise `Refusal` and keep nothing."""
    require_room(owner, file.size)
    facts = {"name": name or file.name, "media_type": file.media_type, "size": file.size, "sha256": file.sha256}
    facts["agent_id"] = ApplicationUser.only_agent_of(owner)
    with transaction.atomic():
        if owner:
            allowance.take(owner.pk, file.size)
        row = StoredFile.objects.create(
            owner=owner, had_owner=owner is not None, due_at=timezone.now() + KEPT_UNFINISHED, **facts
        )
    try:
        database.release()
        with file.open() as content:
            storage.write(row.pk, content)
    except Refusal:
        delete(row)
        raise
    untouched = StoredFile.objects.filter(pk=row.pk, due_at=row.due_at)  # Deleting begins by changing `due_at`.
    row.is_whole, row.due_at = True, timezone.now() + KEPT_UNUSED
    if not untouched.update(is_whole=row.is_whole, due_at=row.due_at):
        storage.delete(row.pk)
        raise Conflict("The file was deleted while it was being stored.")
    return row


def save_once(file: File, owner: User | None) -> StoredFile:
    """For content that comes inside a request, which its client may well send again."""
    same = StoredFile.objects.of(owner).whole().filter(sha256=file.sha256, name=file.name, media_type=file.media_type)
    row = same.order_by("created_at").first()
    if row and same.filter(pk=row.pk).update(due_at=timezone.now() + KEPT_UNUSED):
        return row
    return save(file, owner)


def require_room(owner: User | None, size: int) -> None:
    storage.current()
    limit = config.current().max_file_bytes
    if size > limit:
        raise TooLarge(f"The file is over the limit of {limit:,} bytes.")
    if owner:
        allowance.require_room(owner.pk, size)


def own(ids: Iterable[str], owner: User | None) -> dict[str, StoredFile]:
    """Those of the ids that are the owner's files."""
    return {str(row.pk): row for row in StoredFile.objects.of(owner).whole().filter(pk__in=list(filter(_is_id, ids)))}


def _is_id(text: str) -> bool:
    with contextlib.suppress(ValueError):
        return str(uuid.UUID(text)) == text
    return False


def as_file(described: Mapping[str, Any]) -> File:
    return File.stored(described, functools.partial(storage.open_seekable, described["id"]))


def as_json(described: Mapping[str, Any]) -> dict[str, Any]:
    return {**described, "url": page_url("file", described["id"])}


def delete(row: StoredFile) -> bool:
    """Nobody can get the file from now on. If the storage fails, this returns False, and the sweeper tries again."""
    StoredFile.objects.filter(pk=row.pk).update(is_whole=False, due_at=timezone.now() + KEPT_UNFINISHED)
    database.release()
    try:
        storage.delete(row.pk)
    except Refusal:
        return False
    with transaction.atomic():
        _, deleted = StoredFile.objects.filter(pk=row.pk).delete()
        if deleted.get(StoredFile._meta.label) and row.owner_id:
            allowance.give_back(row.owner_id, row.size)
    return True


def delete_unless_needed(row: StoredFile) -> None:
    """Raises `Conflict` while an unfinished call takes or gives the file, itself or in one of its steps."""
    as_a_step = Q(call__step__gt=0, call__parent__status__in=UNFINISHED)
    needs = FileUse.objects.filter(Q(call__status__in=UNFINISHED) | as_a_step, file=row.pk)
    if not StoredFile.objects.filter(~Exists(needs), pk=row.pk).update(is_whole=False, due_at=timezone.now()):
        call_id = needs.values_list("call", flat=True).first()
        raise Conflict(f"The call {call_id} uses this file, and its work is unfinished.", code="file_in_use")
    delete(row)


def let_go(call_ids: Iterable[object]) -> None:
    """These calls are about to be deleted, so the sweeper must look at their files."""
    StoredFile.objects.filter(uses__call__in=list(call_ids)).whole().update(due_at=timezone.now())


def prune_in_background(seconds: float) -> None:
    """`prune` on a thread of its own, one at a time, so that a storage that hangs holds up nothing else."""

    def work() -> None:
        try:
            prune(seconds)
        finally:
            _pruning.release()

    if StoredFile.objects.filter(due_at__lte=timezone.now()).exists() and _pruning.acquire(blocking=False):
        try:
            threads.in_background(work)
        except RuntimeError:  # The system has no thread to spare.
            _pruning.release()
            raise


def prune(seconds: float) -> int:
    """Delete the files that are due and that no call or conversation uses, for about that long. Returns how many."""
    deadline, deleted = time.monotonic() + seconds, 0
    due = StoredFile.objects.filter(due_at__lte=timezone.now())
    is_attached = Exists(Conversation.files.through.objects.filter(storedfile=OuterRef("pk")))
    is_used = Exists(FileUse.objects.filter(file=OuterRef("pk"))) | is_attached
    for row in due.order_by("due_at")[:500]:
        # Each step is one conditional statement, so a file that has just been used again stays.
        unchanged = due.filter(pk=row.pk, due_at=row.due_at)
        if not unchanged.filter(~is_used | Q(is_whole=False)).update(is_whole=False):
            unchanged.whole().filter(is_used).update(due_at=None)
            continue
        if not delete(row):
            break
        deleted += 1
        if time.monotonic() > deadline:
            break
    return deleted
