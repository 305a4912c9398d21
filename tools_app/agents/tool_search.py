"""The search that MCP and chat offer a model in place of an agent's whole list of tools."""

import itertools
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tools_app.agents import access
from tools_app.definition import inputs, plain_json
from tools_app.definition.errors import InvalidInputs
from tools_app.definition.schema import Schema
from tools_app.models import Agent
from tools_app.models.fields import User

NAME = "search-tools"  # No tool's id has a hyphen.
PURPOSE = (
    "Finds the tools that you can use. There are more than are listed, so search before you say that you can't do "
    "something. Search for one step at a time, and try other words if nothing fits."
)
NOTHING_FOUND = "No tool matches. Try other words."
USUAL_HITS, MAX_HITS = 5, 10
INPUTS: Schema = {
    "type": "object",
    "properties": {
        "query": {
            "type": "string",
            "description": "An action and its object, such as 'cancel an order', or a tool's name.",
        },
        "limit": {"type": "integer", "description": f"How many tools to give: {USUAL_HITS}, or up to {MAX_HITS}."},
    },
    "required": ["query"],
}
SHORTENED = "Some details of these inputs are left out. A call with wrong inputs is refused, and says what is wrong."

_BY_NAME = ("properties", "patternProperties")
_INSIDE = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")


class _Search(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    query: str = Field(pattern=r"\S")
    limit: int | None = None


def find(agent: Agent, user: User | None, arguments: object) -> list[access.Offer]:
    """What a model's search finds. A tool's exact name finds that tool alone. Raises `InvalidInputs`."""
    try:
        asked = _Search.model_validate(inputs.read(arguments))
    except ValidationError as error:
        needs = {"query": "Say in a few words what the tool should do.", "limit": "Must be a whole number."}
        fields = [str(each["loc"][0]) for each in error.errors()]
        raise InvalidInputs([plain_json.error_at((name,), needs[name]) for name in fields]) from None
    found = access.search(agent, user, asked.query, min(max(asked.limit or USUAL_HITS, 1), MAX_HITS))
    if found and found[0].tool.id == asked.query.strip():
        return found[:1]
    return found


def cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars - 1]}…"


def within(schema: Schema, chars: int) -> Schema:
    """The schema, or a shorter one if its JSON is longer than this. Words go first, and then the deepest levels."""
    if len(plain_json.dumps(schema)) <= chars:
        return schema
    for depth, words in (*itertools.product([64], (300, 80)), *itertools.product((5, 3, 2), (80, 0)), (1, 80), (1, 0)):
        shorter = {**_shortened(schema, depth, words), "description": SHORTENED}
        if len(plain_json.dumps(shorter)) <= chars:
            return shorter
    return {"type": "object", "description": SHORTENED}


def _shortened(schema: Any, depth: int, words: int) -> Any:
    """It keeps `depth` levels of fields, and `words` characters of each description."""
    if isinstance(schema, list):
        return [_shortened(each, depth, words) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if words and schema.get("description"):
        about = {"description": cut(schema["description"], words)}
    else:
        about = {}
    if depth == 0:
        has_few_choices = "enum" in schema and len(schema["enum"]) <= 20
        return {key: schema[key] for key in ("type", *["enum"] * has_few_choices) if key in schema} | about
    kept = {key: value for key, value in schema.items() if key not in ("title", "description", "examples")}
    for key in kept.keys() & _BY_NAME:
        kept[key] = {name: _shortened(each, depth - 1, words) for name, each in kept[key].items()}
    for key in kept.keys() & _INSIDE:
        kept[key] = _shortened(kept[key], depth, words)
    return kept | about
