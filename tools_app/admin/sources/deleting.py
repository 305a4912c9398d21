"""What deleting a source takes with it, for the page that asks. Names are only for those who may see them."""

from typing import Any

from django.contrib.admin.utils import quote
from django.db.models import Count
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.html import format_html

from tools_app.admin.common.editor import Editor
from tools_app.models import AgentTool, Source, SourceTool, ToolsetTool
from tools_app.models.fields import User
from tools_app.setup.sources import following, succession

NAMED = 20


def what_is_lost(source: Source, user: User) -> list[Any]:
    """Lines for Django's nested list."""
    tool_ids = succession.tool_ids(source.pk)
    tools = SourceTool.objects.filter(pk__in=tool_ids, is_gone=False)
    lines: list[Any] = [f"Its tools, which no agent will have any longer: {tools.count()}"]

    switches = AgentTool.objects.filter(enabled=True, tool_id__in=tool_ids)
    lines.append(f"Switches that are on, and will be turned off: {switches.count()}")
    agents = switches.values_list("agent_id", "agent__name").annotate(Count("pk")).order_by("agent__name")
    if Editor(user).may_view and agents:
        lines.append([_agent(*each) for each in agents[:NAMED]] + _others(len(agents)))

    in_toolsets = ToolsetTool.objects.filter(enabled=True, tool_id__in=tool_ids).count()
    if in_toolsets:
        lines.append(f"Switches in toolsets that will be turned off: {in_toolsets}")

    calls = following.calls_that_wait(source)
    count = calls.count()
    lines.append(f"Calls that wait, and will be cancelled: {count}")
    if user.has_perm("tools_app.view_call") and count:
        lines.append([_call(each) for each in calls.brief().order_by("created_at")[:NAMED]] + _others(count))
    return lines


def _agent(agent_id: str, name: str, count: int) -> str:
    url = reverse("admin:tools_app_agent_change", args=[quote(agent_id)])
    return format_html('<a href="{}">{}</a> loses {} tool{}', url, name, count, pluralize(count))


def _call(call: Any) -> str:
    url = reverse("admin:tools_app_call_change", args=[call.pk])
    asker = call.external_user_id or call.username or "a program"
    status = call.get_status_display().lower()
    return format_html('<a href="{}">{}</a> for {} on {}, {}', url, call.tool_id, asker, call.agent_id, status)


def _others(count: int) -> list[str]:
    if count > NAMED:
        return [f"and {count - NAMED:,} more"]
    return []
