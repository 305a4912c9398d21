"""Gets a queued call to a thread that will claim and run it."""

import copy
import functools
import logging
import time
from collections.abc import Callable
from typing import Any

from celery import current_app
from django.db import Error, transaction
from django.utils import timezone

from tools_app import catalog
from tools_app.calls import gate, states, timing
from tools_app.calls.running import pool, shares, turns
from tools_app.calls.running.run import Run, current
from tools_app.definition.errors import Unavailable
from tools_app.definition.tool import ExuluTool
from tools_app.models import Call, Status
from tools_app.runtime import compiled, database

logger = logging.getLogger(__name__)

TASK = "tools_app.run_call"
QUEUE_HEADER = "exulu_queue"  # The queue that the tool names, whatever Celery's routes make of it.


def start(call: Call) -> None:
    """Once the transaction commits, hand a queued call to this process's pool, or a job to the workers."""
    transaction.on_commit(functools.partial(_start, call))


def _start(call: Call) -> None:
    if not call.background and (slot := pool.reserve(call.user_id)):
        slot.run(lambda: resume(call.pk, slot))
    elif not publish(call):
        remind_sweeper(call.pk)


def publish(call: Call) -> bool:
    """Give the call a ticket, and tell the workers. Returns False if the database or the broker can't be reached."""
    tool = catalog.in_code().get(call.tool_id)
    try:
        if call.tool_revision:
            tool = catalog.find(call.tool_id)
        turns.issue(call, tool)
    except Error as error:
        logger.warning("The %s got no ticket, and the sweeper will send it again: %s", call, error)
        return False
    return send(str(call.pk), (tool and tool.queue) or "")


def send(call_id: str, queue: str) -> bool:
    """Send a call's id, and nothing else of it, to the workers. Returns False if the broker can't be reached."""
    options: dict[str, Any] = {}
    if queue:
        options = {"queue": queue, "headers": {QUEUE_HEADER: queue}}
    database.release()
    try:
        current_app.tasks[TASK].apply_async((call_id,), task_id=call_id, retry=False, **options)
    except Exception as error:  # Each transport has errors of its own.
        logger.warning("The broker didn't take the call %s, which the sweeper will send again: %s", call_id, error)
        return False
    return True


def remind_sweeper(call_id: object) -> None:
    Call.objects.filter(pk=str(call_id), status=Status.QUEUED).update(due_at=timezone.now())


def perform(run: Run, slot: pool.Slot) -> None:
    run.on_end = slot.vacate
    slot.run(run.perform)


def resume(call_id: object, slot: pool.Slot, when_held_up: Callable[[Call], object] = publish) -> None:
    """Claim and run the call on this thread, if it is still there to be claimed.

    If its source is full or paused, it waits for its turn at the workers.
    """
    run = database.persistently(lambda: _claim_in_time(call_id, slot, when_held_up), seconds=10)
    if run:
        run.on_end = slot.vacate
        run.step_aside = slot.frees_the_worker.set
        run.perform()


def _claim_in_time(call_id: object, slot: pool.Slot, when_held_up: Callable[[Call], object]) -> Run | None:
    """Checks that never return would leave the call queued, and each time it was sent again it would take a thread."""
    call = _queued().first(id=call_id)
    if call is None:
        return None
    tool = catalog.find(call.tool_id)
    seconds = max(tool.timeout if tool else 0, timing.slow_checks().total_seconds())
    give_up = functools.partial(_give_up, copy.copy(call), seconds)
    slot.checks_timeout = pool.Timeout(time.monotonic() + seconds, give_up)
    try:
        return claim(call, tool, when_held_up)
    finally:
        slot.checks_timeout = None


def _give_up(call: Call, seconds: float) -> bool:
    """Fail the call as it was before its checks. Returns False if they have ended after all, and it is running."""
    message = f"{states.not_run(call)} The tool's checks did not finish within {seconds:g} s."
    if states.move(call, Status.FAILED, **states.failure("timeout", message)):
        logger.warning("The checks of %s did not finish within %g s.", call, seconds)
        return True
    return not Call.objects.filter(pk=call.pk, status=Status.RUNNING).exists()


@functools.cache
def _queued() -> compiled.Select:
    calls = Call.objects.select_related("user__exulu_owner", "user__exulu_identity").filter(status=Status.QUEUED)
    return compiled.Select(calls.filter(pk=compiled.Placeholder("id", Call._meta.pk)))


def claim(
    call: Call, tool: ExuluTool | None = None, when_held_up: Callable[[Call], object] = lambda call: None
) -> Run | None:
    """Check a queued call once more, and mark it as running. If several processes try at once, one gets the run."""
    if (call.not_before and call.not_before > timezone.now()) or states.expire_if_overdue(call):
        return None
    if call.blocked_on and step_under_way(call):
        return None
    tool = tool or catalog.find(call.tool_id)
    if tool is None and not call.tool_revision and catalog.may_be_in_other_code(call.tool_id):
        _leave_to_others(call)
        return None
    verdict = gate.examine_again(call, tool)
    if not (verdict.plan and verdict.plan.tool.source):
        return _enter(call, verdict)
    try:
        place = shares.take(verdict.plan.tool.source, call, current.get())
    except Unavailable:
        when_held_up(call)
        return None
    with place:
        return place.give_to(_enter(call, verdict))


def _enter(call: Call, verdict: gate.Verdict) -> Run | None:
    fields: dict[str, Any] = {}
    if call.blocked_on:
        fields["blocked_on"] = None
    final = gate.carry_out(call, verdict, **fields)
    if final and final.plan:
        return Run(call, final.plan)
    return None


def step_under_way(call: Call) -> Call | None:
    """The step that a paused call waits for, if that is queued or running. The call stays queued meanwhile."""
    steps = Call.objects.with_status([Status.QUEUED, Status.RUNNING])
    if call.blocked_on:
        return steps.filter(pk=call.blocked_on["call"]).first()
    return None


def _leave_to_others(call: Call) -> None:
    """Leave the call queued, since during a deployment another process may have the tool. Give up after a while."""
    logger.warning("This process doesn't know the tool of %s. Is its module in EXULU_TOOL_MODULES?", call)
    if call.expires_at and timezone.now() - (call.expires_at - timing.LONGEST_WAIT) > timing.deployment():
        message = f"{states.not_run(call)} No worker has the tool."
        states.move(call, Status.FAILED, **states.failure("tool_missing", message))
