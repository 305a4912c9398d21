"""Reads an MCP server's tools, page by page. Each is judged alone, so that a bad one costs no other."""

import asyncio
from typing import Any

from mcp import types
from mcp.shared.inbound import find_invalid_x_mcp_header, x_mcp_header_map

from tools_app.definition import plain_json
from tools_app.definition.errors import ToolError
from tools_app.definition.json_schema import normal
from tools_app.models import Source
from tools_app.runtime import bridge
from tools_app.sources.base import LISTING_SECONDS, MAX_TOOLS, Endpoint, Listing, SourceUnavailable
from tools_app.sources.mcp import http_client
from tools_app.sources.mcp.connection import ServerConnection, first_cause, is_about_a_bad_reply

_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")


def tools(source: Source, secret: str | None) -> Listing:
    return of(bridge.wait_for(_as_sent(Endpoint.of(source), secret), bridge.sources_loop()))


def of(definitions: list[Any]) -> Listing:
    listing = Listing()
    for index, tool in enumerate(definitions):
        name = None
        if isinstance(tool, dict):
            name = tool.get("name")
        try:
            if not isinstance(name, str):
                raise ValueError("It has no name.")
            _add(listing, name, tool)
        except ValueError as error:
            if not (isinstance(name, str) and name.strip()):
                name = f"Tool number {index + 1}"
            listing.leave_out(name, error)
    return listing


def _add(listing: Listing, name: str, tool: dict[str, Any]) -> None:
    if isinstance(tool.get("annotations"), dict):
        notes = tool["annotations"]
    else:
        notes = {}
    schema = tool.get("inputSchema")
    if schema is None:
        schema = {}
    if not isinstance(schema, dict):
        raise ValueError("Its inputSchema is not an object.")
    if isinstance(tool.get("execution"), dict) and tool["execution"].get("taskSupport") == "required":
        raise ValueError("It runs only as an MCP task, and we don't call tools that way.")
    checked = normal.normalized(schema, lenient=True)
    problem = find_invalid_x_mcp_header(schema)
    if problem:
        raise ValueError(f"Its x-mcp-header is wrong: {problem}")
    detail: dict[str, Any] = {"hints": {hint: notes[hint] for hint in _HINTS if isinstance(notes.get(hint), bool)}}
    in_headers = x_mcp_header_map(schema)
    if in_headers:
        detail["headers"] = [[list(path), header] for path, header in in_headers.items()]
    listing.add(
        name,
        title=tool.get("title") or notes.get("title"),
        description=tool.get("description"),
        read_only=notes.get("readOnlyHint") is True,
        schema=checked,
        detail=detail,
    )


async def _as_sent(endpoint: Endpoint, secret: str | None) -> list[Any]:
    found: list[Any] = []
    size = 0

    async def listen(request: Any, call_next: Any) -> Any:
        """The SDK would refuse a whole page for one bad tool, so it is handed the page without its tools."""
        nonlocal size
        reply = await call_next(request)
        if request.method != "tools/list" or not isinstance(reply.get("tools"), list):
            return reply
        found.extend(reply["tools"])
        size += len(plain_json.dumps(reply))
        return {**reply, "tools": []}

    connection = ServerConnection(endpoint, secret)
    cursors: list[str | None] = [None]
    try:
        async with asyncio.timeout(LISTING_SECONDS):
            await connection.open(listening=listen)
            now = http_client.Exchange()
            http_client.exchange.set(now)
            while True:
                page = await connection.client.list_tools(params=types.PaginatedRequestParams(cursor=cursors[-1]))
                if not page.next_cursor:
                    return found
                if page.next_cursor in cursors or max(len(found), len(cursors)) > MAX_TOOLS or size > 2**26:
                    raise SourceUnavailable(f"The list of tools of the source {endpoint.source} doesn't end.")
                cursors.append(page.next_cursor)
    except TimeoutError:
        raise SourceUnavailable(f"The source {endpoint.source} gave no list within {LISTING_SECONDS} s.") from None
    except Exception as wrapped:
        error = first_cause(wrapped)
        if isinstance(error, ToolError):
            raise error from None
        said: object = error
        if now.failure:
            said = now.failure
        elif is_about_a_bad_reply(error):
            said = "Its reply isn't valid MCP."
        raise SourceUnavailable(
            f"The source {endpoint.source} gave no list of tools. {connection.quoted(said)}"
        ) from None
    finally:
        connection.close()
        await connection.closed()
