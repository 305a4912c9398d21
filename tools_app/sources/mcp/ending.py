"""Tells a server that a stored session is over, so that it can drop what it holds for it."""

from tools_app.models import SourceSession
from tools_app.sources.base import Endpoint
from tools_app.sources.mcp import sessions
from tools_app.sources.mcp.streamable import Streamable


def end(row: SourceSession, secret: str | None) -> bool:
    """Returns False if the server won't end it, and raises `SourceUnavailable` if it doesn't answer or let us in.

    What lives in one of our processes ends when the row is gone, or once it has been idle.
    """
    session, endpoint = sessions.unsealed(row), Endpoint.of(row.source)
    if not (session and session.can_be_resumed and endpoint.url):
        return True
    return Streamable(endpoint, secret, session).end_session()
