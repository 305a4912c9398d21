"""MCP's messages, which are JSON-RPC, and who waits for them."""

import dataclasses
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mcp import types

from tools_app.definition import config, plain_json
from tools_app.definition.file import Spool
from tools_app.runtime import http, masking
from tools_app.sources import bodies
from tools_app.sources.base import Endpoint, OutcomeUnknown, quoted

MAX_CONTAINERS = 1_000_000  # Once it is parsed, `{}` takes 30 times its size.

Message = dict[str, Any]


@dataclass(frozen=True)
class Caller:
    """Who makes a request: with which credential, and until when they wait."""

    endpoint: Endpoint
    secret: str | None = field(repr=False)
    deadline: float  # By `time.monotonic`.
    memory: bodies.Memory
    is_cancelled: Callable[[], bool] = lambda: False

    @classmethod
    def apart(cls, endpoint: Endpoint, secret: str | None, *, seconds: float) -> "Caller":
        """A caller for requests that are part of no call."""
        return cls(endpoint, secret, time.monotonic() + seconds, bodies.Memory(endpoint.source))

    def within(self, seconds: float) -> "Caller":
        return dataclasses.replace(self, deadline=min(self.deadline, time.monotonic() + seconds))

    def exchange(self) -> http.Exchange:
        return http.Exchange(seconds=self.deadline - time.monotonic(), is_cancelled=self.is_cancelled)

    @property
    def mask(self) -> masking.Mask:
        return masking.Mask(self.endpoint.spellings(self.secret))

    def quoted(self, text: object, limit: int = 300) -> str:
        """The server's words. They are masked before they are cut, since no mask knows the start of a secret."""
        return quoted(masking.shaped(self.mask(str(text))), limit)

    def read(self, spool: Spool, exchange: http.Exchange) -> Message:
        """Raises `OutcomeUnknown` if it is no message."""
        if spool.size > max_reply_bytes():
            raise too_large(self.endpoint)
        text = self.memory.load(spool, exchange).decode("utf-8-sig", errors="replace")
        if len(text) > MAX_CONTAINERS and text.count("{") + text.count("[") > MAX_CONTAINERS:
            problem = f"holds more than {MAX_CONTAINERS:,} objects and lists"
            raise OutcomeUnknown(f"The reply of the source {self.endpoint.source} {problem}.")
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            raise not_mcp(self.endpoint) from None
        if not isinstance(message, dict):
            raise not_mcp(self.endpoint)
        return message


@dataclass
class Reply:
    """The answer to a request. With an HTTP error there may be neither a `result` nor an `error`."""

    result: Message | None = None
    error: Message | None = None
    status: int = 200
    text: str = ""  # What came with an HTTP error, if that was no error of MCP.
    headers: Mapping[str, str] = field(default_factory=dict)  # Those of an HTTP error.
    was_declined: bool = False  # Meanwhile the server asked us for something that we don't give.

    @classmethod
    def of(cls, message: Message, endpoint: Endpoint) -> "Reply":
        if is_an_error(message):
            return cls(error=message["error"])
        if isinstance(message.get("result"), dict):
            return cls(result=message["result"])
        raise not_mcp(endpoint)

    @property
    def code(self) -> object:
        return (self.error or {}).get("code")

    @property
    def said(self) -> str:
        """The words of the error, with its data. They aren't masked yet."""
        if self.error is None:
            return self.text
        said = str(self.error.get("message") or f"Error {self.code}.")
        if self.error.get("data") not in (None, "", {}):
            said += f" {plain_json.dumps(self.error['data'])}"
        return said


def encoded(message: Message) -> bytes:
    return plain_json.dumps_line({"jsonrpc": "2.0", **message}).encode()


def is_an_error(message: Message) -> bool:
    return isinstance(message.get("error"), dict) and not message["error"].keys().isdisjoint({"code", "message"})


def is_a_request(message: Message) -> bool:
    return "method" in message and "id" in message


def progress_in(message: Message) -> Message | None:
    if message.get("method") == "notifications/progress" and isinstance(message.get("params"), dict):
        return dict(message["params"])
    return None


def answer_to(request: Message) -> Message:
    """We have told the server that we offer nothing, so all but a ping is declined."""
    if request["method"] == "ping":
        return {"id": request["id"], "result": {}}
    return {"id": request["id"], "error": {"code": types.METHOD_NOT_FOUND, "message": "The client doesn't offer that."}}


def max_reply_bytes() -> int:
    """JSON and base64 make a reply larger than the result in it."""
    return 2 * config.current().max_result_bytes


def too_large(endpoint: Endpoint) -> OutcomeUnknown:
    limit = max_reply_bytes()
    return OutcomeUnknown(f"The reply of the source {endpoint.source} is over the limit of {limit:,} bytes.")


def not_mcp(endpoint: Endpoint) -> OutcomeUnknown:
    return OutcomeUnknown(f"The source {endpoint.source} gave a reply that isn't valid MCP.")
