"""A tool's definition in the shape that each model provider takes.

A dialect may have to drop a constraint from the schema. The server still validates inputs against all of them.
"""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tools_app.definition.dialects.subsets import ANY, CLOSED, GEMINI, OPENAI_STRICT, Inexpressible, Subset
from tools_app.definition.schema import Schema, map_children
from tools_app.definition.tool import ExuluTool

Definition = dict[str, Any]


@dataclass(frozen=True)
class Dialect:
    # It is given the name and description, the schema, and whether the tool is strict.
    envelope: Callable[[Definition, Schema, bool], Definition]
    plain: Subset = ANY
    strict: Subset | None = None
    strict_allowance: Counter[str] | None = None  # This limits all the strict tools of one request together.
    field_names: str = r"(?s).*"
    max_tools: int | None = None
    takes_no_tools: bool = True  # Whether the provider accepts an empty list.


CLAUDE_ALLOWANCE = Counter(tools=20, optional_fields=24, unions=16)


def _flag(strict: bool) -> Definition:
    if strict:
        return {"strict": True}
    return {}


DIALECTS = {
    "openai": Dialect(
        lambda head, schema, strict: {"type": "function", "function": {**head, "parameters": schema, **_flag(strict)}},
        strict=OPENAI_STRICT,
        max_tools=128,
        takes_no_tools=False,
    ),
    "openai-responses": Dialect(
        lambda head, schema, strict: {"type": "function", **head, "parameters": schema, "strict": strict},
        strict=OPENAI_STRICT,
    ),
    "anthropic": Dialect(
        lambda head, schema, strict: {**head, "input_schema": schema, **_flag(strict)},
        strict=CLOSED,
        strict_allowance=CLAUDE_ALLOWANCE,
        field_names=r"[a-zA-Z0-9_.-]{1,64}",
    ),
    "gemini": Dialect(
        lambda head, schema, strict: {**head, "parametersJsonSchema": schema}, plain=GEMINI, max_tools=512
    ),
    "bedrock": Dialect(
        lambda head, schema, strict: {"toolSpec": {**head, "inputSchema": {"json": schema}, **_flag(strict)}},
        strict=CLOSED,
        strict_allowance=CLAUDE_ALLOWANCE,
        field_names=r"[a-zA-Z0-9_.-]{1,64}",
        takes_no_tools=False,
    ),
}


def translate(
    tools: Iterable[tuple[ExuluTool, str]], name: str, *, strict: bool
) -> tuple[list[Definition], dict[str, str]]:
    """The definitions of tools with their descriptions, and why any tool is left out, by id.

    One bad tool would fail a whole request. A tool that can't be strict is given as it is otherwise.
    """
    dialect, definitions, omitted = DIALECTS[name], [], {}
    spent: Counter[str] = Counter()
    for tool, description in tools:
        reason = obstacle(tool, name)
        if reason:
            omitted[tool.id] = reason
            continue
        schema = None
        if strict and dialect.strict:
            schema = _strict_schema(tool, dialect.strict)
        if schema and dialect.strict_allowance:
            total = spent + _cost(tool, dialect.strict)
            if total <= dialect.strict_allowance:
                spent = total
            else:
                schema = None
        head = {"name": tool.id, "description": description}
        definitions.append(dialect.envelope(head, schema or _schema(tool, dialect.plain), schema is not None))
    return definitions, omitted


def warnings(count: int, name: str) -> list[str]:
    """Why the provider would refuse a list of this many tools. Only the client can choose which ones to leave out."""
    dialect = DIALECTS[name]
    if dialect.max_tools and count > dialect.max_tools:
        advice = "Narrow the list with `category`, `type` or `search`."
        return [f"The provider takes {dialect.max_tools} tools at most, and these are {count}. {advice}"]
    if not count and not dialect.takes_no_tools:
        return ["The provider refuses an empty list of tools. Leave the tools out of your request to it."]
    return []


@functools.lru_cache(maxsize=8192)
def obstacle(tool: ExuluTool, name: str) -> str | None:
    """Why the dialect can't express the tool at all."""
    for field in tool.json_schema["properties"]:
        if not re.fullmatch(DIALECTS[name].field_names, field):
            return f"The input {field!r} must be named with up to 64 ASCII letters, digits, '_', '.' and '-'."
    return None


def strict_obstacle(tool: ExuluTool, name: str) -> str | None:
    try:
        _schema(tool, DIALECTS[name].strict or ANY)
    except Inexpressible as error:
        return str(error)
    return None


@functools.lru_cache(maxsize=8192)
def _schema(tool: ExuluTool, subset: Subset) -> Schema:
    return subset.fit(tool.json_schema, passes_null=tool._passes_null)


@functools.lru_cache(maxsize=8192)
def _strict_schema(tool: ExuluTool, subset: Subset) -> Schema | None:
    try:
        return _schema(tool, subset)
    except Inexpressible:
        return None


@functools.lru_cache(maxsize=8192)
def _cost(tool: ExuluTool, subset: Subset) -> Counter[str]:
    cost = Counter(tools=1)

    def count(schema: Schema) -> Schema:
        cost["optional_fields"] += len(schema.get("properties", ())) - len(schema.get("required", ()))
        cost["unions"] += "anyOf" in schema
        return map_children(schema, count)

    count(_schema(tool, subset))
    return cost
