"""Moving tools between an agent and its toolsets."""

from typing import Any

from tools_app.catalog import ask_agent
from tools_app.definition.errors import Conflict
from tools_app.models import Agent, AgentTool, Toolset, ToolsetTool
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.setup import copies, writer

NOTHING_TO_MOVE = "The agent has no tool of its own that is switched on and that none of its toolsets gives."


def entries_for(agent_id: str, **lookups: Any) -> dict[str, ToolsetTool]:
    """What the agent's toolsets give it, by the tool's id. Some of it may be replaced by the agent's own."""
    entries = ToolsetTool.objects.filter(toolset__agents=agent_id, **lookups)
    entries = entries.exclude(tool_id=ask_agent.tool_id_of(agent_id))
    return {entry.tool_id: entry for entry in entries.order_by("enabled", "-toolset_id")}  # One that is on wins.


def given_up(row: AgentTool, entry: ToolsetTool) -> AgentTool:
    """What to save in place of the agent's own row, so that the toolset's holds again."""
    following = copies.as_copy(entry, row.agent_id)
    following.pk, following._state.adding = row.pk, False
    return following


def movable(agent: Agent) -> list[AgentTool]:
    """The agent's own tools that are on, except those that replace a toolset's. Two toolsets can't give one tool."""
    taken = entries_for(agent.pk, enabled=True)
    return [row for row in agent.tools.filter(from_toolset=None, enabled=True) if row.tool_id not in taken]


def make_from(agent: Agent, toolset: Toolset, *, by: User | None) -> None:
    """Move the `movable` tools of a locked agent into a new toolset, and give it that. Its calls notice nothing."""
    with writer.change(by, Kind.MOVED_TO_TOOLSET, agent=agent.pk, toolset=toolset.pk) as change:
        list(change.locked(agent.tools.order_by("pk")).values_list("pk"))
        rows = movable(agent)
        if not rows:
            raise Conflict(NOTHING_TO_MOVE)
        entries = [ToolsetTool(toolset=toolset, **row.settings) for row in rows]
        change.save(toolset)
        change.save_tools(entries)
        change.save(agent, toolsets=[*agent.toolsets.all(), toolset])
        change.save_tools([given_up(row, entry) for row, entry in zip(rows, entries, strict=True)])
