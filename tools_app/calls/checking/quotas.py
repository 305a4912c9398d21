"""Counts each user's calls against the quota that an agent sets for a tool.

A call is counted in the transaction that writes its row. So a refused request, a repeat and a lost race count nothing,
and a call that has been accepted is never counted or refused again.
"""

import math
from collections.abc import Collection
from decimal import Decimal

from django.db.models import Exists, OuterRef, TextField, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from tools_app.calls.checking import sums
from tools_app.definition.errors import QuotaExceeded
from tools_app.models import AgentTool, Call, Sum


def applies(call: Call, row: AgentTool) -> bool:
    return bool(row.quota_calls) and call.user_id is not None


def count(call: Call, row: AgentTool) -> None:
    """Count the call, or raise `QuotaExceeded`."""
    now = timezone.now()
    renewal = sums.end_of(row.quota_per, now)
    key = f"{call.agent_id} {row.quota_per} {call.user_id}"
    if sums.add(
        sums.Place(tool_id=call.tool_id, key=key, expires_at=renewal), Decimal(1), if_below=row.quota_calls or 0
    ):
        return
    when = timezone.localtime(renewal, timezone.get_default_timezone())
    raise QuotaExceeded(
        f"The user's quota of {row.quota_in_words} for this tool is used up. It renews at {when:%Y-%m-%d %H:%M %Z}.",
        retry_after=math.ceil((renewal - now).total_seconds()),
    )


def drop_ended_counts(tool_ids: Collection[str]) -> None:
    """Delete the counts for these tools that belong to no quota any more, so that a quota set later starts at zero."""
    start_of_key = Concat("agent_id", Value(" "), "quota_per", Value(" "), output_field=TextField())
    quotas = AgentTool.objects.filter(tool_id=OuterRef("tool_id"), quota_calls__gt=0)
    its_quota = quotas.alias(key=Cast(OuterRef("key"), TextField())).filter(key__startswith=start_of_key)
    Sum.objects.filter(~Exists(its_quota), rule="", tool_id__in=tool_ids).delete()
