"""Totals of ended calls, by day and by outcome. The sweeper adds them up, so that no call or reader pays for it."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Case, Count, F, QuerySet, Sum, When
from django.db.models.functions import TruncDate
from django.utils import timezone

from tools_app.models import Call, DailyTotal, OutcomeTotal, Status, TotalsMark
from tools_app.models.totals import BUCKETS_MS, LONGER, NEVER_RAN

BATCH = 10_000
# A call's end is stamped before it is committed, and perhaps by another machine's clock. Counting stays this far
# behind, to miss none.
LAG = timedelta(minutes=1)
BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
DAILY = ("day", "tool_id")
SUMS = ("calls", "failures", "runs", "run_time")

Group = dict[str, Any]


def counted_until() -> datetime:
    return TotalsMark.objects.values_list("counted_until", flat=True).first() or BEGINNING


def next_to_count() -> datetime | None:
    """When the oldest call ended that isn't in the totals yet."""
    return ends_after(counted_until()).first()


def roll_up() -> bool:
    """Add the next batch to the totals, and return whether there was one. Many processes may try at once."""
    start = counted_until()
    ends = ends_after(start).filter(finished_at__lte=timezone.now() - LAG)
    end = ends[BATCH - 1 : BATCH].first() or ends.last()
    if end is None:
        return False
    batch = _groups(start, end, bucket=_bucket())
    if start == BEGINNING:
        TotalsMark.objects.bulk_create([TotalsMark(counted_until=start)], ignore_conflicts=True)
    with transaction.atomic():
        # Whoever moves the mark owns the batch, and the mark's lock keeps the next batch out until this one is in.
        if TotalsMark.objects.filter(counted_until=start).update(counted_until=end):
            _add(DailyTotal, _with_failures(batch), DAILY, SUMS)
            _add(OutcomeTotal, batch, ("tool_id", "status", "bucket"), ("calls", "run_time"))
    return True


def not_yet_counted(start: datetime) -> tuple[list[DailyTotal], bool]:
    """Unsaved totals for up to one batch of the calls that ended after `start`, and whether there were no more."""
    end = ends_after(start)[BATCH - 1 : BATCH].first()
    groups = _with_failures(_groups(start, end or timezone.now()))
    return [DailyTotal(**total) for total in _merged(groups, DAILY, SUMS)], end is None


def ends_after(start: datetime) -> QuerySet[Call, Any]:
    return Call.objects.filter(finished_at__gt=start).order_by("finished_at").values_list("finished_at", flat=True)


def _groups(start: datetime, end: datetime, **keys: Case) -> list[Group]:
    day = TruncDate("finished_at", tzinfo=timezone.get_default_timezone())
    groups = (
        Call.objects.filter(finished_at__gt=start, finished_at__lte=end)
        .alias(took=F("finished_at") - F("started_at"))
        .values("tool_id", "status", day=day, **keys)
        .annotate(calls=Count("*"), runs=Count("started_at"), run_time=Sum("took", default=timedelta()))
    )
    # Two machines' clocks can put an end before its start, and a total must never shrink.
    return [{**group, "run_time": max(group["run_time"], timedelta())} for group in groups]


def _bucket() -> Case:
    fits = (When(took__lte=timedelta(milliseconds=bucket), then=bucket) for bucket in BUCKETS_MS)
    return Case(When(started_at=None, then=NEVER_RAN), *fits, default=LONGER)


def _with_failures(groups: list[Group]) -> list[Group]:
    return [{**group, "failures": group["calls"] if group["status"] == Status.FAILED else 0} for group in groups]


def _merged(groups: Iterable[Group], keys: Sequence[str], sums: Sequence[str]) -> list[Group]:
    merged: dict[tuple[Any, ...], Group] = {}
    for group in groups:
        key = tuple(group[name] for name in keys)
        earlier = merged.get(key)
        if earlier:
            earlier.update({name: earlier[name] + group[name] for name in sums})
        else:
            merged[key] = {name: group[name] for name in (*keys, *sums)}
    return list(merged.values())


def _add(model: Any, groups: list[Group], keys: Sequence[str], sums: Sequence[str]) -> None:
    touched = {tuple(group[name] for name in keys) for group in groups}
    near = model.objects.filter(**{f"{name}__in": {group[name] for group in groups} for name in keys})
    stored = [row for row in near.values(*keys, *sums) if tuple(row[name] for name in keys) in touched]
    rows = [model(**total) for total in _merged([*stored, *groups], keys, sums)]
    model.objects.bulk_create(rows, update_conflicts=True, update_fields=sums, unique_fields=keys)
