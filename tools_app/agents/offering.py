"""A tool as one agent lists it: under its alias, without the inputs that are set for it, and in the agent's words."""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from tools_app import catalog
from tools_app.definition import fixed_inputs
from tools_app.definition.fixed_inputs import Path
from tools_app.definition.schema import GIVE_AN_ID, Schema
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, ToolSettings

MAX_DESCRIPTION_CHARS = 10_000


def as_listed(tool: ExuluTool, row: AgentTool) -> ExuluTool:
    """It is only for showing. Its `id` is the alias, if the row has one."""
    narrowed = fixed_inputs.as_offered(tool, row.all_fixed)
    if not (row.alias or row.input_descriptions):
        return narrowed
    described = tuple((tuple(path), text) for path, text in fixed_inputs.placed(tool, row.input_descriptions))
    return _reworded(narrowed, row.alias or tool.id, described)


@functools.lru_cache(maxsize=8192)
def _reworded(tool: ExuluTool, name: str, described: tuple[tuple[Path, str], ...]) -> ExuluTool:
    schema = tool.json_schema
    for path, text in described:
        schema = _with_description(schema, path, text)
    reworded = copy.copy(tool)
    vars(reworded).update(id=name, json_schema=schema)
    return reworded


def _with_description(schema: Schema, path: Path, text: str) -> Schema:
    if not path:
        if str(schema.get("description", "")).endswith(GIVE_AN_ID):  # The model must still learn how to pass a file.
            text = f"{text} {GIVE_AN_ID}"
        return {**schema, "description": text}
    changed = dict(schema)
    for union in schema.keys() & {"anyOf", "oneOf", "allOf"}:
        changed[union] = [_with_description(member, path, text) for member in schema[union]]
    fields = schema.get("properties", {})
    if path[0] in fields:
        changed["properties"] = {**fields, path[0]: _with_description(fields[path[0]], path[1:], text)}
    return changed


def wrong_descriptions(tool: ExuluTool, row: AgentTool) -> Iterator[str]:
    for name, text in row.input_descriptions.items():
        if not tool._parser.place_of(name):
            yield f"The tool has no input {name!r} to describe."
        elif not (isinstance(text, str) and 0 < len(text) <= MAX_DESCRIPTION_CHARS):
            yield f"The description of {name!r} must be text of 1 to {MAX_DESCRIPTION_CHARS:,} characters."


def id_behind(name: str, agent_id: str) -> str:
    """The id of the tool that has this alias on the agent, or else the name as it is."""
    if not (name.isascii() and name.isidentifier() and agent_id.isprintable()):
        return name
    rows = AgentTool.objects.filter(agent=agent_id, alias__gt="", alias=name)
    return rows.values_list("tool_id", flat=True).order_by("pk").first() or name


def clash(rows: Sequence[ToolSettings]) -> tuple[ToolSettings, str] | None:
    """One of these rows whose name would mean two tools once all of them are saved, and why.

    They are all agents' tools, or all toolsets'.
    """
    model: Any = type(rows[0])
    holders = {row.owner_id for row in rows}
    stored = model.objects.filter(**{f"{model.OWNER}__in": holders}, alias__gt="")
    stored = stored.values_list(model.OWNER, "tool_id", "alias")
    saved = {(row.owner_id, row.tool_id) for row in rows}
    owners = {(holder, alias): tool_id for holder, tool_id, alias in stored if (holder, tool_id) not in saved}
    for row in rows:
        if row.alias and owners.setdefault((row.owner_id, row.alias), row.tool_id) != row.tool_id:
            return row, f"{row.alias} is also the alias of {owners[row.owner_id, row.alias]} on {row.owner_id}."
    for row in rows:
        owner = owners.get((row.owner_id, row.tool_id), row.tool_id)
        if row.enabled and owner != row.tool_id:
            return row, f"{row.tool_id} is the alias of {owner} on {row.owner_id}. Give that tool another first."
    return None


def why_not_an_alias(row: AgentTool) -> str:
    if row.alias not in ("", row.tool_id) and catalog.find(row.alias):
        return f"{row.alias} is the id of another tool."
    return ""
