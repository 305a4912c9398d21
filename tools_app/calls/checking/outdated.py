"""A call runs only with the revision of an imported tool, the fixed inputs and the identity that it was made for."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from tools_app.agents import from_user
from tools_app.definition import fixed_inputs
from tools_app.definition.errors import Conflict
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Call
from tools_app.models.source import digest
from tools_app.people import identity

TOOL_CHANGED = "The tool, or an input that is fixed for it, has changed since the call was made. Make the call again."


class ToolChanged(Conflict):
    code = "tool_changed"


class Terms(NamedTuple):
    """Each is kept in the `Call` field of that name."""

    tool_revision: str
    fixed: fixed_inputs.Placed | None
    identity_digest: str

    @classmethod
    def of(cls, call: Call) -> "Terms":
        return cls(call.tool_revision, call.fixed, call.identity_digest)


def terms(tool: ExuluTool, row: AgentTool, values: Mapping[str, str]) -> Terms:
    """Those of a call that is made now, by a user with these values. Raises `NoIdentity`."""
    identity_digest = ""
    if tool._from_user:
        identity_digest = digest({kind: values.get(kind) for kind in tool._from_user})
    return Terms(tool.revision, from_user.placed(tool, row, values) or None, identity_digest)


def is_outdated(call: Call, tool: ExuluTool, row: AgentTool | None) -> bool:
    row, values = row or AgentTool(), {}
    if row.from_user or tool._from_user:
        values = identity.as_stored(call.user)
    try:
        return not is_made_for(call, terms(tool, row, values))
    except identity.NoIdentity:
        return True


def is_made_for(call: Call, now: Terms) -> bool:
    if (call.tool_revision, call.identity_digest) != (now.tool_revision, now.identity_digest):
        return False
    # Values are compared as JSON, because Python takes 1 and True for equal.
    return json.dumps(call.fixed or [], sort_keys=True) == json.dumps(now.fixed or [], sort_keys=True)
