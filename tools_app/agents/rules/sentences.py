"""A rule as one sentence, for an administrator."""

from decimal import Decimal

from tools_app.agents.rules import picks
from tools_app.models import Rule
from tools_app.models.agent_tool import Period
from tools_app.models.rule import Then

NAMED = 4
_OWNERS = {"user.username": "user", "user.external_id": "user of an application", "agent": "agent", "tool.id": "tool"}


def in_words(rule: Rule) -> str:
    """Such as "A call of erp_refund needs 2 approvals from finance if body.amount is more than 100."."""
    sentence = f"A call of {_either(rule.tools) or 'no tool'}"
    if rule.agents:
        sentence += f" on {_either(rule.agents)}"
    sentence += f" {_effect(rule)}"
    conditions = _when(rule)
    if rule.after:
        conditions.append(f"{_either(rule.after)} has run before it")
    if rule.total_over:
        conditions.append(_total(rule))
    if conditions:
        sentence += f" if {', and '.join(conditions)}"
    return f"{sentence}."


def _effect(rule: Rule) -> str:
    if rule.then == Then.DENY:
        return "would be denied" if rule.watch else "is denied"
    needs = "would need" if rule.watch else "needs"
    if rule.then == Then.ASK:
        return f"{needs} its user's approval"
    approvals = "an approval" if rule.approvals == 1 else f"{rule.approvals} approvals"
    return f"{needs} {approvals} from {rule.reviewer_group or 'a reviewer group'}"


def _when(rule: Rule) -> list[str]:
    picked = picks.read(rule.when)
    if picked is None:
        return [rule.when]
    return [pick.in_words() for pick in picked]


def _total(rule: Rule) -> str:
    what = "the number of calls"
    if rule.total_of:
        what = f"the total of {rule.total_of.removeprefix('inputs.')}"
    words = f"it takes {what} past {Decimal(rule.total_over):,f} in {Period(rule.total_per).label}"
    if rule.total_by:
        return f"{words} for one {_OWNERS.get(rule.total_by, rule.total_by.removeprefix('inputs.'))}"
    return words


def _either(names: list[str]) -> str:
    if len(names) > NAMED:
        return f"{', '.join(names[: NAMED - 1])} or {len(names) - NAMED + 1} others"
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
