"""One call of an MCP server's tool: sending it once, its progress, and what each kind of failure means."""

import contextlib
import logging
from collections.abc import Generator

from mcp import types
from mcp.shared.inbound import mcp_param_headers

from tools_app.definition.errors import ToolError
from tools_app.runtime import http
from tools_app.sources import bodies, outgoing
from tools_app.sources.base import Answered, Invocation, NeedsScopes, OutcomeUnknown, SourceUnavailable
from tools_app.sources.mcp import opening, pool, results
from tools_app.sources.mcp.connection import OPENING_SECONDS, Connection, ConnectionEnded
from tools_app.sources.mcp.messages import Caller, Message, Reply

logger = logging.getLogger(__name__)

GRACE_SECONDS = 5  # The run's own time limit comes first, so that the call ends as `timeout`.
ERROR_CHARS = 4000

_MAY_MEAN_ENDED = (400, 404)  # HTTP statuses, for a session that has ended or a protocol that is no longer spoken.
_WANTS_MORE = (types.MISSING_REQUIRED_CLIENT_CAPABILITY, types.URL_ELICITATION_REQUIRED)


def call(invocation: Invocation) -> Generator[object, None, object]:
    endpoint, run = invocation.endpoint, invocation.context._run
    assert run
    memory = bodies.Memory(endpoint.source)
    run.when_done(memory.release)  # The result stays in memory until it has been stored.
    caller = Caller(endpoint, invocation.secret, run.deadline + GRACE_SECONDS, memory, lambda: run.stopped)
    try:
        reply = yield from _in_a_session(invocation, caller)
        if reply.status >= 300:
            invocation.note_reply(reply.status, reply.headers)
        if reply.result is None:
            raise _explained(reply, caller)
        return results.of(reply.result, invocation, was_declined=reply.was_declined)
    except http.Failed as error:
        raise outgoing.failure(endpoint, str(error), has_left=error.has_left) from None
    except opening.TurnedAway as error:
        if error.reply.status == 429 or error.reply.status >= 500:  # It may say when to come back.
            invocation.note_reply(error.reply.status, error.reply.headers)
        raise
    except NeedsScopes:
        invocation.note_reply(403, {})
        raise
    except OutcomeUnknown:
        memory.release()  # A tool that only reads may be called once more.
        raise


def _in_a_session(invocation: Invocation, caller: Caller) -> Generator[str, None, Reply]:
    """A request that wasn't read is sent again on a new connection. If state went with the old one, `lend` refuses."""
    for _ in range(2):
        try:
            return (yield from _once(invocation, caller))
        except ConnectionEnded:
            logger.info("A connection to the source %s has ended, so a new one begins.", invocation.endpoint.source)
    return (yield from _once(invocation, caller))


def _once(invocation: Invocation, caller: Caller) -> Generator[str, None, Reply]:
    tool, inputs = invocation.tool, invocation.inputs
    in_headers = {tuple(path): name for path, name in tool.detail.get("headers", ())}
    params = {"name": tool.name, "arguments": inputs}
    with pool.current().lend(invocation, caller) as connection:
        request = connection.request("tools/call", params, caller, mcp_param_headers(in_headers, inputs))
        with contextlib.closing(request):
            try:
                while True:
                    yield _in_words(next(request), caller)
            except StopIteration as end:
                reply: Reply = end.value
        if reply.status in _MAY_MEAN_ENDED and _has_ended(connection, caller):
            raise ConnectionEnded(f"The source {caller.endpoint.source} has ended our session.")
    return reply


def _has_ended(connection: Connection, caller: Caller) -> bool:
    """Servers give these statuses for a tool's own errors too. Only an ended connection turns every request away."""
    probed = connection.probe(caller.within(OPENING_SECONDS))
    return probed is not None and probed.status in _MAY_MEAN_ENDED


def _in_words(progress: Message, caller: Caller) -> str:
    numbers = [progress.get("progress", 0)]
    if progress.get("total"):
        numbers.append(progress["total"])
    text = " of ".join(caller.quoted(each, 30).removesuffix(".0") for each in numbers)
    if progress.get("message"):
        return f"{caller.quoted(progress['message'], 2000)} ({text})"
    return text


def _explained(reply: Reply, caller: Caller) -> ToolError:
    source, said = caller.endpoint.source, caller.quoted(reply.said, ERROR_CHARS)
    if reply.code in _WANTS_MORE or reply.was_declined:
        return results.declined(caller.endpoint, said)
    if reply.status >= 500:
        return OutcomeUnknown(f"The source {source} answered HTTP {reply.status}. {said}".strip())
    if reply.status >= 300 and (reply.error is None or reply.status not in _MAY_MEAN_ENDED):
        return SourceUnavailable(f"The source {source} turned the call away with HTTP {reply.status}. {said}".strip())
    return Answered(said)
