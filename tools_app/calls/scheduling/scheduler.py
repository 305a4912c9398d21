"""Makes one job for each due time. Every web process and worker does this.

The call's row, the occurrence and the next due time are written in one transaction, which applies only if the
schedule's stamp is still as it was read. So of several processes one wins, and a process that is killed leaves either
all three or none. The checks come before that transaction, because they run the developer's code.
"""

import concurrent.futures
import functools
import random
import uuid
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from tools_app import catalog
from tools_app.agents import access
from tools_app.calls import refusals, submit, timing
from tools_app.calls.order import Order
from tools_app.calls.scheduling import inputs, times
from tools_app.definition.errors import Conflict, Refusal
from tools_app.definition.plain_json import storable
from tools_app.models import Call, Occurrence, Origin, Schedule, ScheduleState
from tools_app.runtime import shutdown, threads
from tools_app.runtime.process import per_process

NO_USER = "Its user was deleted."
SLOW_SECONDS = 1  # The other schedules wait this long for one whose checks are slow.

_under_way: Callable[[], dict[str, concurrent.futures.Future[Any]]] = per_process(dict)


def due() -> list[str]:
    """The names of the schedules that are due. They are shuffled, so that processes share the work."""
    names = list(ScheduleState.objects.filter(due_at__lte=timezone.now()).values_list("pk", flat=True))
    random.shuffle(names)
    return names


def run_all_due() -> None:
    """Each gets a thread, so that a validator which hangs holds up only its own schedule."""
    under_way = _under_way()
    for name in due():
        if name not in under_way and not shutdown.has_begun():
            under_way[name] = threads.start(functools.partial(run_if_due, name))
            concurrent.futures.wait([under_way[name]], SLOW_SECONDS)
    for name in [name for name, work in under_way.items() if work.done()]:
        under_way.pop(name).result()  # Whatever has failed is logged, and is still due.


def run_if_due(name: str) -> Occurrence | None:
    """Returns None if it isn't due, or if another process was first."""
    now = timezone.now()
    state = _states().filter(pk=name, due_at__lte=now).first()
    if state is None or state.due_at is None:
        return None
    schedule = state.schedule
    is_unknown_here = catalog.may_be_in_other_code(schedule.tool_id) and not catalog.find(schedule.tool_id)
    if is_unknown_here and now - state.due_at < timing.deployment():
        return None  # During a deployment, another process may have the tool.
    at = times.latest(state.due_at, now, schedule.cron, schedule.time_zone)
    return _occur(state, Occurrence(schedule=schedule, at=at), due_at=_next_time(schedule, now))


def run_now(schedule: Schedule) -> Occurrence:
    """Make a call besides those at the set times. Raises `Conflict`."""
    state = _states().get(pk=schedule.pk)
    if _is_busy(state):
        raise Conflict("Its last call is unfinished.")
    occurrence = _occur(state, Occurrence(schedule=schedule, at=timezone.now(), is_by_hand=True))
    if occurrence is None:
        raise Conflict("It has just run.")
    return occurrence


def pass_over_missed_times() -> int:
    """After a restore, any of them may have had its call already. Returns how many schedules had one."""
    now = timezone.now()
    missed = list(_states().filter(due_at__lte=now))
    for state in missed:
        ScheduleState.objects.filter(pk=state.pk).update(due_at=_next_time(state.schedule, now), stamp=uuid.uuid4())
    return len(missed)


def _states() -> Any:
    return ScheduleState.objects.select_related("schedule__user")


def _next_time(schedule: Schedule, now: datetime) -> datetime | None:
    return next(times.after(now, schedule.cron, schedule.time_zone), None)


def _is_busy(state: ScheduleState) -> bool:
    return state.call_id is not None and Call.objects.unfinished().filter(pk=state.call_id).exists()


def _occur(state: ScheduleState, occurrence: Occurrence, **new_state: Any) -> Occurrence | None:
    make_call = None
    if not _is_busy(state):
        make_call = _checked(state.schedule)

    its_state = ScheduleState.objects.filter(pk=state.pk)
    with transaction.atomic():
        # A save locks the schedule before its state, and so do we.
        Schedule.objects.select_for_update().filter(pk=state.pk).values_list("pk").first()
        if not its_state.filter(stamp=state.stamp).update(stamp=uuid.uuid4(), **new_state):
            return None
        if make_call is None:
            occurrence.outcome = Occurrence.Outcome.SKIPPED
            occurrence.call_id = state.call_id
        else:
            _note_the_outcome(occurrence, make_call)
        occurrence.save()
        its_state.update(latest=occurrence, call_id=occurrence.call_id or state.call_id)
        its_own = Occurrence.objects.filter(schedule=state.pk)
        its_own.filter(pk__in=its_own.order_by("-pk").values("pk")[Occurrence.KEPT :]).delete()
    return occurrence


def _note_the_outcome(occurrence: Occurrence, make_call: Callable[[], Call]) -> None:
    try:
        occurrence.call_id = make_call().pk
        occurrence.outcome = Occurrence.Outcome.CALLED
    except Refusal as refusal:
        occurrence.outcome = Occurrence.Outcome.REFUSED
        occurrence.problem = storable((inputs.in_words(refusal.errors) or refusal.true_reason)[:2000])


def _checked(schedule: Schedule) -> Callable[[], Call]:
    """A function that writes the call, or else logs and raises its refusal. Only the process that wins calls it."""
    order = Order(
        tool=schedule.tool_id,
        agent_id=schedule.agent_id,
        user=schedule.user,
        origin=Origin.SCHEDULE,
        background=True,
        idempotency_key=f"schedule:{schedule}:{uuid.uuid4()}",  # With a key, it never joins an identical call.
    )
    try:
        if schedule.user is None:  # An order with no user would be allowed on every agent.
            raise Conflict(NO_USER)
        tool = access.tool_named(schedule.tool_id, schedule.agent_id)  # Its id may be another tool's alias by now.
        return submit.prepare_job(replace(order, inputs=inputs.real(schedule, tool)))
    except Refusal as refusal:
        return functools.partial(_refuse, order, refusal)


def _refuse(order: Order, refusal: Refusal) -> Call:
    with refusals.logged(order):
        raise refusal


@receiver(post_save, sender=Schedule)
@transaction.atomic
def _after_a_save(instance: Schedule, raw: bool, **kwargs: Any) -> None:
    """New times count from now, and so nothing is made up after a pause. Any other edit keeps a time that is due."""
    if raw:
        return
    state, _ = ScheduleState.objects.select_for_update().get_or_create(pk=instance.pk)
    due_by = f"{instance.cron} {instance.time_zone}"
    if instance.paused:
        state.due_at = None
    elif state.due_at is None or state.due_by != due_by:
        state.due_at = _next_time(instance, timezone.now())
        state.due_by = due_by
        state.stopped_because = ""
    state.stamp = uuid.uuid4()
    state.save()
