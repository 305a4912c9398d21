"""Sends a request to an HTTP API with the source's credential, and follows its redirects."""

import contextlib
from collections.abc import Iterator

import httpx2

from tools_app.runtime import addresses, http, masking
from tools_app.sources import outgoing
from tools_app.sources.base import Endpoint, NotFollowed

MAX_REDIRECTS = 5


@contextlib.contextmanager
def send(
    request: httpx2.Request, endpoint: Endpoint, secret: str | None, exchange: http.Exchange, *, takes_401: bool
) -> Iterator[tuple[httpx2.Response, str]]:
    """Gives the open response, and the address that gave it. Only a request that reads is sent on.

    Once a redirect has led to another origin, the credential stays behind, even if a later one leads back.
    Raises `SourceUnavailable`, `OutcomeUnknown` or `http.TimedOut`, and `Unauthorized` unless `takes_401`.
    """
    is_led_away = False
    for _ in range(MAX_REDIRECTS + 1):
        url = request.url
        headers = request.headers.copy()  # They don't hold the credential yet.
        outgoing.require_allowed(url, endpoint)
        if not is_led_away:
            _add_credential(request, endpoint, secret)
        with _as_source_errors(endpoint), http.send(request, exchange, keep_alive=True) as response:
            if response.status_code == 401 and not (takes_401 or is_led_away):
                raise outgoing.unauthorized(endpoint, secret, response)
            if response.next_request is None or request.method not in ("GET", "HEAD"):
                yield response, str(url)
                return
        target = response.next_request.url
        if is_led_away or (target.scheme, target.netloc) != (url.scheme, url.netloc):
            is_led_away = True
            target = _without_the_credential(target, endpoint, secret)
            kept = [(b"Accept", headers["Accept"].encode())]  # Any other header may be a second key.
        else:
            kept = [each for each in headers.raw if not each[0].lower().startswith((b"host", b"content-", b"cookie"))]
        request = httpx2.Request(request.method, target, headers=kept)
    raise NotFollowed(f"The source {endpoint.source} redirects more than {MAX_REDIRECTS} times.")


@contextlib.contextmanager
def _as_source_errors(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except addresses.Refused as error:
        raise NotFollowed(str(error)) from None
    except http.TimedOut:
        raise  # The caller knows what the limit was.
    except http.Failed as error:
        raise outgoing.failure(endpoint, str(error), has_left=error.has_left) from None


def _add_credential(request: httpx2.Request, endpoint: Endpoint, secret: str | None) -> None:
    """A key that is sent as a cookie joins the operation's own cookies."""
    own_cookies = request.headers.get("Cookie")
    outgoing.add_credential(request, endpoint, secret)
    if own_cookies and "Cookie" in httpx2.Headers(endpoint.headers(secret)):
        request.headers["Cookie"] += f"; {own_cookies}"


def _without_the_credential(url: httpx2.URL, endpoint: Endpoint, secret: str | None) -> httpx2.URL:
    """A redirect often repeats the request's query, and so a key that was in it."""
    parameters = url.query.decode().split("&")
    kept = [each for each in parameters if secret not in httpx2.QueryParams(each).values()]
    if kept != parameters:
        url = url.copy_with(query="&".join(kept).encode() or None)
    mask = masking.Mask(endpoint.spellings(secret))
    asked = (url.userinfo + url.raw_path).decode()
    if mask(asked) != asked:
        problem = "redirects to another origin, with an address that holds our credential"
        raise NotFollowed(f"The source {endpoint.source} {problem}. That was not followed.")
    return url
