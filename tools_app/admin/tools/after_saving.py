"""What an administrator is told about tools that were saved, and that may not do what they expect."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import Group
from django.http import HttpRequest

from tools_app.admin.tools.states import lacking_settings
from tools_app.models import AgentTool, Policy
from tools_app.models.call import count_reviewers
from tools_app.setup import recent_results, toolsets

NAMED = 5


def warn(request: HttpRequest, rows: list[Any]) -> None:
    """The rows are agents' tools, or toolsets'."""
    switched_on = [row for row in rows if row.enabled]
    for warning in (*_missing_settings(switched_on), *_empty_groups(switched_on), *left_toolsets(rows)):
        messages.warning(request, warning)
    for warning in recent_results.warnings(switched_on, request.user):
        messages.warning(request, warning)


def _missing_settings(rows: list[Any]) -> Iterator[str]:
    if not rows:
        return
    names = [tool.name for _, tool, _ in lacking_settings(rows)]
    if names:
        yield f"Switched on, but not offered until set up: {_some(names)}."


def _empty_groups(rows: list[Any]) -> Iterator[str]:
    keys = {row.reviewer_group_id for row in rows if row.approval == Policy.REVIEWER}
    for group in Group.objects.filter(pk__in=keys):
        if not count_reviewers(group):
            yield f"The group {group} has no active members, so nobody can approve the calls that wait for it."


def left_toolsets(rows: list[Any]) -> Iterator[str]:
    """Switching a toolset's tool for one agent makes it the agent's own, and switching it back doesn't undo that."""
    by_agent = defaultdict(list)
    for row in rows:
        if isinstance(row, AgentTool) and not row.is_a_copy:
            by_agent[row.agent_id].append(row)
    for agent_id, own in by_agent.items():
        entries = toolsets.entries_for(agent_id)
        ids = [row.tool_id for row in own if row.tool_id in entries and _is_only_switched(row, entries[row.tool_id])]
        if ids:
            yield (
                f"Now {agent_id}'s own, and no longer following the toolset even if switched back: {_some(ids)}. "
                "To follow it again, choose “Use the toolset's” on the agent's page."
            )


def _is_only_switched(row: AgentTool, entry: Any) -> bool:
    return bool(row.settings | {"enabled": entry.enabled} == entry.settings)


def _some(names: list[str]) -> str:
    if len(names) > NAMED:
        return f"{', '.join(names[:NAMED])} and {len(names) - NAMED} more"
    return ", ".join(names)
