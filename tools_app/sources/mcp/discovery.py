"""Asks an MCP server where its users sign in. This only reads public documents, and sends no credential."""

import asyncio
from typing import cast

import httpx2
from mcp.client.oauth import Discovery, OAuthError, OAuthSteps, OAuthUnavailableError, ServerSettings, StepContext

from tools_app.models import Source
from tools_app.runtime import addresses, database, http
from tools_app.sources.base import Endpoint, SignIn, SourceUnavailable, quoted

SECONDS = 30
MAX_BYTES = 2**20

_OF_THE_ENCODING = (b"content-encoding", b"content-length", b"transfer-encoding")
_BY_HAND = "If you trust it, give the provider's URLs and a client yourself."
_PROBLEMS = {
    "resource_mismatch": f"What it publishes is about another server. {_BY_HAND}",
    "issuer_mismatch": f"Its provider's metadata names another issuer than the one that was asked. {_BY_HAND}",
}


def sign_in(source: Source) -> SignIn | None:
    found = None
    if source.url:
        database.release()
        found = asyncio.run(_discover(Endpoint.of(source)))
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
    transport = _Transport(endpoint)
    context = StepContext(
        server_url=endpoint.url,
        settings=ServerSettings(allow_insecure_http=True),
        http_client_factory=lambda: httpx2.AsyncClient(transport=transport, trust_env=False),
    )
    try:
        found = await OAuthSteps().discover(context)
    except OAuthError as error:
        problem = _PROBLEMS.get(error.reason)
        if isinstance(error, OAuthUnavailableError):
            problem = f"{quoted(error).rstrip('.')}."
        if problem:
            raise SourceUnavailable(f"The sign-in of the source {endpoint.source} can't be used. {problem}") from None
        return None
    # For a server that answers 401 and publishes nothing, the SDK guesses endpoints. Such a server usually wants a key.
    if not transport.found_a_document:
        return None
    return found


class _Transport(httpx2.AsyncBaseTransport):
    """Sends the SDK's requests as all others are sent. It may block, since its event loop serves nothing else."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.found_a_document = False
        self._endpoint = endpoint
        self._exchange = http.Exchange(seconds=SECONDS)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        content = b""
        try:
            with http.send(request, self._exchange) as response:
                if request.method == "GET":  # Of the reply to a POST, only the challenge counts.
                    content = http.read(response.iter_bytes(), MAX_BYTES)
        except (addresses.Refused, http.Failed) as error:
            problem = f"could not be read: {str(error).rstrip('.')}"
            raise SourceUnavailable(f"The sign-in of the source {self._endpoint.source} {problem}.") from None
        self.found_a_document |= response.is_success and "/.well-known/" in request.url.path
        headers = [each for each in response.headers.raw if each[0].lower() not in _OF_THE_ENCODING]
        return httpx2.Response(response.status_code, headers=headers, content=content)
