"""Sends an HTTP request on the calling thread, within limits of time and size, and never to a link-local address.

    reply = http.fetch("GET", url, seconds=10, max_bytes=2**20)

It follows no redirect, keeps no cookie, and sends nothing twice.

httpx limits each wait for the network, which a reply that trickles in never exceeds. So we give its connection pool
streams of our own, on which every wait looks at one deadline for the whole exchange.
"""

import contextlib
import contextvars
import functools
import selectors
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpcore2
import httpx2
from requests.utils import get_environ_proxies, select_proxy
from w3lib.encoding import html_to_unicode

from tools_app.runtime import addresses, database, threads
from tools_app.runtime.process import per_process

USER_AGENT = "exulu-platform"
CONNECT_SECONDS = 10
LEAST_SECONDS_PER_ADDRESS = 2
# Servers close an idle connection after 2 s or more. A request that crossed such a closing would count as lost.
KEEP_ALIVE_SECONDS = 1.5
MAX_IDLE_CONNECTIONS = 64
POLL_SECONDS = 0.25  # How soon a waiting request notices that it was cancelled.
WRITE_BYTES = 2**14
MAX_WRITE_SECONDS = 3600  # An exchange may have no time limit, and a socket needs one.

_ERRORS = (
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.ProxyError,
    httpcore2.TimeoutException,
    httpx2.HTTPError,
    httpx2.InvalidURL,
    UnicodeError,  # A redirect may name a host that can't be encoded.
)


class Failed(Exception):
    """No whole reply came. The message is a clause such as "its name is unknown", and quotes nothing of the request."""

    def __init__(self, reason: str, *, has_left: bool) -> None:
        super().__init__(reason)
        self.has_left = has_left  # If this is false, the server can't have got the request.


class TimedOut(Failed):
    pass


class Exchange:
    """The time limit for a request and its reply, and whether it has left. Redirects that are followed share one."""

    def __init__(self, *, seconds: float, is_cancelled: Callable[[], bool] = lambda: False) -> None:
        self.has_left = False
        self._deadline = time.monotonic() + seconds
        self._is_cancelled = is_cancelled

    def seconds_left(self) -> float:
        """Raises `Failed` if the exchange must not go on."""
        if self._is_cancelled():
            raise Failed("the request was cancelled", has_left=self.has_left)
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise TimedOut("it did not answer in time", has_left=self.has_left)
        return seconds

    def seconds_to_poll(self) -> float:
        """How long a wait may last before it asks again. Raises as `seconds_left` does."""
        return min(self.seconds_left(), POLL_SECONDS)

    def end_within(self, seconds: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def leave(self) -> None:
        """From now on the server may have the request. Raises `Failed` if it must not be sent any more."""
        self.seconds_left()
        self.has_left = True

    def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(".send_request_headers.started") and info["request"].method != b"CONNECT":
            self.leave()


@dataclass(frozen=True)
class Reply:
    status: int
    location: str | None  # Where it redirects to.
    text: str
    is_cut: bool


_exchange: contextvars.ContextVar[Exchange] = contextvars.ContextVar("exulu_http_exchange")


def fetch(
    method: str,
    url: httpx2.URL | str,
    *,
    seconds: float,
    max_bytes: int,
    is_cancelled: Callable[[], bool] = lambda: False,
    **options: Any,
) -> Reply:
    """A reply as text, cut off at `max_bytes`. The options are those of `httpx2.Request`. It raises as `send` does."""
    try:
        request = httpx2.Request(method, url, **options)
    except httpx2.InvalidURL:
        raise Failed("its address is not valid", has_left=False) from None
    request.headers.setdefault("Accept", "*/*")
    request.headers.setdefault("Accept-Encoding", "identity")
    with send(request, Exchange(seconds=seconds, is_cancelled=is_cancelled)) as response:
        content = read(response.iter_bytes(), max_bytes)
    location = None
    if response.is_redirect:
        location = response.headers.get("Location")
    return Reply(response.status_code, location, decode(content[:max_bytes], response), len(content) > max_bytes)


@contextlib.contextmanager
def send(request: httpx2.Request, exchange: Exchange, *, keep_alive: bool = False) -> Iterator[httpx2.Response]:
    """Gives the response, whose content can be read inside the block. Raises `Failed` or `addresses.Refused`.

    The thread's database connection is given back first. With `keep_alive`, later requests may use the same socket.
    """
    try:
        origin = addresses.origin_of(str(request.url))
    except ValueError:
        raise Failed("its address is not valid", has_left=exchange.has_left) from None
    addresses.require_allowed(request.url.host)  # Behind a proxy, this is the only check that we can make.
    request.headers.setdefault("User-Agent", USER_AGENT)
    request.extensions["trace"] = exchange.trace
    database.release()
    # A client keeps cookies, so each request gets one of its own. The connections belong to the transport.
    client = httpx2.Client(transport=_transports()(_proxy_for(origin), keep_alive), trust_env=False)
    before = _exchange.set(exchange)
    try:
        with failing_plainly(), contextlib.closing(client.send(request, stream=True)) as response:
            yield response
    finally:
        _exchange.reset(before)


@contextlib.contextmanager
def failing_plainly() -> Iterator[None]:
    """Raises `Failed` in place of httpx's errors. It is for those who must catch that inside the block of `send`."""
    exchange = _exchange.get()
    try:
        yield
    except _ERRORS as error:
        exchange.seconds_left()  # If the time is up, that is the cause.
        reason = "the connection was lost, or the reply is not valid HTTP"
        if not exchange.has_left:
            reason = _why_unreachable(error)
        raise Failed(reason, has_left=exchange.has_left) from None


def read(chunks: Iterable[bytes], max_bytes: int) -> bytes:
    """All of it, or a little more than `max_bytes`. httpx unpacks a compressed reply in chunks of 1 MiB at most."""
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > max_bytes:
            break
    return bytes(content)


def decode(content: bytes, response: httpx2.Response) -> str:
    """The content as text, as a browser would read it."""
    content_type = response.headers.get("Content-Type", "")
    if "json" in content_type.lower():  # Otherwise a `<meta charset>` in one of its strings would be obeyed.
        content_type += "; charset=utf-8"
    _, text = html_to_unicode(content_type, content)
    return text


def _why_unreachable(error: BaseException) -> str:
    """Why no connection came about, by the error that lies beneath httpx's own."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "its certificate isn't trusted"
        if isinstance(cause, httpcore2.TimeoutException | httpx2.TimeoutException):
            return "it took no connection in time"
        if isinstance(cause, ssl.SSLError):
            return "it doesn't speak https"
        if isinstance(cause, socket.gaierror):
            return "its name is unknown"
        if isinstance(cause, httpcore2.ProxyError):
            return "the proxy refused to connect to it"
        cause = cause.__cause__ or cause.__context__
    return "nothing takes connections at its address"


@functools.cache
def tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _proxy_for(origin: str) -> str | None:
    """The proxy that the environment names. Plain http takes none, since the proxy would read the secrets in it."""
    if not origin.startswith("https:"):
        return None
    return select_proxy(origin, get_environ_proxies(origin))


class _Transport(httpx2.BaseTransport):
    """httpx's own transport can't be given a network backend.

    Each connection has a pool to itself. A pool asks the system about all its idle sockets twice for each request,
    while every other request waits.
    """

    def __init__(self, proxy_url: str | None, keep_alive: bool) -> None:
        self._proxy = None
        if proxy_url:
            if "://" not in proxy_url:
                proxy_url = f"http://{proxy_url}"
            parsed = httpx2.Proxy(proxy_url)
            self._proxy = httpcore2.Proxy(str(parsed.url), parsed.raw_auth)
        self._keep_alive = keep_alive
        self._idle: list[_Idle] = []  # The oldest comes first.
        self._lock = threading.Lock()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        assert isinstance(request.stream, httpx2.SyncByteStream)
        url = request.url
        target = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        pool = self._take(target.origin)
        response = pool.handle_request(
            httpcore2.Request(
                request.method,
                target,
                headers=request.headers.raw,
                content=request.stream,
                extensions=request.extensions,
            )
        )
        content = _Content(response, lambda: self._give_back(target.origin, pool))
        return httpx2.Response(
            response.status, headers=response.headers, stream=content, extensions=response.extensions
        )

    def _take(self, origin: httpcore2.Origin) -> httpcore2.ConnectionPool:
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index].origin == origin:
                    return self._idle.pop(index).pool
        return httpcore2.ConnectionPool(
            ssl_context=tls_context(),
            proxy=self._proxy,
            keepalive_expiry=KEEP_ALIVE_SECONDS,
            network_backend=_Backend(),
        )

    def _give_back(self, origin: httpcore2.Origin, pool: httpcore2.ConnectionPool) -> None:
        if not self._keep_alive:
            pool.close()
            return
        now = time.monotonic()
        surplus = []
        with self._lock:
            self._idle.append(_Idle(origin, pool, now))
            while len(self._idle) > MAX_IDLE_CONNECTIONS or self._idle[0].since < now - KEEP_ALIVE_SECONDS:
                surplus.append(self._idle.pop(0))
        for each in surplus:
            each.pool.close()


class _Idle(NamedTuple):
    origin: httpcore2.Origin
    pool: httpcore2.ConnectionPool
    since: float


_transports = per_process(lambda: functools.cache(_Transport))


class _Content(httpx2.SyncByteStream):
    def __init__(self, response: httpcore2.Response, on_close: Callable[[], None]) -> None:
        self._response = response
        self._on_close = on_close

    def __iter__(self) -> Iterator[bytes]:
        return self._response.iter_stream()

    def close(self) -> None:
        self._response.close()
        self._on_close()


class _Backend(httpcore2.SyncBackend):
    def connect_tcp(self, host: str, port: int, *args: Any, **options: Any) -> httpcore2.NetworkStream:
        """It connects to the very addresses that it has checked, so a name can't change its meaning in between."""
        deadline = time.monotonic() + _seconds_to_connect()
        found = _look_up(host)
        for address in found:
            addresses.require_allowed(address)
        while True:
            # An address that is silent must leave time for the others.
            left = min(deadline - time.monotonic(), _seconds_to_connect())
            if left <= 0:
                raise httpcore2.ConnectTimeout
            seconds = min(left, max(left / len(found), LEAST_SECONDS_PER_ADDRESS))
            try:
                return _Stream(super().connect_tcp(found.pop(0), port, seconds))
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout):
                if not found:
                    raise


def _look_up(host: str) -> list[str]:
    """The system's resolver takes no time limit, so it is asked on another thread."""
    seconds = _seconds_to_connect()
    lookup = threads.start(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    try:
        return [str(address[0]) for *_, address in lookup.result(seconds)]
    except TimeoutError:
        raise httpcore2.ConnectTimeout from None
    except OSError as error:
        raise httpcore2.ConnectError from error


def _seconds_to_connect() -> float:
    return min(_exchange.get().seconds_left(), CONNECT_SECONDS)


class _Stream(httpcore2.NetworkStream):
    """A connection. It obeys the exchange that is using it, and not the timeouts that httpx passes."""

    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream = stream
        self._unanswered = 0  # The bytes written since the last read. A socket always has room for the first few.

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        self._unanswered = 0
        while True:
            with contextlib.suppress(httpcore2.ReadTimeout):
                return self._stream.read(max_bytes, _exchange.get().seconds_to_poll())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # A write that has timed out can't be taken up again, so it starts only when the socket has room.
        for start in range(0, len(buffer), WRITE_BYTES):
            piece = buffer[start : start + WRITE_BYTES]
            self._unanswered += len(piece)
            if self._unanswered > WRITE_BYTES:
                self._wait_for_room()
            seconds = min(_exchange.get().seconds_left(), MAX_WRITE_SECONDS)
            self._stream.write(piece, seconds)

    def _wait_for_room(self) -> None:
        with selectors.PollSelector() as selector:  # Unlike the default one, it needs no descriptor of its own.
            selector.register(self._stream.get_extra_info("socket"), selectors.EVENT_WRITE)
            while not selector.select(_exchange.get().seconds_to_poll()):
                pass

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        try:
            return _Stream(self._stream.start_tls(ssl_context, server_hostname, _seconds_to_connect()))
        except Failed:
            self.close()
            raise

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def close(self) -> None:
        self._stream.close()
