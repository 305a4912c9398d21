"""What a rule would have done to the newest calls of its tools, had it been there. Nothing is run or written.

The calls are judged with their inputs as recorded, and with the groups that their users have today.
"""

import bisect
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from operator import itemgetter
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Min, Value
from django.db.models.functions import Coalesce, Length
from django.template.defaultfilters import pluralize
from django.urls import NoReverseMatch, reverse

from tools_app import catalog
from tools_app.agents.rules import judging
from tools_app.agents.rules.judging import Finding
from tools_app.agents.rules.seen import Seen
from tools_app.calls.checking import resolving, sums
from tools_app.calls.checking.rules import WITHOUT_A_CONVERSATION
from tools_app.definition import config
from tools_app.models import Agent, Call, Rule
from tools_app.models.fields import User
from tools_app.models.rule import Then, matches

CALLS = 10_000
LINKED = 20
MAX_CHARS = 20_000  # Of one call's inputs. Larger ones would take minutes to read.
MAX_EARLIER_CALLS = 100_000
PERMISSION = "tools_app.view_call_contents"

_READ = (
    *("agent_id", "tool_id", "user_id", "username", "external_user_id", "origin", "conversation"),
    *("inputs", "resolved", "created_at", "started_at", "finished_at"),
)


@dataclass(frozen=True)
class Hit:
    call: Call
    finding: Finding


@dataclass
class Trial:
    rule: Rule
    tried: int = 0
    skipped: int = 0  # Their inputs are too large, or have been erased.
    applied: int = 0
    problems: Counter[str] = field(default_factory=Counter)  # Why it couldn't be evaluated, and for how many.
    newest: list[Hit] = field(default_factory=list)

    def __str__(self) -> str:
        if not self.tried:
            return "Its tools have no past calls to try it on."
        done = "denied" if self.rule.then == Then.DENY else "held"
        words = f"It would have {done} {self.applied:,} of the last {self.tried:,} call{pluralize(self.tried)}."
        if self.problems:
            words += f" For {self.problems.total():,} of those it could not be evaluated."
        if self.skipped:
            words += f" {self.skipped:,} more could not be tried, because their inputs are very long or erased."
        return words


def of(rule: Rule) -> Trial:
    trial = Trial(rule)
    calls = _newest_calls(rule, trial)
    tools = catalog.find_many({call.tool_id for call in calls})
    groups = _with_users(calls)
    earlier = _EarlierCalls(rule, calls)
    totals: dict[tuple[str, datetime], Decimal] = defaultdict(Decimal)
    for call in calls:
        inputs = resolving.on_record(call)
        seen = Seen(call, tools[call.tool_id], inputs, now=call.created_at, groups_of_user=groups[call.user_id].copy)
        finding = judging.judge(rule, seen, functools.partial(earlier.has_run_before, call))
        trial.tried += 1
        if finding and _applies(finding, call, totals):
            trial.applied += 1
            trial.newest = [Hit(call, finding), *trial.newest[: LINKED - 1]]
            if finding.error:
                trial.problems[str(finding.error)] += 1
    return trial


def notes(rules: Iterable[Rule], by: User | None) -> Iterator[str]:
    """For the dry run of a manifest."""
    for rule in rules:
        if by is not None and not by.has_perm(PERMISSION):
            yield "Trying rules on past calls needs the permission to view their contents."
            return
        trial = of(rule)
        yield " ".join([f"{rule}: {trial}", *trial.problems, *(_link(hit.call) for hit in trial.newest[:3])])


def _link(call: Call) -> str:
    try:
        return config.current().public_url + reverse("admin:tools_app_call_change", args=[call.pk])
    except NoReverseMatch:  # The project has no admin.
        return str(call.pk)


def _applies(finding: Finding, call: Call, totals: dict[tuple[str, datetime], Decimal]) -> bool:
    """A call that ended unrun gave its amount back, and one that the rule would have denied had none."""
    if finding.share is None:
        return True
    key = (finding.share.key, sums.end_of(finding.rule.total_per, call.created_at))
    applies = finding.applies(totals[key] + finding.share.amount)
    is_unrun = (call.finished_at and not call.started_at) or (applies and finding.rule.then == Then.DENY)
    if not is_unrun:
        totals[key] += finding.share.amount
    return applies


def _ids(patterns: list[str]) -> list[str]:
    return [tool_id for tool_id in catalog.select().ids if matches(tool_id, patterns)]


def _newest_calls(rule: Rule, trial: Trial) -> list[Call]:
    """Oldest first."""
    calls = Call.objects.filter(tool_id__in=_ids(rule.tools))
    if rule.agents:
        agents = Agent.objects.values_list("pk", flat=True)
        calls = calls.filter(agent_id__in=[agent_id for agent_id in agents if matches(agent_id, rule.agents)])
    size = Length("inputs") + Coalesce(Length("resolved"), Value(0))
    newest = list(calls.order_by("-created_at").values_list("pk", size, "fingerprint")[:CALLS])
    readable = iter([key for key, chars, fingerprint in reversed(newest) if chars <= MAX_CHARS and fingerprint])
    found: list[Call] = []
    while batch := list(itertools.islice(readable, 900)):
        found += Call.objects.filter(pk__in=batch).only(*_READ).order_by("created_at")
    trial.skipped = len(newest) - len(found)
    return found


def _with_users(calls: list[Call]) -> dict[Any, list[str]]:
    """Gives each call its user, and returns the names of each user's groups."""
    users = get_user_model()._default_manager.filter(pk__in={call.user_id for call in calls})
    by_key = {user.pk: user for user in users}
    groups: dict[Any, list[str]] = defaultdict(list)
    for key, name in users.filter(groups__isnull=False).values_list("pk", "groups__name"):
        groups[key].append(name)
    for call in calls:
        if call.user_id in by_key:
            call.user = by_key[call.user_id]
    return groups


class _EarlierCalls:
    """When the tools in the rule's `after` have run, read once for all the calls that are tried."""

    def __init__(self, rule: Rule, calls: list[Call]) -> None:
        self._first: dict[tuple[Any, str], datetime] = {}
        self._times: dict[Any, list[datetime]] = defaultdict(list)
        if not (rule.after and calls):
            return
        run = Call.objects.filter(tool_id__in=_ids(rule.after), started_at__isnull=False).order_by()
        named = run.filter(conversation__gt="", conversation__in={call.conversation for call in calls})
        named = named.filter(user__in={call.user_id for call in calls if call.conversation})
        for user, conversation, first in named.values_list("user", "conversation").annotate(Min("started_at")):
            self._first[user, conversation] = first
        if not all(call.conversation for call in calls):
            recent = run.filter(created_at__gte=calls[0].created_at - WITHOUT_A_CONVERSATION).order_by("-created_at")
            starts: Any = recent.values_list("started_at", "user")[:MAX_EARLIER_CALLS]
            for started_at, user in sorted(starts, key=itemgetter(0)):
                self._times[user].append(started_at)

    def has_run_before(self, call: Call) -> bool:
        if call.conversation:
            return self._first.get((call.user_id, call.conversation), call.created_at) < call.created_at
        times = self._times[call.user_id]
        since = bisect.bisect_left(times, call.created_at - WITHOUT_A_CONVERSATION)
        return since < bisect.bisect_left(times, call.created_at)
