"""The start and the graceful stop of a web process or a worker."""

import functools
import time
from typing import Any

from celery import signals
from django.utils import timezone

from tools_app.calls import timing
from tools_app.calls.notifying import courier
from tools_app.calls.running import pool, shares, tasks, watchdog
from tools_app.calls.scheduling import new_secrets, scheduler
from tools_app.calls.upkeep import health, sweep
from tools_app.chat import turns, upkeep
from tools_app.definition import config
from tools_app.models import Worker
from tools_app.runtime import shutdown
from tools_app.runtime.threads import repeat
from tools_app.setup.sources import recovering, syncing

RECORDING_SECONDS = 3  # Once the running calls' time is up, this much is left for recording that they were interrupted.


@functools.cache
def start(worker: str | None = None) -> None:
    """Start this process's sweeper. A worker also records, with each sweep, that it is alive."""
    last_success = in_touch_since = time.monotonic() - timing.heartbeat_timeout().total_seconds()

    def step() -> None:
        nonlocal last_success, in_touch_since
        if worker:
            _show_life(worker)
        if shutdown.has_begun():
            return
        now = time.monotonic()
        heartbeat = timing.heartbeat().total_seconds()
        # After a database outage every heartbeat is late, so running calls get time to send one before they are taken
        # for dead.
        if now - last_success > 2 * heartbeat:
            in_touch_since = now
        sweep.sweep(sending_seconds=0.1, settle_silent=now - in_touch_since > 1.5 * heartbeat, wait_for_files=False)
        last_success = now  # This is when the sweep began, because a sweep can wait out an outage and still succeed.
        if worker:
            tasks.catch_up()

    health.watch()
    repeat("sweeper", step, lambda: timing.sweep_interval().total_seconds())
    repeat("conversation sweeper", upkeep.sweep, lambda: timing.sweep_interval().total_seconds())
    repeat("scheduler", scheduler.run_all_due, lambda: timing.sweep_interval().total_seconds())
    # It waits out a deployment, since a process with the earlier tool would not send what has been encrypted.
    repeat("hider of new secrets", new_secrets.hide, lambda: timing.deployment().total_seconds())
    repeat("courier", _send_what_is_due, lambda: timing.sweep_interval().total_seconds())
    repeat("source syncer", _sync_a_source, lambda: 3 * timing.heartbeat().total_seconds())
    repeat("API prober", recovering.try_failing_apis, lambda: timing.heartbeat().total_seconds())


def begin_shutdown() -> None:
    """Take no new work, and interrupt what still runs after `EXULU_SHUTDOWN_SECONDS`. Safe in a signal handler."""
    shutdown.begin(config.current().shutdown_seconds)


def drain() -> None:
    """Return when every call and turn of this process has ended, or the time for that has run out."""
    begin_shutdown()
    while not _is_idle() and not shutdown.time_is_up(grace=RECORDING_SECONDS):
        time.sleep(0.02)


def _is_idle() -> bool:
    return pool.is_idle() and watchdog.is_idle() and turns.is_idle()


@signals.worker_init.connect
def _size_worker(sender: Any, **kwargs: Any) -> None:
    shares.worker_threads = sender.concurrency


@signals.worker_ready.connect
def _start_worker(sender: Any, **kwargs: Any) -> None:
    start(worker=sender.hostname)


@signals.worker_shutting_down.connect
def _stop_worker(**kwargs: Any) -> None:
    begin_shutdown()


def _send_what_is_due() -> None:
    if shutdown.has_begun():
        return
    for receiver in courier.with_work():
        courier.wake(receiver)


def _sync_a_source() -> None:
    if shutdown.has_begun():
        return
    for source_id in syncing.due():
        syncing.begin(source_id)


def _show_life(name: str) -> None:
    worker = Worker(name=name, alive_until=timezone.now() + timing.heartbeat_timeout())
    Worker.objects.bulk_create([worker], update_conflicts=True, update_fields=["alive_until"], unique_fields=["name"])
