"""What a tool's page says about its declaration."""

import json
from typing import Any

from tools_app.admin.tools.form import declared_policy
from tools_app.definition.tool import ExuluTool

_KINDS = {"string": "text", "integer": "whole number", "boolean": "yes or no", "array": "list", "null": "nothing"}


def describe(tool: ExuluTool) -> dict[str, Any]:
    schema = tool.json_schema
    inputs = [
        {
            "name": name,
            "kind": _kind(field),
            "description": field.get("description", ""),
            "required": name in schema.get("required", ()),
            "default": _shown(field.get("default")),
        }
        for name, field in schema.get("properties", {}).items()
    ]
    params = [
        {
            "name": param.name,
            "kind": param.expected if param.choices else _KINDS.get(param.type, param.type),
            "description": param.description,
            "required": param.required and param.default is None,
            "default": _shown(param.default),
        }
        for param in tool.config
    ]
    schema_text = json.dumps(schema, indent=2, ensure_ascii=False)
    return {"inputs": inputs, "params": params, "policy": declared_policy(tool), "schema": schema_text}


def _kind(field: Any) -> str:
    if not isinstance(field, dict):
        return "anything"
    if "enum" in field:
        return f"one of {', '.join(json.dumps(value, ensure_ascii=False) for value in field['enum'])}"
    options = field.get("anyOf") or field.get("oneOf")
    if options:
        return " or ".join(dict.fromkeys(map(_kind, options)))
    kinds = field.get("type", "object" if "$ref" in field else "anything")
    return " or ".join(_KINDS.get(kind, kind) for kind in ([kinds] if isinstance(kinds, str) else kinds))


def _shown(default: object) -> str:
    if default is None:
        return ""
    return json.dumps(default, ensure_ascii=False)
