"""Counts each user's calls against the quota that an agent sets for a tool.

A call is counted in the transaction that writes its row. So a refused request, a repeat and a lost race count nothing,
and a call that has been accepted is never counted or refused again.
"""

import math
from datetime import UTC, datetime, timedelta

from django.db import connection
from django.utils import timezone

from tools_app.definition.errors import QuotaExceeded
from tools_app.models import AgentTool, Call, QuotaUse
from tools_app.models.agent_tool import Period

_KEY = ("user_id", "agent_id", "tool_id", "per", "expires_at")
# The ORM can't add to a row that it may have to insert. The row stays locked, so only one call takes the last place.
_COUNT = f"""
    INSERT INTO {QuotaUse._meta.db_table} AS used ({", ".join(_KEY)}, calls) VALUES (%s, %s, %s, %s, %s, 1)
    ON CONFLICT ({", ".join(_KEY)}) DO UPDATE SET calls = used.calls + 1 WHERE used.calls < %s
"""


def applies(call: Call, row: AgentTool) -> bool:
    return bool(row.quota_calls) and call.user_id is not None


def count(call: Call, row: AgentTool) -> None:
    """Count the call, or raise `QuotaExceeded`."""
    now = timezone.now()
    renewal = end_of(row.quota_per, now)
    fields = {field.attname: field for field in QuotaUse._meta.concrete_fields}
    key = zip(_KEY, (call.user_id, call.agent_id, call.tool_id, row.quota_per, renewal), strict=True)
    with connection.cursor() as cursor:
        cursor.execute(_COUNT, [*(fields[name].get_db_prep_save(it, connection) for name, it in key), row.quota_calls])
        if cursor.rowcount:
            return
    when = timezone.localtime(renewal, timezone.get_default_timezone())
    raise QuotaExceeded(
        f"The user's quota of {row.quota_in_words} for this tool is used up. It renews at {when:%Y-%m-%d %H:%M %Z}.",
        retry_after=math.ceil((renewal - now).total_seconds()),
    )


def end_of(per: str, moment: datetime) -> datetime:
    """When the hour, day or month ends that `moment` is in, by the clock of the project's time zone."""
    start = timezone.localtime(moment, timezone.get_default_timezone()).replace(minute=0, second=0, microsecond=0)
    if per == Period.HOUR:
        return start.astimezone(UTC) + timedelta(hours=1)
    midnight = start.replace(hour=0, fold=0)
    if per == Period.DAY:
        return (midnight + timedelta(days=1)).astimezone(UTC)
    return (midnight.replace(day=28) + timedelta(days=4)).replace(day=1).astimezone(UTC)
