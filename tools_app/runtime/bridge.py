"""Drive asynchronous code from a synchronous thread."""

import asyncio
import contextlib
import contextvars
import queue
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext
from django.db import connection

from tools_app.runtime import database, threads
from tools_app.runtime.process import per_process, start_thread

T = TypeVar("T")


def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            # A task's sys.exit() stops the loop too. It has been stored on that task; the others go on.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    start_thread("loop", run)
    return loop


# Long-lived, so that a module-level async client works from one call to the next.
tools_loop = per_process(_start_loop)
# This is a separate loop, so that a tool which blocks its own keeps no client waiting.
replies_loop = per_process(_start_loop)
# The turns of stored conversations run here, so that they outlive a request and also run in a worker.
turns_loop = per_process(_start_loop)


@dataclass
class _Yielded:
    value: Any
    taken: Future[None]


class _Inbox(Executor):
    """A queue from the coroutine to the driving thread.

    It carries the values that are yielded, the functions that `sync_to_async` must run, and the finished task.
    """

    def __init__(self) -> None:
        self.messages: queue.SimpleQueue[_Yielded | asyncio.Task[None] | Callable[[], None]] = queue.SimpleQueue()
        self.is_closed = False
        self.has_transaction = connection.in_atomic_block  # Then no other thread sees the driving thread's rows.
        self._lock = threading.Lock()

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()

        def run_function() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    self.require_open()
                    future.set_result(function(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        with self._lock:
            self.require_open()
            self.messages.put(run_function)
        return future

    def next(self) -> _Yielded | asyncio.Task[None]:
        """Run the functions that arrive, until a value or the finished task does."""
        while True:
            message = self.messages.get()
            if not callable(message):
                return message
            message()

    def require_open(self) -> None:
        if self.is_closed:
            raise RuntimeError("The tool's call has ended, so a task that outlives it can't use the database.")

    def close(self) -> None:
        """The driving thread is leaving. A task that outlives it gets an error, where it would wait for ever."""
        with self._lock:
            self.is_closed = True
        while not self.messages.empty():
            message = self.messages.get()
            if callable(message):
                message()


_driver: contextvars.ContextVar[tuple[asyncio.AbstractEventLoop, _Inbox]] = contextvars.ContextVar("exulu_driver")


def off_the_loop(function: Callable[[], T]) -> T:
    """Do the platform's brief ORM work for sync code, even if a coroutine under `iterate` called that code.

    The loop waits meanwhile, so the work gets a thread of its own: the driving thread may be busy for a long time.
    """
    loop, inbox = _driver.get((None, None))
    if inbox is None or loop is not _running_loop():
        with database.platform_connection():
            return function()
    inbox.require_open()
    if inbox.has_transaction:
        return inbox.submit(function).result()
    return threads.start(function).result()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def iterate(
    source: AsyncGenerator[T, Any],
    loop: asyncio.AbstractEventLoop,
    on_start: Callable[[Callable[[], None]], None] = lambda cancel: None,
) -> Generator[T, None, None]:
    """Yield what `source` yields, running it as one task on `loop`.

    Its ORM work comes back to the calling thread, and so to the caller's connection. `on_start` is given a function
    by which any thread can cancel the task.
    """
    inbox = _Inbox()
    tasks: list[asyncio.Task[None]] = []

    async def forward_values() -> None:
        _driver.set((loop, inbox))
        async with ThreadSensitiveContext(executor=inbox), contextlib.aclosing(source):
            async for value in source:
                taken: Future[None] = Future()
                inbox.messages.put(_Yielded(value, taken))
                await asyncio.wrap_future(taken)

    def start() -> None:
        tasks.append(loop.create_task(forward_values()))
        tasks[0].add_done_callback(inbox.messages.put)

    def cancel() -> None:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())

    loop.call_soon_threadsafe(start)
    on_start(cancel)
    try:
        message = inbox.next()
        while isinstance(message, _Yielded):
            yield message.value
            if message.taken.set_running_or_notify_cancel():
                message.taken.set_result(None)
            message = inbox.next()
    except GeneratorExit:
        cancel()
        while isinstance(inbox.next(), _Yielded):
            pass
        raise
    except BaseException:
        cancel()
        raise
    finally:
        inbox.close()
    message.result()


async def once(awaitable: Awaitable[T]) -> AsyncGenerator[T, None]:
    """An awaitable as a generator of one value."""
    yield await awaitable
