"""What the model reads about a tool's inputs: the controls to reword that, and the whole definition as it gets it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django import forms

from tools_app.admin.common.forms import TextField, text_area
from tools_app.admin.rules import picking
from tools_app.agents import offering
from tools_app.agents.rules.tokens import ITEM, Path
from tools_app.definition import plain_json
from tools_app.definition.schema import Schema
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool

PREFIX = "described-"
MAX_CONTROLS = 60  # A manifest can describe any input.
SHOWN_CHARS = 20_000


@dataclass(frozen=True)
class Definition:
    text: str
    size: str


def fields(tool: ExuluTool | None, stored: Mapping[str, str]) -> dict[str, forms.Field]:
    """A description that is stored always has a control, so that it can be cleared when its input has gone."""
    own: dict[str, str] = {}
    if tool:
        paths = sorted((path for path in picking.inputs_of([tool]) if ITEM not in path), key=len)
        own = {".".join(path): _description(tool.json_schema, path) for path in paths[:MAX_CONTROLS]}
    made: dict[str, forms.Field] = {}
    for name in {**own, **stored}:
        widget = text_area(1, placeholder=own.get(name, "")[:300])
        made[PREFIX + name] = TextField(label=name, required=False, initial=stored.get(name, ""), widget=widget)
    return made


def read(cleaned: Mapping[str, Any]) -> dict[str, str]:
    return {name.removeprefix(PREFIX): text for name, text in cleaned.items() if name.startswith(PREFIX) and text}


def definition(tool: ExuluTool, row: AgentTool) -> Definition:
    listed = offering.as_listed(tool, row)
    whole = {"name": listed.id, "description": row.description or tool.description, "input_schema": listed.json_schema}
    text = json.dumps(whole, ensure_ascii=False, indent=2)
    if len(text) > SHOWN_CHARS:
        text = f"{text[:SHOWN_CHARS]}…"
    return Definition(text, f"{len(plain_json.dumps(whole)):,}")


def _description(schema: Schema, path: Path) -> str:
    if not path:
        return str(schema.get("description", ""))
    for member in (schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        if path[0] in member.get("properties", ()):
            return _description(member["properties"][path[0]], path[1:])
    return ""
