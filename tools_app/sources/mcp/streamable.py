"""MCP over Streamable HTTP. Each request is a POST of its own, so a session that is idle holds no socket."""

import contextlib
import time
import uuid
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER

from tools_app.runtime import http, masking, threads
from tools_app.sources import bodies
from tools_app.sources.base import Endpoint, SourceUnavailable
from tools_app.sources.mcp import events, messages, sending
from tools_app.sources.mcp.connection import ASIDE_SECONDS, Connection, Progress
from tools_app.sources.mcp.messages import Caller, Message, Reply
from tools_app.sources.mcp.sessions import Session

SESSION_HEADER = "mcp-session-id"
END_OF_STREAM_SECONDS = 0.2  # A stream should end after its reply. Only then can its socket be used again.
LEAST_PAUSE_SECONDS = 0.1


@dataclass
class _Stream:
    """How far the events for one request have been read."""

    request_id: str
    last_id: str = ""
    pause: float = 1  # The seconds after which the server wants to be asked for more.
    size: int = 0
    was_declined: bool = False
    reply: Reply | None = None


class Streamable(Connection):
    def __init__(self, endpoint: Endpoint, secret: str | None, session: Session | None = None) -> None:
        super().__init__(endpoint)
        self._url = httpx2.URL(endpoint.url)
        self._secret = secret  # The one that was used last.
        self._session_id = ""
        self._cookies = httpx2.Cookies()
        if session:
            self._session_id, self.version = session.id, session.greeting["protocolVersion"]
            for cookie in session.cookies:
                self._cookies.set(*cookie)

    @property
    def session(self) -> Session | None:
        if not self._session_id:
            return None
        cookies = [[each.name, each.value or "", each.domain, each.path] for each in self._cookies.jar]
        return Session(self._session_id, {"protocolVersion": self.version}, cookies)

    def greet(self, caller: Caller) -> Reply:
        reply = super().greet(caller)
        if not self._session_id:
            self._cookies.clear()  # The connection will be shared.
        return reply

    def close(self) -> None:
        def end() -> None:
            with contextlib.suppress(SourceUnavailable):
                self.end_session()

        self.is_open = False
        if self._session_id:
            threads.in_background(end)

    def end_session(self) -> bool:
        """Ask the server to drop the session, and return whether it has. Raises `SourceUnavailable`."""
        caller = Caller.apart(self.endpoint, self._secret, seconds=ASIDE_SECONDS)
        try:
            with masking.hidden_from_logs(caller.mask), self._http("DELETE", caller, caller.exchange()) as response:
                return response.is_success or response.status_code == 404
        except http.Failed as error:
            raise SourceUnavailable(f"The source {self.endpoint.source} could not be reached: {error}.") from None

    def _new_id(self) -> Any:
        if self._session_id:
            return f"exulu-{uuid.uuid4().hex}"  # Other processes may be in the same session.
        return super()._new_id()

    def _give_up(self, request_id: object, secret: str | None) -> None:
        if not self.is_modern:  # There, closing the stream has told the server.
            super()._give_up(request_id, secret)

    def _send(self, message: Message, caller: Caller) -> None:
        with self._http("POST", caller, caller.exchange(), content=messages.encoded(message)) as response:
            if not sending.has_events(response):
                http.read(response.iter_bytes(), sending.MAX_ERROR_BYTES)

    def _exchange(self, message: Message, headers: dict[str, str], caller: Caller, exchange: http.Exchange) -> Progress:
        self._secret = caller.secret
        stream = _Stream(str(message["id"]))
        with self._http("POST", caller, exchange, headers, messages.encoded(message)) as response:
            if message["method"] in ("server/discover", "initialize"):
                self._cookies.extract_cookies(response)
            if message["method"] == "initialize" and response.is_success:
                self._session_id = response.headers.get(SESSION_HEADER, "")
            if not response.is_success:
                return sending.refusal(response, caller, exchange)
            if not sending.has_events(response):
                body = bodies.spooled(response.iter_bytes(), messages.max_reply_bytes())
                return Reply.of(caller.read(body, exchange), self.endpoint)
            with contextlib.suppress(http.Failed):
                yield from self._follow(response, stream, caller, exchange)
        while stream.reply is None:
            yield from self._resume(stream, caller, exchange)
        stream.reply.was_declined = stream.was_declined
        return stream.reply

    def _follow(
        self, response: httpx2.Response, stream: _Stream, caller: Caller, exchange: http.Exchange
    ) -> Generator[Message, None, None]:
        """Read events until the reply has come, or the stream has ended."""
        chunks = self._counted(response, stream)
        for event in events.read(chunks, messages.max_reply_bytes()):
            stream.last_id = event.fields.get("id", stream.last_id)
            with contextlib.suppress(KeyError, ValueError, OverflowError):
                stream.pause = max(int(event.fields["retry"]) / 1000, LEAST_PAUSE_SECONDS)
            if not event.is_a_message:
                continue
            message = caller.read(event.data, exchange)
            if "method" not in message and (message.get("id") is None or str(message["id"]) == stream.request_id):
                stream.reply = Reply.of(message, self.endpoint)
                exchange.end_within(END_OF_STREAM_SECONDS)
                next(chunks, None)
                return
            caller.memory.release()
            progress = messages.progress_in(message)
            if progress:
                yield progress
            elif messages.is_a_request(message):
                stream.was_declined |= message["method"] != "ping"
                self.tell(messages.answer_to(message), caller)

    def _counted(self, response: httpx2.Response, stream: _Stream) -> Iterator[bytes]:
        with http.failing_plainly():
            for chunk in response.iter_bytes():
                stream.size += len(chunk)
                if stream.size > messages.max_reply_bytes() and stream.reply is None:
                    raise messages.too_large(self.endpoint)
                yield chunk

    def _resume(self, stream: _Stream, caller: Caller, exchange: http.Exchange) -> Generator[Message, None, None]:
        """A server of 2025 may end a stream early, and give the rest on request. That doesn't run the tool again."""
        exchange.seconds_left()
        lost = http.Failed("the connection was lost", has_left=True)
        if self.is_modern or not (stream.last_id and stream.last_id.isascii()):
            raise lost
        until = time.monotonic() + stream.pause
        while time.monotonic() < until:
            time.sleep(max(0, min(until - time.monotonic(), exchange.seconds_to_poll())))
        headers = {"Accept": sending.EVENTS, "Last-Event-ID": stream.last_id}
        try:
            with self._http("GET", caller, exchange, headers) as response:
                if not sending.has_events(response):
                    raise lost
                with contextlib.suppress(http.Failed):
                    yield from self._follow(response, stream, caller, exchange)
        except SourceUnavailable:
            raise lost from None  # That error would say that nothing has happened.

    def _http(
        self,
        method: str,
        caller: Caller,
        exchange: http.Exchange,
        headers: dict[str, str] | None = None,
        content: bytes | None = None,
    ) -> contextlib.AbstractContextManager[httpx2.Response]:
        headers = dict(headers or {})
        if self.version:
            headers[MCP_PROTOCOL_VERSION_HEADER] = self.version
        if self._session_id:
            headers[SESSION_HEADER] = self._session_id
        return sending.send(
            method, self._url, caller, exchange, headers=headers, cookies=self._cookies, content=content
        )
