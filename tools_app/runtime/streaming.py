"""A streamed reply. Under `asgi.wrap` the event loop sends it, and without that it holds the request's thread."""

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase

from tools_app.runtime import bridge, database, handoff


def response(request: HttpRequest, chunks: handoff.Stream, headers: dict[str, str]) -> HttpResponseBase:
    rest_of_reply = handoff.of(request)
    if rest_of_reply:
        rest_of_reply.stream = chunks
        rest_of_reply.stream_bytes = headers.get("Content-Length")
        return HttpResponse(headers={name: value for name, value in headers.items() if name != "Content-Length"})
    database.release()
    # Django reads the wrong kind of iterator to its end before it sends anything.
    if isinstance(getattr(request, "_request", request), ASGIRequest):
        return StreamingHttpResponse(chunks(), headers=headers)
    return StreamingHttpResponse(bridge.iterate(chunks(), bridge.replies_loop()), headers=headers)
