"""The whole deployment's figures. They come from the database, so every process gives the same ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import accumulate

from django.db.models import Count, Min, Q
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry

from tools_app import catalog
from tools_app.calls import timing
from tools_app.calls.upkeep import marks
from tools_app.metrics import schedules, usage
from tools_app.models import Call, OutcomeTotal, Status, Worker
from tools_app.models.call import FINAL, UNFINISHED
from tools_app.models.totals import BUCKETS_MS, LONGER, NEVER_RAN

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def text() -> bytes:
    registry = CollectorRegistry()
    registry.register(_Database())
    return generate_latest(registry)


class _Database(Collector):
    def collect(self) -> Iterator[Metric]:
        # This reads only what the sweeper has added up, and in one statement, so that no counter can go down.
        ended = list(OutcomeTotal.objects.all())
        yield _calls(ended)
        yield _durations(ended)
        yield from usage.collect()
        yield from _unfinished()
        yield from schedules.gauges()
        yield GaugeMetricFamily("exulu_workers", "Workers that show signs of life.", Worker.objects.alive().count())
        yield GaugeMetricFamily(
            "exulu_totals_lag_seconds",
            "Age of the oldest ending that is not counted yet.",
            _age(marks.next_to_count()),
        )


def _calls(ended: list[OutcomeTotal]) -> Metric:
    # A series that starts at zero lets Prometheus see a tool's first failure as an increase.
    counts = Counter({(tool_id, status.value): 0 for tool_id in catalog.in_code() for status in FINAL})
    for total in ended:
        counts[total.tool_id, total.status] += total.calls
    family = CounterMetricFamily("exulu_calls", "Calls that have ended.", labels=["tool", "outcome"])
    for labels, count in sorted(counts.items()):
        family.add_metric(labels, count)
    return family


def _durations(ended: list[OutcomeTotal]) -> Metric:
    by_tool = defaultdict(list)
    for total in ended:
        if total.bucket != NEVER_RAN:
            by_tool[total.tool_id].append(total)
    family = HistogramMetricFamily("exulu_call_duration_seconds", "From a call's start to its end.", labels=["tool"])
    bounds = [*(str(bucket / 1000) for bucket in BUCKETS_MS), "+Inf"]
    for tool_id, ran in sorted(by_tool.items()):
        counts = (sum(total.calls for total in ran if total.bucket == bucket) for bucket in (*BUCKETS_MS, LONGER))
        # A sum of floats would vary with the order of the rows.
        microseconds = sum(total.run_time // total.run_time.resolution for total in ran)
        family.add_metric([tool_id], list(zip(bounds, accumulate(counts), strict=True)), microseconds / 1e6)
    return family


def _unfinished() -> Iterator[Metric]:
    is_ready = Q(status=Status.QUEUED, blocked_on__isnull=True) & (
        Q(not_before=None) | Q(not_before__lte=timezone.now())
    )
    found = Call.objects.unfinished().aggregate(
        first_to_expire=Min("expires_at", filter=is_ready),
        **{status.value: Count("status", filter=Q(status=status)) for status in UNFINISHED},
    )
    family = GaugeMetricFamily("exulu_unfinished_calls", "Calls that wait, are queued or run.", labels=["status"])
    for status in UNFINISHED:
        family.add_metric([status.value], found[status.value])
    yield family
    # A call expires a fixed time after it joins the queue. Its creation would count a wait for approval too.
    queued_at = found["first_to_expire"] and found["first_to_expire"] - timing.LONGEST_WAIT
    yield GaugeMetricFamily("exulu_queue_age_seconds", "Time in the queue of the call longest there.", _age(queued_at))


def _age(moment: datetime | None) -> float:
    if moment:
        return max((timezone.now() - moment).total_seconds(), 0)
    return 0
