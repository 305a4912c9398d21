from datetime import timedelta
from typing import Any

from django import template

from tools_app.admin.calls import dashboard
from tools_app.models import Call
from tools_app.models.fields import User

register = template.Library()


@register.simple_tag
def exulu_dashboard(user: User) -> dict[str, Any]:
    return dashboard.context(user)


@register.filter
def duration(span: timedelta) -> str:
    seconds = max(span.total_seconds(), 0)
    for unit, size, least in ("days", 86400, 2), ("h", 3600, 1.5), ("min", 60, 1.5), ("s", 1, 1):
        if seconds >= size * least:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1000:.0f} ms"


@register.filter
def run_time(call: Call) -> str:
    if call.started_at and call.finished_at:
        return duration(call.finished_at - call.started_at)
    return ""
