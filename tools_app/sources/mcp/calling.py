"""One call of an MCP server's tool: sending it once, its progress, and what each kind of failure means."""

import asyncio
import collections
import logging
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

import mcp
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.inbound import mcp_param_headers

from tools_app.definition.errors import ToolError
from tools_app.runtime import bridge, masking
from tools_app.sources.base import Invocation, OutcomeUnknown, SourceUnavailable, quoted
from tools_app.sources.mcp import http_client, pool, results
from tools_app.sources.mcp.connection import (
    OPENING_SECONDS,
    ConnectionEnded,
    ServerConnection,
    SessionEnded,
    first_cause,
    is_about_a_bad_reply,
)

logger = logging.getLogger(__name__)

NEWS_KEPT = 100  # If progress comes faster than it can be recorded, the older is dropped.

# The SDK's own words, for an HTTP error that comes with no error of MCP.
_NO_ERROR_IN_THE_REPLY = ("Server returned an error response", "Not Found", "Session terminated")
_MAY_MEAN_ENDED = (400, 404)  # HTTP statuses, for a session that has ended or a protocol that is no longer spoken.
_WANTS_MORE = (-32021, -32042)  # The client lacks a capability, and the user must visit a page.


def call(invocation: Invocation) -> Generator[object, None, object]:
    assert invocation.context._run
    answer: list[types.CallToolResult] = []
    talk = _talk(invocation, answer.append)
    yield from bridge.iterate(talk, bridge.sources_loop(), invocation.context._run.when_stopped)
    return results.of(answer[0], invocation)


async def _talk(invocation: Invocation, give: Callable[[types.CallToolResult], None]) -> AsyncGenerator[str, None]:
    news: collections.deque[str] = collections.deque(maxlen=NEWS_KEPT)
    has_news, mask = asyncio.Event(), masking.Mask(invocation.endpoint.spellings(invocation.secret))

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        text = f"{progress:g}"
        if total:
            text += f" of {total:g}"
        if message:
            text = f"{quoted(mask(message), 2000)} ({text})"
        news.append(text)
        has_news.set()

    task = asyncio.create_task(_in_a_session(invocation, on_progress))
    task.add_done_callback(lambda _: has_news.set())
    try:
        while news or not task.done():
            if news:
                yield news.popleft()
            else:
                await has_news.wait()
                has_news.clear()
        give(task.result())
    finally:
        if task.cancel():  # The SDK then tells the server.
            await asyncio.wait([task])


async def _in_a_session(invocation: Invocation, on_progress: Callable[..., object]) -> types.CallToolResult:
    """A request that wasn't read is sent again on a new connection. If state went with the old one, `lend` refuses."""
    for _ in range(2):
        try:
            return await _once(invocation, on_progress)
        except ConnectionEnded:
            logger.info("A connection to the source %s has ended, so a new one begins.", invocation.endpoint.source)
    return await _once(invocation, on_progress)


async def _once(invocation: Invocation, on_progress: Any) -> types.CallToolResult:
    tool, inputs = invocation.tool, invocation.inputs
    async with pool.current().lend(invocation) as connection:
        in_headers = {tuple(path): name for path, name in tool.detail.get("headers", ())}
        now = http_client.Exchange(
            has_left=bool(connection.endpoint.server), headers=mcp_param_headers(in_headers, inputs)
        )
        http_client.exchange.set(now)
        try:
            result = await connection.client.call_tool(
                tool.name, inputs, progress_callback=on_progress, allow_input_required=True
            )
        except Exception as error:
            if await _had_ended(connection, now):
                message = f"The source {connection.endpoint.source} has ended our session."
                if now.status in _MAY_MEAN_ENDED:
                    raise SessionEnded(message) from None
                raise ConnectionEnded(message) from None
            raise _explained(first_cause(error), connection, now) from None
    if isinstance(result, types.CallToolResult):
        return result
    if result.input_requests:
        raise results.declined(connection.endpoint)
    raise OutcomeUnknown(f"The source {connection.endpoint.source} wants the call to be sent again, which we never do.")


async def _had_ended(connection: ServerConnection, now: http_client.Exchange) -> bool:
    """Whether a call failed unread, because the connection was of no more use. Only then may it be sent again."""
    if now.status in _MAY_MEAN_ENDED:
        # Servers give these statuses for a tool's own errors too. Only an ended connection turns every request away.
        probed = await connection.probe(seconds=OPENING_SECONDS)
        return probed is not None and probed.status in _MAY_MEAN_ENDED
    if not connection.is_open and not now.has_left:
        await connection.closed()  # Until then, the request might yet leave.
        return not now.has_left
    return False


def _explained(error: BaseException, connection: ServerConnection, now: http_client.Exchange) -> ToolError:
    source = connection.endpoint.source
    if now.failure:
        return now.failure
    if isinstance(error, ToolError):
        return error
    if not isinstance(error, mcp.MCPError):
        logger.warning("The source %s gave a reply that can't be read: %s", source, type(error).__name__)
        return OutcomeUnknown(f"The source {source} gave a reply that isn't valid MCP.")
    if isinstance(error, ConnectionClosedError):
        if connection.why_ended:
            return OutcomeUnknown(f"The source {source} did not answer: its program {connection.why_ended}.")
        return http_client.lost(connection.endpoint, error, now)
    said = connection.quoted(error.message, 2000)
    if error.code in _WANTS_MORE or results.is_our_refusal(said):
        return results.declined(connection.endpoint)
    if now.status >= 500:
        return OutcomeUnknown(f"The source {source} answered HTTP {now.status}.")
    is_bare = said in _NO_ERROR_IN_THE_REPLY
    if now.status >= 400 and (is_bare or now.status not in _MAY_MEAN_ENDED):
        message = f"The source {source} turned the call away with HTTP {now.status}."
        if not is_bare:
            message += f" {said}"
        return SourceUnavailable(message)
    if is_about_a_bad_reply(error):
        return OutcomeUnknown(f"The source {source} gave a reply that isn't valid MCP, or is too large.")
    return ToolError(said)
