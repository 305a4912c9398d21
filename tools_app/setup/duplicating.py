"""A copy of an agent, with its tools and skills."""

from typing import Any

from django.db import models, transaction
from simple_history.utils import bulk_create_with_history

from tools_app import catalog
from tools_app.models import Agent, AgentTool, changes
from tools_app.models.fields import User
from tools_app.people import permissions
from tools_app.setup import use_variable


@transaction.atomic
@changes.one_change()
def duplicate(agent: Agent, *, agent_id: str, name: str, by: User) -> tuple[Agent, list[str]]:
    """Return a copy that is closed to users, and the names of what was left out because `by` may not set it up."""
    rows = [AgentTool(**_copied(row) | {"agent_id": agent_id}) for row in agent.tools.all()]
    for model in (Agent, AgentTool) if rows else (Agent,):
        permissions.require(by, "add", model)
    copy: Any = Agent(**_copied(agent) | {"id": agent_id, "name": name, "open_to_all": False})
    left_out = []
    if not use_variable.may_change_model(by, has_key=bool(copy.model_key_id)):
        copy.model_provider, copy.model_name, copy.model_base_url, copy.model_key_id = "", "", "", None
        left_out.append("the model")
    tools = catalog.find_many(row.tool_id for row in rows)
    for row in rows:
        if (row.config or row.variables) and not use_variable.may_configure(by, tools.get(row.tool_id)):
            row.config, row.variables, row.enabled = {}, {}, False
            left_out.append(row.tool_id)
    reason = f"Duplicated from {agent.pk}"
    copy._history_user, copy._change_reason = by, reason
    copy.save(force_insert=True)
    bulk_create_with_history(
        rows, AgentTool, default_user=by, default_change_reason=reason, default_date=changes.moment()
    )
    for skill in agent.skills.all() if by.has_perm("tools_app.change_skill") else ():
        vars(skill).update(_history_user=by, _change_reason=reason)
        skill.agents.add(copy)
    return copy, left_out


def _copied(row: models.Model) -> dict[str, Any]:
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields if not field.primary_key}
