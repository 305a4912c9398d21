"""Whether one rule applies to one call. A call that is being made and one that is tried afterwards both come here."""

import hashlib
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from tools_app.agents.rules import expressions
from tools_app.agents.rules.expressions import BadExpression, Unevaluable
from tools_app.agents.rules.seen import Seen
from tools_app.models import Rule

MAX_AMOUNT = 10**15
PRECISION = Decimal("1e-9")


@dataclass(frozen=True)
class Share:
    """What a call adds to a rule's total."""

    key: str  # Which of the rule's sums it goes to.
    amount: Decimal


@dataclass(frozen=True)
class Finding:
    """The rule's `when` and `after` hold for the call, or something in it couldn't be evaluated."""

    rule: Rule
    share: Share | None = None
    error: Unevaluable | None = None

    def applies(self, total: Decimal | None) -> bool:
        """`total` is the sum with this call's share, or None while that hasn't been counted."""
        if self.error or self.share is None:
            return True
        return total is not None and total > Decimal(self.rule.total_over)

    @property
    def reason(self) -> str:
        """It is shown to the caller, the model and the approvers."""
        reason = self.rule.reason or f"The rule {self.rule} applies to this call."
        if reason[-1].isalnum():  # Other sentences follow it.
            reason += "."
        if self.error:
            return f"{reason} (The rule could not be evaluated, so it applies. {self.error})"
        return reason


def judge(rule: Rule, seen: Seen, comes_after: Callable[[], bool]) -> Finding | None:
    """`comes_after` says whether one of the tools in the rule's `after` has run before the call."""
    failure = share = None
    try:
        if rule.when and not _holds(rule.when, seen):
            return None
    except Unevaluable as error:
        failure = error
    if rule.after and not comes_after():
        return None
    try:
        if rule.total_over:
            share = Share(_key(rule, seen), _amount(rule, seen))
    except Unevaluable as error:
        failure = error
    return Finding(rule, share, failure)


def _holds(condition: str, seen: Seen) -> bool:
    answer = _value(condition, seen)
    if not isinstance(answer, bool):
        raise Unevaluable("Its condition is neither true nor false.")
    return answer


def _amount(rule: Rule, seen: Seen) -> Decimal:
    if not rule.total_of:
        return Decimal(1)
    amount = _value(rule.total_of, seen)
    if type(amount) not in (int, float) or not amount <= MAX_AMOUNT:
        raise Unevaluable(f"What its total adds up is not a number of up to {MAX_AMOUNT:,}.")
    return Decimal(repr(max(amount, 0))).quantize(PRECISION)


def _key(rule: Rule, seen: Seen) -> str:
    """A digest, so that no name or address is stored. A rule that counts something else begins new sums."""
    by = ""
    if rule.total_by:  # Whoever chose a username, it stays with one account.
        by = _value(rule.total_by, seen, trusted=["username"])
    if type(by) not in (str, int, float, bool):
        raise Unevaluable("What its totals are kept for is not a single value.")
    if isinstance(by, float) and by.is_integer():
        by = int(by)
    described = [rule.total_of, rule.total_per, rule.total_by, str(by)]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:32]


def _value(expression: str, seen: Seen, trusted: Collection[str] = ()) -> Any:
    try:
        return expressions.compiled(expression).evaluate(seen, trusted=trusted)
    except BadExpression as error:  # It was stored without the writer's checks.
        raise Unevaluable("It is not a valid expression.", str(error)) from None
