"""Waiting for a call without holding a thread or a database connection."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Length

from tools_app.calls.running import watchdog
from tools_app.calls.watching import wakeups
from tools_app.models import Call, Progress
from tools_app.runtime import database, shutdown

EVENTS_AT_A_TIME = 50
CHARS_AT_A_TIME = 2**18


@dataclass(frozen=True)
class Event:
    """One stored progress event."""

    number: int
    data: dict[str, Any]


def is_settled(call: Call) -> bool:
    """Whether nothing more will happen to the call without a person."""
    return call.is_final or call.is_waiting


async def until(call: Call, done: Callable[[Call], bool], seconds: float) -> Call:
    """Wait until `done(call)` is true or the time is over, and return the call as it then stands."""
    deadline = time.monotonic() + seconds
    async with contextlib.aclosing(_versions(call, lambda: deadline - time.monotonic())) as versions:
        async for latest in versions:
            if latest is None:
                break
            call = latest
            if done(call):
                break
    return call


async def follow(call: Call, *, after: int | None, quiet_seconds: float) -> AsyncGenerator[Call | Event | None, None]:
    """Yield the call at each new status, its progress events after number `after`, and None after each quiet spell.

    A status comes after all the progress that went before it. With `after=None` there is no progress.
    """
    version = None
    async with contextlib.aclosing(_versions(call, lambda: quiet_seconds)) as versions:
        async for latest in versions:
            if latest is None:
                yield None
                continue
            while after is not None and after < latest.progress_count:
                try:
                    events = await _events(latest, after)
                except database.UNAVAILABLE:
                    await asyncio.sleep(1)
                    yield None
                    continue
                for event in events:
                    yield event
                after = events[-1].number if events else latest.progress_count
            if latest.version != version:
                version = latest.version
                yield latest


async def _versions(shared: Call, seconds_left: Callable[[], float]) -> AsyncGenerator[Call | None, None]:
    """Yield the call now and after each change, or None when `seconds_left` have passed.

    It ends when the call is final, or when this process stops.
    """
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    call = shared.snapshot()
    heard = call.revision

    def hear(revision: wakeups.Revision) -> None:
        nonlocal heard
        heard = max(heard, revision)
        woken.set()

    def wake(revision: wakeups.Revision) -> None:
        if revision > call.revision or shutdown.has_begun():
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(hear, revision)

    with wakeups.watching(call.pk, wake):
        yield call
        while not call.is_final:
            woken.clear()
            # A run in this process keeps `shared` up to date, which saves reading it again.
            if shared.revision > call.revision:
                call = shared.snapshot()
            elif heard > call.revision and (stored := await _load(call.pk)):
                call = stored
            elif shutdown.has_begun() and not watchdog.is_running_here(call.pk):
                return
            else:
                try:
                    async with asyncio.timeout(seconds_left()):
                        await woken.wait()
                except TimeoutError:
                    yield None
                continue
            yield call


async def _load(call_id: uuid.UUID) -> Call | None:
    with contextlib.suppress(*database.UNAVAILABLE):  # The poller wakes us again when the database is back.
        return await database.query(Call.objects.light().filter(pk=call_id).first)
    return None


async def _events(call: Call, after: int) -> list[Event]:
    if call.progress_count == after + 1:
        return [Event(call.progress_count, call.progress)]
    last = min(call.progress_count, after + EVENTS_AT_A_TIME)
    rows = Progress.objects.filter(call=call.pk, number__gt=after, number__lte=last).order_by("number")
    return await database.query(lambda: [Event(*row) for row in rows.values_list("number", "data")[: _fitting(rows)]])


def _fitting(rows: QuerySet[Progress]) -> int:
    """How many of the events to read at once, so that a client who doesn't read its stream costs little memory."""
    sizes = accumulate(rows.values_list(Length("data"), flat=True))
    return max(1, sum(size <= CHARS_AT_A_TIME for size in sizes))
