"""What we add to uvicorn's HTTP parser: limits on a connection's size and time, and a way round one quirk."""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 * 1024  # For the request line and the headers together.
HEAD_SECONDS = 20
UNREAD_SECONDS = 60  # How long a client may read nothing of a reply that is waiting for it.
_LINGER_SECONDS = 2
_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\ncontent-type: text/plain\r\n\r\n"
    b"The headers are over the limit of %d bytes.\n" % MAX_HEAD_BYTES
)


class Bounded(HttpToolsProtocol):
    """Ends a connection whose headers are too large or never finish, or whose client has stopped reading.

    uvicorn has none of these limits. `tools_app.asgi` has those on a request's body.
    """

    _timer: asyncio.TimerHandle | None = None
    _write_timer: asyncio.TimerHandle | None = None
    _pending_bytes = 0  # Received since the parser last gave us a request, or a piece of its body.
    _is_in_body = False
    _is_refused = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._close_after(self.config.timeout_keep_alive)  # Browsers connect before they have anything to ask.

    def connection_lost(self, exc: Exception | None) -> None:
        self._close_after(None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        if not self._is_in_body and not self._pending_bytes:
            self._close_after(None)
        room = MAX_HEAD_BYTES - self._pending_bytes
        if room < 0 or (len(data) > room and not self._is_in_body and b"\r\n\r\n" not in data[:room]):
            self._refuse()
            return
        self._pending_bytes += len(data)
        super().data_received(data)
        # With no request being answered, these are unfinished headers, or the rest of a body that we have refused.
        if self._timer is None and (self.cycle is None or self.cycle.response_complete):
            self._close_after(HEAD_SECONDS)

    def on_headers_complete(self) -> None:
        self._pending_bytes = 0
        self._is_in_body = True
        self._close_after(None)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._pending_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._pending_bytes = 0
        self._is_in_body = False
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._require_reading(None)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._write_timer:
            self._write_timer.cancel()

    def _require_reading(self, unsent_before: int | None) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent == unsent_before:
            self.transport.abort()
        elif unsent:
            self._write_timer = self.loop.call_later(UNREAD_SECONDS, self._require_reading, unsent)

    def _refuse(self) -> None:
        """What else arrives is dropped for a moment. Closing at once would reset the connection, and lose the reply."""
        self._is_refused = True
        if self.cycle is None or self.cycle.response_complete:
            self.transport.write(_TOO_LARGE)
            self.transport.write_eof()
        self._close_after(_LINGER_SECONDS)

    def _close_after(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if seconds is not None:
            self._timer = self.loop.call_later(seconds, self.transport.close)


class NeverUpgrading(Bounded):
    """Renames a request's `Upgrade` header, so that the parser ignores it.

    Java's HTTP client and `curl --http2` offer HTTP/2 in that header, and httptools then drops the request's body.
    """

    def data_received(self, data: bytes) -> None:
        if self.cycle is None or self.cycle.response_complete:  # These bytes start a new request.
            head, gap, body = data.partition(b"\r\n\r\n")
            data = re.sub(rb"(?i)\r\nupgrade:", b"\r\nx-declined-upgrade:", head) + gap + body
        super().data_received(data)
