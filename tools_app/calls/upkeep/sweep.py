"""The sweeper looks at each unfinished call when it is due, so that every call comes to an end.

It expires calls that have waited too long, fails those whose process has died, and sends queued ones to the workers
again. Every web process and worker runs one.
"""

import logging
import math
import time
from collections import Counter

from django.db import connection
from django.db.models import F
from django.utils import timezone

from tools_app import catalog
from tools_app.calls import consent, pausing, states, timing
from tools_app.calls.notifying import courier
from tools_app.calls.running import dispatch, endings, pool, shares
from tools_app.calls.timeline import Fact, Kind
from tools_app.calls.upkeep import retention, totals
from tools_app.calls.usage import ended
from tools_app.files import store
from tools_app.models import (
    Call,
    ConsentAttempt,
    RememberedApproval,
    RuleCount,
    Stall,
    Status,
    Sum,
    Ticket,
    WebhookPause,
    Worker,
)

logger = logging.getLogger(__name__)

BATCH = 500
TRIAL_WRITES = 10
TRIAL_PAUSE_SECONDS = 0.15  # A writer that waits for the lock tries every 0.1 s.


def sweep(
    *, settle_silent: bool = True, sending_seconds: float = math.inf, wait_for_files: bool = True
) -> Counter[str]:
    """Sweep once, and return how many calls were `expired`, `interrupted`, `sent` and `pruned`.

    `sending_seconds` limits the time spent on sending queued calls again. With a long backlog nearly all of those
    messages are still in the broker, and the process has better things to do.
    """
    done: Counter[str] = Counter()
    pool.give_up_on_overdue_checks()
    shares.report_hanging_sources()
    due = Call.objects.brief().unfinished().filter(due_at__lte=timezone.now()).order_by("due_at")
    # Queued calls have a loop of their own below, so that a broker outage doesn't hold up the others.
    overdue = list(due.exclude(status=Status.QUEUED, expires_at__gt=timezone.now())[:BATCH])
    silent = [call for call in overdue if call.status == Status.RUNNING]
    if silent and settle_silent:
        _let_heartbeats_in(silent[0])
    for call in overdue:
        if states.expire_if_overdue(call):
            done["expired"] += 1
        elif call.status == Status.RUNNING and settle_silent:
            done["interrupted"] += _settle(call)
        elif call.is_waiting and call.step and call.has_lost_its_parent():  # The process that ended it has died.
            states.move(call, Status.CANCELLED, Fact(Kind.PARENT_ENDED))
        elif call.is_waiting:
            if _may_go_on(call):
                done["sent"] += dispatch.publish(call)
            else:
                _postpone(call)
    deadline = time.monotonic() + sending_seconds
    for call in due.filter(status=Status.QUEUED)[:BATCH]:
        if dispatch.step_under_way(call):  # It needs no worker yet, and waits for as long as its step takes.
            _postpone(call, expires_at=timezone.now() + timing.LONGEST_WAIT)
        elif _postpone(call):
            if not dispatch.publish(call):
                dispatch.remind_sweeper(call.pk)
                break
            done["sent"] += 1
            if time.monotonic() > deadline:
                break
    _tidy()
    courier.prune()
    totals.roll_up()
    ended.roll_up()
    done["pruned"] = retention.prune()
    prune_files = store.prune if wait_for_files else store.prune_in_background
    prune_files(timing.sweep_interval().total_seconds())
    return +done


def _may_go_on(call: Call) -> bool:
    """Queue a waiting call whose answer has come without waking it, and return whether it was queued."""
    if call.blocked_on:
        return pausing.wake_if_answered(call)
    return call.status == Status.AWAITING_AUTHORIZATION and consent.is_no_longer_needed(call) and consent.go_on(call)


def _let_heartbeats_in(call: Call) -> None:
    """SQLite has one writer, so a long transaction holds up the heartbeats of calls that are alive.

    Before a call is taken for dead, we take the lock several times ourselves, and leave pauses for its heartbeat.
    """
    if connection.vendor != "sqlite":
        return
    for _ in range(TRIAL_WRITES):
        Call.objects.filter(pk=call.pk).update(version=F("version"))
        time.sleep(TRIAL_PAUSE_SECONDS)


def _settle(call: Call) -> bool:
    tool = catalog.find(call.tool_id)
    ending = endings.with_retries(endings.interrupted(), call, tool)
    # A heartbeat may have come since the row was read.
    settled = states.move(call, ending.status, ending.fact, only_if={"due_at": call.due_at}, **ending.fields)
    if settled:
        logger.warning("The process that ran %s has stopped.", call)
    return settled


def _postpone(call: Call, **fields: object) -> bool:
    """Set when the call is next due. Of several sweepers that try at once, one gets True."""
    now = timezone.now()
    next_look = min(now + timing.second_look(now - call.created_at), call.expires_at or now)
    unchanged = Call.objects.filter(pk=call.pk, version=call.version, due_at=call.due_at)
    return bool(unchanged.update(due_at=next_look, **fields))


def _tidy() -> None:
    now = timezone.now()
    short_lived = (RememberedApproval, ConsentAttempt, Ticket, WebhookPause)
    lapsed = [model.objects.filter(expires_at__lt=now) for model in short_lived]
    # A process whose clock is behind may still be counting in a period that has just ended.
    lapsed.append(Sum.objects.filter(expires_at__lt=now - timing.LONGEST_WAIT))
    lapsed.append(RuleCount.objects.filter(day__lt=timezone.localdate() - RuleCount.KEPT))
    old_stalls = Stall.objects.filter(created_at__lt=now - Stall.KEPT)
    for stale in *lapsed, Worker.objects.filter(alive_until__lt=now), old_stalls:
        if stale.exists():  # We read first, since a delete would take SQLite's write lock on every sweep.
            stale.delete()
