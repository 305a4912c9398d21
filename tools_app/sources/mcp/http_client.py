"""The asynchronous HTTP client that the MCP SDK sends its requests through. It knows if a request has left."""

import contextvars
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

import httpx2

from tools_app.definition import config
from tools_app.definition.errors import ToolError
from tools_app.runtime import addresses, http
from tools_app.sources import outgoing
from tools_app.sources.base import Endpoint, OutcomeUnknown, SourceUnavailable


@dataclass
class Exchange:
    """What has become of one request so far."""

    has_left: bool = False
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)  # Further ones to send.
    failure: ToolError | None = None


exchange: contextvars.ContextVar[Exchange] = contextvars.ContextVar("exulu_exchange")


def max_reply_bytes() -> int:
    """JSON and base64 make a reply larger than the result in it."""
    return 2 * config.current().max_result_bytes


class Client(httpx2.AsyncClient):
    """Raises `SourceUnavailable`, `Unauthorized` and `OutcomeUnknown` in place of httpx's errors."""

    def __init__(self, endpoint: Endpoint, secret: str | None, *, any_origin: bool = False) -> None:
        """With `any_origin` it may read public documents anywhere, and so it takes no secret."""
        super().__init__(
            verify=http.tls_context(),
            # A proxy from the environment would read the secrets in plain http.
            trust_env=not endpoint.url.lower().startswith("http:"),
            timeout=httpx2.Timeout(None, connect=http.CONNECT_SECONDS),
            limits=httpx2.Limits(
                max_keepalive_connections=http.MAX_IDLE_CONNECTIONS, keepalive_expiry=http.KEEP_ALIVE_SECONDS
            ),
        )
        self.endpoint = endpoint
        self.secret = secret
        self.keeps_cookies = False
        self._any_origin = any_origin and not secret

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        now = exchange.get(None) or Exchange()

        async def trace(event: str, info: dict[str, Any]) -> None:
            if event.startswith("connection."):
                await addresses.guard(event, info)
            elif http.starts_the_request(event, info):
                now.has_left = True

        self._prepare(request, now)
        request.extensions["trace"] = trace
        try:
            response = await super().send(request, **{**options, "stream": True, "follow_redirects": False})
        except addresses.Refused as error:
            raise SourceUnavailable(str(error)) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:  # A redirect may name no URL.
            raise lost(self.endpoint, error, now) from None
        now.status = response.status_code
        if response.status_code == 401 and not self._any_origin:
            await response.aclose()
            raise outgoing.unauthorized(self.endpoint, self.secret, response)
        if options.get("stream"):
            return response
        return await whole(response, max_reply_bytes(), self.endpoint)

    def _prepare(self, request: httpx2.Request, now: Exchange) -> None:
        outgoing.require_allowed(request.url, self.endpoint, any_origin=self._any_origin)
        if not self.keeps_cookies:
            self.cookies.clear()
            request.headers.pop("Cookie", None)
        request.headers.update({"User-Agent": http.USER_AGENT, **now.headers})
        outgoing.add_credential(request, self.endpoint, self.secret)


async def whole(response: httpx2.Response, limit: int, endpoint: Endpoint) -> httpx2.Response:
    """The response with its content read. The limit holds for what that is once unpacked."""
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > limit:
                raise too_large(endpoint, limit)
    except httpx2.HTTPError as error:
        raise lost(endpoint, error, Exchange(has_left=True)) from None
    finally:
        await response.aclose()
    headers = [each for each in response.headers.raw if each[0].lower() not in (b"content-encoding", b"content-length")]
    return httpx2.Response(response.status_code, headers=headers, content=bytes(content), request=response.request)


class Watched(httpx2.AsyncByteStream):
    """A reply's stream, for a library that reads it by itself. It breaks off past `limit`, and tells of its end."""

    def __init__(self, stream: Any, limit: int | None, on_excess: Callable[[], None], on_end: Callable[[], None]):
        self._stream, self._limit, self._on_excess, self._on_end = stream, limit, on_excess, on_end

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            async for chunk in self._stream:
                size += len(chunk)
                if self._limit is not None and size > self._limit:
                    self._on_excess()
                    raise httpx2.ReadError("The reply is too large.")
                yield chunk
        finally:
            self._on_end()

    async def aclose(self) -> None:
        await self._stream.aclose()


def too_large(endpoint: Endpoint, limit: int) -> OutcomeUnknown:
    return OutcomeUnknown(f"The reply of the source {endpoint.source} is over the limit of {limit:,} bytes.")


def lost(endpoint: Endpoint, error: BaseException, now: Exchange) -> ToolError:
    return outgoing.failure(endpoint, http.why_unreachable(error), has_left=now.has_left)
