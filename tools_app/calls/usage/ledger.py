"""Adds to the totals of usage. Any number of processes may do so at once."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from django.db import connection, transaction
from django.utils import timezone

from tools_app.models import UsageTotal
from tools_app.models.usage import ALL_TIME, NOBODY, Measure

APPROVERS = (Measure.APPROVED_BY, Measure.DENIED_BY)
IN_METRICS = (Measure.FAILURE, Measure.ANSWER, Measure.WAIT, Measure.REFUSAL, Measure.FIELD, Measure.TOKENS)
ROWS_IN_A_STATEMENT = 100

# The ORM can't add to a row that it may have to insert.
_ADD = f"""
    INSERT INTO {UsageTotal._meta.db_table} AS kept (measure, day, tool_id, agent_id, key, count, amount) VALUES {{}}
    ON CONFLICT (measure, day, tool_id, agent_id, key)
    DO UPDATE SET count = kept.count + excluded.count, amount = kept.amount + excluded.amount
"""


class Place(NamedTuple):
    """It names one row."""

    measure: str
    day: date
    tool_id: str
    agent_id: str
    key: str


@dataclass(slots=True)
class Figure:
    count: int = 0
    amount: int = 0

    def add(self, count: int = 1, amount: int = 0) -> None:
        self.count += count
        self.amount += amount


Figures = defaultdict[Place, Figure]


def today() -> date:
    return timezone.localdate(timezone=timezone.get_default_timezone())


def add(figures: Figures) -> None:
    # Everybody locks rows in the same order.
    rows = sorted(_with_all_time(figures).items())
    with connection.cursor() as cursor:
        for start in range(0, len(rows), ROWS_IN_A_STATEMENT):
            batch = rows[start : start + ROWS_IN_A_STATEMENT]
            values: list[str | int] = []
            for (measure, day, *names), figure in batch:
                values += [str(measure), day.isoformat(), *map(str, names), figure.count, figure.amount]
            cursor.execute(_ADD.format(", ".join(["(%s, %s, %s, %s, %s, %s, %s)"] * len(batch))), values)


@transaction.atomic
def forget_approver(user_key: object) -> None:
    """Their decisions still count, as nobody's."""
    theirs = list(UsageTotal.objects.select_for_update().filter(measure__in=APPROVERS, key=str(user_key)))
    figures: Figures = defaultdict(Figure)
    for row in theirs:
        figures[Place(row.measure, row.day, row.tool_id, row.agent_id, NOBODY)].add(row.count)
        row.delete()
    add(figures)


def _with_all_time(figures: Figures) -> Figures:
    """The metrics count tokens by agent, and the rest by tool."""
    rows = figures.copy()
    for place, figure in figures.items():
        if place.measure == Measure.TOKENS:
            rows[place._replace(day=ALL_TIME)].add(figure.count, figure.amount)
        elif place.measure in IN_METRICS:
            rows[place._replace(day=ALL_TIME, agent_id="")].add(figure.count, figure.amount)
    return rows
