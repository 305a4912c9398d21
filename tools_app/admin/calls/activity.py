"""The last two weeks of calls, by day and by tool."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from django.utils import timezone

from tools_app import catalog
from tools_app.calls.upkeep import totals

DAYS = 14
RANKED = 5


@dataclass
class Tally:
    calls: int = 0
    failures: int = 0
    runs: int = 0
    run_time: timedelta = field(default_factory=timedelta)

    def add(self, calls: int, failures: int, runs: int, run_time: timedelta) -> None:
        self.calls += calls
        self.failures += failures
        self.runs += runs
        self.run_time += run_time

    @property
    def mean_time(self) -> timedelta:
        return self.run_time / (self.runs or 1)

    @property
    def percent_failed(self) -> float:
        return 100 * self.failures / (self.calls or 1)


def recent() -> dict[str, Any]:
    today = timezone.localdate(timezone=timezone.get_default_timezone())
    days = {today - timedelta(days=ago): Tally() for ago in reversed(range(DAYS))}
    tools: dict[str, Tally] = defaultdict(Tally)
    whole = Tally()
    by_day, by_tool, is_complete = totals.read(min(days), today)
    for day, *sums in by_day:
        days[day].add(*sums)
        whole.add(*sums)
    for tool_id, *sums in by_tool:
        tools[tool_id].add(*sums)
    return {
        "whole": whole,
        "query": f"day=ended&since={min(days)}&until={today}",  # It lists the calls that the figures count.
        "is_complete": is_complete,
        "slowest": _highest(tools, "mean_time"),
        "most_failing": _highest(tools, "failures"),
        **_chart(days),
    }


def _highest(tallies: dict[str, Tally], measure: str) -> list[tuple[str, str, Tally]]:
    ranked = sorted(tallies.items(), key=lambda each: getattr(each[1], measure), reverse=True)[:RANKED]
    tools = catalog.find_many(key for key, _ in ranked)
    return [(key, tools[key].name if key in tools else key, tally) for key, tally in ranked if getattr(tally, measure)]


def _chart(days: dict[date, Tally]) -> dict[str, Any]:
    """The chart's days and scale. Both the top of the scale and its middle are round numbers."""
    most = max(tally.calls for tally in days.values())
    size = 10 ** (len(str(most)) - 1)
    top = next(
        top for tenths in (12, 16, 20, 30, 40, 60, 80, 100) if (top := tenths * size // 10) >= most and top % 2 == 0
    )
    return {"days": list(days.items()), "first_day": min(days), "top": top, "middle": top // 2}
