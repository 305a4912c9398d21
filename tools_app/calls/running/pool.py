"""Bounds how many calls one process runs at a time, and keeps room for users who run few."""

import contextlib
import threading
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connections

from tools_app.definition import config
from tools_app.definition.errors import Unavailable
from tools_app.runtime import fairness, shutdown
from tools_app.runtime.process import per_process
from tools_app.runtime.threads import in_background


class Timeout(NamedTuple):
    deadline: float
    give_up: Callable[[], bool]  # It returns False if the work has ended after all.


class Slot:
    """A place in the pool for one run. Whoever reserves it must call either `run` or `give_back`."""

    def __init__(self, user_id: object) -> None:
        self.user_id = user_id
        self.is_used = False
        self.frees_the_worker = threading.Event()  # It is set when Celery's thread may take another job.
        self.vacated_at = 0.0
        self.connection: Any = None  # The Django connection of its thread.
        self.reserved_at = time.monotonic()
        self.checks_timeout: Timeout | None = None  # It is set while a queued call is being checked.

    def run(self, function: Callable[[], object]) -> None:
        def work() -> None:
            self.connection = connections[DEFAULT_DB_ALIAS]
            try:
                function()
            finally:
                self.give_back()

        in_background(work)
        self.is_used = True

    def vacate(self) -> None:
        """The call has ended, though its thread may still be blocked. Another call may start."""
        with _pool().lock:
            _pool().slots.discard(self)
        self.vacated_at = time.monotonic()
        self.frees_the_worker.set()

    def give_back(self) -> None:
        with _pool().lock:
            _pool().threads.discard(self)
        self.vacate()


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.slots: set[Slot] = set()
        self.threads: set[Slot] = set()  # This includes those whose call has ended while the thread is still blocked.
        self.checks: set[Slot] = set()  # Orders that are being checked on a thread of their own.


_pool = per_process(_Pool)


def reserve(user_id: object = None) -> Slot | None:
    """A slot, or None if the pool is full, too many threads are blocked for good, or the process is stopping."""
    pool, size = _pool(), config.current().pool_size
    with pool.lock:
        if shutdown.has_begun() or not (_fits(pool.slots, size, user_id) and _fits(pool.threads, 2 * size, user_id)):
            return None
        slot = Slot(user_id)
        pool.slots.add(slot)
        pool.threads.add(slot)
        return slot


@contextlib.contextmanager
def reserved(user_id: object) -> Iterator[Slot]:
    """A slot that is given back unless the block has used it. Raises `Unavailable` if there is none."""
    slot = reserve(user_id)
    if slot is None:
        raise _full()
    try:
        yield slot
    finally:
        if not slot.is_used:
            slot.give_back()


def checking(user_id: object) -> contextlib.ExitStack:
    """Room for a thread that checks an order, until the returned block ends. Raises `Unavailable` if there is none."""
    pool, slot = _pool(), Slot(user_id)
    with pool.lock:
        if not _fits(pool.checks, 2 * config.current().pool_size, user_id):
            raise _full()
        pool.checks.add(slot)

    def leave() -> None:
        with pool.lock:
            pool.checks.discard(slot)

    block = contextlib.ExitStack()
    block.callback(leave)
    return block


def blocked_for(seconds: float) -> list[Slot]:
    """The slots whose thread is still inside a tool, although its call ended at least that long ago."""
    with _pool().lock:
        return [slot for slot in _pool().threads if 0 < slot.vacated_at <= time.monotonic() - seconds]


def checking_for(seconds: float) -> int:
    """How many orders have been in their checks for at least that long."""
    with _pool().lock:
        return sum(slot.reserved_at <= time.monotonic() - seconds for slot in _pool().checks)


def give_up_on_overdue_checks() -> None:
    """End each queued call whose checks are taking too long. Its thread then counts as blocked."""
    with _pool().lock:
        slots = list(_pool().slots)
    for slot in slots:
        timeout = slot.checks_timeout
        if timeout and timeout.deadline < time.monotonic() and timeout.give_up():
            slot.vacate()


def keeping_the_worker() -> int:
    with _pool().lock:
        return sum(not slot.frees_the_worker.is_set() for slot in _pool().slots)


def is_idle() -> bool:
    return not _pool().slots


def _fits(taken: Collection[Slot], limit: int, user_id: object) -> bool:
    held = 0
    if len(taken) >= limit:
        held = sum(slot.user_id == user_id for slot in taken)
    return fairness.has_room(limit, taken=len(taken), by_this_user=held)


def _full() -> Unavailable:
    return Unavailable("The server is running as many calls as it can.", retry_after=1)
