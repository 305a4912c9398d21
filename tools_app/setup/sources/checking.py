"""The rules for a source's settings. The writer asks here."""

import re
from collections.abc import Iterator

from django.core.exceptions import ImproperlyConfigured

from tools_app.definition import oauth
from tools_app.definition.providers import PRESETS
from tools_app.models import Source
from tools_app.models.source import Auth, KeyPlace, SourceKind
from tools_app.runtime import addresses
from tools_app.setup.sources import documents
from tools_app.sources import KINDS, headers, programs

Problems = Iterator[tuple[str, str]]  # A field's name, and a sentence.

_NOT_FOR_KEYS = ("host", "content-length", "content-type", "transfer-encoding", "connection", "accept")


def problems(source: Source) -> dict[str, str]:
    """What is wrong, by field. It asks no other machine."""
    found = [*_name(source), *_place(source), *_key(source), *_client(source)]
    found += [("headers", problem) for problem in headers.problems(source)]
    return dict(reversed(found))


def _name(source: Source) -> Problems:
    if re.match(r"ask([_-]|$)", source.pk):
        yield "id", "Ids that begin with ask_ are those of agents. Choose another name."
    if source.kind not in KINDS:
        yield "kind", f"Choose one of {', '.join(KINDS)}."


def _place(source: Source) -> Problems:
    for name in ("url", "key_help_url"):
        url = getattr(source, name)
        if url:
            problem = addresses.problem_with(url)
            if problem:
                yield name, problem
    for origin in source.allowed_origins.split():
        problem = addresses.problem_with(origin)
        if problem:
            yield "allowed_origins", f"{origin[:100]}: {problem}"
    if source.shared and (source.server or source.kind != SourceKind.MCP):
        yield "shared", "This is for an MCP server with an address. Of a program, EXULU_MCP_SERVERS says it."
    if source.kind == SourceKind.OPENAPI:
        yield from _document(source)
    elif source.document:
        yield "document", "Only an HTTP API has a document."
    elif bool(source.url) == bool(source.server):
        yield "url", "Give either the server's address or the name of a program, and not both."
    elif source.server:
        yield from _program(source)


def _document(source: Source) -> Problems:
    """The address may be empty while the source is being tried. The document then suggests one."""
    if source.server:
        yield "server", "Only an MCP server can be a program."
    if source.fetches_its_document:
        problem = addresses.problem_with(source.document)
        if problem:
            yield "document", problem
    elif not (source.document and (source.new_document is not None or documents.is_stored(source))):
        yield "document", "Give the OpenAPI document, as a file or as a URL that begins with https:// or http://."


def _program(source: Source) -> Problems:
    try:
        allowed = programs.allowed()
    except ImproperlyConfigured as error:
        yield "server", str(error)
        return
    if source.server not in allowed:
        known = "An operator must list it there."
        if allowed:
            known = f"It has: {', '.join(allowed)}."
        yield "server", f"EXULU_MCP_SERVERS has no such program. {known}"
    elif source.auth != Auth.NONE and not allowed[source.server].takes_key:
        yield "auth", f"This program takes no credential. For that, an operator writes {programs.KEY} in its env."
    elif source.auth == Auth.NONE and allowed[source.server].takes_key:
        yield "auth", "This program takes a key. Choose whose."
    elif source.auth in (Auth.OAUTH, Auth.CLIENT_CREDENTIALS) and not (source.preset or source.token_url):
        yield "token_url", "A program can't say where to sign in. Choose a provider, or give its URLs."


def _key(source: Source) -> Problems:
    if source.auth == Auth.KEY and source.key_id is None:
        yield "key", "Choose the variable that holds the key."
    if source.auth not in (Auth.KEY, Auth.USER_KEY):
        return
    if source.key_place == KeyPlace.HEADER:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", source.key_name) or source.key_name.lower() in _NOT_FOR_KEYS:
            yield "key_name", "Give the name of a header, such as Authorization or X-Api-Key."
        if not re.fullmatch(r"([!-~][ -~]*)?", source.key_prefix):
            yield "key_prefix", "It must be ASCII text on one line, and can't begin with a space."
    elif source.key_place == KeyPlace.QUERY and not source.key_name.strip():
        yield "key_name", "Give the name of the query parameter, such as api_key."
    elif source.key_place == KeyPlace.BASIC and ":" in source.key_name:
        yield "key_name", "Give the user name alone. The key is its password."


def _client(source: Source) -> Problems:
    if source.auth not in (Auth.OAUTH, Auth.CLIENT_CREDENTIALS):
        return
    if source.preset and source.preset not in PRESETS:
        yield "preset", f"Choose one of {', '.join(PRESETS)}."
    for name in ("authorization_url", "token_url"):
        url = getattr(source, name)
        if url:
            problem = endpoint_problem(url)
            if problem:
                yield name, problem
    if source.auth == Auth.OAUTH and not source.preset and bool(source.authorization_url) != bool(source.token_url):
        yield "token_url", "Give both URLs, or neither to use those that the source names."
    is_ours_to_register = source.auth == Auth.OAUTH and not (
        source.preset or source.token_url or source.client_secret_id
    )
    if not source.client_id and not (is_ours_to_register and source.kind == SourceKind.MCP):
        yield "client_id", "Give the id of the client that you have made for us at the provider."
    if source.auth == Auth.CLIENT_CREDENTIALS and source.client_secret_id is None:
        yield "client_secret", "Choose the variable that holds the client's secret."


def endpoint_problem(url: str) -> str | None:
    """Why tokens and secrets can't be sent to this OAuth endpoint."""
    unsafe = None if oauth.is_safe_url(url) else "It must be an https URL (or http on this machine), with no fragment."
    return addresses.problem_with(url) or unsafe
