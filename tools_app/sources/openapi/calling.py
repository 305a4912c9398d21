"""One call of an operation: sending its request once, and handing the reply to the call's own thread."""

import contextlib
from collections.abc import AsyncGenerator, Generator
from typing import Any

import httpx2

from tools_app.models.source import Auth
from tools_app.runtime import bridge
from tools_app.runtime.process import per_process
from tools_app.sources import http
from tools_app.sources.base import Endpoint, Invocation
from tools_app.sources.openapi import replies, requests, routing

# Calls share a source's connections. Each request carries its own credential, and no cookie is kept.
_clients = per_process(dict[Endpoint, http.Client])


def call(invocation: Invocation) -> Generator[object, None, object]:
    assert invocation.context._run
    request = requests.build(invocation.endpoint.url, invocation.tool, invocation.inputs)
    routing.require_own_operation(invocation, str(request.url))
    pieces = bridge.iterate(_exchange(request, invocation), bridge.sources_loop(), invocation.context._run.when_stopped)
    yield from ()  # An HTTP API reports no progress.
    with contextlib.closing(pieces):
        return replies.result(next(pieces), pieces, invocation)


async def _exchange(request: httpx2.Request, invocation: Invocation) -> AsyncGenerator[Any, None]:
    """Yields the response, and then its content in chunks."""
    endpoint = invocation.endpoint
    if endpoint not in _clients():
        # A key that was rejected can't be renewed, so for a key 401 is a reply like any other.
        _clients()[endpoint] = http.Client(endpoint, None, takes_401=endpoint.auth in (Auth.NONE, Auth.KEY))
    now = http.Exchange(secret=invocation.secret)
    http.exchange.set(now)
    response, _ = await _clients()[endpoint].following_redirects(request)
    try:
        yield response
        async for chunk in response.aiter_bytes():
            yield chunk
    except httpx2.HTTPError as error:
        raise http.lost(endpoint, error, now) from None
    finally:
        await response.aclose()
