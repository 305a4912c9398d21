"""MCP as it is over every transport: agreeing on a revision, making a request, and giving one up."""

import abc
import contextlib
import itertools
from collections.abc import Generator, Mapping
from typing import Any

from mcp import types
from mcp.shared import inbound
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from tools_app.definition.errors import ToolError
from tools_app.runtime import http, masking, threads
from tools_app.sources import outgoing
from tools_app.sources.base import Endpoint, OutcomeUnknown, SourceUnavailable
from tools_app.sources.mcp.messages import Caller, Message, Reply

OPENING_SECONDS = 30
DISCOVERY_SECONDS = 10  # Some older servers don't answer a method that they don't know.
ASIDE_SECONDS = 10  # For a notification, an answer to the server, or the end of a session.

_CLIENT_INFO = {"name": "exulu-platform", "version": "1"}
_ENVELOPE = {
    types.PROTOCOL_VERSION_META_KEY: LATEST_MODERN_VERSION,
    types.CLIENT_INFO_META_KEY: _CLIENT_INFO,
    types.CLIENT_CAPABILITIES_META_KEY: {},
}

Progress = Generator[Message, None, Reply]  # Yields the parameters of each notification of progress.


class ConnectionEnded(SourceUnavailable):
    """The connection was of no more use, so the request wasn't read."""


class Connection(abc.ABC):
    """Several threads may use one at a time. A request raises `ToolError` or `http.TimedOut`."""

    is_open = True

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.version = ""
        self._numbers = itertools.count(1)

    @property
    def is_modern(self) -> bool:
        """Whether it speaks 2026-07-28, which has no handshake and no sessions."""
        return self.version == LATEST_MODERN_VERSION

    def greet(self, caller: Caller) -> Reply:
        """Agree on a revision, the newest first. The reply has no result if the server has turned us away."""
        try:
            reply = self._discover(caller.within(DISCOVERY_SECONDS))
            if self.is_modern:
                return reply
        except OutcomeUnknown:
            pass  # An older server may do anything with a method that it doesn't know.
        except http.TimedOut as error:
            if not error.has_left:
                raise outgoing.failure(self.endpoint, "it took no connection in time", has_left=False) from None
        reply = self.initialize(caller)
        if reply.code == types.UNSUPPORTED_PROTOCOL_VERSION:  # It may have been too slow to start for the first try.
            discovered = self._discover(caller)
            if self.is_modern:
                return discovered
        return reply

    def _discover(self, caller: Caller) -> Reply:
        self.version = LATEST_MODERN_VERSION
        reply = self.ask("server/discover", {}, caller)
        match reply.error:
            case {"code": types.UNSUPPORTED_PROTOCOL_VERSION, "data": {"supported": list(supported)}}:
                if self.version in supported:  # Another machine behind its address may know it.
                    reply = self.ask("server/discover", {}, caller)
        offered = (reply.result or {}).get("supportedVersions")
        if not (isinstance(offered, list) and self.version in offered):
            self.version = ""
        return reply

    def initialize(self, caller: Caller) -> Reply:
        self.version = ""
        offer = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": _CLIENT_INFO}
        reply = self.ask("initialize", offer, caller)
        if reply.result is None:
            return reply
        version = reply.result.get("protocolVersion")
        if version not in HANDSHAKE_PROTOCOL_VERSIONS:
            problem = f"speaks the revision {caller.quoted(version, 50)} of MCP, and we don't"
            raise SourceUnavailable(f"The source {self.endpoint.source} {problem}.")
        self.version = str(version)
        self.tell({"method": "notifications/initialized"}, caller)
        return reply

    def ask(self, method: str, params: Message, caller: Caller) -> Reply:
        """A request whose progress is of no interest."""
        request = self.request(method, params, caller)
        while True:
            try:
                next(request)
            except StopIteration as end:
                reply: Reply = end.value
                return reply

    def probe(self, caller: Caller) -> Reply | None:
        """Make a request that is harmless, and that every server knows. Gives None if no reply comes."""
        with contextlib.suppress(ToolError, http.TimedOut):
            return self.ask("tools/list", {}, caller)
        return None

    def request(
        self, method: str, params: Message, caller: Caller, headers: Mapping[str, str] | None = None
    ) -> Progress:
        """Send it once. If the caller gives up a tool's call, the server is told."""
        request_id = self._new_id()
        is_a_call = method == "tools/call"
        meta: Message = {}
        routing = {}
        if is_a_call:
            meta["progressToken"] = request_id
        if self.is_modern:
            meta |= _ENVELOPE
            routing = {inbound.MCP_METHOD_HEADER: method, **(headers or {})}
            if is_a_call:
                routing[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params["name"])
        if meta:
            params = {**params, "_meta": meta}

        caller.memory.release()
        exchange = caller.exchange()
        is_given_up = False
        try:
            message = {"id": request_id, "method": method, "params": params}
            return (yield from self._exchange(message, routing, caller, exchange))
        except (GeneratorExit, http.TimedOut):
            is_given_up = True
            raise
        except http.Failed as error:
            is_given_up = caller.is_cancelled()
            raise outgoing.failure(self.endpoint, str(error), has_left=error.has_left) from None
        finally:
            if is_a_call and is_given_up and exchange.has_left:
                threads.in_background(lambda: self._give_up(request_id, caller.secret))

    def tell(self, message: Message, caller: Caller) -> None:
        """Send a message that expects no reply. If that fails, no call is blamed."""
        caller = caller.within(ASIDE_SECONDS)
        with masking.hidden_from_logs(caller.mask), contextlib.suppress(ToolError, http.Failed):
            self._send(message, caller)

    def _give_up(self, request_id: object, secret: str | None) -> None:
        message = {"method": "notifications/cancelled", "params": {"requestId": request_id}}
        self.tell(message, Caller.apart(self.endpoint, secret, seconds=ASIDE_SECONDS))

    def _new_id(self) -> Any:
        return next(self._numbers)

    @abc.abstractmethod
    def _exchange(self, message: Message, headers: dict[str, str], caller: Caller, exchange: http.Exchange) -> Progress:
        """Send a request, and wait for its reply. Raises `ToolError` or `http.Failed`."""

    @abc.abstractmethod
    def _send(self, message: Message, caller: Caller) -> None: ...

    @abc.abstractmethod
    def close(self) -> None:
        """End it, and whatever the server keeps for it. This doesn't wait."""
