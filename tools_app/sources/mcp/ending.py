"""Tells a server that a stored session is over, so that it can drop what it holds for it."""

import asyncio

from tools_app.definition.errors import ToolError
from tools_app.models import SourceSession
from tools_app.runtime import bridge, masking
from tools_app.sources.base import Endpoint
from tools_app.sources.mcp import http_client, sessions
from tools_app.sources.mcp.connection import ASIDE_SECONDS, SESSION_HEADER, Session


def end(row: SourceSession, secret: str | None) -> bool:
    """Returns False if the server may still have it. What lives in one of our processes ends when the row is gone."""
    session, endpoint = sessions.unsealed(row), Endpoint.of(row.source)
    if not (session and session.can_be_resumed and endpoint.url):
        return True
    with masking.hidden_from_logs(masking.Mask(endpoint.spellings(secret))):
        return bridge.wait_for(_delete(endpoint, session, secret), bridge.sources_loop())


async def _delete(endpoint: Endpoint, session: Session, secret: str | None) -> bool:
    client = http_client.Client(endpoint, secret)
    client.keeps_cookies = True
    for cookie in session.cookies:
        client.cookies.set(*cookie)
    headers = {SESSION_HEADER: session.id, "mcp-protocol-version": session.greeting["protocolVersion"]}
    try:
        async with asyncio.timeout(ASIDE_SECONDS), client:
            response = await client.delete(endpoint.url, headers=headers)
    except (ToolError, TimeoutError):
        return False
    return response.is_success or response.status_code == 404
