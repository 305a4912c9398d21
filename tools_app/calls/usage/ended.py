"""Counts calls that have ended. The sweeper does it, so that no call pays for it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from django.db.models import Case, Q, Value, When
from django.db.models.functions import Coalesce, Length, NullIf
from django.utils import timezone

from tools_app.calls.approving import decisions
from tools_app.calls.upkeep import marks
from tools_app.calls.usage import buckets, ledger
from tools_app.calls.usage.ledger import Figure, Figures, Place
from tools_app.models import Approver, Call, Status, UsageMark
from tools_app.models.call import WAITING, Basis, CallQuerySet
from tools_app.models.usage import APPLICATION_USERS, Answer, Measure

BATCH = 5000

_Count = tuple[Measure, str, int]  # With its key and its amount.
_OF_A_CALL = ("tool_id", "agent_id", "status", "error_code", "started_at", "finished_at", "shaping")
_OF_AN_APPROVAL = (
    *("tool_id", "agent_id", "status", "external_user_id", "timeline", "blocked_on", "created_at", "finished_at"),
    *("approver", "approved", "basis", "decided_by", "decided_by_name", "decided_at", "reason", "decisions", "edits"),
)


def roll_up() -> bool:
    """Add the next batch to the totals, and return whether there was one."""
    return marks.roll_up(UsageMark, BATCH, _figures, ledger.add)


def not_yet_counted(start: datetime, **only: str) -> tuple[Figures, bool]:
    """The figures of up to one batch of the calls that ended after `start`, and whether there were no more."""
    return _figures(marks.batch_after(start, BATCH).filter(**only)), not marks.is_batch_full(start, BATCH)


def _figures(calls: CallQuerySet) -> Figures:
    figures: Figures = defaultdict(Figure)
    zone = timezone.get_default_timezone()
    # A call that has moved only once has not waited since it started, so most timelines need not be read.
    rows = calls.annotate(
        moves=Case(When(version__gt=1, then="timeline")),
        chars=Coalesce(NullIf(Length("result"), Value(0)), Length("items"), Length("result")),
    ).values_list(*_OF_A_CALL, "moves", "chars", named=True)
    asked = calls.filter(Q(approver__gt="") | Q(basis=Basis.PERSON) | Q(decisions__isnull=False))
    sources: list[tuple[Any, Any]] = [(rows, _outcome), (asked.only(*_OF_AN_APPROVAL), _approvals)]
    for found, counts_of in sources:
        for call in found:
            day = call.finished_at.astimezone(zone).date()
            for measure, key, amount in counts_of(call):
                figures[Place(measure, day, call.tool_id, call.agent_id, key)].add(amount=amount)
    return figures


def _outcome(call: Any) -> Iterator[_Count]:
    yield Measure.OUTCOME, call.status, 0
    if call.status == Status.FAILED:
        yield Measure.FAILURE, call.error_code, 0
    if call.started_at:
        time = _microseconds(call.finished_at - call.started_at - _waits_since(call.started_at, call.moves or []))
        yield Measure.TIME, buckets.of(time), time
    if call.status == Status.SUCCEEDED and call.chars is not None:
        size = min(call.chars, (call.shaping or {}).get("max_chars") or call.chars)
        yield Measure.SIZE, buckets.of(size), size


def _waits_since(start: datetime, timeline: list[list[Any]]) -> timedelta:
    waited = timedelta()
    for (when, status, *_), (until, *_) in pairwise(timeline):
        if status in WAITING and datetime.fromisoformat(when) >= start:
            waited += datetime.fromisoformat(until) - datetime.fromisoformat(when)
    return waited


def _approvals(call: Call) -> Iterator[_Count]:
    """Each person's decision counts, so a call that needs two reviewers counts twice."""
    statuses = [status for _, status, *_ in call.timeline]
    if statuses[-2:] == [Status.AWAITING_APPROVAL, Status.EXPIRED] and not call.blocked_on:
        yield Measure.ANSWER, Answer.EXPIRED, 0
    made = [each for each in decisions.of(call) if each.basis == Basis.PERSON]
    if statuses[-2:] == [Status.AWAITING_AUTHORIZATION, Status.DENIED]:
        made = made[:-1]  # That was a no to consent.
    asked_at = [datetime.fromisoformat(at) for at, status, *_ in call.timeline if status == Status.AWAITING_APPROVAL]
    edits = 0
    for decision in made:
        who = decision.user
        if call.external_user_id and decision.role == Approver.USER:
            who = APPLICATION_USERS  # An application can make up any number of them.
        if decision.approved:
            yield Measure.APPROVED_BY, who, 0
            yield Measure.ANSWER, Answer.CORRECTED if decision.edits > edits else Answer.APPROVED, 0
        else:
            yield Measure.DENIED_BY, who, 0
            yield Measure.ANSWER, Answer.DENIED, 0
        edits = decision.edits
        since = max((at for at in asked_at if at <= decision.time), default=call.created_at)
        wait = _microseconds(decision.time - since)
        yield Measure.WAIT, buckets.of(wait), wait


def _microseconds(span: timedelta) -> int:
    """Two machines' clocks can put an end before its start."""
    return max(span // timedelta.resolution, 0)
