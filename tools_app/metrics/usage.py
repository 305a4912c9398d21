"""Failures, refusals, approvals and tokens, from the totals of usage."""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, Metric, SummaryMetricFamily

from tools_app.calls.usage.ledger import IN_METRICS, Figure
from tools_app.models import UsageTotal
from tools_app.models.usage import ALL_TIME, Measure

_BY_TOOL = (
    (Measure.FAILURE, "exulu_failures", "Calls that have failed.", "code"),
    (Measure.REFUSAL, "exulu_refusals", "Requests that made no call.", "code"),
    (Measure.FIELD, "exulu_invalid_inputs", "Refusals in which this input was invalid.", "field"),
    (Measure.ANSWER, "exulu_approvals", "What came of asking a person for approval.", "answer"),
)


def collect() -> Iterator[Metric]:
    rows = defaultdict(list)
    for row in UsageTotal.objects.filter(measure__in=IN_METRICS, day=ALL_TIME).order_by("tool_id", "agent_id", "key"):
        rows[row.measure].append(row)
    for measure, name, meaning, label in _BY_TOOL:
        family = CounterMetricFamily(name, meaning, labels=["tool", label])
        for row in rows[measure]:
            family.add_metric([row.tool_id, row.key], row.count)
        yield family
    yield _waits(rows[Measure.WAIT])
    tokens = CounterMetricFamily("exulu_model_tokens", "Tokens of agents' own models.", labels=["agent", "kind"])
    for row in rows[Measure.TOKENS]:
        tokens.add_metric([row.agent_id, row.key], row.amount)
    yield tokens


def _waits(rows: list[UsageTotal]) -> Metric:
    by_tool: dict[str, Figure] = defaultdict(Figure)
    for row in rows:
        by_tool[row.tool_id].add(row.count, row.amount)
    family = SummaryMetricFamily("exulu_approval_wait_seconds", "Until a person decided.", labels=["tool"])
    for tool_id, figure in by_tool.items():
        family.add_metric([tool_id], figure.count, figure.amount / 1e6)
    return family
