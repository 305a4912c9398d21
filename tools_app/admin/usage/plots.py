"""Bar plots over a period. Each bar has two values, and the second is drawn over the first."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.template.defaultfilters import date as format_date
from django.template.defaultfilters import floatformat

from tools_app.admin.common import durations
from tools_app.admin.usage.reading import Tallies, Tally
from tools_app.admin.usage.scope import Scope
from tools_app.models.usage import Measure

MAX_BARS = 31
HEIGHT = 1000
LEAST_HEIGHT = 15  # So that a small value can be told from none.


@dataclass(frozen=True)
class Bar:
    label: str
    url: str
    values: list[str]  # It is empty if nothing happened.
    heights: list[int]


@dataclass(frozen=True)
class Plot:
    legend: tuple[str, str]
    is_bad: bool  # Whether the second value counts trouble.
    scale: list[str]
    bars: list[Bar]


class Plotter:
    """In a long period, a bar stands for several days."""

    def __init__(self, scope: Scope, days: Tallies, *, sees_refusals: bool) -> None:
        self.sees_refusals = sees_refusals
        self.spans: list[tuple[Scope, Tally]] = []
        self.whole = Tally()
        width = math.ceil(scope.days / MAX_BARS)
        for end in reversed(range(0, scope.days, width)):
            until = scope.until - timedelta(days=end)
            span = scope.but(since=max(until - timedelta(days=width - 1), scope.since), until=until)
            tally = Tally()
            for day in range(span.days):
                tally.include(days[span.since + timedelta(days=day)])
            self.spans.append((span, tally))
            self.whole.include(tally)

    def plots(self) -> dict[str, Plot | None]:
        return {
            "calls": self._plot(("Calls", "Failed"), lambda each: (each.calls, each.failures), is_bad=True),
            "time": self._spread(Measure.TIME, Scope.calls_url, _duration),
            "size": self._spread(Measure.SIZE, lambda span: span.calls_url(status="succeeded"), _number),
            "refusals": self._plot(("Refusals", "Invalid inputs"), _refusals, self._refusals_url, is_bad=True),
            "approvals": self._plot(("Asked", "Denied"), _approvals, _approvals_url, is_bad=True),
            "tokens": self._plot(("Tokens", "Of them output"), _tokens),
        }

    def _refusals_url(self, span: Scope) -> str:
        return span.refusals_url() if self.sees_refusals else ""

    def _spread(self, measure: Measure, link: Callable[[Scope], str], words: Callable[[int], str]) -> Plot | None:
        def values(tally: Tally) -> tuple[int, int]:
            median, p95 = tally.spread(measure) or (0, 0)
            return p95, median

        return self._plot(("95th percentile", "Median"), values, link, words)

    def _plot(
        self,
        legend: tuple[str, str],
        values: Callable[[Tally], tuple[int, int]],
        link: Callable[[Scope], str] = Scope.calls_url,
        words: Callable[[int], str] | None = None,
        *,
        is_bad: bool = False,
    ) -> Plot | None:
        words = words or _number
        pairs = [values(tally) for _, tally in self.spans]
        most = max(first for first, _ in pairs)
        if not most:
            return None
        top = _round_up(most)
        bars = []
        for (span, _), pair in zip(self.spans, pairs, strict=True):
            if pair[0]:
                heights = [value and max(HEIGHT * value // top, LEAST_HEIGHT) for value in pair]
                bars.append(Bar(_label(span), link(span), [words(value) for value in pair], heights))
            else:
                bars.append(Bar(_label(span), "", [], []))
        return Plot(legend, is_bad, [words(top), words(top // 2), "0"], bars)


def _refusals(tally: Tally) -> tuple[int, int]:
    return tally.refusals, tally.count(Measure.REFUSAL, "invalid_inputs")


def _approvals(tally: Tally) -> tuple[int, int]:
    return tally.asked, tally.answers["denied"]


def _approvals_url(span: Scope) -> str:
    return span.calls_url(status="asked")


def _tokens(tally: Tally) -> tuple[int, int]:
    return sum(tally.tokens.values()), tally.tokens.get("output", 0)


def _round_up(most: int) -> int:
    """A round number whose half is round too."""
    size: int = 10 ** (len(str(most)) - 1)
    return next(step * size for step in (2, 4, 6, 8, 10) if step * size >= most)


def _label(span: Scope) -> str:
    days = dict.fromkeys(format_date(day, "j M") for day in (span.since, span.until))
    return " to ".join(days)


def _number(value: int) -> str:
    return floatformat(value, "0g")


def _duration(microseconds: int) -> str:
    return durations.in_words(timedelta(microseconds=microseconds))
