"""Counting each ended call once. A set of totals holds every call that ended up to its mark, and no other.

The daily totals and the totals of usage each have a mark. Usage came later, and starts from the oldest call that is
still kept, which the daily totals hold already.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import QuerySet, Subquery, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from tools_app.models import Call, TotalsMark, UsageMark
from tools_app.models.call import CallQuerySet

# A call's end is stamped before it is committed, and perhaps by another machine's clock. Counting stays this far
# behind, to miss none.
LAG = timedelta(minutes=1)
BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
TRIES = 3

Mark = type[TotalsMark] | type[UsageMark]
T = TypeVar("T")


def counted_until(mark: Mark) -> datetime:
    return mark.objects.values_list("counted_until", flat=True).first() or BEGINNING


def all_counted_until() -> datetime:
    daily, usage = (mark.objects.values_list("counted_until", flat=True) for mark in (TotalsMark, UsageMark))
    found: list[datetime] = list(daily.union(usage, all=True))
    if len(found) < 2:  # A mark is made with its first batch.
        return BEGINNING
    return min(found)


def next_to_count() -> datetime | None:
    """When the oldest call ended that isn't in all totals yet."""
    return _ends_after(all_counted_until()).first()


def roll_up(mark: Mark, size: int, count: Callable[[CallQuerySet], T], add: Callable[[T], None]) -> bool:
    """Count the next batch and add it, and return whether there was one. Many processes may try at once."""
    start = counted_until(mark)
    ends = _ends_after(start).filter(finished_at__lte=timezone.now() - LAG)
    end = ends[size - 1 : size].first() or ends.last()
    if end is None:
        return False
    counted = count(Call.objects.filter(finished_at__gt=start, finished_at__lte=end))
    if start == BEGINNING:
        mark.objects.get_or_create(pk=1, defaults={"counted_until": start})
    with transaction.atomic():
        # Whoever moves the mark owns the batch, and the mark's lock keeps the next batch out until this one is in.
        if mark.objects.filter(counted_until=start).update(counted_until=end):
            add(counted)
    return True


def read(mark: Mark, read_totals: Callable[[], T]) -> tuple[T, datetime]:
    """The totals, and until when they count. If a batch is added meanwhile, they are read again."""
    until = counted_until(mark)
    for _ in range(TRIES):
        stored = read_totals()
        before, until = until, counted_until(mark)
        if until == before:
            break
    return stored, until


def batch_after(start: datetime, size: int) -> CallQuerySet:
    """The first calls that ended after `start`, for a reader to add to the totals."""
    end = Coalesce(Subquery(_ends_after(start)[size - 1 : size]), Value(timezone.now()))
    return Call.objects.filter(finished_at__gt=start, finished_at__lte=end)


def is_batch_full(start: datetime, size: int) -> bool:
    return _ends_after(start)[size - 1 : size].exists()


def _ends_after(start: datetime) -> QuerySet[Call, Any]:
    return Call.objects.filter(finished_at__gt=start).order_by("finished_at").values_list("finished_at", flat=True)
