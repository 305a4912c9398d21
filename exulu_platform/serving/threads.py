"""Runs Django's WSGI handler on a pool of threads, as an ASGI application.

A request goes from the event loop to a thread and back only once. A general adapter, such as a2wsgi, streams both
bodies and needs four more such trips. We don't need streaming here, because `tools_app.asgi.wrap` has already read the
request's body, and sends every streamed response itself.
"""

import asyncio
import contextvars
import io
import os
import sys
import threading
import time
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from tools_app.runtime.handoff import Message, Receive, Send

SLOW_SECONDS = 1
CLIENT_SHARE = 4  # With their slow requests, one client may hold this many times `threads`,
HARD_CAP = 16  # and all clients together this many times.


class _Client:
    def __init__(self, threads: int) -> None:
        self.requests = asyncio.Semaphore(CLIENT_SHARE * threads)
        self.turns = asyncio.Semaphore(threads)


class OnThreads:
    """Runs `threads` requests at a time. One that takes over a second, as in a slow validator, stops counting.

    A client first queues behind its own requests, so its backlog never stands before another client's request.
    """

    def __init__(self, wsgi: Any, threads: int) -> None:
        self._wsgi = wsgi
        self._threads = threads
        self._turns = asyncio.Semaphore(threads)
        self._clients: weakref.WeakValueDictionary[object, _Client] = weakref.WeakValueDictionary()
        self._started_at: dict[int, float] = {}  # It has an entry for each thread that is busy.
        self.executor = ThreadPoolExecutor(HARD_CAP * threads, thread_name_prefix="exulu-request")

    def held_for(self, seconds: float) -> bool:
        """Whether requests that began at least that long ago hold as many threads as one client may have."""
        limit = time.monotonic() - seconds
        return sum(started < limit for started in self._started_at.copy().values()) >= CLIENT_SHARE * self._threads

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        # WSGI turns "-" into "_", so a client's X_Forwarded_For could pass for the proxy's X-Forwarded-For.
        scope = {**scope, "headers": [header for header in scope["headers"] if b"_" not in header[0]]}
        environ = _environ(scope, (await receive())["body"])
        who = environ.get("HTTP_AUTHORIZATION") or environ.get("HTTP_COOKIE") or environ.get("REMOTE_ADDR")
        client = self._clients.get(who) or self._clients.setdefault(who, _Client(self._threads))
        async with client.requests:
            async with client.turns, self._turns:
                response = self.executor.submit(contextvars.copy_context().run, self._timed, environ)
                await _done_or_slow(response)
            if not response.done():
                await asyncio.wrap_future(response)
            start, content = response.result()
        await send(start)
        await send({"type": "http.response.body", "body": content})

    def _timed(self, environ: Any) -> tuple[Message, bytes]:
        self._started_at[threading.get_ident()] = time.monotonic()
        try:
            return self._respond(environ)
        finally:
            del self._started_at[threading.get_ident()]

    def _respond(self, environ: Any) -> tuple[Message, bytes]:
        start: Message = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]]) -> None:
            encoded = [(name.lower().encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers]
            start.update(status=int(status[:3]), headers=encoded)

        response = self._wsgi(environ, start_response)
        try:
            return start, b"".join(response)
        finally:
            response.close()  # Django sends `request_finished` here, and releases the database connection.


async def _done_or_slow(response: Future[Any]) -> None:
    """`asyncio.wait` would do, but it takes two more turns of the loop."""
    loop = asyncio.get_running_loop()
    woken = asyncio.Event()
    response.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(woken.set))
    timer = loop.call_later(SLOW_SECONDS, woken.set)
    await woken.wait()
    timer.cancel()


def _environ(scope: Message, body: bytes) -> dict[str, Any]:
    """Translates an ASGI request into the dictionary that PEP 3333 specifies."""
    root = scope.get("root_path", "")
    host, port = scope.get("server") or ("localhost", 80)
    environ = {
        "REQUEST_METHOD": scope["method"],
        # WSGI carries the bytes of a path as Latin-1 text.
        "SCRIPT_NAME": (os.environ.get("SCRIPT_NAME") or root).encode().decode("latin-1"),
        "PATH_INFO": scope["path"].removeprefix(root).encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port or 0),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope.get("scheme", "http"),
        "wsgi.input": io.BytesIO(body),
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
        "asgi.scope": scope,  # A view finds its `Handoff` here.
    }
    client = scope.get("client")
    if client:
        environ.update(REMOTE_ADDR=client[0], REMOTE_PORT=str(client[1]))
    for name, raw in scope["headers"]:
        key = name.decode("latin-1").upper().replace("-", "_")
        value = raw.decode("latin-1")
        if key not in {"CONTENT_LENGTH", "CONTENT_TYPE"}:
            key = f"HTTP_{key}"
        if key == "HTTP_COOKIE" and key in environ:
            value = f"{environ[key]}; {value}"
        elif key in environ:
            value = f"{environ[key]},{value}"
        environ[key] = value
    return environ
