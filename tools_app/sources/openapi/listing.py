"""What a document says about its source: the tools, the address, and how to sign in."""

import contextlib
import dataclasses
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, cast
from urllib.parse import urljoin

from tools_app.models import Source
from tools_app.models.source import Auth, KeyPlace
from tools_app.runtime import addresses
from tools_app.sources import left_out
from tools_app.sources.base import Endpoint, Listing, SignIn
from tools_app.sources.openapi import loading
from tools_app.sources.openapi.document import METHODS, Document, Part, listed, mapping, text
from tools_app.sources.openapi.operations import Operation, Reader
from tools_app.sources.openapi.parsing import BadDocument

# The names of OAuth's flows, in OpenAPI 3 and in Swagger.
_FLOWS = {
    Auth.OAUTH: ("authorizationCode", "accessCode"),
    Auth.CLIENT_CREDENTIALS: ("clientCredentials", "application"),
}


def tools(source: Source, secret: str | None) -> Listing:
    return of(loading.load(source, secret), Endpoint.of(source))


def of(document: Document, endpoint: Endpoint) -> Listing:
    """Each operation is either among the tools, or left out with its reason."""
    listing = Listing()
    operations, unreadable = [], []
    for written in _operations(document, listing):
        try:
            operations.append(dataclasses.replace(written, own=document.follow(written.own)))
        except ValueError as error:
            listing.leave_out(written.route, error)
            unreadable.append(written)
    reader = Reader(document, endpoint, operations)
    listing.routes += map(reader.route, [*unreadable, *operations])
    uses = Counter(each.name for each in operations)
    for operation in operations:
        # Every one of several namesakes is named by its route too, so that their order has no say.
        if uses[operation.name] == 1:
            name = operation.name
        else:
            name = f"{operation.name} {operation.route}"
        try:
            listing.add(name, **reader.tool(operation))
        except ValueError as error:
            listing.leave_out(name, error)
    if not listing.tools:
        raise BadDocument(_why_no_tools(listing))
    listing.suggested = {"url": document.address(), **_suggested_auth(document)}
    servers = {each["detail"]["server"] for each in listing.tools.values()}
    listing.other_origins = sorted({origin for each in servers for origin in _origin(each)})
    return listing


def sign_in(source: Source) -> SignIn | None:
    document = loading.load(source, None)
    auth = Auth.OAUTH
    if source.auth in _FLOWS:
        auth = Auth(source.auth)
    flow = _flow(document, auth)
    if not flow:
        return None
    base = f"{source.url or document.address()}/"
    named = {"authorization_url": flow.get("authorizationUrl"), "token_url": flow.get("tokenUrl")}
    with contextlib.suppress(ValueError):
        urls = {name: urljoin(base, text(url)) for name, url in named.items() if text(url)}
        return cast(SignIn, {**urls, "scopes": _asked_scopes(document)})
    return None


def _why_no_tools(listing: Listing) -> str:
    if not listing.left_out:
        return "has no operations under `paths`. It may be cut off."
    lines = left_out.in_words(listing.left_out)
    return f"has no operation that can be used. {lines[0]}"


def _operations(document: Document, listing: Listing) -> Iterator[Operation]:
    for path, given in document.paths():
        try:
            item = document.follow(given)
        except ValueError as error:
            listing.leave_out(path, error)
            continue
        usual = {method: each for method, each in item.items() if method.lower() in METHODS}
        for method, each in (mapping(item.get("additionalOperations")) | usual).items():
            if isinstance(each, str):  # Some tools take this for a reference.
                yield Operation(method.upper(), path, {"$ref": each}, item)
            else:
                yield Operation(method.upper(), path, mapping(each), item)
    for path, item in mapping(document.data.get("x-ms-paths")).items():
        for method in (key.upper() for key in mapping(item) if key.lower() in METHODS):
            listing.leave_out(f"{method} {path}", "It stands under Azure's `x-ms-paths`, and we read only `paths`.")


def _suggested_auth(document: Document) -> dict[str, Any]:
    """The values for a source's fields. A header is the best place for a key, since addresses get into logs."""

    def key(place: str, name: str, prefix: str = "") -> dict[str, Any]:
        return {"auth": Auth.KEY.value, "key_place": place, "key_name": name, "key_prefix": prefix}

    ways: list[tuple[int, dict[str, Any]]] = []
    for scheme in document.security_schemes():
        kind = text(scheme.get("scheme") or scheme.get("type")).lower()
        place = scheme.get("in")
        name = scheme.get("name")
        if kind == "apikey" and place == "cookie":
            ways.append((3, key(KeyPlace.HEADER.value, "Cookie", f"{text(name)}=")))
        elif kind == "apikey" and place == "query":
            ways.append((3, key(KeyPlace.QUERY.value, text(name))))
        elif kind == "apikey" and text(name).lower() != "authorization":
            ways.append((1, key(KeyPlace.HEADER.value, text(name))))
        elif kind in ("apikey", "bearer"):
            # No field holds the word before the key, but descriptions usually name it.
            word = re.search(r"""["'`](token|Token|Key|ApiKey)[ "'`]""", text(scheme.get("description")))
            prefix = "Bearer"
            if word and kind == "apikey":
                prefix = word[1]
            ways.append((0, key(KeyPlace.HEADER.value, "Authorization", f"{prefix} ")))
        elif kind == "basic":
            ways.append((2, key(KeyPlace.BASIC.value, "")))
        elif kind in ("oauth2", "openidconnect"):
            ways.append((4, key(KeyPlace.HEADER.value, "Authorization", "Bearer ")))
    ways += [(1, {"auth": auth.value}) for auth in _FLOWS if _flow(document, auth)]
    if ways:
        return min(ways, key=lambda way: way[0])[1]
    return {"auth": Auth.NONE.value}


def _flow(document: Document, auth: Auth) -> Part | None:
    for scheme in document.security_schemes():
        flows = {text(scheme.get("flow")): scheme, **mapping(scheme.get("flows"))}
        found = next((mapping(flows[name]) for name in _FLOWS[auth] if name in flows), None)
        if found:
            return found
    return None


def _asked_scopes(document: Document) -> list[str]:
    """Those that the whole API needs. A list of all that exist would ask for far too much."""
    asked = (scopes for each in listed(document.data.get("security")) for scopes in mapping(each).values())
    return list(dict.fromkeys(text(scope) for scopes in asked for scope in listed(scopes)))


def _origin(server: str) -> Iterator[str]:
    with contextlib.suppress(ValueError):
        yield addresses.origin_of(server)
