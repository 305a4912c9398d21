"""Opens a connection to an MCP server, by whichever transport it has."""

from collections.abc import Callable

from tools_app.runtime import http
from tools_app.sources.base import OutcomeUnknown, SourceUnavailable
from tools_app.sources.mcp.channel import Channel
from tools_app.sources.mcp.connection import OPENING_SECONDS, Connection
from tools_app.sources.mcp.messages import Caller, Reply
from tools_app.sources.mcp.sse import Sse
from tools_app.sources.mcp.stdio import Stdio
from tools_app.sources.mcp.streamable import Streamable

_MAY_BE_THE_OLDER_TRANSPORT = (400, 404, 405)
_HINTS = {403: "It doesn't let us in.", 429: "It is limiting our requests."}


class TurnedAway(SourceUnavailable):
    reply: Reply


def connect(caller: Caller, admit: Callable[[Channel], None] = lambda channel: None) -> Connection:
    """Raises `SourceUnavailable`: no tool has been called yet. `admit` is shown a channel before it starts."""
    source = caller.endpoint.source
    try:
        return _connect(caller, admit)
    except http.Failed:
        raise SourceUnavailable(f"The source {source} did not answer within {OPENING_SECONDS} s.") from None
    except OutcomeUnknown:
        raise SourceUnavailable(f"The source {source} did not answer as an MCP server does.") from None
    finally:
        caller.memory.release()


def _connect(caller: Caller, admit: Callable[[Channel], None]) -> Connection:
    endpoint = caller.endpoint
    channel: Channel
    refusal = None
    if endpoint.server:
        channel = Stdio(endpoint, caller.secret)
    else:
        streamable = Streamable(endpoint, caller.secret)
        refusal = streamable.greet(caller.within(OPENING_SECONDS))
        if refusal.result is not None:
            return streamable
        if refusal.status not in _MAY_BE_THE_OLDER_TRANSPORT:
            raise _turned_away(refusal, caller)
        channel = Sse(endpoint, caller.secret)

    admit(channel)
    try:
        reply = channel.start(caller.within(OPENING_SECONDS))
        if reply.result is not None:
            return channel
        if refusal and reply == Reply():
            raise _turned_away(refusal, caller)
        raise _turned_away(reply, caller)
    except BaseException:
        channel.close()
        raise


def _turned_away(reply: Reply, caller: Caller) -> SourceUnavailable:
    parts = [f"The source {caller.endpoint.source}"]
    if reply.status >= 300:
        parts.append(f"answered HTTP {reply.status}.")
    else:
        parts.append("did not answer as an MCP server does.")
    if reply.status in _HINTS:
        parts.append(_HINTS[reply.status])
    elif 300 <= reply.status < 500:
        parts.append("An MCP server's address often ends in /mcp or /sse.")
    if reply.error:
        parts.append(caller.quoted(reply.said))
    error = TurnedAway(" ".join(parts))
    error.reply = reply
    return error
