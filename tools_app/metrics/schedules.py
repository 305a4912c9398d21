"""How the schedules stand, by what was last recorded of each."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import Exists, OuterRef
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily, Metric

from tools_app.models import Call, Occurrence, ScheduleState
from tools_app.models.schedule import BAD_ENDINGS

STATES = ("ok", "failed", "skipped", "refused", "stopped", "paused")


def gauges() -> Iterator[Metric]:
    has_failed = Exists(Call.objects.filter(pk=OuterRef("call_id"), status__in=BAD_ENDINGS))
    columns = ("due_at", "schedule__paused", "stopped_because", "latest__outcome")
    rows = list(ScheduleState.objects.values_list(*columns, has_failed))
    counts = Counter(_state(*facts) for _, *facts in rows)
    family = GaugeMetricFamily("exulu_schedules", "Schedules, by what came of their last due time.", labels=["state"])
    for state in STATES:
        family.add_metric([state], counts[state])
    yield family

    now = timezone.now()
    first = min([now, *(due_at for due_at, *_ in rows if due_at)])
    lag = (now - first).total_seconds()
    yield GaugeMetricFamily("exulu_schedule_lag_seconds", "Age of the oldest due time that is not taken up yet.", lag)


def _state(is_paused: bool, stopped_because: str, outcome: str | None, has_failed: bool) -> str:
    if stopped_because:
        return "stopped"
    if is_paused:
        return "paused"
    if outcome in (Occurrence.Outcome.SKIPPED, Occurrence.Outcome.REFUSED):
        return str(outcome)
    if has_failed:
        return "failed"
    return "ok"
