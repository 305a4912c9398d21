"""Totals of ended calls, by day and by outcome. The sweeper adds them up, so that no call or reader pays for it."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Case, Count, DateField, F, Sum, Value, When
from django.db.models.functions import TruncDate
from django.utils import timezone

from tools_app.calls.upkeep import marks
from tools_app.models import DailyTotal, OutcomeTotal, Status, TotalsMark
from tools_app.models.call import CallQuerySet
from tools_app.models.totals import BUCKETS_MS, LONGER, NEVER_RAN

BATCH = 10_000
DAILY = ("day", "tool_id")
SUMS = ("calls", "failures", "runs", "run_time")

Group = dict[str, Any]


class Period(NamedTuple):
    """Each row is a day or a tool's id, and then the `SUMS`. Several rows may be about the same one."""

    by_day: list[tuple[Any, ...]]
    by_tool: list[tuple[Any, ...]]
    is_complete: bool


def roll_up() -> bool:
    """Add the next batch to the totals, and return whether there was one."""
    return marks.roll_up(TotalsMark, BATCH, lambda calls: _groups(calls, bucket=_bucket()), _add_batch)


def read(since: date, until: date, tool_id: str = "") -> Period:
    """The totals of these days, together with the calls that the sweeper has yet to count."""
    rows = DailyTotal.objects.filter(day__range=(since, until))
    if tool_id:
        rows = rows.filter(tool_id=tool_id)
    sums = [Sum(name) for name in SUMS]
    of_days = rows.values_list("day", Value("")).annotate(*sums)
    of_tools = rows.values_list(Value(None, DateField()), "tool_id").annotate(*sums)
    found, mark = marks.read(TotalsMark, lambda: list(of_days.union(of_tools, all=True)))
    latest, is_complete = not_yet_counted(mark)
    for total in latest:
        if since <= total.day <= until and tool_id in ("", total.tool_id):
            found.append(tuple(getattr(total, name) for name in (*DAILY, *SUMS)))
    by_day = [(day, *figures) for day, _, *figures in found if day]
    by_tool = [(tool, *figures) for _, tool, *figures in found if tool]
    return Period(by_day, by_tool, is_complete)


def not_yet_counted(start: datetime) -> tuple[list[DailyTotal], bool]:
    """Unsaved totals for up to one batch of the calls that ended after `start`, and whether there were no more."""
    groups = _with_failures(_groups(marks.batch_after(start, BATCH)))
    found = [DailyTotal(**total) for total in _merged(groups, DAILY, SUMS)]
    return found, sum(total.calls for total in found) < BATCH


def _groups(calls: CallQuerySet, **keys: Case) -> list[Group]:
    day = TruncDate("finished_at", tzinfo=timezone.get_default_timezone())
    groups = (
        calls.alias(took=F("finished_at") - F("started_at"))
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


def _add_batch(groups: list[Group]) -> None:
    _add(DailyTotal, _with_failures(groups), DAILY, SUMS)
    _add(OutcomeTotal, groups, ("tool_id", "status", "bucket"), ("calls", "run_time"))


def _add(model: Any, groups: list[Group], keys: Sequence[str], sums: Sequence[str]) -> None:
    touched = {tuple(group[name] for name in keys) for group in groups}
    near = model.objects.filter(**{f"{name}__in": {group[name] for group in groups} for name in keys})
    stored = [row for row in near.values(*keys, *sums) if tuple(row[name] for name in keys) in touched]
    rows = [model(**total) for total in _merged([*stored, *groups], keys, sums)]
    model.objects.bulk_create(rows, update_conflicts=True, update_fields=sums, unique_fields=keys)
