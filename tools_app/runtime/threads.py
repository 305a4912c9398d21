"""Reusable daemon threads. A ThreadPoolExecutor won't do: Python joins its threads at exit, blocked or not."""

import asyncio
import contextvars
import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from tools_app.runtime import database, log_ids, tracing
from tools_app.runtime.process import per_process, start_thread

logger = logging.getLogger(__name__)

T = TypeVar("T")

IDLE_SECONDS = 30


class _Threads:
    def __init__(self) -> None:
        self.work: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.idle = threading.Semaphore(0)

    def submit(self, function: Callable[[], object]) -> None:
        if not self.idle.acquire(blocking=False):
            start_thread("run", self._serve)
        self.work.put(function)

    def _serve(self) -> None:
        while True:
            try:
                self._do(self.work.get(timeout=IDLE_SECONDS))
            except queue.Empty:
                # If no idle count is left to take back, `submit` has just queued work for this thread.
                if self.idle.acquire(blocking=False):
                    database.close()
                    return

    def _do(self, function: Callable[[], object]) -> None:
        try:
            contextvars.Context().run(function)
        except Exception:
            logger.exception("Background work failed.")
        database.reset()
        self.idle.release()


_threads = per_process(_Threads)


def in_background(function: Callable[[], object]) -> None:
    """Start `function` at once on another thread, with no context variables. The caller bounds how many."""
    _threads().submit(function)


def start(function: Callable[[], T]) -> Future[T]:
    """Like `in_background`, with a future for the result. The log's request id and the trace carry over."""
    future: Future[T] = Future()
    request_id = log_ids.request_id.get()
    span = tracing.traceparent()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                with log_ids.labelled(request=request_id), tracing.resumed(span):
                    future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

    in_background(work)
    return future


async def on_own_thread(function: Callable[[], T]) -> T:
    """Do work of any length for a coroutine. If the coroutine is cancelled, work that has begun still goes on."""
    return await asyncio.wrap_future(start(function))


def repeat(name: str, step: Callable[[], object], pause: Callable[[], float]) -> None:
    """Start a thread that does `step` for as long as the process lives, whatever goes wrong in it."""

    def loop() -> None:
        while True:
            time.sleep(pause())
            try:
                step()
            except database.UNAVAILABLE as error:
                logger.warning("The %s can't reach the database: %s", name, error)
                database.close()
                time.sleep(1)
            except Exception:
                logger.exception("The %s failed, and will go on.", name)
                time.sleep(1)
            database.reset()

    start_thread(name, loop)
