"""Decides whether an MCP request repeats one whose client missed the outcome.

Identical calls that are still undelivered are the request's *twins*. If a twin's listener has gone, the request gets
that call. If all their listeners stay, it is a request of its own. While we can't tell, it waits.
"""

import functools
import time
from datetime import datetime, timedelta

from django.db.models import CharField
from django.utils import timezone

from tools_app.calls import states, timing
from tools_app.calls.repeating import listeners, repeats
from tools_app.calls.repeating.listeners import Listener
from tools_app.calls.timeline import Fact, Kind
from tools_app.definition.errors import Unavailable
from tools_app.models import Call, Status
from tools_app.runtime import compiled, database, shutdown

POLL_SECONDS = 0.05


class Twins:
    """One request's look at its twins."""

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.grace_ends = timezone.now() + timedelta(seconds=listeners.GRACE_SECONDS)
        self.first_seen: dict[str, datetime | None] = {}  # Each listener's heartbeat, as we first read it.

    def take_one(self, call: Call) -> Call | None:
        """The earlier call that this request repeats. If there is none, `call` gets the next `twin_number`."""
        self.listener.wait_for_turn(call.fingerprint)
        while True:
            stored: list[Call] = _undelivered().all(fingerprint=call.fingerprint)
            twins = [each for each in stored if _is_recent(each) and each.listener != self.listener.id]
            require_client(self.listener)

            free = next(filter(_is_free, twins), None)
            if free:
                if not self.listener.take_over(free):
                    continue
                if not repeats.fail_if_outdated(free, call):
                    return free
                Call.objects.filter(pk=free.pk).update(**listeners.DELIVERED)  # The new call takes its place.
                continue

            in_doubt = [each for each in twins if not self._is_anothers(each)]
            if not in_doubt:
                call.twin_number = 1 + max((each.twin_number or 0 for each in stored), default=0)
                return None
            _pause()

    def _is_anothers(self, twin: Call) -> bool:
        """Whether the twin's client has shown that it was still there after the grace, and so isn't ours."""
        listener = listeners.in_this_process(twin.listener)
        if listener:
            return timezone.now() >= self.grace_ends and not listener.has_left
        if twin.created_at > self.grace_ends + timing.heartbeat():
            return True  # It was asked for after us, even if the two machines' clocks differ.
        # A heartbeat may be written late, and its machine's clock may be ahead. So it must be both new and recent.
        seen_at = twin.listener_seen_at
        is_new = seen_at != self.first_seen.setdefault(twin.listener, seen_at)
        return is_new and seen_at is not None and seen_at >= self.grace_ends


def require_client(listener: Listener) -> None:
    """A request whose client has left makes no call. It may have been held up, and its retry answered long ago."""
    if listener.has_left:
        raise Unavailable("The client has left.")


def withdraw_if_left(call: Call, listener: Listener) -> bool:
    """Cancel a new call whose client left while its row was being written, unless a retry has taken it over."""
    if not listener.has_left:
        return False
    for ours in (listener.id, ""):
        only_if = {"undelivered": True, "listener": ours}
        if states.move(call, Status.CANCELLED, Fact(Kind.CLIENT_LEFT), only_if=only_if, **listeners.DELIVERED):
            return True
    return False


def _is_recent(twin: Call) -> bool:
    return twin.finished_at is None or timezone.now() - twin.finished_at < timing.LONGEST_WAIT


def _is_free(twin: Call) -> bool:
    """Whether nobody waits for the twin. One that waits for a person is shared by all who ask for the same."""
    if twin.is_waiting or not twin.listener:
        return True
    listener = listeners.in_this_process(twin.listener)
    if listener:
        return listener.has_left
    return listeners.has_lapsed(twin.listener_seen_at)


def _pause() -> None:
    if shutdown.has_begun():
        raise Unavailable("This server is stopping.", retry_after=1)
    database.release()
    time.sleep(POLL_SECONDS)


@functools.cache
def _undelivered() -> compiled.Select:
    calls = Call.objects.light().filter(undelivered=True, fingerprint=compiled.Placeholder("fingerprint", CharField()))
    return compiled.Select(calls.order_by("-created_at"))
