"""Database connections of threads that Django's request cycle doesn't look after."""

import asyncio
import contextlib
import logging
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, ContextVar
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, Error, InterfaceError, OperationalError, connection, connections, transaction
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from tools_app.runtime import contexts, log_ids, tracing
from tools_app.runtime.process import THREAD_PREFIX, is_platform_thread, per_process

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

# The database is away or busy, and the same statement may work later.
UNAVAILABLE = (OperationalError, InterfaceError)


# This is true while a tool's code runs. A backend may then hand out connections from a pool of the tools' own.
for_tools: ContextVar[bool] = ContextVar("exulu_for_tools", default=False)

_opened_by_others: weakref.WeakSet[Any] = weakref.WeakSet()
_thread = threading.local()


def will_be_given_back() -> bool:
    """Whether we or Django will give back a connection that this thread opens now. If not, a pool would lose it."""
    if is_platform_thread() or contexts.is_known_thread():
        return True
    return getattr(_thread, "in_platform_block", False) and not for_tools.get()


@contextlib.contextmanager
def platform_connection() -> Iterator[None]:
    """Do the platform's work on a thread that belongs to a tool or to the developer's own code.

    A connection that was open before is theirs, and may be in the middle of `queryset.iterator()`. One that the block
    opens is ours, and is given back at its end.
    """
    was_open = _leave_to_its_owner()
    was_in_block = getattr(_thread, "in_platform_block", False)
    _thread.in_platform_block = True
    token = for_tools.set(False)
    try:
        yield
    finally:
        _thread.in_platform_block = was_in_block
        for_tools.reset(token)
        if not was_open:
            release()


def release() -> None:
    """Give this thread's connection back before a long wait. A SQLite connection costs nothing, so it stays open.

    A connection that others opened stays too, unless its backend can tell that they have left nothing on it.
    """
    current: Any = connections[DEFAULT_DB_ALIAS]
    if current.connection is None or current.vendor == "sqlite" or current.in_atomic_block:
        return
    if current not in _opened_by_others or (hasattr(current, "is_unused") and current.is_unused()):
        current.close()


def release_if_unused() -> None:
    """Like `release`, for when a tool's code has just run on this thread."""
    if _leave_to_its_owner():
        release()


def _leave_to_its_owner() -> bool:
    current = connections[DEFAULT_DB_ALIAS]
    if current.connection is not None:
        _opened_by_others.add(current)
    return current.connection is not None


@receiver(connection_created)
def _note_a_new_connection(connection: Any, **kwargs: Any) -> None:
    _opened_by_others.discard(connection)


def close() -> None:
    with contextlib.suppress(Error):
        connections.close_all()


def reset() -> None:
    """Leave the thread fit for unrelated work, whatever the last piece of work left open."""
    for each in connections.all(initialized_only=True):
        if each.connection is not None and (each.vendor != "sqlite" or not each.autocommit):
            with contextlib.suppress(Error):
                each.close()
            if not each.autocommit:  # Closing doesn't end an `atomic` block.
                del connections[each.alias]


def in_transaction() -> bool:
    """Whether a transaction is open. The one that Django wraps around a test doesn't count."""
    if not connection.in_atomic_block:
        return False
    try:
        # A durable block refuses to begin inside any other but a test's.
        with transaction.atomic(durable=True, savepoint=False):
            return False
    except RuntimeError:
        return True


def after_commit(function: Callable[[], object]) -> None:
    """Like `on_commit`, but a test's transaction, which never commits, doesn't count."""
    if in_transaction():
        transaction.on_commit(function)
    else:
        function()


@contextlib.contextmanager
def unpooled() -> Iterator[None]:
    """Give this thread a connection of its own, for work that must not queue behind the tools' queries."""
    own = connections.create_connection(DEFAULT_DB_ALIAS)
    options = {name: value for name, value in own.settings_dict["OPTIONS"].items() if name != "pool"}
    own.settings_dict = {**own.settings_dict, "OPTIONS": options}
    connections[DEFAULT_DB_ALIAS] = own
    try:
        yield
    finally:
        close()
        del connections[DEFAULT_DB_ALIAS]


def persistently(statement: Callable[[], T], *, seconds: float) -> T:
    """Repeat a statement that is safe to repeat while the database is away."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return statement()
        except UNAVAILABLE as error:
            if connection.in_atomic_block or time.monotonic() > deadline:
                raise
            logger.warning("The database is unavailable, trying again: %s", error)
            close()
            time.sleep(0.25)


_executor = per_process(lambda: ThreadPoolExecutor(max_workers=8, thread_name_prefix=f"{THREAD_PREFIX}query"))


async def query(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Do short ORM work for a coroutine on a few shared threads, so that a waiting client holds none.

    It must run none of a developer's code, which could hold up everybody. `threads.on_own_thread` is for that.
    """
    request_id = log_ids.request_id.get()
    span = tracing.traceparent()

    def work() -> T:
        try:
            with log_ids.labelled(request=request_id), tracing.resumed(span):
                return function(*args, **kwargs)
        finally:
            reset()

    # In an empty context, the work is the platform's even if an agent that another one asks has requested it.
    return await asyncio.wrap_future(Context().run(_executor().submit, work))
