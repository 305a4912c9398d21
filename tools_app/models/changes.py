"""One save is one change in the history, however many rows it writes.

    with changes.one_change():
        agent.save()
        agent.groups.add(finance)

django-simple-history writes a record for each statement. Those of one change get the same `history_date`, and that
is all that ties them together.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from django.dispatch import receiver
from django.utils import timezone
from simple_history.signals import pre_create_historical_record

# The list stays empty until the first write. By then the rows are locked, so their dates rise in the order of writing.
_moment: ContextVar[list[datetime] | None] = ContextVar("exulu_change", default=None)


@contextlib.contextmanager
def one_change() -> Iterator[None]:
    outer = _moment.get()
    token = _moment.set([] if outer is None else outer)
    try:
        yield
    finally:
        _moment.reset(token)


def moment() -> datetime:
    """The date of the change that is being made. Bulk writes send no signal, so they pass it as `default_date`."""
    held = _moment.get()
    if held is None:
        return timezone.now()
    if not held:
        held.append(timezone.now())
    return held[0]


@receiver(pre_create_historical_record)
def _join_the_change(history_instance: Any, **kwargs: Any) -> None:
    if _moment.get() is not None and history_instance._meta.app_label == "tools_app":
        history_instance.history_date = moment()
