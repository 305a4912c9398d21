"""The HTTP client for sources. It sends requests to allowed origins only, and knows if a request has left."""

import contextvars
import functools
import ssl
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import httpx2

from tools_app.definition import config
from tools_app.definition.errors import ToolError
from tools_app.runtime import addresses, masking
from tools_app.sources.base import Endpoint, OutcomeUnknown, SourceUnavailable, Unauthorized

CONNECT_SECONDS = 10
# Servers close an idle connection after 2 s or more. A request that crossed such a closing would count as lost.
KEEP_ALIVE_SECONDS = 1.5
MAX_REDIRECTS = 5
USER_AGENT = "exulu-platform"
_LED_AWAY = "exulu_led_away"  # Marks a request that a redirect has led to another origin.


@dataclass
class Exchange:
    """What has become of one request so far."""

    has_left: bool = False
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)  # Further ones to send.
    failure: ToolError | None = None
    secret: str | None = field(default=None, repr=False)  # For a client that several credentials share.


class TooLarge(OutcomeUnknown):
    pass


exchange: contextvars.ContextVar[Exchange] = contextvars.ContextVar("exulu_exchange")


def max_reply_bytes() -> int:
    """JSON and base64 make a reply larger than the result in it."""
    return 2 * config.current().max_result_bytes


def plain_client(url: str, **options: Any) -> dict[str, Any]:
    """The options for any client of ours. A proxy from the environment would read the secrets in plain http."""
    return {
        "verify": _tls(),
        "trust_env": url.lower().startswith("https:"),
        "timeout": httpx2.Timeout(None, connect=CONNECT_SECONDS),
        "limits": httpx2.Limits(max_keepalive_connections=64, keepalive_expiry=KEEP_ALIVE_SECONDS),
        **options,
    }


class Client(httpx2.AsyncClient):
    """Raises `SourceUnavailable`, `Unauthorized` and `OutcomeUnknown` in place of httpx's errors."""

    def __init__(
        self, endpoint: Endpoint, secret: str | None, *, any_origin: bool = False, takes_401: bool = False
    ) -> None:
        """With `any_origin` it may read public documents anywhere, and so it takes no secret."""
        super().__init__(**plain_client(endpoint.url or "https:"))
        self.endpoint, self.secret, self._any_origin = endpoint, secret, any_origin and not secret
        self._takes_401 = takes_401 or self._any_origin
        self.keeps_cookies = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        now = exchange.get(None) or Exchange()

        async def trace(event: str, info: dict[str, Any]) -> None:
            if event.startswith("connection."):
                await addresses.guard(event, info)
            elif event.endswith(".send_request_headers.started") and info["request"].method != b"CONNECT":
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
        if response.status_code == 401 and not (self._takes_401 or request.extensions.get(_LED_AWAY)):
            await response.aclose()
            refusal = Unauthorized(f"The source {self.endpoint.source} {_rejection(now.secret or self.secret)}")
            refusal.challenge = response.headers.get("WWW-Authenticate", "")
            raise refusal
        if options.get("stream"):
            return response
        return await whole(response, max_reply_bytes(), self.endpoint)

    async def following_redirects(self, request: httpx2.Request) -> tuple[httpx2.Response, str]:
        """The open response, and the address that gave it. Only a request that reads is sent on.

        Once a redirect has led to another origin, the credential stays behind, even if a later one leads back.
        """
        origin = _origin(request.url)
        for _ in range(MAX_REDIRECTS + 1):
            url, headers = request.url, request.headers.copy()  # They don't hold the credential yet.
            response = await self.send(request, stream=True)
            if not (response.has_redirect_location and request.method in ("GET", "HEAD") and response.next_request):
                return response, str(url)
            await response.aclose()
            there = response.next_request.url
            if request.extensions.get(_LED_AWAY) or _origin(there) != origin:
                accept = {"Accept": headers["Accept"]}  # Any other header may be a second key.
                there = self._without_the_credential(there)
                request = httpx2.Request(request.method, there, headers=accept, extensions={_LED_AWAY: True})
            else:
                kept = [each for each in headers.raw if not each[0].lower().startswith((b"host", b"content-"))]
                request = httpx2.Request(request.method, there, headers=kept)
        raise SourceUnavailable(f"The source {self.endpoint.source} redirects more than {MAX_REDIRECTS} times.")

    def _without_the_credential(self, url: httpx2.URL) -> httpx2.URL:
        """A redirect often repeats the request's query, and so a key that was in it."""
        secret = (exchange.get(None) or Exchange()).secret or self.secret
        mask = masking.Mask(self.endpoint.spellings(secret))
        parameters = url.query.decode().split("&")
        kept = [each for each in parameters if secret not in httpx2.QueryParams(each).values()]
        if kept != parameters:
            url = url.copy_with(query="&".join(kept).encode() or None)
        asked = (url.userinfo + url.raw_path).decode()
        if mask(asked) != asked:
            problem = "redirects to another origin, with an address that holds our credential"
            raise SourceUnavailable(f"The source {self.endpoint.source} {problem}. That was not followed.")
        return url

    def _prepare(self, request: httpx2.Request, now: Exchange) -> None:
        if request.extensions.get(_LED_AWAY):
            secret = None
        else:
            secret = now.secret or self.secret
        try:
            origin = addresses.origin_of(str(request.url))
            addresses.require_allowed(request.url.host)
        except (ValueError, addresses.Refused) as error:
            raise SourceUnavailable(f"The source {self.endpoint.source} led to a bad address. {error}") from None
        if origin not in self.endpoint.origins and not self._any_origin:
            advice = "An administrator can allow that origin on the source's page."
            raise SourceUnavailable(f"The source {self.endpoint.source} led to {origin}. {advice}")
        if secret and not (secret.isascii() and secret.isprintable()):
            raise SourceUnavailable("The source's key holds a line break or a character that isn't ASCII.")
        if not self.keeps_cookies:
            self.cookies.clear()
            if "cookie" in request.headers and not request.extensions.get("has_own_cookies"):
                del request.headers["cookie"]
        credential = httpx2.Headers(self.endpoint.headers(secret))
        if "cookie" in credential and "cookie" in request.headers and request.extensions.get("has_own_cookies"):
            credential["cookie"] += f"; {request.headers['cookie']}"
        request.headers.update({"User-Agent": USER_AGENT, **now.headers})
        request.headers.update(credential)
        for name, value in self.endpoint.query(secret).items():
            # `copy_set_param` would escape the commas that separate the values of another parameter.
            others = [it for it in request.url.query.decode().split("&") if it and name not in httpx2.QueryParams(it)]
            request.url = request.url.copy_with(query="&".join([*others, urlencode({name: value})]).encode())


def _origin(url: httpx2.URL) -> tuple[str, bytes]:
    return url.scheme, url.netloc


def _rejection(secret: str | None) -> str:
    if secret:
        return "rejected our credential. An administrator must correct it."
    return "wants a sign-in."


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
                if self._limit is not None and (size := size + len(chunk)) > self._limit:
                    self._on_excess()
                    raise httpx2.ReadError("The reply is too large.")
                yield chunk
        finally:
            self._on_end()

    async def aclose(self) -> None:
        await self._stream.aclose()


def too_large(endpoint: Endpoint, limit: int) -> TooLarge:
    return TooLarge(f"The reply of the source {endpoint.source} is over the limit of {limit:,} bytes.")


def lost(endpoint: Endpoint, error: BaseException, now: Exchange) -> ToolError:
    if now.has_left:
        cut = OutcomeUnknown(f"The connection to the source {endpoint.source} was lost after the request was sent.")
        cut.is_passing = True
        return cut
    return SourceUnavailable(f"The source {endpoint.source} could not be reached: {_cause(error)}. Nothing was sent.")


def _cause(error: BaseException) -> str:
    if isinstance(error, httpx2.TimeoutException):
        return f"it took no connection within {CONNECT_SECONDS} s"
    words = str(error).lower()
    clues = {
        "certificate": "its certificate isn't trusted",
        "ssl": "it doesn't speak https",
        "name": "its name is unknown",
    }
    return next((cause for clue, cause in clues.items() if clue in words), "nothing takes connections at its address")


@functools.cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
