"""Recognises the places where a project's own code runs: the main thread, a request and a Celery task.

Any other thread may be working for a tool, which can start threads or hand work to them. So its calls don't count as
approved, unless it runs in a context that was copied from one of those places, as with `asyncio.to_thread`.
"""

import asyncio
import threading
from contextvars import ContextVar
from typing import Any

from celery import signals
from django.core.signals import request_finished, request_started
from django.dispatch import receiver

_from_main_thread: ContextVar[bool] = ContextVar("exulu_from_main_thread", default=False)
_from_request_or_task: ContextVar[bool] = ContextVar("exulu_from_request_or_task", default=False)

# Under ASGI, the receivers of `request_started` run on the view's thread, but in a context of their own.
_thread = threading.local()


def is_known() -> bool:
    if _from_main_thread.get() or _from_request_or_task.get():
        return True
    if _is_main_thread() and _runs_an_event_loop():
        return False  # Any thread can hand work to that loop, so there only the context counts.
    return is_known_thread()


def is_known_thread() -> bool:
    return _is_main_thread() or getattr(_thread, "in_request_or_task", False)


def mark_main_thread() -> None:
    """Call this at start-up, so that contexts which the main thread copies later are known."""
    if _is_main_thread():
        _from_main_thread.set(True)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _runs_an_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


@receiver([request_started, request_finished])
def _note_request(signal: Any, **kwargs: Any) -> None:
    _mark(signal is request_started)


@signals.task_prerun.connect
def _note_task_start(task: Any, **kwargs: Any) -> None:
    if not task.request.is_eager:  # An eager task is part of whatever code has called it.
        _mark(True)


@signals.task_postrun.connect
def _note_task_end(task: Any, **kwargs: Any) -> None:
    if not task.request.is_eager:
        _mark(False)


def _mark(in_request_or_task: bool) -> None:
    _from_request_or_task.set(in_request_or_task)
    _thread.in_request_or_task = in_request_or_task
