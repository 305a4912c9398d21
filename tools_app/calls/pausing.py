"""Pausing a call while a call that it made waits, as when one agent asks another, or a tool has made a step.

The paused call takes the same status as a child that waits for a person, and holds no thread. An agent is run again
once the child has moved on, and finds in `memory` where it had got to. A tool with steps stays queued while its step
runs, and is run again when that has ended, or waits for a person once more.
"""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef
from django.dispatch import receiver
from django.utils import timezone

from tools_app import catalog
from tools_app.calls import states, timing
from tools_app.calls.running import dispatch, endings
from tools_app.calls.running.endings import Ending, Paused
from tools_app.calls.telling import representation
from tools_app.calls.timeline import Fact, Kind
from tools_app.models import Call, Status
from tools_app.models.call import WAITING
from tools_app.signals import call_moved


def pause_for(child: Call, *, memory: object = None) -> Paused:
    """Return the exception that pauses the running call until `child` moves on."""
    blocked_on = {"call": str(child.pk), "version": child.version, "action": representation.action_for_parent(child)}
    fact = Fact(Kind.WAITS_FOR_CALL, {"tool": child.tool_id})
    if child.step:
        blocked_on["step"] = child.step
        fact = Fact(Kind.WAITS_FOR_STEP, {"tool": child.tool_id, "step": child.step})

    fields = {"blocked_on": blocked_on, "memory": memory, "due_at": timezone.now() + timing.second_look()}
    if not child.is_waiting:
        return Paused(Ending(Status.QUEUED, fields, fact))
    if child.expires_at:  # The child expires first, which wakes this call.
        fields["expires_at"] = child.expires_at + timing.LONGEST_WAIT
    return Paused(Ending(Status(child.status), fields, fact))


def start_again() -> Paused:
    """Return the exception that takes a resumable call back to the queue, as if its process had stopped."""
    return Paused(endings.interrupted())


def go_on_elsewhere() -> Paused:
    """Return the exception that hands a resumable call to another process, between two of its steps."""
    return Paused(Ending(Status.QUEUED, {"due_at": timezone.now()}, Fact(Kind.HANDED_ON)))


def wait_for_the_rate_limit(seconds: float) -> Paused:
    """Return the exception that queues a resumable call until its user may make calls again."""
    fields = {"not_before": timezone.now() + timedelta(seconds=seconds)}
    return Paused(Ending(Status.QUEUED, fields, Fact(Kind.RATE_LIMITED)))


def wake_if_answered(call: Call) -> bool:
    """Queue a paused call whose child has moved since. The caller must then start it."""
    if not (call.is_waiting and call.blocked_on):
        return False
    unmoved = Call.objects.filter(pk=call.blocked_on["call"], version=call.blocked_on["version"])
    blocked_on = call.blocked_on if "step" in call.blocked_on else None
    return not unmoved.exists() and states.move(call, Status.QUEUED, blocked_on=blocked_on)


@receiver(call_moved)
def _follow(call: Call, **kwargs: Any) -> None:
    if call.parent_id and call.version:
        _go_on_if_free(call.parent_id)
    if call.is_final and call.error_code != "restored":
        _cancel_children(call)
    elif call.blocked_on and not call.is_final:
        _go_on_if_free(call.pk)  # The child may have moved while this call was still pausing.


def _go_on_if_free(call_id: Any) -> None:
    paused = Call.objects.brief().unfinished().filter(pk=call_id, blocked_on__isnull=False).first()
    if paused and paused.is_waiting:
        # If it is still blocked when queued, its own move brings it here again.
        if wake_if_answered(paused) and not paused.blocked_on:
            dispatch.start(paused)
    elif paused and paused.status == Status.QUEUED and not dispatch.step_under_way(paused):
        dispatch.start(paused)


def _cancel_children(call: Call) -> None:
    tool = catalog.in_code().get(call.tool_id)
    if (tool and tool.resumable) or "step" in (call.blocked_on or ()):
        states.cancel_all(Call.objects.steps_of(call.pk), Kind.PARENT_ENDED)
    elif call.status != Status.SUCCEEDED and call.memory is not None:
        states.cancel_all(Call.objects.filter(parent=call.pk, status__in=WAITING), Kind.PARENT_ENDED)
    if call.status == Status.CANCELLED and call.started_at:
        # A child stops with the run that made it, but one with steps may have paused, and so left that run.
        with_steps = Exists(Call.objects.steps_of(OuterRef("pk")))
        states.cancel_all(Call.objects.filter(with_steps, parent=call.pk, background=False), Kind.PARENT_ENDED)
