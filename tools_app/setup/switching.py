"""Switching any number of tools on or off as one change in the history, in a few statements."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from django.db import transaction
from simple_history.utils import bulk_create_with_history

from tools_app.definition.errors import NotFound
from tools_app.models import Agent, AgentTool, changes
from tools_app.models.fields import User
from tools_app.people import permissions


@transaction.atomic
@changes.one_change()
def switch(agent_id: str, tool_ids: Collection[str], *, on: bool, by: User) -> list[AgentTool]:
    """Returns the rows that changed. Their settings stay as they are. Raises `Refusal`."""
    # The agent's page takes the same lock, so neither adds a row that the other has just added.
    if not list(Agent.objects.select_for_update().filter(pk=agent_id).values_list("pk")):
        raise NotFound("The agent has been deleted.")
    rows = {row.tool_id: row for row in AgentTool.objects.select_for_update().filter(agent=agent_id).order_by("pk")}
    named = (rows.get(tool_id) or AgentTool(agent_id=agent_id, tool_id=tool_id) for tool_id in tool_ids)
    changed = [row for row in named if row.enabled != on]
    for action in {"change" if row.pk else "add" for row in changed}:
        permissions.require(by, action, AgentTool)
    for row in changed:
        row.enabled = on
    store(changed, by=by, reason=f"Switched {len(changed):,} {'on' if on else 'off'}")
    return changed


def has_written(record: Any) -> bool:
    """Whether `switch` wrote this record. If so, its change did the same to each of its rows, and nothing else."""
    return bool(re.fullmatch(r"Switched [\d,]+ (on|off)", record.history_change_reason or ""))


def store(rows: Sequence[AgentTool], *, by: User | None, reason: str = "") -> None:
    """Save new rows, and locked ones of which only the switch has changed."""
    if not rows:
        return
    old, new = [row for row in rows if not row._state.adding], [row for row in rows if row._state.adding]
    record = {"default_user": by, "default_change_reason": reason, "default_date": changes.moment()}
    for enabled in (True, False):
        AgentTool.objects.filter(pk__in=[row.pk for row in old if row.enabled == enabled]).update(enabled=enabled)
    AgentTool.history.bulk_history_create(old, batch_size=500, update=True, **record)
    bulk_create_with_history(new, AgentTool, batch_size=500, **record)
