"""Keeps large replies from filling the memory.

A reply is read into a `Spool`, which holds a large one on disk, so a slow source takes nobody's turn. To be parsed and
stored it must come into memory, where it takes several times its size. Large replies take turns at that.
"""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterable

from tools_app.definition.file import Spool
from tools_app.runtime import http
from tools_app.runtime.process import per_process

LARGE_BYTES = 2**19
LARGE_AT_ONCE = 2  # In one process. A source has one of these places at most.

_places = per_process(lambda: threading.Semaphore(LARGE_AT_ONCE))
_turns = per_process(lambda: defaultdict[str, threading.Semaphore](threading.Semaphore))


def spooled(chunks: Iterable[bytes], max_bytes: int) -> Spool:
    """All of it, or a little more than `max_bytes`."""
    spool = Spool()
    for chunk in chunks:
        spool.write(chunk)
        if spool.size > max_bytes:
            break
    return spool


class Memory:
    """Where one reader holds one reply at a time. It must `release` the last."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._held = contextlib.ExitStack()

    def load(self, spool: Spool, exchange: http.Exchange) -> bytes:
        """Raises `http.Failed` if the exchange ends before it is this reply's turn."""
        self.release()
        if spool.size > LARGE_BYTES:
            for place in _turns()[self._source], _places():
                while not place.acquire(timeout=exchange.seconds_to_poll()):
                    pass
                self._held.callback(place.release)
        return spool.content()

    def release(self) -> None:
        self._held.close()
