"""State and threads that belong to one process."""

import functools
import os
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

THREAD_PREFIX = "exulu-"


def per_process(make: Callable[[], T]) -> Callable[[], T]:
    """Make the value on first use, and anew after a fork, which threads and sockets don't survive."""
    made: list[T] = []
    lock = threading.Lock()

    def forget() -> None:
        nonlocal lock
        made.clear()
        lock = threading.Lock()

    @functools.wraps(make)
    def get() -> T:
        if not made:
            with lock:
                if not made:
                    made.append(make())
        return made[0]

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=forget)
    return get


def start_thread(name: str, target: Callable[[], object]) -> threading.Thread:
    """Start a thread that never holds up the process's exit."""
    thread = threading.Thread(name=f"{THREAD_PREFIX}{name}", target=target, daemon=True)
    thread.start()
    return thread


def is_platform_thread() -> bool:
    return threading.current_thread().name.startswith(THREAD_PREFIX)
