"""Keeps time for the runs of this process: their heartbeats, their deadlines, and the end of a graceful stop."""

import math
import threading
import time
import uuid
from collections import defaultdict
from typing import Protocol

from django.utils import timezone

from tools_app.calls import timing
from tools_app.models import Call, Status
from tools_app.runtime import database, shutdown
from tools_app.runtime.process import per_process
from tools_app.runtime.threads import repeat

TICK_SECONDS = 0.05


class Guarded(Protocol):
    call: Call
    attempt: int
    deadline: float

    def time_out(self) -> None: ...

    def interrupt(self) -> None: ...


class _Watchdog:
    def __init__(self) -> None:
        self.runs: dict[Guarded, float] = {}  # The value is the time of the run's last heartbeat.
        self.lock = threading.Lock()
        # These are two threads, so that a slow database delays no deadline.
        repeat("watchdog", self.enforce, lambda: TICK_SECONDS)
        repeat("heartbeat", self.beat, lambda: min(1, timing.sweep_interval().total_seconds()))

    def enforce(self) -> None:
        for run in self.runs.copy():
            if time.monotonic() > run.deadline:
                run.time_out()
            elif shutdown.time_is_up():
                run.interrupt()

    def beat(self) -> None:
        now, interval = time.monotonic(), timing.heartbeat().total_seconds()
        runs = self.runs.copy()
        if not runs or now - min(runs.values()) < interval:
            return
        by_attempt = defaultdict(list)
        for run in runs:
            by_attempt[run.attempt].append(run.call.pk)

        def renew() -> None:
            for attempt, call_ids in by_attempt.items():
                claimed = Call.objects.filter(pk__in=call_ids, status=Status.RUNNING, attempt=attempt)
                claimed.update(due_at=timezone.now() + timing.heartbeat_timeout())

        with database.unpooled():
            # It keeps trying, so that when the database comes back the heartbeat gets there before a sweeper.
            database.persistently(renew, seconds=math.inf)
        with self.lock:
            self.runs.update((run, now) for run in runs if run in self.runs)


_watchdog = per_process(_Watchdog)


def guard(run: Guarded) -> None:
    # The claim counts as the first heartbeat, and it may have waited long for the database.
    due_at = run.call.due_at or timezone.now()
    claim_age = timezone.now() - (due_at - timing.heartbeat_timeout())
    _watchdog().runs[run] = time.monotonic() - claim_age.total_seconds()


def dismiss(run: Guarded) -> None:
    """Stop guarding a run whose end is on record, or can't be recorded."""
    with _watchdog().lock:
        _watchdog().runs.pop(run, None)


def is_running_here(call_id: uuid.UUID) -> bool:
    return any(run.call.pk == call_id for run in _watchdog().runs.copy())


def is_idle() -> bool:
    return not _watchdog().runs
