"""The ids of the request and the call that a log line belongs to."""

import contextlib
import logging
import random
import re
from collections.abc import Iterator
from contextvars import ContextVar

from tools_app.runtime.process import per_process

HEADER = "X-Request-ID"

request_id: ContextVar[str] = ContextVar("exulu_request_id", default="")
call_id: ContextVar[str] = ContextVar("exulu_call_id", default="")

# An id is no secret. Asking the system for random bytes would make each request hand over the GIL once more.
_random = per_process(random.Random)


def accept(sent: str) -> str:
    """The id that a proxy or client sent, if it is fit for a log line. Otherwise a new one."""
    if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", sent):
        return sent
    return _random().randbytes(8).hex()


@contextlib.contextmanager
def labelled(*, request: str, call: str = "") -> Iterator[None]:
    # The old values are put back without tokens, because a generator may be closed in another context than the one that
    # started it.
    before = request_id.get(), call_id.get()
    request_id.set(request)
    call_id.set(call)
    try:
        yield
    finally:
        request_id.set(before[0])
        call_id.set(before[1])


class Filter(logging.Filter):
    """A filter for a log handler. It gives each record `request_id` and `call_id`, or "-" where there is none."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.request_id, record.call_id = request_id.get() or "-", call_id.get() or "-"
        return True
