"""The one place where a call's status changes."""

import contextlib
import copy
import functools
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from tools_app.calls import timeline, timing
from tools_app.calls.approving import decisions
from tools_app.calls.checking import totals
from tools_app.calls.timeline import NO_FACT, Fact, Kind
from tools_app.calls.watching import wakeups
from tools_app.models import Approver, Call, Status, Webhook
from tools_app.models.call import FINAL, CallQuerySet
from tools_app.runtime import callbacks, compiled, database
from tools_app.signals import call_finished, call_moved, call_moving, call_waiting

_WAITS = {Status.AWAITING_APPROVAL, Status.AWAITING_AUTHORIZATION}
_NEWS = {*_WAITS, *FINAL}
_FROM_A_WAIT = {Status.QUEUED, Status.FAILED, Status.DENIED, Status.CANCELLED, Status.EXPIRED}

MOVES: dict[str, set[Status]] = {
    # It can move to the same status, when it needs a further approval, or is passed to another reviewer group.
    Status.AWAITING_APPROVAL: {*_FROM_A_WAIT, Status.AWAITING_APPROVAL},
    Status.AWAITING_AUTHORIZATION: _FROM_A_WAIT,
    Status.QUEUED: {Status.RUNNING, *_WAITS, Status.FAILED, Status.CANCELLED, Status.EXPIRED},
    Status.RUNNING: {Status.SUCCEEDED, Status.FAILED, Status.CANCELLED, Status.QUEUED, *_WAITS},
}


def create(call: Call, status: Status, *, has_webhooks: bool = True, **fields: Any) -> None:
    """Write a new call's row, already in the first state that it needs."""
    vars(call).update(_entering(call, status, NO_FACT, fields))
    if status not in _NEWS:
        compiled.insert(call)
        return

    if has_webhooks or call.approver == Approver.REVIEWER:
        with transaction.atomic():
            compiled.insert(call)
            call_moving.send(Call, call=call)
    else:
        compiled.insert(call)
    database.after_commit(functools.partial(_announce, call))


def move(
    call: Call, status: Status, fact: Fact = NO_FACT, *, only_if: dict[str, Any] | None = None, **fields: Any
) -> bool:
    """Change the call's status, unless anybody has done so since it was read. If that works, `call` is updated too."""
    if status not in MOVES.get(call.status, ()):
        raise ValueError(f"A call can't go from {call.status} to {status}.")
    with _names_as_stored(call):
        fields |= decisions.changes_to_list(call, fields)
        changes = {**_entering(call, status, fact, fields), "version": call.version + 1, "joinable": False}
        # The version covers status and attempt, and also a call that left a state and came back to it.
        if not _write(call, changes, where={"id": call.pk, "version": call.version, **(only_if or {})}):
            return False
    vars(call).update(changes)  # This is one step, because a waiting client's thread may be reading the object.
    database.after_commit(functools.partial(_announce, call))
    return True


def lock(call: Call) -> bool:
    """Lock the row until the transaction ends, and say whether it is still as it was read. Sums are locked after it."""
    return (
        Call.objects.select_for_update().filter(pk=call.pk, version=call.version).values_list("pk").first() is not None
    )


@contextlib.contextmanager
def _names_as_stored(call: Call) -> Iterator[None]:
    """A move writes the timeline and the decisions whole. Somebody whom they name may have been erased meanwhile."""
    if not timeline.names_somebody(call.timeline):
        yield
        return
    with transaction.atomic():
        row = Call.objects.select_for_update().filter(pk=call.pk, version=call.version)
        vars(call).update(row.values("timeline", "decisions").first() or {})
        yield


def _write(call: Call, changes: dict[str, Any], where: dict[str, Any]) -> bool:
    """A move is stored together with its deliveries, and with what it gives back to totals. Most moves have neither."""
    is_news = _may_have_deliveries(changes)
    gives_back = totals.ends_unrun(call, changes)
    if not (is_news or gives_back):
        return bool(compiled.update(Call, changes, where=where))
    with transaction.atomic():
        if not compiled.update(Call, changes, where=where):
            return False
        if gives_back:
            totals.give_back(call)
        if is_news:
            moved = copy.copy(call)
            vars(moved).update(changes)
            call_moving.send(Call, call=moved)
        return True


def _may_have_deliveries(changes: dict[str, Any]) -> bool:
    if changes["status"] not in _NEWS:
        return False
    # What the gate has read won't do here: a webhook that is added while a call runs must hear of its end.
    return changes.get("approver") == Approver.REVIEWER or _any_webhook().first() is not None


@functools.cache
def _any_webhook() -> compiled.Select:
    return compiled.Select(Webhook.objects.order_by().values_list("pk")[:1])


def cancel_all(calls: CallQuerySet, why: Kind) -> None:
    """Cancel those that are unfinished. Parents come first, since a child's end would wake its parent."""
    while True:
        unfinished = list(calls.brief().unfinished().order_by("depth")[:500])
        if not unfinished:
            return
        for call in unfinished:
            move(call, Status.CANCELLED, Fact(why))


def failure(code: str, message: str, traceback: str = "") -> dict[str, Any]:
    """The fields of a failed call."""
    return {"error_code": code, "error_message": message, "traceback": traceback}


def not_run(call: Call) -> str:
    """The start of the message for a call that is stopped by a check. One that was paused has done part of its work."""
    if call.started_at:
        return "It could not go on."
    return "It was not run."


def expire_if_overdue(call: Call) -> bool:
    """Expire the call if it has waited too long, and return whether it had."""
    if call.expires_at is None or call.expires_at > timezone.now():
        return False
    move(call, Status.EXPIRED)
    return True


def _entering(call: Call, status: Status, fact: Fact, fields: dict[str, Any]) -> dict[str, Any]:
    now = timezone.now()
    entries = [*call.timeline, fact.as_entry(now, status)]
    return {**_clock(call, status, now, fields), **fields, "status": status.value, "timeline": entries}


def _clock(call: Call, status: Status, now: datetime, fields: dict[str, Any]) -> dict[str, Any]:
    if status in FINAL:
        return {"finished_at": now, "due_at": None, "expires_at": None, "ciphertext": ""}
    if status == Status.RUNNING:
        started = call.started_at or now
        return {
            "attempt": call.attempt + 1,
            "started_at": started,
            "due_at": now + timing.heartbeat_timeout(),
            "expires_at": None,
        }
    if status == Status.AWAITING_APPROVAL:
        expires_at = now + timing.LONGEST_WAIT
        if fields.get("approver") == Approver.REVIEWER:
            expires_at = now + timing.LONGEST_REVIEW
        if call.step:  # The sweeper must notice soon if its parent has ended.
            return {"due_at": now + timing.second_look(), "expires_at": expires_at}
        return {"due_at": expires_at, "expires_at": expires_at}
    due_at = fields.get("not_before") or now + timing.second_look()
    return {"due_at": due_at, "expires_at": now + timing.LONGEST_WAIT}


def _announce(call: Call) -> None:
    wakeups.announce(call)
    call_moved.send_robust(Call, call=call)
    if call.is_final:
        _tell_receivers(call_finished, call)
    elif call.is_waiting:
        _tell_receivers(call_waiting, call)


def _tell_receivers(signal: Signal, call: Call) -> None:
    """These signals are public, so their receivers are the developer's code."""
    if signal.has_listeners(Call):
        database.release()
        with callbacks.running():
            signal.send_robust(Call, call=call)
