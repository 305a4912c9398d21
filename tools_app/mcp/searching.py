"""The two tools of an agent with `tool_search`. One finds tools and the other calls them, so the list never changes.

Both work on any agent, since a client may have listed them before the setting was switched off.
"""

import dataclasses

import mcp_types as types
from mcp.shared.exceptions import MCPError

from tools_app.agents import access, tool_search
from tools_app.definition import inputs, plain_json
from tools_app.definition.errors import InvalidInputs, Refusal
from tools_app.mcp import results
from tools_app.mcp.calling import Exchange, Result
from tools_app.people import scopes
from tools_app.runtime import database, threads

SCHEMA_CHARS = 24_000  # For all the schemas of one answer.
DESCRIPTION_CHARS = 6_000  # And for its descriptions.

CALL = types.Tool(
    name="call-tool",
    title="Call a tool",
    description=f"Calls a tool that {tool_search.NAME} has found.",
    input_schema={
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "The tool's name."},
            "arguments": {"type": "object", "description": "As its input_schema says.", "additionalProperties": True},
        },
        "required": ["name"],
    },
)
SEARCH = types.Tool(
    name=tool_search.NAME,
    title="Search for tools",
    description=f"{tool_search.PURPOSE} Call what it finds with {CALL.name}. A search for one tool's name says more.",
    input_schema=tool_search.INPUTS,
    annotations=types.ToolAnnotations(read_only_hint=True),
)
NAMES = (SEARCH.name, CALL.name)


async def result(exchange: Exchange) -> Result:
    try:
        if exchange.params.name == SEARCH.name:
            return results.text(await threads.on_own_thread(lambda: _found(exchange)), is_error=False)
        unwrapped = await database.query(_unwrapped, exchange)
    except Refusal as refusal:
        return results.text(refusal.model_output, is_error=True)
    try:
        return await unwrapped.result()
    except MCPError as error:  # The model chose the name, and a client may not show it an error of the protocol.
        return results.text(f"{error.message} Find your tools with {SEARCH.name}.", is_error=True)


def _found(exchange: Exchange) -> str:
    caller = exchange.visit.caller
    caller.require(scopes.READ)
    offers = tool_search.find(access.agent_for(caller.user, exchange.visit.agent_id), caller.user, exchange.arguments)
    tools, room = [], SCHEMA_CHARS
    for place, offer in enumerate(offers):
        others = len(offers) - place - 1
        share = room
        if others:  # A better hit may take half of the room that is left.
            share = min(room - 600 * others, room // 2)
        schema = tool_search.within(offer.tool.json_schema, share)
        room -= len(plain_json.dumps(schema))
        description = tool_search.cut(offer.description, DESCRIPTION_CHARS // len(offers))
        tools.append({"name": offer.tool.id, "description": description, "input_schema": schema})
    if not tools:
        return plain_json.dumps({"tools": [], "note": tool_search.NOTHING_FOUND})
    return plain_json.dumps({"tools": tools})


def _unwrapped(exchange: Exchange) -> Exchange:
    """The exchange that the client would have begun, had the tool been in its list."""
    sent = inputs.read(exchange.arguments)
    name = sent.get("name")
    if not isinstance(name, str):
        raise InvalidInputs([plain_json.error_at(("name",), f"Give the name of a tool that {SEARCH.name} found.")])
    stray = sorted(sent.keys() - {"name", "arguments"})
    if stray:  # Dropping them would run the tool with other inputs.
        raise InvalidInputs([plain_json.error_at((stray[0],), "Put the tool's inputs inside `arguments`.")])
    params = exchange.params.model_copy(update={"name": name, "arguments": sent.get("arguments")})
    return Exchange(dataclasses.replace(exchange.visit, arguments=None), exchange.ctx, params)
