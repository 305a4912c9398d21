"""Reads an MCP server's tools, page by page. Each is judged alone, so that a bad one costs no other."""

import contextlib
from typing import Any

from mcp.shared.inbound import find_invalid_x_mcp_header, x_mcp_header_map

from tools_app.definition import plain_json
from tools_app.definition.json_schema import normal
from tools_app.models import Source
from tools_app.runtime import http
from tools_app.sources.base import LISTING_SECONDS, MAX_TOOLS, Endpoint, Listing, SourceUnavailable
from tools_app.sources.mcp import opening
from tools_app.sources.mcp.messages import Caller, Message, Reply

MAX_BYTES = 2**26  # For all pages together.

_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")


def tools(source: Source, secret: str | None) -> Listing:
    caller = Caller.apart(Endpoint.of(source), secret, seconds=LISTING_SECONDS)
    try:
        return of(_as_sent(caller))
    except http.TimedOut:
        raise SourceUnavailable(f"The source {source.pk} gave no list within {LISTING_SECONDS} s.") from None
    finally:
        caller.memory.release()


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


def _as_sent(caller: Caller) -> list[Any]:
    source = caller.endpoint.source
    found: list[Any] = []
    cursors: set[str] = set()
    params: Message = {}
    size = 0
    with contextlib.closing(opening.connect(caller)) as connection:
        while True:
            reply = connection.ask("tools/list", params, caller)
            page = reply.result or {}
            if params == {"cursor": ""} and _is_past_the_end(reply, found):
                return found
            if not isinstance(page.get("tools"), list):
                said = caller.quoted(reply.said) or "Its reply isn't valid MCP."
                if reply.status >= 300:
                    said = f"It answered HTTP {reply.status}. {caller.quoted(reply.said)}"
                raise SourceUnavailable(f"The source {source} gave no list of tools. {said}".strip())
            cursor = page.get("nextCursor")
            found += page["tools"]
            size += len(plain_json.dumps(page))
            if not isinstance(cursor, str):
                return found
            if (cursor and cursor in cursors) or max(len(found), len(cursors)) > MAX_TOOLS or size > MAX_BYTES:
                raise SourceUnavailable(f"The list of tools of the source {source} doesn't end.")
            cursors.add(cursor)
            params = {"cursor": cursor}


def _is_past_the_end(reply: Reply, found: list[Any]) -> bool:
    """An empty cursor is a cursor, but some servers write it for none. Given it, they refuse it or begin again."""
    if reply.result is None:
        return reply.error is not None and reply.status in (200, 400)
    tools = reply.result.get("tools")
    return not tools or (isinstance(tools, list) and tools[0] in found)
