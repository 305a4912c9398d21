"""A token that an application gets for one of its own users is for one agent alone. This says what lies within it.

The token's agent travels with the request's user, as `ApplicationUser.only_agent`, so every door and the files know it.
"""

from tools_app.definition.errors import NotFound
from tools_app.models import ApplicationUser, Call
from tools_app.models.fields import User

WHOM_TO_ASK = "If you need it, ask an administrator, who can see the reason under Refusals."


def require_agent(user: User, agent_id: str) -> None:
    if ApplicationUser.only_agent_of(user) not in ("", agent_id):
        raise no_such_agent(agent_id, "The token is for another agent.")


def no_such_agent(agent_id: str, true_reason: str) -> NotFound:
    """One answer for every cause, so that a caller learns nothing of what they may not use."""
    return NotFound(f"There is no agent {agent_id[:64]!r} that you may use. {WHOM_TO_ASK}", true_reason=true_reason)


def narrowing(user: User, field: str) -> dict[str, str]:
    """Arguments for `filter` that leave only the rows which have the token's agent in this field."""
    only = ApplicationUser.only_agent_of(user)
    if only:
        return {field: only}
    return {}


def includes(user: User, call: Call) -> bool:
    """What the agent has caused by asking another agent counts too, since its user may have to approve that."""
    only = ApplicationUser.only_agent_of(user)
    if only in ("", call.agent_id):
        return True
    if call.parent_id is None:
        return False
    parent = Call.objects.only("agent_id", "parent").filter(pk=str(call.parent_id)).first()
    return parent is not None and includes(user, parent)
