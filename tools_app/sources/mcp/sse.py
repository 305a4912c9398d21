"""MCP over the older HTTP transport. One GET stays open for the replies, and names the address that takes messages."""

import contextlib
import logging
from concurrent.futures import Future

import httpx2

from tools_app.definition.errors import ToolError
from tools_app.runtime import http, masking
from tools_app.runtime.process import start_thread
from tools_app.sources import outgoing
from tools_app.sources.base import Endpoint, OutcomeUnknown, SourceUnavailable
from tools_app.sources.mcp import events, messages, sending
from tools_app.sources.mcp.channel import Channel
from tools_app.sources.mcp.messages import Caller, Message, Reply

logger = logging.getLogger(__name__)


class Sse(Channel):
    def __init__(self, endpoint: Endpoint, secret: str | None) -> None:
        super().__init__(endpoint, secret)
        self._address: Future[httpx2.URL | None] = Future()  # None if the server doesn't speak this transport.
        self._cookies = httpx2.Cookies()
        self._failure: ToolError | None = None

    def start(self, caller: Caller) -> Reply:
        start_thread("sse", self._listen)
        exchange = caller.exchange()
        while not self._address.done():
            with contextlib.suppress(TimeoutError):
                self._address.result(exchange.seconds_to_poll())
        if self._address.result() is None:
            return Reply()
        return self.initialize(caller)

    def _listen(self) -> None:
        try:
            with masking.hidden_from_logs(self._reader.mask):
                self._read()
        except ToolError as error:
            self._failure = error
            if not self._address.done():
                self._address.set_exception(error)
        except http.Failed as error:
            logger.info("The connection to the source %s has ended: %s.", self.endpoint.source, error)
        finally:
            if not self._address.done():
                self._address.set_result(None)
            self.close()
            self.ended.set()

    def _read(self) -> None:
        url, headers = httpx2.URL(self.endpoint.url), {"Accept": sending.EVENTS}
        with sending.send("GET", url, self._reader, self._reader.exchange(), headers=headers, cookies=None) as response:
            if not sending.has_events(response):
                return
            self._cookies.extract_cookies(response)
            for event in events.read(response.iter_bytes(), messages.max_reply_bytes()):
                if event.data.size > messages.max_reply_bytes():
                    raise messages.too_large(self.endpoint)
                if event.is_a_message:
                    self._hand_out(event.data)
                elif event.fields.get("event") == "endpoint" and not self._address.done():
                    named = event.data.open().read(events.MAX_FIELD_BYTES) or b""
                    self._address.set_result(self._own(response.url.join(named.decode(errors="replace").strip())))

    def _own(self, address: httpx2.URL) -> httpx2.URL:
        if not sending.is_same_origin(address, httpx2.URL(self.endpoint.url)):
            raise SourceUnavailable(f"The source {self.endpoint.source} wants its messages at another origin.")
        return address

    def _deliver(self, message: Message, caller: Caller, exchange: http.Exchange) -> Reply | None:
        url, content = self._address.result(0), messages.encoded(message)
        assert url
        with sending.send(
            "POST", url, caller, exchange, headers={}, cookies=self._cookies, content=content
        ) as response:
            if not response.is_success:
                return sending.refusal(response, caller, exchange)
            http.read(response.iter_bytes(), sending.MAX_ERROR_BYTES)
        return None

    def _stop(self) -> None:
        """The thread that listens will notice."""

    def _loss(self) -> ToolError:
        if isinstance(self._failure, OutcomeUnknown):
            return OutcomeUnknown(str(self._failure))
        return outgoing.failure(self.endpoint, "", has_left=True)
