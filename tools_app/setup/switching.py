"""Switching any number of tools on or off as one change in the history, in a few statements."""

from collections.abc import Collection, Mapping

from django.db import transaction

from tools_app.definition.errors import NotFound
from tools_app.models import Agent, AgentTool
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.setup import writer

Switches = Mapping[tuple[str, str], bool]  # The ids of an agent and a tool, and whether that tool should be on.


@transaction.atomic
def switch(agent_id: str, tool_ids: Collection[str], *, on: bool, by: User) -> list[AgentTool]:
    """Returns the rows that changed. Their settings stay as they are. Raises `Refusal`."""
    rows = _switched({(agent_id, tool_id): on for tool_id in tool_ids})
    with writer.change(by, Kind.SWITCHED, count=len(rows), on=on) as change:
        return change.save_tools(rows)


def switch_each(wanted: Switches, *, by: User) -> list[AgentTool]:
    """Like `switch`, for any agents and both ways."""
    with writer.change(by) as change:
        return change.save_tools(_switched(wanted))


def _switched(wanted: Switches) -> list[AgentTool]:
    """The rows that must change, locked and with their new switch, but not saved."""
    agent_ids = {agent_id for agent_id, _ in wanted}
    # The agent's page takes the same lock, so neither adds a row that the other has just added.
    agents = list(Agent.objects.select_for_update().filter(pk__in=agent_ids).values_list("pk"))
    if len(agents) < len(agent_ids):
        raise NotFound("The agent has been deleted.")
    locked = AgentTool.objects.select_for_update().filter(agent__in=agent_ids, tool_id__in={it for _, it in wanted})
    stored = {(row.agent_id, row.tool_id): row for row in locked.order_by("pk")}
    changed = []
    for (agent_id, tool_id), on in wanted.items():
        row = stored.get((agent_id, tool_id)) or AgentTool(agent_id=agent_id, tool_id=tool_id)
        if row.enabled != on:
            row.enabled = on
            changed.append(row)
    return changed
