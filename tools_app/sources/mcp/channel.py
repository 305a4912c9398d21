"""A connection that stays open, and on which all replies come in one stream. A thread reads that and hands them out."""

import abc
import contextlib
import dataclasses
import math
import queue
import threading
from dataclasses import dataclass, field

from tools_app.definition.errors import ToolError
from tools_app.definition.file import Spool
from tools_app.runtime import http
from tools_app.sources.base import Endpoint, OutcomeUnknown
from tools_app.sources.mcp import messages
from tools_app.sources.mcp.connection import Connection, ConnectionEnded, Progress
from tools_app.sources.mcp.messages import Caller, Message, Reply

MAX_WAITING_PROGRESS = 100  # If progress comes faster than it can be recorded, some is dropped.


@dataclass
class _Waiter:
    # It is given progress, and then the reply. None says that the channel has closed.
    inbox: queue.SimpleQueue[Message | Spool | None] = field(default_factory=queue.SimpleQueue)
    was_declined: bool = False


class Channel(Connection):
    is_stuck = False  # It may never answer again, so it gets no further calls.

    def __init__(self, endpoint: Endpoint, secret: str | None) -> None:
        super().__init__(endpoint)
        self.ended = threading.Event()  # It holds no process and no socket any more.
        self._reader = dataclasses.replace(
            Caller.apart(endpoint, secret, seconds=math.inf), is_cancelled=lambda: not self.is_open
        )
        self._secret = secret  # The one that was used last.
        self._waiters: dict[str, _Waiter] = {}
        self._lock = threading.Lock()

    @abc.abstractmethod
    def start(self, caller: Caller) -> Reply:
        """Open it, and greet the server. Whoever calls this must `close` it, also after an error."""

    @abc.abstractmethod
    def _deliver(self, message: Message, caller: Caller, exchange: http.Exchange) -> Reply | None:
        """Send a message. Gives a reply if the server has turned it away."""

    @abc.abstractmethod
    def _stop(self) -> None:
        """Begin to let go of what it holds, and set `ended` once that is done."""

    @abc.abstractmethod
    def _loss(self) -> ToolError:
        """The error for a request that was under way when it closed."""

    def close(self) -> None:
        with self._lock:
            if not self.is_open:
                return
            self.is_open = False
            for waiter in self._waiters.values():
                waiter.inbox.put(None)
        self._stop()

    def _send(self, message: Message, caller: Caller) -> None:
        self._deliver(message, caller, caller.exchange())

    def _exchange(self, message: Message, headers: dict[str, str], caller: Caller, exchange: http.Exchange) -> Progress:
        key, waiter = str(message["id"]), _Waiter()
        self._secret = caller.secret
        with self._lock:
            if not self.is_open:
                raise ConnectionEnded(f"The connection to the source {self.endpoint.source} has ended.")
            self._waiters[key] = waiter
        try:
            refusal = self._deliver(message, caller, exchange)
            if refusal:
                return refusal
            news = _next(waiter, exchange)
            while isinstance(news, dict):
                yield news
                news = _next(waiter, exchange)
        finally:
            with self._lock:
                del self._waiters[key]
        if news is None:
            raise self._loss()
        reply = Reply.of(caller.read(news, exchange), self.endpoint)
        reply.was_declined = waiter.was_declined
        return reply

    def _hand_out(self, received: Spool) -> bool:
        """Returns False if it is no message. A reply is passed on unparsed, since it must wait its turn in memory."""
        try:
            message = self._reader.read(received, self._reader.exchange())
        except OutcomeUnknown:
            return False
        finally:
            self._reader.memory.release()
        progress = messages.progress_in(message)
        if progress:
            waiter = self._waiters.get(str(progress.get("progressToken")))
            if waiter and waiter.inbox.qsize() < MAX_WAITING_PROGRESS:
                waiter.inbox.put(progress)
        elif messages.is_a_request(message):
            for each in self._waiters.copy().values():  # Nothing says which call it belongs to.
                each.was_declined |= message["method"] != "ping"
            self.tell(messages.answer_to(message), dataclasses.replace(self._reader, secret=self._secret))
        elif "method" not in message:
            waiter = self._waiters.get(str(message.get("id")))
            if waiter:
                waiter.inbox.put(received)
        return "jsonrpc" in message


def _next(waiter: _Waiter, exchange: http.Exchange) -> Message | Spool | None:
    while True:
        with contextlib.suppress(queue.Empty):
            return waiter.inbox.get(timeout=exchange.seconds_to_poll())
