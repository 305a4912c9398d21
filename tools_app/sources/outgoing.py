"""What holds for every HTTP request to a source: where it may go, how it carries the credential, and how it fails."""

from collections.abc import Sequence
from urllib.parse import urlencode

import httpx2
from requests.utils import parse_dict_header

from tools_app.definition.errors import ToolError
from tools_app.runtime import addresses
from tools_app.sources.base import (
    Endpoint,
    NeedsScopes,
    NotFollowed,
    OutcomeUnknown,
    Unauthorized,
    Unreachable,
    UnusableKey,
    quoted,
)

MAX_SCOPES = 50


def require_allowed(url: httpx2.URL, endpoint: Endpoint, *, any_origin: bool = False) -> None:
    try:
        origin = addresses.origin_of(str(url))
        addresses.require_allowed(url.host)
    except (ValueError, addresses.Refused) as error:
        raise NotFollowed(f"The source {endpoint.source} led to a bad address. {error}") from None
    if origin not in endpoint.origins and not any_origin:
        advice = "An administrator can allow that origin on the source's page."
        raise NotFollowed(f"The source {endpoint.source} led to {origin}. {advice}")


def add_credential(request: httpx2.Request, endpoint: Endpoint, secret: str | None) -> None:
    if secret and not (secret.isascii() and secret.isprintable()):
        raise UnusableKey("The source's key holds a line break or a character that isn't ASCII.")
    for need in endpoint.own_headers.needs:
        raise UnusableKey(f"The source {endpoint.source} needs {need}.")
    request.headers.update(dict(endpoint.own_headers.values))
    request.headers.update(endpoint.headers(secret))
    for name, value in endpoint.query(secret).items():
        # `copy_set_param` would escape the commas that separate the values of another parameter.
        parameters = request.url.query.decode().split("&")
        others = [each for each in parameters if each and name not in httpx2.QueryParams(each)]
        query = "&".join([*others, urlencode({name: value})])
        request.url = request.url.copy_with(query=query.encode())


def unauthorized(endpoint: Endpoint, secret: str | None, response: httpx2.Response) -> Unauthorized:
    problem = "wants a sign-in."
    if secret or endpoint.own_headers.has_variables:
        problem = "rejected our credential. An administrator must correct it."
    error = Unauthorized(f"The source {endpoint.source} {problem}")
    error.challenge = response.headers.get("WWW-Authenticate", "")
    return error


def scopes_wanted(response: httpx2.Response) -> list[str]:
    """The scopes that the request needs, if the response says that the token lacks some (RFC 6750, 3.1)."""
    if response.status_code != 403:
        return []
    challenge = response.headers.get("WWW-Authenticate", "")
    # The first parameter's name comes with the scheme's before it.
    said = {name.rpartition(" ")[2].lower(): value or "" for name, value in parse_dict_header(challenge).items()}
    if said.get("error") != "insufficient_scope":
        return []
    return said.get("scope", "").replace(",", " ").split()


def needs_scopes(endpoint: Endpoint, scopes: Sequence[str]) -> NeedsScopes:
    wanted = tuple(quoted(each) for each in scopes[:MAX_SCOPES])
    error = NeedsScopes(f"The source {endpoint.source} answered HTTP 403, and wants the scopes: {' '.join(wanted)}")
    error.scopes = wanted
    return error


def failure(endpoint: Endpoint, reason: str, *, has_left: bool) -> ToolError:
    """The error for a request that got no whole reply."""
    if not has_left:
        return Unreachable(f"The source {endpoint.source} could not be reached: {reason}. Nothing was sent.")
    error = OutcomeUnknown(f"The connection to the source {endpoint.source} was lost after the request was sent.")
    error.is_passing = True
    return error
