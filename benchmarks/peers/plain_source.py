"""A source that costs little: an HTTP API, and at /mcp an MCP server of 2025 that gives each client a session."""

import json
import uuid
from collections.abc import AsyncIterator
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

MIB = 2**20
TEXT = {"name": "text", "in": "query", "schema": {"type": "string"}}
SIZE = {"name": "mib", "in": "query", "schema": {"type": "integer"}}
DOCUMENT = {
    "openapi": "3.0.3",
    "info": {"title": "Plain"},
    "paths": {
        "/echo": {"get": {"operationId": "echo", "parameters": [TEXT]}},
        "/large": {"get": {"operationId": "large", "parameters": [SIZE]}},
    },
}


def long_reply(start: str, mib: int, end: str, media_type: str) -> Response:
    async def chunks() -> AsyncIterator[bytes]:
        yield start.encode()
        for _ in range(16 * mib):
            yield b"A" * (MIB // 16)
        yield end.encode()

    return StreamingResponse(chunks(), media_type=media_type)


async def document(request: Request) -> Response:
    return JSONResponse(DOCUMENT)


async def echo(request: Request) -> Response:
    return PlainTextResponse(request.query_params["text"])


async def large(request: Request) -> Response:
    return long_reply('{"text": "', int(request.query_params["mib"]), '"}', "application/json")


async def mcp(request: Request) -> Response:
    if request.method == "DELETE":
        return Response()
    message = await request.json()

    def reply(result: dict[str, Any]) -> dict[str, Any]:
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}

    match message:
        case {"method": "initialize"}:
            about = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}
            return JSONResponse(reply(about), headers={"Mcp-Session-Id": uuid.uuid4().hex})
        case {"method": "tools/list"}:
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "large")]
            return JSONResponse(reply({"tools": tools}))
        case {"method": "tools/call", "params": {"name": "echo", "arguments": inputs}}:
            return JSONResponse(reply({"content": [{"type": "text", "text": inputs["text"]}]}))
        case {"method": "tools/call", "params": {"arguments": inputs}}:
            block = {"type": "text", "text": "@"}
            if inputs.get("image"):
                block = {"type": "image", "mimeType": "image/png", "data": "@"}
            start, end = json.dumps(reply({"content": [block]})).split("@")
            if inputs.get("events"):
                return long_reply(f"data: {start}", inputs["mib"], f"{end}\n\n", "text/event-stream")
            return long_reply(start, inputs["mib"], end, "application/json")
        case {"id": _}:
            return Response(status_code=400)
    return Response(status_code=202)


application = Starlette(
    routes=[
        Route("/openapi.json", document),
        Route("/echo", echo),
        Route("/large", large),
        Route("/mcp", mcp, methods=["POST", "DELETE"]),
    ]
)
