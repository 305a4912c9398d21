"""Reads request bodies on the event loop, within bounds of size, time and memory. A slow sender holds no thread."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

from tools_app.api import problems
from tools_app.definition import config
from tools_app.definition.errors import Refusal, Unavailable
from tools_app.runtime.handoff import Receive

MAX_REQUESTS = 2000  # These are being read, or wait for a request thread.
MAX_BUFFERED_BODIES = 32  # The memory for all their bodies together, in multiples of the largest body.
SMALL_BYTES = 64 * 1024  # A body up to this size is taken however full that memory is.
BODY_SECONDS = 60
STALLED_SECONDS = 1


class Upload:
    def __init__(self) -> None:
        self.body = bytearray()
        self.heard_at = time.monotonic()
        self.deadline: asyncio.Timeout | None = None  # It is set while the body is being read.


class Uploads:
    """The bodies that one server holds. When there is no room for more, uploads that have stalled make way."""

    def __init__(self) -> None:
        self._held: set[Upload] = set()
        self._bytes = 0

    @contextlib.contextmanager
    def held(self) -> Iterator[Upload]:
        upload = Upload()
        self._held.add(upload)
        try:
            yield upload
        finally:
            self._drop(upload)

    async def read(self, upload: Upload, receive: Receive) -> bool:
        """Read the whole body. Returns False if the client left, and raises `Refusal` if it is too large or slow."""
        try:
            async with asyncio.timeout(BODY_SECONDS) as upload.deadline:
                self._make_room(upload)
                while (message := await receive())["type"] == "http.request":
                    if upload not in self._held:
                        raise TimeoutError
                    self._add(upload, message.get("body", b""))
                    if not message.get("more_body"):
                        return True
                return False
        except TimeoutError:
            if upload in self._held:
                raise Refusal(f"The body did not arrive within {BODY_SECONDS} s.") from None
            raise Unavailable("The upload had stalled, and the server needed its room.", retry_after=1) from None
        finally:
            upload.deadline = None

    def _add(self, upload: Upload, chunk: bytes) -> None:
        upload.body += chunk
        upload.heard_at = time.monotonic()
        self._bytes += len(chunk)
        if len(upload.body) > config.current().max_body_bytes:
            raise problems.body_too_large()
        self._make_room(upload)

    def _make_room(self, upload: Upload) -> None:
        if not self._is_full_for(upload):
            return
        stalled_since = time.monotonic() - STALLED_SECONDS
        for other in sorted(self._held - {upload}, key=lambda each: each.heard_at):
            # Among small requests, one that is still arriving is the slow one, even if it trickles.
            has_stalled = other.heard_at < stalled_since or len(self._held) > MAX_REQUESTS
            if other.deadline and not other.deadline.expired() and has_stalled:
                other.deadline.reschedule(0)
                self._drop(other)
                if not self._is_full_for(upload):
                    return
        raise Unavailable("The server has more requests than it can take.", retry_after=1)

    def _is_full_for(self, upload: Upload) -> bool:
        lacks_memory = self._bytes > MAX_BUFFERED_BODIES * config.current().max_body_bytes
        return len(self._held) > MAX_REQUESTS or (lacks_memory and len(upload.body) > SMALL_BYTES)

    def _drop(self, upload: Upload) -> None:
        if upload in self._held:
            self._held.remove(upload)
            self._bytes -= len(upload.body)
