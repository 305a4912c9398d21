"""The official SDK's stateless server, with the caller's own tools."""

import asyncio
import re
import weakref
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from tools_app import catalog
from tools_app.agents import access
from tools_app.definition import config, plain_json
from tools_app.mcp import calling, delivery, files, searching
from tools_app.mcp.calling import Visit
from tools_app.people import scopes
from tools_app.runtime import database, threads
from tools_app.runtime.handoff import Message, Receive, Send

__all__ = ["Visit", "serve"]

_LONG_NUMBER = re.compile(rb"[0-9.]{16}")

_managers: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Future[Any]] = weakref.WeakKeyDictionary()
_holders: set[asyncio.Task[None]] = set()


async def serve(visit: Visit, body: bytes, scope: Message, receive: Receive, send: Send) -> None:
    try:
        plain_json.within_limits(body)  # The SDK would parse it, whatever that costs.
    except ValueError as error:
        await _refuse(error, send)
        return
    manager = await asyncio.shield(_manager())
    async with delivery.watched(visit, body, receive, send) as (receive, send):
        await manager.handle_request({**scope, "exulu.visit": visit, "exulu.body": body}, receive, send)


async def _refuse(error: ValueError, send: Send) -> None:
    is_large = isinstance(error, plain_json.TooManyValues)
    status, code = (413, types.INVALID_REQUEST) if is_large else (400, types.PARSE_ERROR)
    reply = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": f"The body can't be read. {error}"}}
    await send({"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": plain_json.dumps_line(reply).encode()})


def _manager() -> asyncio.Future[Any]:
    """This loop's session manager, which works only while a task holds it open."""
    loop = asyncio.get_running_loop()
    if loop not in _managers:
        ready = _managers[loop] = loop.create_future()

        async def hold() -> None:
            server = Server(
                "exulu",
                version=version("exulu-platform"),
                on_list_tools=_list_tools,
                on_call_tool=_call_tool,
                on_list_resources=_list_resources,
                on_list_resource_templates=_list_resource_templates,
                on_read_resource=_read_resource,
                # No input travels in a header. Saying so spares the SDK a listing of the tools for each call.
                get_tool_input_schema=lambda name: None,
            )
            limit = config.current().max_body_bytes
            manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=limit)
            async with manager.run():
                ready.set_result(manager)
                await asyncio.Event().wait()

        _holders.add(loop.create_task(hold()))
    return _managers[loop]


async def _list_tools(ctx: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
    visit = _visit(ctx)
    visit.caller.require(scopes.READ)
    return types.ListToolsResult(tools=await database.query(_tools_for, visit))


def _tools_for(visit: Visit) -> list[types.Tool]:
    user = visit.caller.user
    agent = access.agent_for(user, visit.agent_id)
    jobs = [tool.id for tool in catalog.in_code().values() if tool.background]
    offers = access.offers(agent, user, jobs if agent.tool_search else None)
    if any(each.tool.background for each in offers):
        for_jobs = [calling.JOB_RESULT]
    else:
        for_jobs = []
    if agent.tool_search:
        return [searching.SEARCH, searching.CALL, *for_jobs]
    tools = [
        types.Tool(
            name=each.tool.id, title=each.tool.name, description=each.description, input_schema=each.tool.json_schema
        )
        for each in offers
    ]
    return [*tools, *for_jobs]


async def _call_tool(ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> calling.Result:
    visit = _visit(ctx)
    visit.caller.require(scopes.CALL)
    exchange = calling.Exchange(visit, ctx, _with_own_numbers(ctx, params))
    if params.name in searching.NAMES:
        return await searching.result(exchange)
    return await exchange.result()


async def _list_resources(ctx: ServerRequestContext[Any], params: object) -> types.ListResourcesResult:
    """A client learns of files from the links in results, and needn't have every file of its user's offered."""
    return types.ListResourcesResult(resources=[])


async def _list_resource_templates(ctx: ServerRequestContext[Any], params: object) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(resource_templates=[])


async def _read_resource(
    ctx: ServerRequestContext[Any], params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    visit = _visit(ctx)
    visit.caller.require(scopes.CALL)
    return await threads.on_own_thread(lambda: files.read(params.uri, visit.caller.user, visit.agent_id))


def _with_own_numbers(
    ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolRequestParams:
    """The SDK's parser rounds a long number without a word. Ours marks it, so that a Decimal never loses digits."""
    request: Any = ctx.request
    body = request.scope["exulu.body"]
    if not params.arguments or not _LONG_NUMBER.search(body):
        return params
    arguments = plain_json.loads(body)["params"]["arguments"]
    if isinstance(arguments, dict):
        return params.model_copy(update={"arguments": arguments})
    return params


def _visit(ctx: ServerRequestContext[Any]) -> Visit:
    request: Any = ctx.request
    visit: Visit = request.scope["exulu.visit"]
    return visit
