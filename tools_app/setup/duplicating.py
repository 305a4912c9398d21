"""A copy of an agent, with its tools, toolsets and skills."""

from typing import Any

from django.db import models

from tools_app import catalog
from tools_app.models import Agent, AgentTool, Toolset
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.setup import use_variable, writer


def duplicate(agent: Agent, *, agent_id: str, name: str, by: User) -> tuple[Agent, list[str]]:
    """Return a copy that is closed to users, and the names of what was left out because `by` may not set it up."""
    copy = Agent(**_copied(agent) | {"id": agent_id, "name": name, "open_to_all": False})
    left_out = []
    if not use_variable.may_change_model(by, has_key=bool(copy.model_key_id)):
        copy.model_provider = copy.model_name = copy.model_base_url = ""
        copy.model_key = None
        left_out.append("the model")

    rows = [AgentTool(**_copied(row) | {"agent_id": agent_id}) for row in agent.tools.filter(from_toolset=None)]
    configured = [row for row in rows if use_variable.has_guarded_settings(row)]
    tools = catalog.find_many(row.tool_id for row in configured)
    for row in configured:
        if not use_variable.may_configure(by, tools.get(row.tool_id)):
            row.enabled = False
            for field in use_variable.GUARDED_TOOL_FIELDS:
                setattr(row, field, getattr(AgentTool(), field))
            left_out.append(row.tool_id)

    toolsets = []
    for toolset in agent.toolsets.all():
        if _may_take(by, toolset):
            toolsets.append(toolset)
        else:
            left_out.append(f"the toolset {toolset}")

    with writer.change(by, Kind.DUPLICATED, agent=agent.pk) as change:
        change.save(copy, toolsets=toolsets)
        change.save_tools(rows)
        if by.has_perm("tools_app.change_skill"):
            for skill in change.locked(agent.skills.all()):
                change.save(skill, agents=[*skill.agents.all(), copy])
    return copy, left_out


def _may_take(by: User, toolset: Toolset) -> bool:
    configured = [entry.tool_id for entry in toolset.tools.all() if use_variable.has_guarded_settings(entry)]
    tools = catalog.find_many(configured)
    return all(use_variable.may_configure(by, tools.get(tool_id)) for tool_id in configured)


def _copied(row: models.Model) -> dict[str, Any]:
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields if not field.primary_key}
