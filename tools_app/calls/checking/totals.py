"""What one call has added to the totals of rules. It is kept in `Call.counted`, so that it can be given back.

A call is counted in the transaction that writes its row, for the period in which that happens. It keeps its place while
it waits: later calls can't push it over a limit.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.utils import timezone

from tools_app.agents.rules.judging import Finding, Share
from tools_app.calls.checking import sums
from tools_app.models import Call

# With these errors an imported tool's source has done nothing, although the call had started.
_NOT_SENT = ("source_unavailable", "state_lost", "token_unavailable")


@dataclass(frozen=True)
class Entry:
    place: sums.Place
    amount: Decimal
    total: Decimal  # The sum just after this amount was added.

    @property
    def share(self) -> Share:
        return Share(self.place.key, self.amount)

    def as_json(self) -> list[str]:
        place = self.place
        return [place.rule, place.key, place.expires_at.isoformat(), str(self.amount), str(self.total)]


def entries_of(call: Call) -> dict[str, Entry]:
    """By the rule's name."""
    entries = {}
    for rule, key, expires_at, amount, total in call.counted or ():
        place = sums.Place(rule=rule, key=key, expires_at=datetime.fromisoformat(expires_at))
        entries[rule] = Entry(place, Decimal(amount), Decimal(total))
    return entries


def still_true(call: Call, findings: list[Finding]) -> dict[str, Entry]:
    """The call's entries, without those that a correction or a changed rule has outdated."""
    shares = {finding.rule.pk: finding.share for finding in findings}
    return {rule: entry for rule, entry in entries_of(call).items() if shares.get(rule) == entry.share}


def is_up_to_date(call: Call, findings: list[Finding]) -> bool:
    wanted = sum(finding.share is not None for finding in findings)
    return len(still_true(call, findings)) == wanted == len(call.counted or ())


def count(call: Call, findings: list[Finding]) -> dict[str, Entry]:
    """Bring the sums up to date with the call, inside a transaction, and return its entries."""
    entries = still_true(call, findings)
    outdated = {rule: entry for rule, entry in entries_of(call).items() if rule not in entries}
    uncounted = {each.rule.pk: each for each in findings if each.rule.pk not in entries}
    for rule in sorted({*outdated, *uncounted}):  # All calls lock the sums in one order.
        if rule in outdated and not call.started_at:
            sums.take_back(outdated[rule].place, outdated[rule].amount)
        finding = uncounted.get(rule)
        if finding and finding.share:
            expires_at = sums.end_of(finding.rule.total_per, timezone.now())
            place = sums.Place(rule=rule, key=finding.share.key, expires_at=expires_at)
            amount = finding.share.amount
            if not sums.add(place, amount):  # The sum is full, and far past any limit.
                amount = Decimal(0)
            entries[rule] = Entry(place, amount, sums.read(place))
    return entries


def ends_unrun(call: Call, changes: Mapping[str, Any]) -> bool:
    """Whether a counted call ends with these changes, and has certainly done nothing."""
    if not (call.counted and changes.get("finished_at")):
        return False
    code = changes.get("error_code")
    if call.started_at:
        return bool(call.tool_revision) and call.attempt == 1 and code in _NOT_SENT
    return code != "restored"  # The backup may be older than the call's start.


def give_back(call: Call) -> None:
    for _, entry in sorted(entries_of(call).items()):
        sums.take_back(entry.place, entry.amount)
