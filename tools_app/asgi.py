"""`wrap` adds to a project's ASGI application what Django's request cycle can't give."""

import asyncio
import contextlib
import functools
from collections import Counter
from collections.abc import Coroutine
from typing import Any

from django.urls import get_script_prefix, reverse
from django.utils.http import parse_header_parameters

from tools_app import lifecycle
from tools_app.api import bodies, problems
from tools_app.definition import config
from tools_app.definition.errors import Refusal
from tools_app.runtime import fairness, log_ids, tracing
from tools_app.runtime.handoff import SCOPE_KEY, Application, Handoff, Message, Receive, Send


def wrap(django: Any, *, every_path: bool = False) -> Application:
    """Wrap Django's ASGI application: `application = wrap(application)`.

    That adds MCP, waits and streams that hold no thread, early refusal of oversized requests, the sweeper, and a
    graceful stop. Unless `every_path` is set, the limits cover only our API and MCP, so a project's own uploads pass
    untouched.
    """
    return _Wrapper(django, every_path)


class _Wrapper:
    def __init__(self, django: Application, every_path: bool) -> None:
        self.django = django
        self.every_path = every_path
        self.uploads = bodies.Uploads()
        self.waiters = 0
        self.waiters_by_user: Counter[object] = Counter()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await _lifespan(receive, send)
        elif scope["type"] == "http" and self._covers(scope):
            with log_ids.labelled(request=log_ids.accept(_header(scope, b"x-request-id"))):
                await self._traced(scope, receive, send)
        else:
            await self.django(scope, receive, send)

    async def _traced(self, scope: Message, receive: Receive, send: Send) -> None:
        if not config.current().tracing:
            return await self._serve(scope, receive, send)
        # The query string is left out, because it may hold an OAuth code.
        about = {"http.request.method": scope["method"], "url.path": scope["path"]}
        span = tracing.Span(scope["method"], "SERVER", tracing.traceparent() or _header(scope, b"traceparent"), about)

        async def send_and_note(message: Message) -> None:
            if "status" in message:
                span.set("http.response.status_code", message["status"])
            await send(message)

        try:
            with span.as_current():
                return await self._serve(scope, receive, send_and_note)
        finally:
            span.end()

    def _covers(self, scope: Message) -> bool:
        return self.every_path or _path(scope).startswith(_our_roots())

    async def _serve(self, scope: Message, receive: Receive, send: Send) -> None:
        handoff = Handoff(self._has_room_for)
        held: list[Message] = []

        async def send_unless_handed_off(message: Message) -> None:
            if handoff.is_taken:
                held.append(message)
            else:
                await send(message)

        try:
            await self._view({**scope, SCOPE_KEY: handoff}, receive, send_unless_handed_off)
        except Refusal as refusal:
            await _send(send, refusal.status, _refusal_headers(scope, refusal), problems.body(refusal))
        if held and handoff.is_ready():  # A quick tool has ended while the view's reply was on its way here.
            await _continue(handoff, held[0], send)
        elif held:
            self.waiters += 1
            self.waiters_by_user[handoff.user_id] += 1
            try:
                if handoff.application:
                    await handoff.application(scope, receive, _adding_headers(held[0], send))
                else:
                    await _until_disconnect(_continue(handoff, held[0], send), receive)
            finally:
                self.waiters -= 1
                self.waiters_by_user[handoff.user_id] -= 1
                if not self.waiters_by_user[handoff.user_id]:
                    del self.waiters_by_user[handoff.user_id]

    def _has_room_for(self, user_id: object) -> bool:
        limit = config.current().max_waiters
        return fairness.has_room(limit, taken=self.waiters, by_this_user=self.waiters_by_user[user_id])

    async def _view(self, scope: Message, receive: Receive, send: Send) -> None:
        """Pass the request to Django once its whole body has arrived, so that a slow sender holds no thread."""
        headers = [(name, value) for name, value in scope["headers"] if name != b"transfer-encoding"]
        length = int(dict(headers).get(b"content-length", 0))
        _require_readable(scope)
        if scope["method"] == "POST" and _path(scope) == f"{_our_roots()[0]}files":
            scope[SCOPE_KEY].unread_bytes = length  # The view first checks who is asking, and then has the file read.
            await self.django({**scope, "headers": _with_length(headers, 0)}, _no_body(), send)
            return
        if length > config.current().max_body_bytes:
            raise problems.body_too_large()
        with self.uploads.held() as upload:
            if not await self.uploads.read(upload, receive):
                return
            if not upload.body and _header(scope, b"upgrade") and _announces_a_body(scope):
                raise Refusal("This server lost the body, because of the Upgrade header. Send plain HTTP/1.1.")
            unread = [{"type": "http.request", "body": bytes(upload.body)}]

            async def replay() -> Message:
                if unread:
                    return unread.pop()
                return await receive()

            await self.django({**scope, "headers": _with_length(headers, len(upload.body))}, replay, send)


@functools.cache
def _our_roots() -> tuple[str, str]:
    prefix = "/" + reverse("tools_app:agents").removeprefix(get_script_prefix()).removesuffix("api/v1/agents")
    return f"{prefix}api/v1/", f"{prefix}mcp/"


def _path(scope: Message) -> str:
    return str(scope["path"].removeprefix(scope.get("root_path", "")))


def _no_body() -> Receive:
    unread: asyncio.Queue[Message] = asyncio.Queue()
    unread.put_nowait({"type": "http.request", "body": b""})
    return unread.get


def _header(scope: Message, name: bytes) -> str:
    for key, value in scope["headers"]:
        if key == name:
            return str(value.decode("latin-1"))
    return ""


def _announces_a_body(scope: Message) -> bool:
    return bool(_header(scope, b"transfer-encoding") or int(_header(scope, b"content-length") or 0))


def _require_readable(scope: Message) -> None:
    """Refuse a query string or Content-Type that Django would crash on before it is ready to handle errors."""
    if not scope["query_string"].isascii():
        raise Refusal("The query string must be percent-encoded.")
    try:
        _, parameters = parse_header_parameters(_header(scope, b"content-type"))
        b"a".decode(parameters.get("charset", "utf-8"), "replace")
    except (LookupError, ValueError):
        raise Refusal("The Content-Type is malformed, or names an unknown charset.") from None


def _refusal_headers(scope: Message, refusal: Refusal) -> list[tuple[bytes, bytes]]:
    """The headers of an early refusal, including those that middleware would have added."""
    headers = {**problems.headers(refusal), log_ids.HEADER: log_ids.request_id.get()}
    origin = _header(scope, b"origin")
    if origin and config.current().allows_origin(origin):
        headers["Access-Control-Allow-Origin"] = origin
    return [(name.lower().encode(), value.encode("latin-1")) for name, value in headers.items()]


def _adding_headers(start: Message, send: Send) -> Send:
    """Give another application's reply the headers that middleware put on the view's, such as those for CORS."""
    ours = [header for header in start["headers"] if not header[0].lower().startswith((b"content-", b"etag"))]

    async def send_with_ours(message: Message) -> None:
        if message["type"] == "http.response.start":
            message = {**message, "headers": [*message["headers"], *ours]}
        await send(message)

    return send_with_ours


async def _continue(handoff: Handoff, start: Message, send: Send) -> None:
    headers = [(name, value) for name, value in start["headers"] if name.lower() not in (b"content-length", b"etag")]
    if handoff.reply:
        status, body = await handoff.reply()
        await _send(send, status, headers, body)
    elif handoff.stream:
        if handoff.stream_bytes:
            headers = _with_length(headers, int(handoff.stream_bytes))
        await send({**start, "headers": headers})
        async with contextlib.aclosing(handoff.stream()) as chunks:
            async for chunk in chunks:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})


async def _until_disconnect(work: Coroutine[Any, Any, None], receive: Receive) -> None:
    async def disconnect() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        task.cancel()

    task = asyncio.ensure_future(work)
    listener = asyncio.ensure_future(disconnect())
    try:
        await task
    except asyncio.CancelledError:
        if not listener.done():
            raise
    finally:
        listener.cancel()


async def _send(send: Send, status: int, headers: list[tuple[bytes, bytes]], body: bytes) -> None:
    await send({"type": "http.response.start", "status": status, "headers": _with_length(headers, len(body))})
    await send({"type": "http.response.body", "body": body})


def _with_length(headers: list[tuple[bytes, bytes]], length: int) -> list[tuple[bytes, bytes]]:
    return [*(header for header in headers if header[0] != b"content-length"), (b"content-length", b"%d" % length)]


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    lifecycle.start()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    await asyncio.to_thread(lifecycle.drain)
    await send({"type": "lifespan.shutdown.complete"})
