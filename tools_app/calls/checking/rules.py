"""Judges a call by the rules that cover its tool. This is the one place where they decide anything."""

import contextlib
import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from tools_app.agents import access
from tools_app.agents.rules import judging
from tools_app.agents.rules.judging import Finding
from tools_app.agents.rules.seen import Seen
from tools_app.calls.checking import totals
from tools_app.definition.errors import RuleDenied
from tools_app.models import Call, Rule, RuleCount
from tools_app.models.rule import Then, matches
from tools_app.runtime import database

WITHOUT_A_CONVERSATION = timedelta(hours=1)  # How far back `after` looks for a call that names none.


class Denied(RuleDenied):
    def __init__(self, applied: list[Finding], denying: list[Finding]) -> None:
        names = ", ".join(finding.rule.pk for finding in denying)
        reasons = " ".join(dict.fromkeys(finding.reason for finding in denying))
        super().__init__(f"A rule denies it: {reasons}", true_reason=f"Denied by {names}: {reasons}")
        self.applied = applied
        self.rules = [finding.rule.pk for finding in applied]


@dataclass(frozen=True)
class Judgement:
    """What the rules have found. A total doesn't apply until `counted` has added the call to it."""

    call: Call
    findings: list[Finding]
    entries: dict[str, totals.Entry]
    is_counted: bool

    def counted(self) -> "Judgement":
        """It must be called inside the transaction that writes the call."""
        return replace(self, entries=totals.count(self.call, self.findings), is_counted=True)

    @property
    def applied(self) -> list[Finding]:
        sums = {rule: entry.total for rule, entry in self.entries.items()}
        return [finding for finding in self.findings if finding.applies(sums.get(finding.rule.pk))]

    @property
    def newly_applied(self) -> list[Finding]:
        return [finding for finding in self.applied if finding.rule.pk not in (self.call.rules or ())]

    def enforced(self) -> list[Finding]:
        """The rules that ask for somebody's approval. Raises `Denied` if one denies the call."""
        enforced = [finding for finding in self.applied if not finding.rule.watch]
        denying = [finding for finding in enforced if finding.rule.then == Then.DENY]
        if denying:
            raise Denied(self.newly_applied, denying)
        return enforced

    def changes_to_record(self) -> dict[str, Any]:
        fields = naming(self.call, self.newly_applied)
        if self.is_counted and (self.entries or self.call.counted):
            fields["counted"] = [entry.as_json() for entry in self.entries.values()] or None
        return fields


def judge(call: Call, setup: access.Setup, inputs: dict[str, Any]) -> Judgement:
    """`inputs` are those that it would run with, with stars for secrets."""
    # A call that is under way isn't stopped by the clock, or by what its own steps have done.
    now = call.started_at or timezone.now()
    seen = Seen(call, setup.tool, inputs, now=now, groups_of_user=functools.partial(_group_names, call))
    tools_run = functools.cache(functools.partial(_tools_run_before, call, now))

    def comes_after(rule: Rule) -> bool:
        return any(matches(tool_id, rule.after) for tool_id in tools_run())

    findings = []
    for rule in setup.rules:
        finding = judging.judge(rule, seen, functools.partial(comes_after, rule))
        if finding:
            findings.append(finding)
    return Judgement(call, findings, totals.still_true(call, findings), totals.is_up_to_date(call, findings))


def naming(call: Call, applied: list[Finding]) -> dict[str, Any]:
    """The change that adds these rules to those which the call lists."""
    if not applied:
        return {}
    return {"rules": [*(call.rules or ()), *(finding.rule.pk for finding in applied)]}


def _group_names(call: Call) -> list[str]:
    if call.user is None:
        return []
    return list(call.user.groups.values_list("name", flat=True))


def _tools_run_before(call: Call, moment: datetime) -> set[str]:
    """The ids of the tools that have run for the call's user, in its conversation or else in the past hour."""
    run = Call.objects.filter(user=call.user_id, started_at__lt=moment).order_by().values_list("tool_id", flat=True)
    if call.conversation:
        return set(run.filter(conversation__gt="", conversation=call.conversation).distinct())
    since = moment - WITHOUT_A_CONVERSATION
    # Each of the three has an index of its own.
    earlier = run.filter(version__gt=1, finished_at__gte=since)
    return set(run.filter(created_at__gte=since).union(earlier, run.filter(finished_at=None)))


def note(applied: Iterable[Finding]) -> None:
    """Count that these rules have applied. It is only for the admin's pages, so no call fails for it."""
    for finding in applied:
        key = {"rule_id": finding.rule.pk, "day": timezone.localdate(), "problem": str(finding.error or "")}
        counts = RuleCount.objects.filter(**key)
        with contextlib.suppress(*database.UNAVAILABLE), transaction.atomic():
            if not counts.update(calls=F("calls") + 1, is_current=True):
                RuleCount.objects.bulk_create([RuleCount(**key)], ignore_conflicts=True)
                counts.update(calls=F("calls") + 1)
