"""When an administrator changes who reviews, or how many must, the calls that wait for review follow."""

from dataclasses import replace
from typing import Any

from django.contrib.auth.models import Group
from django.db.models import TextField
from django.db.models.functions import Cast
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.utils import timezone

from tools_app.calls import states
from tools_app.calls.approving import demands
from tools_app.calls.timeline import Fact, Kind
from tools_app.definition import plain_json
from tools_app.models import AgentTool, Approver, Call, Rule, Status
from tools_app.models.call import CallQuerySet
from tools_app.models.rule import Then


@receiver(post_save, sender=AgentTool)
def _follow_the_tool(instance: AgentTool, **kwargs: Any) -> None:
    if instance.reviewer_group_id is not None:
        for call in _waiting().filter(agent_id=instance.agent_id, tool_id=instance.tool_id):
            _change(call, "", group=instance.reviewer_group_id)


@receiver([post_save, post_delete], sender=Rule)
def _follow_the_rule(instance: Rule, signal: object, **kwargs: Any) -> None:
    """A call that a rule has held never runs unseen. If the rule no longer asks, one approval is enough."""
    changes: dict[str, Any] = {"needed": 1}
    if signal is post_save and instance.then == Then.REVIEW and not instance.watch:
        changes = {"group": instance.reviewer_group_id or 0, "needed": instance.approvals}
    for call in _naming(instance):
        _change(call, instance.pk, **changes)


def held_by(rule: Rule) -> tuple[int, int]:
    """How many calls the rule holds for review, and how many of those would run if it no longer asked."""
    held = would_run = 0
    for call in _naming(rule):
        for_reviewers = [each for each in demands.of(call) if each.group is not None]
        if any(each.rule == rule.pk for each in for_reviewers):
            held += 1
            would_run += all(each.is_met or (each.rule == rule.pk and each.given > 0) for each in for_reviewers)
    return held, would_run


def _naming(rule: Rule) -> CallQuerySet:
    return _waiting().alias(text=Cast("demands", TextField())).filter(text__contains=plain_json.dumps(rule.pk))


def _waiting() -> CallQuerySet:
    calls = Call.objects.brief().with_status([Status.AWAITING_APPROVAL])
    return calls.filter(approver=Approver.REVIEWER, blocked_on__isnull=True)


def _change(call: Call, rule: str, **changes: Any) -> None:
    before = demands.of(call)
    after = [replace(each, **changes) if each.rule == rule and each.group is not None else each for each in before]
    if after == before:
        return
    # The user has been asked already, or something has stood in for them.
    for_the_user = [each for each in after if each.group is None]
    for_reviewers = [_with_its_group(each) for each in after if each.group is not None]
    after = for_the_user + demands.with_approvals(call, for_reviewers)
    fields = demands.changes_to_record(call, after)
    if all(each.is_met for each in after):
        states.move(call, Status.QUEUED, Fact(Kind.ENOUGH_APPROVALS), **fields, due_at=timezone.now())
    elif {each.group for each in after} == {each.group for each in before}:
        states.move(call, Status.AWAITING_APPROVAL, Fact(Kind.OTHER_NUMBER), **fields)
    else:
        states.move(call, Status.AWAITING_APPROVAL, Fact(Kind.OTHER_GROUP), **fields)


def _with_its_group(demand: demands.Demand) -> demands.Demand:
    """The group of a deleted rule may have been deleted too. The demand is then for a group of nobody."""
    if Group.objects.filter(pk=demand.group or 0).exists():
        return demand
    return replace(demand, group=0)
