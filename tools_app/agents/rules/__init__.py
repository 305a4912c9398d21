"""Rules as they are read: which of them cover a tool, what each sees of a call, and whether it applies.

    for rule in rules.covering(stamp, "support", "erp_refund"):
        finding = judging.judge(rule, seen, comes_after)

`calls/checking/rules.py` acts on what they find. A process keeps all rules in memory. The statement that reads a call's
switch also reads `current_stamp`, so a changed rule holds from the next call, and costs no statement until it changes.
"""

import functools
import uuid

from django.db.models import Subquery

from tools_app.models import Rule, RuleStamp


def current_stamp() -> Subquery:
    """An expression for a query. Its value is None until the first rule is saved."""
    return Subquery(RuleStamp.objects.values("stamp"))


@functools.lru_cache(maxsize=20_000)
def covering(stamp: uuid.UUID | None, agent_id: str, tool_id: str) -> tuple[Rule, ...]:
    if stamp is None:
        return ()
    return tuple(rule for rule in _all(stamp) if rule.covers(agent_id, tool_id))


@functools.lru_cache(maxsize=2)
def _all(stamp: uuid.UUID) -> list[Rule]:
    """They are read after the stamp, and so are at least as new as it is."""
    return list(Rule.objects.all())
