"""The approvals that a call needs. The tool's own policy may make one demand, and each rule that applies adds its own.

Each demand must be met. The user is asked first, and then all the groups at once. A reviewer's approval counts for
every group that they are in, and only for as long as they are.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

from django.contrib.auth import get_user_model

from tools_app.agents.rules.judging import Finding
from tools_app.calls.approving import decisions
from tools_app.models import Approver, Call
from tools_app.models.call import reviewer_groups
from tools_app.models.fields import User
from tools_app.models.rule import Then


@dataclass(frozen=True)
class Demand:
    group: int | None  # With none, it is for the call's user.
    needed: int = 1
    given: int = 0
    rule: str = ""  # It is empty for the tool's own policy.
    reason: str = ""

    @classmethod
    def of(cls, finding: Finding) -> "Demand":
        rule = finding.rule
        if rule.then == Then.ASK:
            return cls(None, rule=rule.pk, reason=finding.reason)
        # A rule that has lost its group must not turn into one that asks the user, so it asks a group of nobody.
        return cls(rule.reviewer_group_id or 0, rule.approvals, rule=rule.pk, reason=finding.reason)

    @property
    def is_met(self) -> bool:
        return self.given >= self.needed


def of(call: Call) -> list[Demand]:
    """As they stood when the call was last judged. It makes no query."""
    if call.demands:
        return [Demand(**each) for each in call.demands]
    if call.approver == Approver.REVIEWER:
        return [Demand(call.reviewer_group_id or 0, given=int(bool(call.approved)))]
    if call.approver == Approver.USER:
        return [Demand(None, given=int(bool(call.approved)))]
    return []


def with_approvals(call: Call, demands: list[Demand]) -> list[Demand]:
    """The demands, each with the number of people whose approval counts for it now."""
    standing = decisions.standing(call)
    has_the_user = any(each.role == Approver.USER for each in standing)
    keys = {each.user for each in standing if each.role == Approver.REVIEWER and each.user}
    memberships = [reviewer_groups(reviewer) for reviewer in get_user_model()._default_manager.filter(pk__in=keys)]

    def given(demand: Demand) -> int:
        if demand.group is None:
            return int(has_the_user)
        return sum(demand.group in groups for groups in memberships)

    return [replace(demand, given=given(demand)) for demand in demands]


def changes_to_record(call: Call, demands: list[Demand]) -> dict[str, Any]:
    """The columns that say whom the call asks next, if anybody."""
    fields: dict[str, Any] = {}
    if any(each.rule for each in demands) or call.demands:
        fields["demands"] = [asdict(each) for each in demands] or None
    unmet = [each for each in demands if not each.is_met]
    if not unmet:
        return fields
    # Under rules, a person's decision stays on record, since a change to a rule can make it count again.
    keeps_the_last = fields.get("demands") and call.decisions
    if not (keeps_the_last or any(each.given for each in demands)):
        fields |= decisions.as_fields(None)
    if any(each.group is None for each in unmet):
        if not call.edits:  # A reviewer who has corrected the call goes on seeing it.
            fields |= _asking([])
        return fields | {"approver": Approver.USER}
    groups = [each.group for each in demands if each.group]
    return fields | _asking(list(dict.fromkeys(groups))) | {"approver": Approver.REVIEWER}


def _asking(groups: list[int]) -> dict[str, Any]:
    others = ""
    if len(groups) > 1:
        others = f" {' '.join(map(str, groups[1:]))} "
    return {"reviewer_group_id": next(iter(groups), None), "other_groups": others}


def in_play(call: Call) -> list[Demand]:
    """Those of the present stage, which is the user's or the reviewers'. A group has only its largest."""
    by_group: dict[int | None, Demand] = {}
    for demand in sorted(of(call), key=lambda each: each.needed):
        if (demand.group is None) == (call.approver == Approver.USER):
            by_group[demand.group] = demand
    return list(by_group.values())


def in_play_now(call: Call) -> list[Demand]:
    """Without the approvals of those who have left their group since the call was judged."""
    stage = in_play(call)
    if not call.demands:
        return stage
    pairs = zip(with_approvals(call, stage), stage, strict=True)
    return [replace(then, given=min(now.given, then.given)) for now, then in pairs]


def by_former_reviewers(call: Call) -> list[decisions.Decision]:
    """The approvals that would count, if those who gave them were still in a group that is asked."""
    asked = {demand.group for demand in of(call)}
    approvals = [each for each in decisions.standing(call) if each.role == Approver.REVIEWER]
    reviewers = get_user_model()._default_manager.filter(pk__in=[each.user for each in approvals if each.user])
    current = {str(reviewer.pk) for reviewer in reviewers if asked.intersection(reviewer_groups(reviewer))}
    return [each for each in approvals if each.user not in current]


def progress(call: Call) -> dict[str, int]:
    return progress_of(in_play(call))


def progress_of(stage: list[Demand]) -> dict[str, int]:
    return {"given": sum(min(it.given, it.needed) for it in stage), "needed": sum(it.needed for it in stage)}


def reasons(call: Call) -> list[str]:
    return list(dict.fromkeys(demand.reason for demand in of(call) if demand.reason))


def groups_awaited(call: Call) -> list[int]:
    return [demand.group for demand in in_play(call) if demand.group and not demand.is_met]


def awaits(call: Call, reviewer: User, groups: list[int]) -> bool:
    """Whether an approval by a reviewer who is in these groups would bring the call nearer to running."""
    if set(groups_awaited(call)).isdisjoint(groups):
        return False
    return not decisions.has_approved(call, reviewer) or is_undercounted(call)


def is_undercounted(call: Call) -> bool:
    """Whether somebody who has approved has since joined another group that is asked. Approving again counts that."""
    before = in_play(call)
    return any(now.given > then.given for now, then in zip(with_approvals(call, before), before, strict=True))
