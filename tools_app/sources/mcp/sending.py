"""Sends an HTTP request to an MCP server, with the source's credential."""

import contextlib
from collections.abc import Iterator

import httpx2

from tools_app.runtime import addresses, http
from tools_app.sources import bodies, outgoing
from tools_app.sources.base import OutcomeUnknown, SourceUnavailable
from tools_app.sources.mcp import messages
from tools_app.sources.mcp.messages import Caller, Reply

MAX_REDIRECTS = 5
MAX_ERROR_BYTES = 2**18
EVENTS = "text/event-stream"


@contextlib.contextmanager
def send(
    method: str,
    url: httpx2.URL,
    caller: Caller,
    exchange: http.Exchange,
    *,
    headers: dict[str, str],
    cookies: httpx2.Cookies | None,
    content: bytes | None = None,
) -> Iterator[httpx2.Response]:
    """Gives the open response. Raises `SourceUnavailable` or `http.Failed`."""
    endpoint = caller.endpoint
    headers = {"Accept": f"application/json, {EVENTS}", "Accept-Encoding": "identity", **headers}
    if content:
        headers["Content-Type"] = "application/json"
    for _ in range(MAX_REDIRECTS + 1):
        request = httpx2.Request(method, url, headers=headers, content=content, cookies=cookies)
        outgoing.add_credential(request, endpoint, caller.secret)
        try:
            with http.send(request, exchange, keep_alive=True) as response:
                if response.status_code == 401:
                    raise outgoing.unauthorized(endpoint, caller.secret, response)
                scopes = outgoing.scopes_wanted(response)
                if scopes:
                    raise outgoing.needs_scopes(endpoint, scopes)
                if not response.is_redirect:
                    yield response
                    return
        except addresses.Refused as error:
            raise SourceUnavailable(str(error)) from None
        url = _redirected(response, caller)
    raise SourceUnavailable(f"The source {endpoint.source} redirects more than {MAX_REDIRECTS} times.")


def _redirected(response: httpx2.Response, caller: Caller) -> httpx2.URL:
    """Only a redirect that keeps the method and the origin is followed."""
    asked, following = response.request, response.next_request
    if following and following.method == asked.method and is_same_origin(following.url, asked.url):
        return following.url
    where = caller.quoted(response.headers.get("Location", "").partition("?")[0])
    source = caller.endpoint.source
    raise SourceUnavailable(f"The source {source} redirects to {where}. If that is right, use that address.")


def is_same_origin(one: httpx2.URL, other: httpx2.URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


def has_events(response: httpx2.Response) -> bool:
    return response.is_success and _media_type(response) == EVENTS


def refusal(response: httpx2.Response, caller: Caller, exchange: http.Exchange) -> Reply:
    """A response with the status of an error, as a reply."""
    reply = Reply(status=response.status_code, headers=response.headers)
    body = bodies.spooled(response.iter_bytes(), MAX_ERROR_BYTES)
    with contextlib.suppress(OutcomeUnknown):
        message = caller.read(body, exchange)
        if messages.is_an_error(message):
            reply.error = message["error"]
            return reply
    if _media_type(response) != "text/html":
        reply.text = http.decode(caller.memory.load(body, exchange), response)
    return reply


def _media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("Content-Type", "")).partition(";")[0].strip().lower()
