"""One open connection to an MCP server, by Streamable HTTP, the older SSE, or a program's standard streams."""

import asyncio
import contextlib
import contextvars
import json
import logging
import re
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx2
import mcp
from django.core.exceptions import ImproperlyConfigured
from mcp import types
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from pydantic import ValidationError

from tools_app.definition.errors import ToolError
from tools_app.runtime import masking
from tools_app.sources import programs
from tools_app.sources.base import Endpoint, OutcomeUnknown, SourceUnavailable, quoted
from tools_app.sources.mcp import http_client, stdio, surrogates

logger = logging.getLogger(__name__)

OPENING_SECONDS = 30
ASIDE_SECONDS = 10  # For a notification, an answer to the server, or the end of a session.
SESSION_HEADER = "mcp-session-id"
_CLIENT_INFO = types.Implementation(name="exulu-platform", version="1")


class ConnectionEnded(SourceUnavailable):
    """The connection was of no more use, so the request wasn't read."""


class SessionEnded(ConnectionEnded):
    """The server doesn't know the session, or no longer speaks the connection's protocol."""


class Failed(OAuthError):
    """Carries one of our errors through the SDK. For this base class, it fails one request and keeps the connection."""

    def __init__(self, error: ToolError) -> None:
        super().__init__(str(error))
        self.error = error


@dataclass(frozen=True)
class Session:
    """All that another process needs in order to go on with a session. That of a program or SSE has only an id."""

    id: str
    greeting: dict[str, Any] = field(default_factory=dict)
    cookies: list[list[str]] = field(default_factory=list)  # By these a load balancer finds the session's machine.

    @property
    def can_be_resumed(self) -> bool:
        return bool(self.greeting)


Middleware = Callable[[Any, Any], Awaitable[Any]]


class ServerConnection:
    """It is held open by a task of its own, because the SDK's contexts must be left by the task that entered them."""

    client: mcp.ClientSession

    def __init__(self, endpoint: Endpoint, secret: str | None) -> None:
        self.endpoint = endpoint
        self.session: Session | None = None
        self.is_stateful = True
        self.is_older_transport = False
        self.why_ended = ""
        self._http = _Client(self, secret)
        self._closing = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def is_open(self) -> bool:
        return not self._closing.is_set()

    def use_secret(self, secret: str | None) -> None:
        """A renewed token goes on in the same session."""
        self._http.secret = secret

    def quoted(self, text: object, limit: int = 300) -> str:
        """The server's words. They are masked before they are cut, since no mask knows the start of a secret."""
        return quoted(masking.Mask(self.endpoint.spellings(self._http.secret))(str(text)), limit)

    async def probe(self, *, seconds: float) -> http_client.Exchange | None:
        """Make a request that is harmless, and that every server knows. Gives None if no reply comes in time."""
        now = http_client.Exchange()
        before = http_client.exchange.set(now)
        try:
            async with asyncio.timeout(seconds):
                with contextlib.suppress(Exception):
                    await self.client.send_request(types.ListToolsRequest(), types.Result)
        except TimeoutError:
            return None
        finally:
            http_client.exchange.reset(before)
        return now

    async def open(self, *, resume: Session | None = None, listening: Middleware | None = None) -> None:
        """Raises `SourceUnavailable`. A connection for `listening` to replies is short-lived, and ends its session."""
        opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._hold(opened, resume, listening), context=contextvars.Context())
        _held.add(self._task)
        self._task.add_done_callback(_held.discard)
        try:
            async with asyncio.timeout(OPENING_SECONDS):
                await opened
        except BaseException as error:
            self.close()
            self._task.cancel()
            if isinstance(error, TimeoutError):
                raise self._unavailable(f"did not answer within {OPENING_SECONDS} s") from None
            raise

    def close(self, why: str = "") -> None:
        self.why_ended = self.why_ended or why
        self._closing.set()

    async def until_closing(self, *, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), seconds)

    async def closed(self) -> None:
        """Return once its program has ended, or its session is given up."""
        if self._task:
            await asyncio.wait([self._task], timeout=10)
            self._task.cancel()

    async def _hold(self, opened: asyncio.Future[None], resume: Session | None, listening: Middleware | None) -> None:
        opening = http_client.Exchange()
        http_client.exchange.set(opening)
        try:
            async with self._http, contextlib.AsyncExitStack() as stack:
                if resume:
                    self.client = await self._resumed(stack, resume)
                else:
                    self.client = await self._fresh(stack, listening, opening)
                opened.set_result(None)
                await self._closing.wait()
                await asyncio.sleep(0.05)  # Calls that are under way hear of the end from the SDK.
        except Exception as error:
            if opened.done():
                logger.info("The connection to the source %s has ended: %r", self.endpoint.source, first_cause(error))
            else:
                opened.set_exception(self._why_not(first_cause(error), opening))
        finally:
            self.close()

    async def _fresh(
        self, stack: contextlib.AsyncExitStack, listening: Middleware | None, opening: http_client.Exchange
    ) -> mcp.ClientSession:
        async def enter(transport: Any, mode: Any = "auto") -> mcp.ClientSession:
            middleware: Any = None
            if listening:
                middleware = [listening]
            options: dict[str, Any] = {"client_info": _CLIENT_INFO, "cache": None, "validate_tool_results": False}
            client = await stack.enter_async_context(mcp.Client(transport, mode=mode, middleware=middleware, **options))
            return client.session

        if self.endpoint.server:
            program = self._program()
            self.is_stateful = not program.shared
            return await enter(stdio.connect(self.endpoint.server, program, self._http.secret, self.close))
        try:
            client = await enter(self._streamable(ends_session=bool(listening)))
        except Exception:
            status = opening.status
            if status not in (400, 404, 405):
                raise
            self.is_older_transport = True
            try:
                return await enter(self._older(), "legacy")
            except Exception as error:
                opening.status = status
                raise first_cause(error) from None
        if self._http.session_id and client.initialize_result:
            greeting = client.initialize_result.model_dump(mode="json", by_alias=True, include=_GREETING)
            cookies = [[each.name, each.value or "", each.domain, each.path] for each in self._http.cookies.jar]
            self.session = Session(self._http.session_id, greeting, cookies)
        self.is_stateful = self._http.keeps_cookies = self.session is not None
        return client

    async def _resumed(self, stack: contextlib.AsyncExitStack, session: Session) -> mcp.ClientSession:
        self.session, self._http.headers[SESSION_HEADER] = session, session.id
        for cookie in session.cookies:
            self._http.cookies.set(*cookie)
        streams = await stack.enter_async_context(self._streamable(ends_session=False))
        client = mcp.ClientSession(dispatcher=_UniqueIds(*streams), validate_tool_results=False)
        await stack.enter_async_context(client)
        client.adopt(types.InitializeResult.model_validate(session.greeting))
        return client

    def _streamable(self, *, ends_session: bool) -> Any:
        return streamable_http_client(
            self.endpoint.url,
            http_client=self._http,
            terminate_on_close=ends_session,
            max_sse_event_size=http_client.max_reply_bytes(),
            keep_open_on_network_error=True,
        )

    def _older(self) -> Any:
        @contextlib.asynccontextmanager
        async def ours(**options: object) -> AsyncIterator[httpx2.AsyncClient]:
            yield self._http

        factory: Any = ours
        return sse_client(
            self.endpoint.url, httpx_client_factory=factory, max_sse_event_size=http_client.max_reply_bytes()
        )

    def _program(self) -> programs.Program:
        try:
            return programs.allowed()[self.endpoint.server]
        except KeyError:
            raise self._unavailable(f"needs the program {self.endpoint.server} in EXULU_MCP_SERVERS") from None
        except ImproperlyConfigured as error:
            logger.error("%s", error)
            raise self._unavailable("can't start, because the file in EXULU_MCP_SERVERS is wrong") from None

    def _why_not(self, error: BaseException, opening: http_client.Exchange) -> SourceUnavailable:
        """No tool has been called yet, so whatever went wrong, nothing has happened."""
        if isinstance(error, SourceUnavailable):
            return error
        if self.endpoint.server and self.why_ended:
            return self._unavailable(f"did not start: its program {self.why_ended}")
        if opening.status >= 500:
            return self._unavailable(f"answered HTTP {opening.status}")
        if opening.status >= 300:
            hint = "An MCP server's address often ends in /mcp or /sse"
            return self._unavailable(f"answered HTTP {opening.status}. {_HINTS.get(opening.status, hint)}")
        problem = "did not answer as an MCP server does."
        if isinstance(error, ToolError) or not is_about_a_bad_reply(error):
            problem += f" {self.quoted(error)}"
        return self._unavailable(problem.strip().rstrip("."))

    def _unavailable(self, problem: str) -> SourceUnavailable:
        return SourceUnavailable(f"The source {self.endpoint.source} {problem}.")


_held: set[asyncio.Task[None]] = set()  # The loop itself keeps no task alive.
_GREETING = {"protocol_version", "capabilities", "server_info"}
_BAD_REPLY = re.compile(
    "Failed to parse (JSON response|SSE message):|Unexpected content type:|SSE stream failed:|server answered a request"
)
_HINTS = {403: "It doesn't let us in", 429: "It is limiting our requests"}


class _UniqueIds(JSONRPCDispatcher[Any]):
    """Several processes may be in one session, and each would number its requests from 1."""

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: Any = None, **options: Any
    ) -> dict[str, Any]:
        unique: Any = {**(opts or {}), "request_id": f"exulu-{uuid.uuid4().hex}"}
        return await super().send_raw_request(method, params, unique, **options)


class _Client(http_client.Client):
    """The SDK sends its requests through this, so that we learn what it doesn't pass on."""

    def __init__(self, connection: ServerConnection, secret: str | None) -> None:
        super().__init__(connection.endpoint, secret)
        self.headers["Accept-Encoding"] = "identity"  # Then the bytes that we count are those that the SDK holds.
        self.session_id = ""
        self.keeps_cookies = True  # Until the connection turns out to have no state, and so is shared.
        self._connection = connection

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            if _is_a_request(request):
                return await self._send(request, options)
            return await self._send_aside(request, options)
        except ToolError as error:
            raise Failed(error) from None

    async def _send_aside(self, request: httpx2.Request, options: dict[str, Any]) -> httpx2.Response:
        """Sends a message that expects no result, or opens the stream of events. If that fails, no call is blamed."""
        seconds = None
        if request.method != "GET":
            seconds = ASIDE_SECONDS  # While such a POST waits, the SDK sends no other.
        before = http_client.exchange.set(http_client.Exchange())
        try:
            async with asyncio.timeout(seconds):
                return await self._send(request, options)
        except TimeoutError:
            raise SourceUnavailable(
                f"The source {self.endpoint.source} took no message for {ASIDE_SECONDS} s."
            ) from None
        finally:
            http_client.exchange.reset(before)

    async def _send(self, request: httpx2.Request, options: dict[str, Any]) -> httpx2.Response:
        response = await super().send(request, **options)
        await self._check(request, response)
        self.session_id = self.session_id or response.headers.get(SESSION_HEADER, "")
        if options.get("stream"):
            self._watch(request, response)
        return response

    async def _check(self, request: httpx2.Request, response: httpx2.Response) -> None:
        source, status, connection = self.endpoint.source, response.status_code, self._connection
        if response.headers.get("Content-Encoding", "identity") != "identity":
            await response.aclose()
            raise OutcomeUnknown(f"The source {source} compressed its reply, though we asked it not to.")
        if response.is_redirect and not _stays(request, response):
            await response.aclose()
            where = connection.quoted(response.headers.get("Location", "").partition("?")[0])
            raise SourceUnavailable(f"The source {source} redirects to {where}. If that is right, use that address.")
        # The SDK would never tell the call of this error.
        if connection.is_older_transport and request.method == "POST" and status >= 400:
            said = connection.quoted((await http_client.whole(response, 2**20, self.endpoint)).text)
            message = f"The source {source} answered HTTP {status}. {said}".strip()
            if status >= 500:
                raise OutcomeUnknown(message)
            raise SourceUnavailable(message)

    def _watch(self, request: httpx2.Request, response: httpx2.Response) -> None:
        now, limit = http_client.exchange.get(None) or http_client.Exchange(), http_client.max_reply_bytes()
        is_the_event_stream = request.method == "GET" and self._connection.is_older_transport and response.is_success

        def on_excess() -> None:
            now.failure = http_client.too_large(self.endpoint, limit)

        def on_end() -> None:
            if is_the_event_stream:
                self._connection.close()

        stream_limit: int | None = limit
        if request.method == "GET" and response.is_success:
            # A stream of events may go on for as long as the session does. The SDK limits each event.
            stream_limit = None
        watched = http_client.Watched(response.stream, stream_limit, on_excess, on_end)
        response.stream = surrogates.Mending(watched)


def _is_a_request(request: httpx2.Request) -> bool:
    """Whether it carries a message that expects a result."""
    return request.method == "POST" and {"id", "method"} <= json.loads(request.read()).keys()


def _stays(request: httpx2.Request, response: httpx2.Response) -> bool:
    """Whether the SDK will follow the redirect: it keeps the method, and stays at the origin."""
    there = request.url.join(response.headers.get("Location", ""))
    keeps_method = response.status_code in (307, 308) or request.method == "GET"
    return keeps_method and (there.scheme, there.netloc) == (request.url.scheme, request.url.netloc)


def is_about_a_bad_reply(error: BaseException) -> bool:
    """The SDK reports a reply that it can't read as if it were the server's error."""
    return not isinstance(error, mcp.MCPError) or _BAD_REPLY.match(error.message) is not None


def first_cause(error: BaseException) -> BaseException:
    """The SDK wraps an error in a group for each of its task groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Failed):
        return error.error
    return error


def _without_the_reply(record: logging.LogRecord) -> bool:
    """Pydantic's error quotes the two ends of a reply, and no mask knows a piece of a secret."""
    is_masked_already = "ValidationError" in (record.exc_text or "")  # Masking leaves a traceback as text.
    if is_masked_already or (record.exc_info and isinstance(record.exc_info[1], ValidationError)):
        record.exc_info = record.exc_text = None
    return True


logging.getLogger("mcp.client.streamable_http").addFilter(_without_the_reply)
logging.getLogger("mcp.client.sse").addFilter(_without_the_reply)
