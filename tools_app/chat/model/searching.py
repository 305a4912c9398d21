"""A model that searches for its tools. What it finds joins its list, so it calls a found tool like any other.

Which tools it has found is read from the conversation, and so outlasts a wait for approval. A client can add names
there, but only those that the user may call are offered.
"""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from pydantic_ai import messages as ai

from tools_app.agents import access, tool_search
from tools_app.definition import plain_json
from tools_app.definition.schema import Schema

MAX_AT_HAND = 30
TOOL_CHARS = 16_000  # For one tool's schema,
ALL_CHARS = 100_000  # and for those of all the tools at hand.


def answer(offers: Iterable[access.Offer]) -> str:
    """The schemas aren't repeated here, since the model gets them with its list."""
    tools = [{"name": each.tool.id, "description": tool_search.cut(each.description, 200)} for each in offers]
    if tools:
        note = "These are now among your tools, with their inputs."
    else:
        note = tool_search.NOTHING_FOUND
    return plain_json.dumps({"tools": tools, "note": note})


def at_hand(history: Sequence[ai.ModelMessage]) -> list[str]:
    """The tools that the model has most lately found or called, the latest first."""
    names = (name for message in reversed(history) for part in message.parts for name in _named_in(part))
    return [name for name in dict.fromkeys(names) if name != tool_search.NAME][:MAX_AT_HAND]


def definitions(offers: Iterable[access.Offer]) -> Iterator[tuple[str, str, Schema]]:
    """The name, description and schema of the search, and of as many of these tools as there is room for."""
    found, room = [], ALL_CHARS
    for offer in offers:
        schema = tool_search.within(offer.tool.json_schema, min(TOOL_CHARS, max(room // 3, 2000)))
        description = tool_search.cut(offer.description, 2000)
        room = room - len(plain_json.dumps(schema)) - len(description)
        if room < 0:
            break
        found.append((offer.tool.id, description, schema))
    yield tool_search.NAME, f"{tool_search.PURPOSE} Those that it finds join your tools.", tool_search.INPUTS
    yield from sorted(found, key=lambda each: each[0])  # A steady order lets a provider cache the request.


def _named_in(part: object) -> list[str]:
    if isinstance(part, ai.ToolCallPart):
        return [part.tool_name]
    if isinstance(part, ai.ToolReturnPart) and part.tool_name == tool_search.NAME:
        with contextlib.suppress(ValueError, TypeError, LookupError):  # It was refused, or the client has changed it.
            return [str(each["name"]) for each in plain_json.loads(str(part.content))["tools"]]
    return []
