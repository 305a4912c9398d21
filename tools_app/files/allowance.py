"""How much each user stores. A running total keeps that quick, however many files they have.

It changes in the same transaction as a file's row. A total that is missing is counted from the rows.
"""

from typing import Any

from django.db import transaction
from django.db.models import Count, F, Sum

from tools_app.definition import config
from tools_app.definition.errors import TooLarge
from tools_app.models import FileTotal, StoredFile

LEAST_BYTES = 1024  # Each file counts for this much more than its size, so that the number of empty ones is bounded.


def require_room(owner_id: Any, size: int) -> None:
    held = FileTotal.objects.filter(pk=owner_id).values_list("bytes", flat=True).first()
    if held is None:
        held = recount(owner_id)
    if held > _most_before(size):
        raise _full()


def take(owner_id: Any, size: int) -> None:
    """Count a new file, or raise `TooLarge`. Of several uploads at the same moment, only those that fit get through."""
    fitting = FileTotal.objects.filter(pk=owner_id, bytes__lte=_most_before(size))
    if not fitting.update(bytes=F("bytes") + size + LEAST_BYTES):
        raise _full()


def give_back(owner_id: Any, size: int) -> None:
    FileTotal.objects.filter(pk=owner_id).update(bytes=F("bytes") - size - LEAST_BYTES)


@transaction.atomic
def recount(owner_id: Any) -> int:
    total, _ = FileTotal.objects.select_for_update().get_or_create(pk=owner_id)
    held = StoredFile.objects.filter(owner=total.pk).aggregate(bytes=Sum("size", default=0), count=Count("pk"))
    total.bytes = held["bytes"] + held["count"] * LEAST_BYTES
    total.save()
    return int(total.bytes)


def _most_before(size: int) -> int:
    return config.current().max_user_file_bytes - size - LEAST_BYTES


def _full() -> TooLarge:
    limit = config.current().max_user_file_bytes
    detail = f"A user may store {limit:,} bytes of files, and this one doesn't fit. Delete some first."
    return TooLarge(detail, code="storage_quota")
