"""Reads the totals of usage, together with the calls that the sweeper has yet to count."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Sum

from tools_app.admin.usage.scope import Scope
from tools_app.calls.upkeep import marks, totals
from tools_app.calls.usage import buckets, ended
from tools_app.calls.usage.ledger import Figure
from tools_app.models import UsageMark, UsageTotal
from tools_app.models.usage import Answer, Measure

ENOUGH_APPROVALS = 10


class Spread(NamedTuple):
    median: Any
    p95: Any


class Tally:
    """The figures of one day, one tool or the like, by measure and key."""

    def __init__(self) -> None:
        self.figures: dict[str, dict[str, Figure]] = defaultdict(lambda: defaultdict(Figure))
        self.daily: Counter[str] = Counter()  # The `calls` and `failures` that the daily totals know of.

    def include(self, other: "Tally") -> None:
        for measure, figures in other.figures.items():
            for key, figure in figures.items():
                self.figures[measure][key].add(figure.count, figure.amount)
        self.daily.update(calls=other.calls, failures=other.failures)

    def counts(self, measure: Measure) -> dict[str, int]:
        """By key, with the highest first."""
        ranked = sorted(self.figures[measure].items(), key=lambda each: (-each[1].count, each[0]))
        return {key: figure.count for key, figure in ranked}

    def count(self, measure: Measure, key: str | None = None) -> int:
        return sum(figure.count for name, figure in self.figures[measure].items() if key in (None, name))

    @property
    def calls(self) -> int:
        return max(self.daily["calls"], self.count(Measure.OUTCOME))

    @property
    def calls_without_details(self) -> int:
        return self.calls - self.count(Measure.OUTCOME)

    @property
    def failures(self) -> int:
        return max(self.daily["failures"], self.count(Measure.OUTCOME, "failed"))

    @property
    def refusals(self) -> int:
        return self.count(Measure.REFUSAL)

    @property
    def answers(self) -> dict[str, int]:
        return {answer.value: self.count(Measure.ANSWER, answer) for answer in Answer}

    @property
    def asked(self) -> int:
        return self.count(Measure.ANSWER)

    @property
    def is_always_approved(self) -> bool:
        answers = self.answers
        return answers[Answer.APPROVED] >= ENOUGH_APPROVALS and not (answers["denied"] or answers["corrected"])

    @property
    def tokens(self) -> dict[str, int]:
        return {kind: figure.amount for kind, figure in self.figures[Measure.TOKENS].items()}

    @property
    def time(self) -> Spread | None:
        return self._durations(Measure.TIME)

    @property
    def wait(self) -> Spread | None:
        return self._durations(Measure.WAIT)

    @property
    def size(self) -> Spread | None:
        return self.spread(Measure.SIZE)

    def spread(self, measure: Measure) -> Spread | None:
        figures = self.figures[measure]
        if not figures:
            return None
        return Spread(buckets.percentile(figures, 50), buckets.percentile(figures, 95))

    def _durations(self, measure: Measure) -> Spread | None:
        spread = self.spread(measure)
        if spread is None:
            return None
        return Spread(*(timedelta(microseconds=each) for each in spread))


Tallies = defaultdict[Any, Tally]


@dataclass(frozen=True)
class Reading:
    """A tally for each day, each tool, each agent, and each tool on each agent, of the measures that were asked for."""

    days: Tallies
    tools: Tallies
    agents: Tallies
    pairs: Tallies
    is_complete: bool


_COLUMNS = {"days": ("day",), "tools": ("tool_id",), "agents": ("agent_id",), "pairs": ("tool_id", "agent_id")}


def read(scope: Scope, wanted: Mapping[str, Collection[Measure]]) -> Reading:
    """`wanted` has the measures for each part of the reading."""
    parts: dict[str, Tallies] = {part: defaultdict(Tally) for part in _COLUMNS}
    is_complete = True
    if not scope.agent_id:
        is_complete = _add_daily_totals(scope, parts["days"], parts["tools"])
    stored, mark = marks.read(UsageMark, lambda: _stored(scope, wanted))
    latest, has_all = ended.not_yet_counted(mark, **scope.only)
    for part, rows in stored.items():
        for place, figure in latest.items():
            if place.measure in wanted[part] and scope.since <= place.day <= scope.until:
                group = (getattr(place, column) for column in _COLUMNS[part])
                rows.append((*group, place.measure, place.key, figure.count, figure.amount))
        for *names, measure, key, count, amount in rows:
            name = tuple(names) if part == "pairs" else names[0]
            parts[part][name].figures[measure][key].add(count, amount)
    return Reading(**parts, is_complete=is_complete and has_all)


def _stored(scope: Scope, wanted: Mapping[str, Collection[Measure]]) -> dict[str, list[Any]]:
    rows = UsageTotal.objects.filter(day__range=(scope.since, scope.until), **scope.only)
    stored = {}
    for part, measures in wanted.items():
        groups = rows.filter(measure__in=measures).values_list(*_COLUMNS[part], "measure", "key")
        stored[part] = list(groups.annotate(Sum("count"), Sum("amount")))
    return stored


def _add_daily_totals(scope: Scope, days: Tallies, tools: Tallies) -> bool:
    """They know no agents, but they hold calls that were deleted before usage was counted. Says if they had all."""
    period = totals.read(scope.since, scope.until, scope.tool_id)
    for tallies, sums in (days, period.by_day), (tools, period.by_tool):
        for name, calls, failures, *_ in sums:
            tallies[name].daily.update(calls=calls, failures=failures)
    return period.is_complete
