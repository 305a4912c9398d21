"""Asks an MCP server where its users sign in. This only reads public documents, and sends no credential."""

import asyncio
from typing import cast

import httpx2
from mcp.client.oauth import Discovery, OAuthError, OAuthSteps, OAuthUnavailableError, ServerSettings, StepContext

from tools_app.models import Source
from tools_app.runtime import bridge
from tools_app.sources.base import Endpoint, SignIn, SourceUnavailable, quoted
from tools_app.sources.mcp import http_client

SECONDS = 30


def sign_in(source: Source) -> SignIn | None:
    found = None
    if source.url:
        found = bridge.wait_for(_discover(Endpoint.of(source)), bridge.sources_loop())
    if found is None:
        return None
    server = found.authorization_server
    urls = {
        "authorization_url": server.authorization_endpoint,
        "token_url": server.token_endpoint,
        "registration_url": server.registration_endpoint,
        "revocation_url": server.revocation_endpoint,
    }
    # Many servers give a refresh token only to a client that asks for this scope.
    if found.scopes and "offline_access" in (server.scopes_supported or ()):
        offline = ["offline_access"]
    else:
        offline = []
    named = {
        **{name: str(url) for name, url in urls.items() if url},
        "issuer": str(server.issuer),
        "resource": found.resource,
        "scopes": list(dict.fromkeys([*found.scopes, *offline])),
        "client_auth": list(server.token_endpoint_auth_methods_supported or ()),
        "names_itself": bool(server.authorization_response_iss_parameter_supported),
    }
    return cast(SignIn, named)


async def _discover(endpoint: Endpoint) -> Discovery | None:
    # Real servers often name another issuer than the one that they were asked as. What they name must be accepted.
    settings = ServerSettings(allow_insecure_http=True, skip_issuer_metadata_validation=True)
    published = []

    async def note(response: httpx2.Response) -> None:
        if response.is_success and "/.well-known/" in response.url.path:
            published.append(response.url)

    def client() -> http_client.Client:
        made = http_client.Client(endpoint, None, any_origin=True)
        made.event_hooks["response"].append(note)
        return made

    context = StepContext(server_url=endpoint.url, settings=settings, http_client_factory=client)
    try:
        async with asyncio.timeout(SECONDS):
            found = await OAuthSteps().discover(context)
    except TimeoutError:
        raise SourceUnavailable(f"The source {endpoint.source} did not answer within {SECONDS} s.") from None
    except OAuthError as error:
        if isinstance(error, OAuthUnavailableError) or error.reason == "resource_mismatch":
            problem = quoted(str(error).partition(". To ")[0])
            raise SourceUnavailable(f"The sign-in of the source {endpoint.source} can't be read. {problem}.") from None
        return None
    # For a server that answers 401 and publishes nothing, the SDK guesses endpoints. Such a server usually wants a key.
    if not published:
        return None
    return found
