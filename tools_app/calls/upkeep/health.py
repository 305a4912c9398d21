"""Notices when tools have left this process unable to work.

A blocked thread can't be killed, so only a new process mends that. `exulu serve` and `exulu worker` ask `trouble`, fail
their readiness probe, and have the process replaced. Under any other server, the log and the front page say it.
"""

import logging
import os
import socket
from collections.abc import Callable

from django.db import connection

from tools_app.calls import timing
from tools_app.calls.running import pool
from tools_app.definition import config
from tools_app.models import Stall
from tools_app.runtime import bridge, shutdown
from tools_app.runtime.threads import repeat

logger = logging.getLogger(__name__)

_reason: str | None = None

# A server adds checks of its own here. Each returns a reason or None, and must not wait.
further_checks: list[Callable[[], str | None]] = []


def trouble() -> str | None:
    """Why this process can't do its work, or None if it can. It makes no query, and never waits."""
    return _reason


def report(reason: str, *, pid: int | None = None) -> None:
    """Tell the log and the admin's front page that a process, by default this one, has stopped working."""
    process = f"{pid or os.getpid()}@{socket.gethostname()}"
    logger.error("The process %s can no longer work. %s", process, reason)
    Stall.objects.create(process=process, reason=reason)


def watch() -> None:
    """Look for trouble from now on. This has a thread of its own, because the sweeper's may be held up too."""
    unanswered = 0  # We count looks, not seconds, so that the time during which a machine is suspended doesn't count.

    def answer() -> None:
        nonlocal unanswered
        unanswered = 0

    def look() -> None:
        global _reason  # noqa: PLW0603 - a process has one state of health
        nonlocal unanswered
        if _reason and shutdown.has_begun():
            return  # The process is being replaced, and keeps giving the reason.
        unanswered += 1
        bridge.tools_loop().call_soon_threadsafe(answer)
        was_working = _reason is None
        _reason = _diagnose(loop_blocked_for=unanswered * timing.sweep_interval().total_seconds())
        if _reason and was_working:
            report(_reason)

    repeat("health check", look, lambda: timing.sweep_interval().total_seconds())


def _diagnose(*, loop_blocked_for: float) -> str | None:
    """A thread counts as blocked once it has outlived its call by a heartbeat."""
    blocked = pool.blocked_for(timing.heartbeat().total_seconds())
    if len(blocked) >= config.current().pool_size:
        return f"{len(blocked)} threads are blocked in tools whose calls have ended."
    checks = pool.checking_for(timing.slow_checks().total_seconds())
    if checks >= config.current().pool_size:
        return f"{checks} threads are blocked in validators or approval functions."
    if blocked and loop_blocked_for > timing.heartbeat_timeout().total_seconds():
        return "An async tool has blocked the event loop that all async tools share."
    connections = getattr(getattr(connection, "pool", None), "max_size", None)
    if connections and sum(slot.connection.connection is not None for slot in blocked) >= connections:
        return f"Tools whose calls have ended hold all {connections} of the tools' database connections."
    for check in further_checks:
        reason = check()
        if reason:
            return reason
    return None
