"""Replies that wait for a call, or that stream.

Under `asgi.wrap` they are finished on the event loop. Without it they hold the request's thread.
"""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from tools_app.calls.watching import waits
from tools_app.definition import plain_json
from tools_app.definition.errors import Unavailable
from tools_app.models import Call
from tools_app.runtime import bridge, database, handoff, streaming

# `no-transform` and `X-Accel-Buffering` keep proxies from holding events back.
STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache, no-transform",
    "X-Accel-Buffering": "no",
}


def require_room(request: HttpRequest) -> None:
    rest_of_reply = handoff.of(request)
    if rest_of_reply and not rest_of_reply.has_room(request.user.pk):
        raise Unavailable("Too many clients are waiting on this server.", retry_after=2)


def when(
    request: HttpRequest,
    call: Call,
    done: Callable[[Call], bool],
    seconds: float,
    reply: Callable[[Call], tuple[int, Any]],
) -> HttpResponse:
    """Answer with `reply`'s status and JSON once the call is `done`, or after `seconds`."""

    def encoded(call: Call) -> tuple[int, bytes]:
        status, data = reply(call)
        return status, plain_json.dumps(data).encode()

    async def wait() -> tuple[int, bytes]:
        if call.is_final:
            return encoded(call)
        return encoded(await waits.until(call, done, seconds))

    rest_of_reply = handoff.of(request)
    if not seconds or done(call) or (rest_of_reply and not rest_of_reply.has_room(request.user.pk)):
        status, body = encoded(call.snapshot())
    elif rest_of_reply:
        rest_of_reply.reply, rest_of_reply.is_ready, status, body = wait, lambda: call.is_final, 200, b""
    else:
        database.release()
        [(status, body)] = bridge.iterate(bridge.once(wait()), bridge.replies_loop())
    return HttpResponse(body, content_type="application/json", status=status)


def stream(request: HttpRequest, chunks: handoff.Stream, headers: dict[str, str] | None = None) -> HttpResponseBase:
    require_room(request)
    return streaming.response(request, chunks, {**STREAM_HEADERS, **(headers or {})})
