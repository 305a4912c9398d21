from datetime import timedelta
from typing import Any

from django import template

from tools_app.admin.calls import dashboard
from tools_app.admin.common import durations
from tools_app.models import Call
from tools_app.models.fields import User

register = template.Library()


@register.simple_tag
def exulu_dashboard(user: User) -> dict[str, Any]:
    return dashboard.context(user)


@register.filter
def duration(span: timedelta) -> str:
    return durations.in_words(span)


@register.filter
def run_time(call: Call) -> str:
    if call.started_at and call.finished_at:
        return duration(call.finished_at - call.started_at)
    return ""
