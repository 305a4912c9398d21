"""Whose approval a call needs, and whether it has it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tools_app import catalog
from tools_app.agents import access
from tools_app.agents.rules.judging import Finding
from tools_app.calls.approving import decisions, demands
from tools_app.calls.approving.demands import Demand
from tools_app.calls.checking.resolving import Resolved
from tools_app.calls.order import ORIGINS
from tools_app.definition.context import ToolContext
from tools_app.definition.errors import Conflict
from tools_app.definition.tool import ExuluTool, is_approval
from tools_app.models import AgentTool, ApplicationUser, Approver, Call, Policy, RememberedApproval, Rule
from tools_app.models.call import Basis
from tools_app.models.rule import Then

_BY_POLICY: dict[str, Approver | None] = {
    Policy.NEVER: None,
    Policy.USER: Approver.USER,
    Policy.REVIEWER: Approver.REVIEWER,
}
_BY_CODE: dict[object, Approver | None] = {False: None, True: Approver.USER, "reviewer": Approver.REVIEWER}


@dataclass(frozen=True)
class Standing:
    must_ask: bool
    fields: dict[str, Any]  # The changes to the call's columns about approval.


def in_general(tool: ExuluTool, row: AgentTool, rules: Sequence[Rule]) -> str:
    """Who approves the tool's calls: `never`, `user`, `reviewer`, or `depends` if that differs from call to call."""
    asking = [rule for rule in rules if rule.then != Then.DENY and not rule.watch]
    if any(rule.is_conditional for rule in asking):
        return "depends"
    if any(rule.then == Then.REVIEW for rule in asking):
        return Policy.REVIEWER
    own = _own_policy(tool, row)
    if asking and own == Policy.NEVER:
        return Policy.USER
    return own


def _own_policy(tool: ExuluTool, row: AgentTool) -> str:
    if row.approval != Policy.DEFAULT:
        return row.approval
    if callable(tool.needs_approval):
        return "depends"
    return _BY_CODE[tool.needs_approval] or Policy.NEVER


def needed(setup: access.Setup, inputs: Resolved, context: ToolContext) -> Approver | None:
    """Whom the tool's own policy asks."""
    if setup.row.approval != Policy.DEFAULT:
        return _BY_POLICY[setup.row.approval]
    answer = setup.tool.needs_approval
    if callable(answer):
        # The function gets its own copy of the inputs, so it can't change what will run.
        answer = answer(inputs.copy(), context)
    if not is_approval(answer):
        raise TypeError(f"needs_approval gave {answer!r}. It must give True, False or 'reviewer'.")
    return _BY_CODE[answer]


def standing(call: Call, setup: access.Setup, approver: Approver | None, enforced: list[Finding]) -> Standing:
    """Whether a person must be asked. `approver` is whom the tool's own policy asks, and `enforced` are the rules."""
    made = [*_own_demand(call, setup, approver), *map(Demand.of, enforced)]
    if not (made or call.demands):
        return Standing(False, {})
    made = demands.with_approvals(call, made)
    stand_in: dict[str, Any] = {}
    for_the_user = [each for each in made if each.group is None and not each.is_met]
    if for_the_user:
        basis = None
        if not any(each.rule for each in for_the_user):
            basis = _stand_in(call, setup.tool)
        if basis is None:
            require_person(call, "its user's approval")
        else:
            made[0] = replace(made[0], given=1)
            stand_in = {**decisions.as_fields(True, by=call.user, basis=basis), "approver": Approver.USER}

    must_ask = not all(each.is_met for each in made)
    fields = demands.changes_to_record(call, made)
    if stand_in and not (must_ask or call.decisions):
        fields |= stand_in | {"reviewer_group_id": None}
    return Standing(must_ask, fields)


def _own_demand(call: Call, setup: access.Setup, approver: Approver | None) -> list[Demand]:
    if approver is None:
        return []
    if approver == Approver.USER:
        return [Demand(None)]
    if setup.row.reviewer_group_id is None:
        raise access.not_configured(setup.tool, call.agent_id, "a reviewer group")
    return [Demand(setup.row.reviewer_group_id)]


def _stand_in(call: Call, tool: ExuluTool) -> Basis | None:
    """What takes the place of the user's approval, where only the tool's own policy asks for that."""
    if ORIGINS[call.origin].counts_as_approved:
        return Basis.DIRECT
    if _is_remembered(call, tool):
        return Basis.REMEMBERED
    return None


def can_be_remembered(call: Call) -> bool:
    """Whether an approval can be remembered. If a function or a rule has asked for it, no earlier answer will do.

    Only a tool in code can have such a function, so this makes no query.
    """
    if call.approver != Approver.USER or any(each.rule and each.group is None for each in demands.of(call)):
        return False
    tool = catalog.in_code().get(call.tool_id)
    return bool(call.conversation) and not (tool and callable(tool.needs_approval))


def require_person(call: Call, need: str) -> None:
    owner = ApplicationUser.of(call.user)
    if call.user is None or (owner and not owner.external_id):
        raise Conflict(f"This call needs {need}, but no person is behind it.", code="needs_person")


def _is_remembered(call: Call, tool: ExuluTool) -> bool:
    remembered = RememberedApproval.objects.current().filter(
        user=call.user, agent=call.agent_id, tool_id=call.tool_id, conversation=call.conversation
    )
    return bool(call.conversation) and not callable(tool.needs_approval) and remembered.exists()
