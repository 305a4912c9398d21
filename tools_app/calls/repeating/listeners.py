"""Keeps on record which MCP clients are still owed a call's outcome.

Such a client has no call ids. If its connection breaks, it sends the same request again, and must get the same call.
So its call is `undelivered` from the start, and names its *listener*: the request that waits for the outcome. Only
sending the outcome ends that. A listener that stays shows it with each heartbeat. One that leaves says so if it can.
"""

import contextlib
import secrets
import threading
import time
import uuid
import weakref
from datetime import datetime
from typing import Any

from django.utils import timezone

from tools_app.calls import timing
from tools_app.models import Call
from tools_app.runtime import compiled, database, threads
from tools_app.runtime.process import per_process

# A broken connection may come to our notice this long after the client has asked again.
GRACE_SECONDS = 0.5
RETRY_SECONDS = 60

DELIVERED = {"undelivered": False, "twin_number": None, "listener": "", "listener_seen_at": None}


class Listener:
    """One request of an MCP client. Its door must `close` it. With a `name`, it can be cancelled."""

    def __init__(self, name: str = "") -> None:
        self.id = f"{name}:{secrets.token_hex(8)}"
        self.has_left = False
        self.seen_at = timezone.now()
        self.call_ids: set[uuid.UUID] = set()
        self._turns: dict[str, threading.Lock] = {}

    def wait_for_turn(self, fingerprint: str) -> None:
        """Give an identical request in this process a moment to end, which spares us polling for its row."""
        if fingerprint in self._turns:
            return
        turn = _here().turn_of(fingerprint)
        if not turn.acquire(blocking=False):
            database.release()
            if not turn.acquire(timeout=GRACE_SECONDS):
                return
        self._turns[fingerprint] = turn

    def expect(self, call: Call) -> dict[str, Any]:
        """Begin to wait for the call, and return the fields that say so on its row."""
        if not self.call_ids:
            self.seen_at = timezone.now()
        self.call_ids.add(call.pk)
        _here().add(self)
        return {"undelivered": True, "listener": self.id, "listener_seen_at": self.seen_at}

    def take_over(self, call: Call) -> bool:
        """Wait for an earlier call, unless another request has taken it or received it since it was read."""
        fields = self.expect(call)
        unchanged = {"id": call.pk, "undelivered": call.undelivered, "listener": call.listener}
        if not compiled.update(Call, fields, where=unchanged):
            return False
        vars(call).update(fields)
        return True

    def deliver(self, call: Call) -> None:
        """The outcome has been sent, so from here on an identical request means "do it again"."""
        where: dict[str, Any] = {"id": call.pk}
        if call.pk in self.call_ids:
            where["listener"] = self.id  # Otherwise the client has given up on this request, and asked anew.
        if call.undelivered:
            database.persistently(lambda: compiled.update(Call, DELIVERED, where=where), seconds=RETRY_SECONDS)
        self.call_ids.discard(call.pk)
        self._end_turn(call.fingerprint)

    def close(self) -> None:
        """The request is over. What it has not delivered goes to the next identical request."""
        self.has_left = True
        if self.call_ids:
            with contextlib.suppress(*database.UNAVAILABLE):  # Its heartbeats end, which says the same.
                Call.objects.filter(pk__in=list(self.call_ids), listener=self.id).update(listener="")
        for fingerprint in list(self._turns):
            self._end_turn(fingerprint)

    def _end_turn(self, fingerprint: str) -> None:
        turn = self._turns.pop(fingerprint, None)
        if turn:
            turn.release()


def cancel(name: str) -> None:
    """The client no longer waits for the request of that name, although its connection may stay open."""
    for listener in _here().all():
        if listener.id.startswith(f"{name}:"):
            listener.has_left = True
    Call.objects.filter(undelivered=True, listener__startswith=f"{name}:").update(listener="")


def in_this_process(listener_id: str) -> Listener | None:
    return _here().listeners.get(listener_id)


def has_lapsed(seen_at: datetime | None) -> bool:
    """Whether a listener has missed a heartbeat, as it does when its process is killed."""
    return seen_at is None or timezone.now() - seen_at > 2 * timing.heartbeat()


class _Listeners:
    """The listeners of this process."""

    def __init__(self) -> None:
        self.listeners: weakref.WeakValueDictionary[str, Listener] = weakref.WeakValueDictionary()
        self.turns: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
        self.lock = threading.Lock()
        self.looked_at = time.monotonic()
        threads.repeat("listeners' heartbeat", self.beat, _pause)

    def add(self, listener: Listener) -> None:
        with self.lock:
            self.listeners[listener.id] = listener

    def all(self) -> list[Listener]:
        with self.lock:
            return list(self.listeners.values())

    def turn_of(self, fingerprint: str) -> threading.Lock:
        with self.lock:
            return self.turns.setdefault(fingerprint, threading.Lock())

    def beat(self) -> None:
        previous_look, self.looked_at = self.looked_at, time.monotonic()
        if self.looked_at - previous_look > _pause() + GRACE_SECONDS:
            return  # The process was stalled, so the event loop has yet to hear which connections broke meanwhile.
        now = timezone.now()
        staying = [each for each in self.all() if each.call_ids and not each.has_left]
        if all(now - each.seen_at < timing.heartbeat() for each in staying):
            return
        theirs = Call.objects.filter(undelivered=True, listener__in=[each.id for each in staying])
        theirs.update(listener_seen_at=now)
        for listener in staying:
            listener.seen_at = now


_here = per_process(_Listeners)


def _pause() -> float:
    return min(1, timing.sweep_interval().total_seconds())
