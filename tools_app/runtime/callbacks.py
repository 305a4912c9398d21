"""Marks the code that the platform calls back: a tool, its validators and approval function, and signal receivers.

Such code acts because of somebody else's request. So a call that it makes never counts as approved, and its queries use
the tools' database connections and not the platform's. The mark is a context variable, which asyncio passes on to
tasks. A new thread doesn't get it, and `contexts.py` deals with those.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from tools_app.runtime import database

_is_running: ContextVar[bool] = ContextVar("exulu_callback", default=False)


def is_running() -> bool:
    return _is_running.get()


def enter() -> None:
    """Set the mark for the rest of the context. Call it only in a copy of the context."""
    _is_running.set(True)
    database.for_tools.set(True)


@contextlib.contextmanager
def running() -> Iterator[None]:
    mark_token = _is_running.set(True)
    pool_token = database.for_tools.set(True)
    try:
        yield
    finally:
        _is_running.reset(mark_token)
        database.for_tools.reset(pool_token)
