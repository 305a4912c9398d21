"""Whose approval a call needs, and whether it has it."""

from typing import Any

from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from tools_app import catalog
from tools_app.agents import access
from tools_app.calls import states
from tools_app.calls.checking.resolving import Resolved
from tools_app.calls.order import ORIGINS
from tools_app.calls.timeline import Fact, Kind
from tools_app.definition.context import ToolContext
from tools_app.definition.errors import Conflict
from tools_app.definition.tool import ExuluTool, is_approval
from tools_app.models import AgentTool, ApplicationUser, Approver, Call, Policy, RememberedApproval, Status
from tools_app.models.call import Basis, reviewer_groups
from tools_app.models.fields import User

_BY_POLICY: dict[str, Approver | None] = {
    Policy.NEVER: None,
    Policy.USER: Approver.USER,
    Policy.REVIEWER: Approver.REVIEWER,
}
_BY_CODE: dict[object, Approver | None] = {False: None, True: Approver.USER, "reviewer": Approver.REVIEWER}


def in_general(tool: ExuluTool, row: AgentTool) -> str:
    """Who approves the tool's calls: `never`, `user`, `reviewer`, or `depends` if a function decides for each."""
    if row.approval != Policy.DEFAULT:
        return row.approval
    if callable(tool.needs_approval):
        return "depends"
    return _BY_CODE[tool.needs_approval] or Policy.NEVER


def needed(setup: access.Setup, inputs: Resolved, context: ToolContext) -> Approver | None:
    if setup.row.approval != Policy.DEFAULT:
        return _BY_POLICY[setup.row.approval]
    answer = setup.tool.needs_approval
    if callable(answer):
        # The function gets its own copy of the inputs, so it can't change what will run.
        answer = answer(inputs.copy(), context)
    if not is_approval(answer):
        raise TypeError(f"needs_approval gave {answer!r}. It must give True, False or 'reviewer'.")
    return _BY_CODE[answer]


def changes_to_decision(call: Call, setup: access.Setup, approver: Approver | None) -> dict[str, Any]:
    """The changes to make to the call's decision fields. If a person must be asked, they set `approved` to None."""
    if approver is None or _is_decided(call, setup, approver):
        return {}
    if approver == Approver.REVIEWER:
        if setup.row.reviewer_group_id is None:
            raise access.not_configured(setup.tool, call.agent_id, "a reviewer group")
        return {**decision(None), "approver": approver, "reviewer_group_id": setup.row.reviewer_group_id}
    asking_user = {"approver": approver, "reviewer_group_id": None}
    if ORIGINS[call.origin].counts_as_approved:
        return {**decision(True, by=call.user, basis=Basis.DIRECT), **asking_user}
    require_person(call, "its user's approval")
    if _is_remembered(call, setup.tool):
        return {**decision(True, by=call.user, basis=Basis.REMEMBERED), **asking_user}
    return {**decision(None), **asking_user}


def decision(approved: bool | None, *, by: User | None = None, basis: str = "", reason: str = "") -> dict[str, Any]:
    return {
        "approved": approved,
        "basis": basis,
        "decided_by_id": by and by.pk,
        "decided_by_name": by.get_username() if by else "",
        "decided_at": None if approved is None else timezone.now(),
        "reason": reason,
    }


def can_be_remembered(call: Call) -> bool:
    """Whether an approval can be remembered. If a function judges each call's inputs, no earlier answer will do.

    Only a tool in code can have such a function, so this makes no query.
    """
    tool = catalog.in_code().get(call.tool_id)
    return bool(call.conversation) and not (tool and callable(tool.needs_approval))


def require_person(call: Call, need: str) -> None:
    owner = ApplicationUser.of(call.user)
    if call.user is None or (owner and not owner.external_id):
        raise Conflict(f"This call needs {need}, but no person is behind it.", code="needs_person")


def _is_decided(call: Call, setup: access.Setup, approver: Approver) -> bool:
    """Whether the right person approved it, and is still the right person."""
    if not call.approved or call.basis != Basis.PERSON or call.approver != approver:
        return False
    if approver == Approver.USER:
        return True
    return call.decided_by is not None and setup.row.reviewer_group_id in reviewer_groups(call.decided_by)


def _is_remembered(call: Call, tool: ExuluTool) -> bool:
    remembered = RememberedApproval.objects.current().filter(
        user=call.user, agent=call.agent_id, tool_id=call.tool_id, conversation=call.conversation
    )
    return bool(call.conversation) and not callable(tool.needs_approval) and remembered.exists()


@receiver(post_save, sender=AgentTool)
def _follow_the_group(instance: AgentTool, **kwargs: Any) -> None:
    """When an administrator names another reviewer group, the calls that wait for review go to that group."""
    group = instance.reviewer_group_id
    if group is None:
        return
    waiting = (
        Call.objects.brief()
        .with_status([Status.AWAITING_APPROVAL])
        .filter(approver=Approver.REVIEWER, blocked_on__isnull=True)
    )
    for call in waiting.filter(agent_id=instance.agent_id, tool_id=instance.tool_id).exclude(reviewer_group=group):
        states.move(
            call, Status.AWAITING_APPROVAL, Fact(Kind.OTHER_GROUP), approver=call.approver, reviewer_group_id=group
        )
