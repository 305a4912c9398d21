"""Finds the places in the inputs where the tool takes a file."""

import contextlib
from collections.abc import Callable
from typing import Any

from tools_app.definition import plain_json
from tools_app.definition.inputs.shape import Shape
from tools_app.definition.plain_json import Path
from tools_app.definition.schema import Schema, map_children

Change = Callable[[str, Path], Any]


def check(source: Schema) -> None:
    """Raises TypeError if the tool couldn't tell whether it was sent a file. `source` is from `schema.of_model`."""
    definitions = source.get("$defs", {})

    def visit(schema: Schema) -> Schema:
        shape = Shape([schema], definitions)
        if shape.takes_files and shape.takes_text:
            raise TypeError("A File can't share a union with text, since an id is text too. Use two optional inputs.")
        return map_children(schema, visit)

    for each in (source, *definitions.values()):
        visit(each)


def changed(
    value: Any, shape: Shape, change: Change, path: Path = (), budget: plain_json.Allowance | None = None
) -> Any:
    """A copy of the inputs in which `change` has replaced the text at each such place."""
    budget = budget or plain_json.Allowance()
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")) and not shape.takes_text:
        with contextlib.suppress(ValueError):  # Models send objects and lists as JSON text too.
            decoded = budget.loads(value)
            if plain_json.is_plain(decoded):
                value = decoded
    if shape.takes_files and isinstance(value, dict) and not shape.objects:
        value = value.get("id", value)  # Somebody has handed on the whole of what a result said about the file.
    if isinstance(value, str):
        if shape.takes_files:
            return change(value, path)
        return value
    if isinstance(value, list) and shape.items:
        places = (shape.items[min(index, len(shape.items) - 1)] for index in range(len(value)))
        return [changed(value[index], place, change, (*path, index), budget) for index, place in enumerate(places)]
    if isinstance(value, dict) and shape.objects:
        member = min(shape.objects, key=lambda each: each.misfit(value))
        fields = dict(value)
        for name, each in value.items():
            field = member.fields.get(name) or member.extra
            if field:
                fields[name] = changed(each, field, change, (*path, name), budget)
        return fields
    return value
