"""A call runs only with the revision of an imported tool, and the fixed inputs, that it was made for."""

import json

from tools_app.agents import from_user
from tools_app.definition import fixed_inputs
from tools_app.definition.errors import Conflict
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Call

TOOL_CHANGED = "The tool, or an input that is fixed for it, has changed since the call was made. Make the call again."


class ToolChanged(Conflict):
    code = "tool_changed"


def is_outdated(call: Call, tool: ExuluTool, row: AgentTool | None) -> bool:
    fixed = from_user.placed_unchecked(tool, row, call.user) if row else []
    return not is_made_for(call, tool.revision, fixed)


def is_made_for(call: Call, revision: str, fixed: fixed_inputs.Placed | None) -> bool:
    if call.tool_revision != revision:
        return False
    # Values are compared as JSON, because Python takes 1 and True for equal.
    return json.dumps(call.fixed or [], sort_keys=True) == json.dumps(fixed or [], sort_keys=True)
